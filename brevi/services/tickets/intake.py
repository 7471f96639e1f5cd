"""The eligible tickets of every source, and queueing them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brevi.integrations.tracker import TrackedComment, TrackedTicket
from brevi.protocol.actors import Actor
from brevi.protocol.errors import BreviError, InvalidError, NotFoundError
from brevi.protocol.management.live import TicketsMessage
from brevi.protocol.v1.tasks import Task
from brevi.protocol.work.runs import Ticket
from brevi.protocol.worker.dispatch import TicketComment
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.actions import comment_as_steering
from brevi.rules.lifecycle.state import RunNotes, RunState, has_not_started
from brevi.rules.scheduling.routing import UNROUTED, route
from brevi.rules.scheduling.run_queue import ticket_order
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.store.store import Store
from brevi.store.tables.revisions import mark_queued, was_queued
from brevi.system.reactions import contained

QUEUED_AT_ONCE = 100


class TicketIntake:
    """Keeps what each tracker last gave, and queues, edits or withdraws runs to match."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        broadcast: Broadcast,
        runs: Runs,
        history: History,
        tasks: Tasks,
    ) -> None:
        self._polled: dict[str, dict[str, TrackedTicket]] = {}  # by source, then id: what the last poll saw
        self._store = store
        self._settings = settings
        self._broadcast = broadcast
        self._runs = runs
        self._history = history
        self._tasks = tasks

    def listing(self, *, only_held: bool = False) -> list[Ticket]:
        """Every ticket that could be run, or those that are held: the tasks to do, then what the trackers last gave."""
        tasks = (self._tasks.with_blockers if only_held else self._tasks.todo).values()
        outside = [tracked.ticket for source in self._polled.values() for tracked in source.values()]
        return [ticket for ticket in (*map(self._tasks.ticket, tasks), *outside) if ticket.hold_reason or not only_held]

    def polled(self, source: str) -> Mapping[str, TrackedTicket]:
        """What that tracker last gave, routed, by ticket."""
        return self._polled.get(source, {})

    def is_polled(self, ticket_id: str) -> bool:
        """Is this one of the trackers' eligible tickets, rather than a task?"""
        return any(ticket_id in source for source in self._polled.values())

    def is_new(self, tracked: TrackedTicket) -> bool:
        """Has this revision of the ticket not been queued yet?"""
        revisions = (tracked.revision, tracked.ticket.updated_at)  # an imported run knows only the second
        return not any(was_queued(self._store, tracked.ticket.id, revision) for revision in revisions)

    async def take_poll(self, source: str, polled: list[TrackedTicket], *, is_whole: bool) -> list[RunState]:
        """Take in a tracker's waiting tickets, and return the new runs. `is_whole` says that the poll missed none."""
        seen = {}
        for tracked in polled:
            with contained(f"Reading {tracked.ticket.identifier!r}"):
                tracked.ticket.to_json()  # one that cannot be written would spoil every list that it is in
                seen[tracked.ticket.id] = self._routed(tracked)
        if seen != self._polled.get(source):
            self._changed()
        self._polled[source] = seen
        by = tracker_actor(source)
        self._withdraw(source, seen, is_whole=is_whole)
        queued = []
        for tracked in _most_urgent_first(seen.values()):
            with contained(f"Queueing {tracked.ticket.identifier!r}"):
                state = self._take(tracked, by)
                if state is None:
                    continue
                queued.append(state)
            if len(queued) % QUEUED_AT_ONCE == 0:
                await self._store.caught_up()  # so that a flood of tickets holds up no request
        return queued

    def take_comments(self, run_id: str, comments: Sequence[TrackedComment], now: TrackedTicket | None = None) -> None:
        """Steer the run with each comment that it has not seen. `comments` are all of its ticket's trusted ones.

        `now` is the ticket, if it has just been read and its files fetched. An answer brings its edits along.
        """
        state = self._runs.get(run_id)
        by = tracker_actor(state.run.ticket.source)
        seen = state.notes.comment_ids
        news = unseen_comments(state, comments)
        if now and news and state.stage == "asking" and state.run.question:
            self._runs.apply(run_id, events.TicketEdited(now.ticket), by)
        if news or seen is None:
            ids = tuple(comment.id for comment in news)
            self._runs.apply(run_id, events.CommentsSeen(ids, has_files=bool(now and now.attachments)), by)
        if seen is None:
            return  # an imported run has seen none, so which of them are new cannot be told
        for comment in news:
            author = Actor(kind="tracker", name=comment.author)
            message = events.Steer(comment_as_steering(TicketComment(author=comment.author, body=comment.body)))
            try:
                self._runs.apply(run_id, message, author)
            except BreviError as error:
                self._history.note(run_id, f"A comment by {comment.author} was not passed on. {error}")

    def see_task(self, _task: Task, _change: str) -> None:
        self._changed()

    def forget(self, source: str) -> None:
        """Drop the tickets of a tracker that is no longer watched."""
        if self._polled.pop(source, None):
            self._changed()

    def queue_by_hand(self, ticket_id: str, by: Actor) -> RunState:
        """Queue a ticket or a task that a person names, even one that is held or was queued before."""
        tracked = next((source[ticket_id] for source in self._polled.values() if ticket_id in source), None)
        if tracked is None and (task := self._tasks.find(ticket_id)):
            return self._tasks.queue(task, by)
        if tracked is None:
            raise NotFoundError(f"There is no eligible ticket {ticket_id}; check its label, state and assignee.")
        if tracked.ticket.repo is None:
            raise InvalidError(UNROUTED)
        return self._queue(tracked, by, is_by_hand=True)

    def _withdraw(self, source: str, seen: dict[str, TrackedTicket], *, is_whole: bool) -> None:
        """Cancel the unstarted runs whose ticket is no longer eligible. Such a ticket is queued anew if it returns."""
        for state in [*self._runs.unfinished.values()]:
            ticket = state.run.ticket
            if ticket.source != source or state.run.attempts or state.notes.is_by_hand:
                continue
            reason = _why_not_eligible(seen.get(ticket.id), is_whole=is_whole)
            if not reason:
                continue
            with contained(f"Withdrawing run {state.id}"):
                cancel = events.Cancel(f"Its ticket is no longer eligible: {reason}")
                self._runs.apply(state.id, cancel, tracker_actor(source))
                mark_queued(self._store, ticket.id, "")

    def _take(self, tracked: TrackedTicket, by: Actor) -> RunState | None:
        """Queue a run for a new revision of a ticket, or edit the one that is queued. Returns a new run."""
        state = self._runs.of_ticket(tracked.ticket.id)
        has_new_owner = state is not None and state.run.ticket.owner != tracked.ticket.owner  # no revision shows that
        if tracked.ticket.hold_reason or not (has_new_owner or self.is_new(tracked)):
            return None
        if state is None:
            return self._queue(tracked, by)
        if has_not_started(state):
            edit = events.TicketEdited(tracked.ticket, bool(tracked.attachments), *comments_of(tracked))
            self._runs.apply(state.id, edit, by)
            mark_queued(self._store, tracked.ticket.id, tracked.revision)
        return None

    def _queue(self, tracked: TrackedTicket, by: Actor, *, is_by_hand: bool = False) -> RunState:
        comments, comment_ids = comments_of(tracked)
        notes = RunNotes(
            has_files=bool(tracked.attachments), is_by_hand=is_by_hand, comments=comments, comment_ids=comment_ids
        )
        state = self._runs.create(tracked.ticket, notes, by)
        mark_queued(self._store, tracked.ticket.id, tracked.revision)
        return state

    def _routed(self, tracked: TrackedTicket) -> TrackedTicket:
        """The ticket with its repository, or held because none matches."""
        ticket = tracked.ticket
        repos = self._settings.config.repos
        repo = tracked.repo_hint or route(ticket.labels, tracked.project, repos)
        if not repo and tracked.project_key:
            repo = route(ticket.labels, tracked.project_key, repos)
        changes = {"repo": repo, "hold_reason": ticket.hold_reason or (None if repo else UNROUTED)}
        routed = ticket.model_copy(update=changes)
        return replace(tracked, ticket=self._tasks.lift_hold(routed) if routed.hold_reason else routed)

    def _changed(self) -> None:
        if self._broadcast.subscribers:
            self._show("tickets", only_held=False)
            self._show("held tickets", only_held=True)

    def _show(self, topic: str, *, only_held: bool) -> None:
        self._broadcast.send_snapshot(
            topic,
            lambda: TicketsMessage(tickets=self.listing(only_held=only_held)),
            to=lambda board: board.only_held_tickets == only_held,
        )


def tracker_actor(source: str) -> Actor:
    """Who acts when a poll of this tracker changes a run."""
    return Actor(kind="tracker", name=f"the tracker {source}")


def unseen_comments(state: RunState, comments: Sequence[TrackedComment]) -> list[TrackedComment]:
    return [comment for comment in comments if comment.id not in (state.notes.comment_ids or ())]


def _most_urgent_first(tickets: Collection[TrackedTicket]) -> Collection[TrackedTicket]:
    """The order to queue them in. It matters only if the first may start before the last is queued."""
    if len(tickets) <= QUEUED_AT_ONCE:
        return tickets
    return sorted(tickets, key=lambda tracked: ticket_order(tracked.ticket))


def _why_not_eligible(tracked: TrackedTicket | None, *, is_whole: bool) -> str | None:
    """Why a queued ticket should leave the queue. Being absent says nothing if the poll missed some tickets."""
    if tracked:
        return tracked.ticket.hold_reason
    return "it was closed, moved or unlabelled" if is_whole else None


def comments_of(tracked: TrackedTicket) -> tuple[tuple[TicketComment, ...], tuple[str, ...]]:
    """The ticket's comments for the agent, and their ids."""
    comments = tuple(TicketComment(author=comment.author, body=comment.body) for comment in tracked.comments)
    return comments, tuple(comment.id for comment in tracked.comments)
