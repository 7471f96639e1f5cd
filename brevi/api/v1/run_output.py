"""/api/v1/runs: a run's history, files and diff."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import trio
from pydantic import Field
from pydantic.alias_generators import to_snake
from quart import Response, request
from quart_trio.wrappers import TrioResponse

from brevi.api.http import ARTIFACT_HEADERS
from brevi.api.v1.paging import EntityPage, PageQuery, cursor_for, page_by_id, position_in
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.errors import NotFoundError
from brevi.protocol.v1.entity import digest
from brevi.protocol.v1.views import Artifact, RunLine
from brevi.rules.activity import steps_of
from brevi.rules.lifecycle.state import RunState
from brevi.store.tables.pages import MAX_PAGE_CHARS

DIFF = "changes.diff"
DIFF_TYPE = "text/x-diff"
FILE_TYPE = "application/octet-stream"


class LineQuery(PageQuery):
    """The query of a run's history."""

    since: str | None = Field(default=None, description="Only the lines after the one with this id.")


@route("GET", "/runs/{run_id}/events", "runs:read")
async def list_run_events(call: ApiCall, query: LineQuery, run_id: str) -> EntityPage[RunLine]:
    """List a run's history, oldest first: its statuses, its output, and its agent's own events with their steps."""
    state = call.api.permissions.run(call.caller, run_id)
    start = query.cursor or query.since
    after = position_in(start, "lines") if start else 0
    blocks = await call.core.history.read(state.id, after=after, before=None, limit=query.limit + 1)
    return _page_of_lines((line for block in blocks for line in block[:-1].split(b"\n")), after, query.limit)


@route("GET", "/runs/{run_id}/artifacts", "runs:read")
async def list_artifacts(call: ApiCall, query: PageQuery, run_id: str) -> EntityPage[Artifact]:
    """List a run's files."""
    folder = call.core.store.run_directory(call.api.permissions.run(call.caller, run_id).run.id) / "artifacts"
    paths = (path for path in folder.glob("*") if not path.name.startswith(".draft-"))  # a draft is being written
    files = (Artifact(id=path.name, size=path.stat().st_size) for path in paths)
    return page_by_id("artifacts", files, query)


@route("GET", "/runs/{run_id}/artifacts/{name}", "runs:read", media=FILE_TYPE)
async def get_artifact(call: ApiCall, run_id: str, name: str) -> Response:
    """Download one of a run's files."""
    return await _file(call, call.api.permissions.run(call.caller, run_id), name, FILE_TYPE)


@route("GET", "/runs/{run_id}/diff", "runs:read", media=DIFF_TYPE)
async def get_diff(call: ApiCall, run_id: str) -> Response:
    """Read the diff from the base to the commit that the run last pushed, or holds back for approval."""
    state = call.api.permissions.run(call.caller, run_id)
    result = state.run.result
    if not (result and (result.commit or result.diffstat)):
        raise NotFoundError(f"Run {state.id} is {state.run.status} and has pushed nothing, so it has no diff.")
    return await _file(call, state, DIFF, DIFF_TYPE)


async def _file(call: ApiCall, state: RunState, name: str, media: str) -> Response:
    """One of a run's artifacts as a download, or 304 if the caller has it."""
    content = await trio.Path(await call.core.history.find_artifact(state.id, name)).read_bytes()
    response = TrioResponse(content, headers=ARTIFACT_HEADERS, mimetype=media)
    response.set_etag(await trio.to_thread.run_sync(digest, content))
    return await response.make_conditional(request)


def _page_of_lines(lines: Iterable[bytes], after: int, limit: int) -> EntityPage[RunLine]:
    """The page of the lines that follow line number `after`. It ends early once it is large."""
    items: list[RunLine] = []
    size = 0
    for number, line in enumerate(lines, after + 1):
        if len(items) == limit or size > MAX_PAGE_CHARS:
            return EntityPage(items, items[-1].id)
        size += len(line)
        items.append(_run_line(json.loads(line), number))
    return EntityPage(items, None)


def _run_line(stored: dict[str, Any], number: int) -> RunLine:
    """A stored line as the API gives it. An agent's line gets its steps written out, whether or not it stored any."""
    fields = _snake_case(stored) | {"id": cursor_for("lines", number)}
    if stored["type"] == "agent":
        fields["steps"] = [asdict(step) for step in steps_of(stored)]
    return RunLine.model_validate(fields)


def _snake_case(value: Any) -> Any:
    """A stored line with its keys in snake case. An agent's own `event` stays as the agent wrote it."""
    if isinstance(value, dict):
        return {to_snake(key): part if key == "event" else _snake_case(part) for key, part in value.items()}
    return [*map(_snake_case, value)] if isinstance(value, list) else value
