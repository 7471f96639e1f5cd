"""openapi.json, from the routes and the models that they validate with."""

import re
from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from brevi import __version__
from brevi.api.v1.events import EVENT_STREAM
from brevi.api.v1.paging import MAX_LIMIT
from brevi.api.v1.problems import PROBLEM_JSON
from brevi.api.v1.routing import BASE, Route
from brevi.api.v1.serving import KEY_PATTERN
from brevi.protocol.documents import Json
from brevi.protocol.v1.entity import Entity
from brevi.protocol.v1.problems import KINDS
from brevi.protocol.v1.timeline import TimelineEvent
from brevi.protocol.v1.views import Problem

SCHEMAS = "#/components/schemas/"
TEXT = {"type": "string"}
HEADERS = {
    "RateLimit": "What is left of the token's quota (r), and the seconds until it is renewed (t).",
    "RateLimit-Policy": "The quota (q), and its window in seconds (w).",
    "Retry-After": "Seconds to wait.",
    "ETag": "For If-Match and If-None-Match.",
    "Timeline-Cursor": "As `since`, it gives what changed after this answer.",
    "Idempotency-Replayed": "`true` when this is the answer to an earlier request with the same key.",
}


def document(routes: list[Route]) -> Json:
    """The whole OpenAPI document."""
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(BASE + route.path, {})[route.method.lower()] = _operation(route)
    delivery = {
        "summary": "An event, signed as Standard Webhooks",
        "requestBody": {"content": {"application/json": {"schema": _ref(TimelineEvent)}}},
        "responses": {"2XX": {"description": "Delivered."}, "410": {"description": "Disables the webhook."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "brevi", "version": __version__, "summary": "Hand over a task, get a checked branch."},
        "paths": paths,
        "webhooks": {"event": {"post": delivery}},
        "components": {
            "schemas": _schemas(routes),
            "responses": {
                f"Problem{status}": _problem(status) for status in sorted({k.status for k in KINDS.values()})
            },
            "headers": {
                name: {"description": text, "schema": TEXT, "required": name.startswith("RateLimit")}
                for name, text in HEADERS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas(routes: list[Route]) -> Json:
    """The schema of every model that a route takes or returns, by name."""
    used: list[type[BaseModel] | None] = [Problem, *(route.body for route in routes), *map(_returned, routes)]
    models = [model for model in dict.fromkeys(used) if model]
    _, top = models_json_schema(
        [(model, "validation") for model in models], by_alias=False, ref_template=SCHEMAS + "{model}"
    )
    schemas: Json = top["$defs"]
    for entity in (model for model in models if issubclass(model, Entity)):
        schemas[entity.__name__]["required"] = ["id"]  # `fields` can leave out any other
        if entity.COMPACT:
            schemas[entity.__name__]["description"] = f"The compact view has {', '.join(entity.COMPACT)}."
    return schemas


def _operation(route: Route) -> Json:
    summary, _, description = route.description.partition("\n\n")
    needs = {"open": "", "person": "Needs the launch token, or a person's own."}.get(
        route.access, f"Needs the scope {route.access}."
    )
    operation = {
        "operationId": route.handler.__name__,
        "tags": ["discovery" if route.access == "open" else route.entity],
        "summary": summary,
        "description": f"{description} {needs}".strip(),
        "security": [] if route.access == "open" else [{"token": [route.access]}],
        "parameters": [*_parameters(route)],
        "responses": _responses(route),
    }
    if route.body:
        is_required = any(field.is_required() for field in route.body.model_fields.values())
        content = {"application/json": {"schema": _ref(route.body)}}
        operation["requestBody"] = {"required": is_required, "content": content}
    return operation


def _parameters(route: Route) -> Iterator[Json]:
    for name in re.findall(r"\{(\w+)\}", route.path):
        yield {"name": name, "in": "path", "required": True, "schema": TEXT}
    for name, field in route.query.model_json_schema()["properties"].items():
        # A query has no null: an optional parameter is simply left out.
        schema = field["anyOf"][0] if "anyOf" in field else field
        yield {"name": name, "in": "query", "description": field.get("description", ""), "schema": schema}
    if route.is_write:
        description = "A repeat within a day gets the first answer. Only the launch token may go without."
        required = route.access != "person"
        schema = TEXT | {"pattern": KEY_PATTERN}
        yield _header("Idempotency-Key", description) | {"required": required, "schema": schema}
    elif route.media == EVENT_STREAM:
        yield _header("Last-Event-ID", "Resume after this event.")
    else:
        yield _header("If-None-Match", "Answer 304 if the ETag is still this.")
    if route.has_precondition:
        yield _header("If-Match", "Answer 409 conflict_version unless the ETag is still this.")


def _responses(route: Route) -> Json:
    is_plain_read = not route.is_write and route.media != EVENT_STREAM
    headers = ["ETag", "Timeline-Cursor"] if is_plain_read else ["ETag", "Idempotency-Replayed"] * route.is_write
    content = {route.media: {"schema": _answer_schema(route)}}
    responses = {str(route.status): {"description": "Done.", "headers": _headers(*headers), "content": content}}
    if is_plain_read:
        responses["304"] = {"description": "Unchanged.", "headers": _headers("ETag")}
    failures = [400, 403, 429, 500]
    failures += [401] * (route.access != "open") + [404] * ("{" in route.path)
    failures += [408, 409, 413, 422, 503] * route.is_write + [410] * ("since" in route.query.model_fields)
    return responses | {str(status): {"$ref": f"#/components/responses/Problem{status}"} for status in sorted(failures)}


def _answer_schema(route: Route) -> Json:
    """The schema of a route's answer: a model, a page of one, or raw content."""
    model = _returned(route)
    if model is None:
        return {"type": "object"} if route.media == "application/json" else {}
    if not get_args(route.hints["return"]):
        return _ref(model)
    properties = {
        "items": {"type": "array", "maxItems": MAX_LIMIT, "items": _ref(model)},
        "has_more": {"type": "boolean"},
        "next_cursor": {"type": ["string", "null"]},
    }
    return {"type": "object", "properties": properties, "required": [*properties]}


def _problem(status: int) -> Json:
    codes = [code for code, kind in KINDS.items() if kind.status == status]
    return {
        "description": ", ".join(codes),
        "headers": _headers(*["Retry-After"] * (status == 429)),
        "content": {PROBLEM_JSON: {"schema": _ref(Problem) | {"properties": {"code": {"enum": codes}}}}},
    }


def _returned(route: Route) -> type[BaseModel] | None:
    return route.returned if issubclass(route.returned, BaseModel) else None


def _ref(model: type[BaseModel]) -> Json:
    return {"$ref": SCHEMAS + model.__name__}


def _header(name: str, description: str) -> Json:
    return {"name": name, "in": "header", "description": description, "schema": TEXT}


def _headers(*names: str) -> Json:
    return {name: {"$ref": f"#/components/headers/{name}"} for name in ("RateLimit", "RateLimit-Policy", *names)}
