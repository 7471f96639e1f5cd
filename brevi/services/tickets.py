"""The eligible tickets of every source, and queueing them."""

from dataclasses import replace

from pydantic_core import to_json

from brevi.integrations.tracker import TrackedTicket
from brevi.protocol.dispatch import TicketComment
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.runs import Ticket
from brevi.rules.routing import UNROUTED, route
from brevi.services.broadcast import Broadcast
from brevi.services.controls import Controls
from brevi.services.history import History
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.tasks import Tasks
from brevi.store.revisions import mark_queued, was_queued
from brevi.store.runs import Brief, RunRecord
from brevi.store.store import Store


class Tickets:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        broadcast: Broadcast,
        runs: Runs,
        history: History,
        tasks: Tasks,
        controls: Controls,
    ) -> None:
        self._polled: dict[str, dict[str, TrackedTicket]] = {}  # by source, then id: what the last poll saw
        self._store = store
        self._settings = settings
        self._broadcast = broadcast
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._controls = controls
        tasks.on_change.append(self._changed)

    def to_json(self) -> bytes:
        outside = [tracked.ticket for source in self._polled.values() for tracked in source.values()]
        tickets: list[Ticket] = [*map(self._tasks.ticket, self._tasks.todo.values()), *outside]
        return to_json(tickets, by_alias=True, exclude_none=True)

    def is_new(self, tracked: TrackedTicket) -> bool:
        revisions = (tracked.revision, tracked.ticket.updated_at)  # an imported run knows only the second
        return not any(was_queued(self._store, tracked.ticket.id, revision) for revision in revisions)

    def take_poll(self, source: str, polled: list[TrackedTicket], *, is_whole: bool) -> list[RunRecord]:
        """Returns the runs that it queued."""
        seen = {tracked.ticket.id: self._routed(tracked) for tracked in polled}
        if seen != self._polled.get(source):
            self._changed()
        self._polled[source] = seen
        self._withdraw(source, seen, is_whole=is_whole)
        queued = []
        for tracked in seen.values():
            if tracked.ticket.hold_reason or not self.is_new(tracked):
                continue
            record = self._runs.of_ticket(tracked.ticket.id)
            if record is None:
                queued.append(self._queue(tracked))
            elif self._controls.revise(record, tracked.ticket):
                record.brief.has_images = bool(tracked.image_urls)
                if not record.run.attempts:  # later comments reach a conversation that has begun as steering
                    _take_comments(record.brief, tracked)
                mark_queued(self._store, tracked.ticket.id, tracked.revision)
        return queued

    def forget(self, source: str) -> None:
        if self._polled.pop(source, None):
            self._changed()

    def queue_by_hand(self, ticket_id: str) -> RunRecord:
        """Also takes a ticket that is held, or that was queued before."""
        tracked = next((source[ticket_id] for source in self._polled.values() if ticket_id in source), None)
        if tracked is None and (task := self._tasks.find(ticket_id)):
            return self._tasks.queue(task)
        if tracked is None:
            raise NotFoundError(f"There is no eligible ticket {ticket_id}; check its label, state and assignee.")
        if tracked.ticket.repo is None:
            raise InvalidError(UNROUTED)
        return self._queue(tracked, is_by_hand=True)

    def _withdraw(self, source: str, seen: dict[str, TrackedTicket], *, is_whole: bool) -> None:
        """A run that has not started leaves the queue with its ticket, and comes back with it."""
        for record in [*self._runs.unfinished.values()]:
            ticket = record.run.ticket
            if ticket.source != source or record.run.attempts or record.brief.is_by_hand:
                continue
            tracked = seen.get(ticket.id)
            if reason := tracked.ticket.hold_reason if tracked else is_whole and "it was closed, moved or unlabelled":
                self._history.note(record, f"Its ticket is no longer eligible: {reason}")
                self._controls.cancel(record)
                mark_queued(self._store, ticket.id, "")

    def _queue(self, tracked: TrackedTicket, *, is_by_hand: bool = False) -> RunRecord:
        brief = Brief(has_images=bool(tracked.image_urls), is_by_hand=is_by_hand)
        _take_comments(brief, tracked)
        record = self._runs.create(tracked.ticket, brief)
        mark_queued(self._store, tracked.ticket.id, tracked.revision)
        return record

    def _routed(self, tracked: TrackedTicket) -> TrackedTicket:
        ticket = tracked.ticket
        repo = tracked.repo_hint or route(ticket.labels, tracked.project, self._settings.config.repos)
        changes = {"repo": repo, "hold_reason": ticket.hold_reason or (None if repo else UNROUTED)}
        return replace(tracked, ticket=ticket.model_copy(update=changes))

    def _changed(self) -> None:
        self._broadcast.send_snapshot("tickets", lambda: b'{"type":"tickets","tickets":%b}' % self.to_json())


def _take_comments(brief: Brief, tracked: TrackedTicket) -> None:
    brief.comments = [TicketComment(author=comment.author, body=comment.body) for comment in tracked.comments]
    brief.comment_ids = tuple(comment.id for comment in tracked.comments)
