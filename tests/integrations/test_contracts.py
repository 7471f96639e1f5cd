"""Our queries, our reading of answers and the doubles, against the vendors' published schemas."""

import os
from pathlib import Path

import pytest
from graphql import build_schema, is_required_argument, is_required_input_field, parse, validate
from pydantic import TypeAdapter

from brevi.integrations.github import queries as github_queries
from brevi.integrations.github import rest
from brevi.integrations.linear import queries as linear_queries
from tests.doubles.github import contract
from tests.doubles.github.rest import ISSUE, PULL, REPO
from tests.doubles.linear import graph
from tests.doubles.vendor import Request, Response


def problems_in(queries, schema):
    documents = [value for name, value in vars(queries).items() if name.isupper() and isinstance(value, str)]
    assert documents
    return [error.message for document in documents for error in validate(schema, parse(document))]


def signature(field):
    return str(field.type), {name: str(argument.type) for name, argument in getattr(field, "args", {}).items()}


def test_our_queries_and_the_double_agree_with_linears_schema():
    if not (path := os.environ.get("BREVI_TEST_LINEAR_SCHEMA")):
        pytest.skip("set BREVI_TEST_LINEAR_SCHEMA to the path of Linear's published schema")
    published = build_schema(Path(path).read_text(), assume_valid=True)

    assert problems_in(linear_queries, published) == []
    for type_name, kind in graph.schema().type_map.items():
        ours, theirs = (getattr(each, "fields", {}) for each in (kind, published.type_map[type_name]))
        for name, field in ours.items():
            (our_type, our_arguments) = signature(field)
            (their_type, their_arguments) = signature(theirs[name])
            required = {key for key, arg in getattr(theirs[name], "args", {}).items() if is_required_argument(arg)}
            assert our_type == their_type, (type_name, name)
            assert our_arguments.items() <= their_arguments.items(), (type_name, name)
            assert required <= our_arguments.keys(), (type_name, name)
        if type_name.endswith("Input"):
            assert {name for name, field in theirs.items() if is_required_input_field(field)} <= ours.keys()


def test_our_queries_agree_with_githubs_schema():
    assert problems_in(github_queries, contract.graphql_schema()) == []


def barest(schema):
    """The least that GitHub may send: required fields only, and null wherever it may be."""
    schema = contract.resolve(schema)
    if schema.get("nullable"):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return barest(choices[-1])
    if schema["type"] == "object":
        fields = schema.get("properties", {})
        return {name: barest(field) for name, field in fields.items() if name in schema.get("required", ())}
    if schema["type"] == "array":
        return [barest(schema["items"])]
    return {"string": "", "integer": 1, "number": 1, "boolean": True}[schema["type"]]


@pytest.mark.parametrize(
    ("shape", "method", "path"),
    [
        (rest.RestProfile, "GET", "/user"),
        (list[rest.RestRepository], "GET", "/user/repos"),
        (rest.RestRepository, "GET", REPO),
        (rest.RestPermission, "GET", REPO + "/collaborators/{username}/permission"),
        (list[rest.RestIssue], "GET", REPO + "/issues"),
        (list[rest.RestComment], "GET", ISSUE + "/comments"),
        (list[rest.RestPull], "GET", REPO + "/pulls"),
        (rest.RestPull, "GET", PULL),
        (rest.RestMergeResult, "PUT", PULL + "/merge"),
        (list[rest.RestFile], "GET", PULL + "/files"),
        (list[rest.RestCommit], "GET", PULL + "/commits"),
        (list[rest.RestReview], "GET", PULL + "/reviews"),
        (rest.RestReviewComment, "GET", REPO + "/pulls/comments/{comment_id}"),
        (rest.RestCheckRuns, "GET", REPO + "/commits/{ref}/check-runs"),
        (rest.RestStatuses, "GET", REPO + "/commits/{ref}/status"),
        (list[rest.RestComment], "GET", PULL + "/comments"),
        (rest.RestWorkflowRuns, "GET", REPO + "/actions/runs"),
        (rest.RestJobs, "GET", REPO + "/actions/runs/{run_id}/jobs"),
    ],
)
def test_we_can_read_the_barest_answer_that_github_allows(shape, method, path):
    assert TypeAdapter(shape).validate_python(barest(contract.answer_schema(method, path, 200)))


@pytest.mark.parametrize("body", [{"number": "1"}, {"state": "merged"}, {"title": None}, {"head": {"branch": "a"}}])
def test_the_double_notices_an_answer_that_github_would_not_give(body):
    assert len(contract.answer_problems("GET", PULL, Response(200, body))) == 1


@pytest.mark.parametrize(("query", "body"), [({}, b'{"draft": false}'), ({}, b'{"state": "x"}'), ({"a": "1"}, b"{}")])
def test_the_double_notices_a_request_that_github_would_not_understand(query, body):
    assert len(contract.request_problems("PATCH", PULL, Request("PATCH", "", query, {}, body))) == 1
