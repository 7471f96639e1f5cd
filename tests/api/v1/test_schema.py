"""schemathesis against every operation that openapi.json lists. BREVI_TEST_EXAMPLES makes it search for longer."""

import base64
import copy
import os
import uuid
from types import SimpleNamespace

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, settings
from openapi_spec_validator import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from brevi.api.v1.discovery import all_routes
from brevi.api.v1.openapi import document
from tests.api.agents import CONFIG, Agents, add, ok, subscriber
from tests.harness import TOKEN, Host
from tests.sockets import Puppet, frame, line

DOCUMENT = document(all_routes())
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
schema = schemathesis.openapi.from_dict(copy.deepcopy(DOCUMENT), config=schemathesis.Config(seed=1))
schema.config.phases.coverage.unexpected_methods = set()  # the document says nothing of those


# Without some parameter, pytest gives schemathesis's tests of all operations the same id.
@pytest.fixture(scope="module", params=["host"])
def world(tmp_path_factory):
    """A host with one of everything, a finished run included."""
    config = CONFIG | {"api": {"requestsPerMinute": 100_000}}
    with (
        Host(tmp_path_factory.mktemp("host"), config, local_worker=False) as host,
        Agents() as agents,
        subscriber() as target,
        requests.Session() as session,
    ):
        http = agents.new(host)
        worker = Puppet(host)
        finished = add(http)
        lease = worker.take()
        artifact = {"name": "changes.diff", "type": "document", "size": 2}
        worker.send(line(lease, 1, "Working"))
        worker.send(frame(lease, "run-artifact", seq=2, artifact=artifact, data=base64.b64encode(b"+a").decode()))
        worker.complete(lease, 3, result={"branch": "b", "commit": "a" * 40})
        worker.close()
        ids = {"run_id": finished["run_id"], "worker_id": worker.id, "key": "web", "name": "changes.diff"}
        yield SimpleNamespace(host=host, http=http, target=target, session=session, ids=ids | {"code": "conflict"})


def real_id(world, case, name):
    """A write gets an entity of its own, since it may end it."""
    if name == "webhook_id":
        for old in ok(world.http.get("webhooks"))["items"]:
            ok(world.http.delete(f"webhooks/{old['id']}"))
        return ok(world.http.post("webhooks", json={"url": world.target.url, "events": ["worker.*"]}), 201)["id"]
    if name == "token_id":
        return world.host.post("/api/v1/tokens", {"name": "spare", "scopes": ["tasks:read"]})["id"]
    if name == "task_id" or (name == "run_id" and case.method != "GET"):
        return add(world.http)["id"]
    return world.ids.get(name, case.path_parameters[name])


def make_plausible(world, case):
    """Random ids, keys and repositories are refused at the door. With real ones, the case reaches its handler."""
    case.path_parameters = {name: real_id(world, case, name) for name in case.path_parameters}
    case.headers = {"Idempotency-Key": uuid.uuid4().hex}
    case.query = {
        name: value for name, value in case.query.items() if name not in ("cursor", "since", "fields", "repo")
    }
    if isinstance(case.body, dict) and case.path.startswith("/api/v1/tasks"):
        case.body = case.body | {"repo": "web", "blocked_by": []}


def send(world, case):
    """The code of the refusal, if it is one."""
    is_operators = case.operation.definition.raw["security"] == [{"token": ["operator"]}]
    headers = {"Authorization": f"Bearer {TOKEN if is_operators else world.http.token}"}
    request = case.as_transport_kwargs(base_url=world.host.url, headers=headers)
    with world.session.request(**request, stream=True, timeout=30) as response:
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            response._content = next(response.iter_content(None))  # it has no end
        case.validate_response(response, checks=CHECKS)
    return None if response.ok else response.json()["code"]


@schema.parametrize()
@settings(max_examples=int(os.environ.get("BREVI_TEST_EXAMPLES", "5")), suppress_health_check=list(HealthCheck))
def test_no_request_gets_a_500_or_an_answer_outside_the_document(world, case):
    if isinstance(case.body, dict) and ":" in str(case.body.get("url")):
        case.body["url"] = world.target.url  # the host would call a made-up address
    if send(world, case) not in (None, "invalid_request", "malformed_json", "unauthorized"):
        make_plausible(world, case)
        send(world, case)


def test_the_document_is_valid_and_is_the_one_served(world):
    validate(DOCUMENT)
    assert ok(world.host.http.get("/api/v1/openapi.json", headers={"Authorization": ""})) == DOCUMENT
