"""/api/v1/events: the timeline, by the page or as a stream."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated

import trio
from pydantic import AfterValidator, Field
from quart import Response, request
from quart_trio.wrappers import TrioResponse

from brevi.api.v1.paging import EntityPage, PageQuery
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.entity import V1Shape
from brevi.protocol.v1.timeline import TimelineEvent, known_pattern, types_matching
from brevi.services.feeds.timeline import event_id, event_of
from brevi.store.tables.timeline import EventFilter, TimelineRow

EVENT_STREAM = "text/event-stream"
KEEP_ALIVE_SECONDS = 15
EVENTS_PER_WRITE = 200


def _known_patterns(text: str) -> str:
    return ",".join(known_pattern(pattern.strip()) for pattern in text.split(","))


class EventChoice(V1Shape):
    """The query that says which of the timeline's events are wanted."""

    since: str | None = Field(default=None, description="Only what came after this event's id, or from this time.")
    type: Annotated[str, AfterValidator(_known_patterns)] | None = Field(
        default=None, description="Types such as run.completed or task.*, separated by commas."
    )
    repo: str | None = None
    task_id: str | None = None
    run_id: str | None = None

    def filter(self, call: ApiCall) -> EventFilter:
        types = types_matching(self.type.split(",")) if self.type else None
        task_id = self.task_id and self.task_id.upper()
        allowed_repos = call.api.permissions.repos(call.caller)
        return EventFilter(types, call.repo_filter(self.repo), task_id, self.run_id, allowed_repos)


class EventQuery(EventChoice, PageQuery):
    """The same choice, for one page of events."""


@route("GET", "/events", "events:read")
async def list_events(call: ApiCall, query: EventQuery) -> EntityPage[TimelineEvent]:
    """List the timeline, oldest first."""
    timeline = call.api.timeline
    start = query.cursor or query.since
    found, _ = timeline.read(query.filter(call), timeline.position_of(start) if start else 0, query.limit + 1)
    events = [*map(event_of, found[: query.limit])]
    return EntityPage(events, events[-1].id if len(found) > query.limit else None)


@route("GET", "/events/stream", "events:read", media=EVENT_STREAM)
async def stream_events(call: ApiCall, query: EventChoice) -> Response:
    """Follow the timeline as server-sent events.

    It starts after Last-Event-ID, or else after `since`, or else now.
    """
    timeline = call.api.timeline
    start = call.headers.get("Last-Event-ID") or query.since
    position = timeline.position_of(start) if start else timeline.committed
    # An id alone is no event, but a client that is cut off before the first one resumes from it.
    opening = ": resumed\n\n" if start else f"id: {event_id(position)}\n\n"
    stream = _stream(call, query.filter(call), position, opening)
    return TrioResponse(b"" if request.method == "HEAD" else stream, mimetype=EVENT_STREAM)


async def _stream(call: ApiCall, wanted: EventFilter, position: int, opening: str) -> AsyncIterator[bytes]:
    """The server-sent events after `position`, with a keep-alive in each silence, until the token is revoked."""
    timeline = call.api.timeline
    yield opening.encode()
    quiet_until = trio.current_time() + KEEP_ALIVE_SECONDS
    # A reader that fell behind the pruning is told so when it reconnects.
    while not call.caller.is_revoked and position >= timeline.pruned_through:
        wanted = replace(wanted, among_repos=call.api.permissions.repos(call.caller))  # the settings may have changed
        found, position = timeline.read(wanted, position, EVENTS_PER_WRITE)
        if found or trio.current_time() >= quiet_until:
            yield "".join(map(_message, found)).encode() or b": keep-alive\n\n"
            quiet_until = trio.current_time() + KEEP_ALIVE_SECONDS
        with trio.move_on_at(quiet_until):
            await _news(call, position)


async def _news(call: ApiCall, position: int) -> None:
    """Wait until the timeline has an event after `position`, or the token is revoked."""
    timeline = call.api.timeline
    await timeline.changed.until(lambda: timeline.committed > position or call.caller.is_revoked)


def _message(entry: TimelineRow) -> str:
    event = event_of(entry)
    return f"id: {event.id}\nevent: {event.type}\ndata: {event.model_dump_json()}\n\n"
