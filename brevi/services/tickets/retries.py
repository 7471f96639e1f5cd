"""A retry, or a follow-up with no pull request: with the ticket as it now reads, and the checkout as it now stands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import trio

from brevi.integrations.checkout import inspect_again
from brevi.integrations.http import ServiceError
from brevi.integrations.tracker import TrackedTicket, Tracker
from brevi.protocol.actors import Actor
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.v1.tasks import RunOrder
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.services.accounts.directory import Accounts
from brevi.services.fleet.controls import RunControls
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.tickets.intake import comments_of
from brevi.services.tickets.tasks import Tasks, order_of
from brevi.store.store import Store
from brevi.store.tables.revisions import mark_queued
from brevi.store.ticket_files import save_files

TRACKER_PATIENCE_SECONDS = 5
DOWNLOAD_PATIENCE_SECONDS = 15


class _Present(NamedTuple):
    """What a run was made from, as it now stands."""

    event: events.Retry
    revision: str | None = None  # of a tracker's ticket that could be read
    warnings: Sequence[str] = ()  # about its files


class Retries:
    """Reads what a run was made from again before it is queued, since a dispatch makes no outside call."""

    def __init__(
        self, store: Store, accounts: Accounts, runs: Runs, history: History, tasks: Tasks, controls: RunControls
    ) -> None:
        self._store = store
        self._accounts = accounts
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._controls = controls

    async def retry(
        self,
        run_id: str,
        by: Actor,
        credentials: AgentCredentials | None = None,
        *,
        precondition: Callable[[RunState], None] | None = None,
    ) -> RunState:
        """Give the run another attempt. `precondition` may refuse that, and sees the run as it is after any wait."""
        state = self._runs.get(run_id)
        if state.stage not in ("failed", "cancelled", "parked", "asking") or state.run.errand:
            return self._controls.retry(run_id, by, credentials)  # it is refused, or only taken up again
        present = await self._read_present(state)
        if precondition:
            precondition(self._runs.get(run_id))
        state = self._controls.retry(run_id, by, credentials, present.event)
        self._settle(state, present)
        return self._runs.get(run_id)

    async def follow_up(self, run_id: str, text: str, by: Actor, precondition: Callable[[RunState], None]) -> RunState:
        """Take a finished run that has no pull request further."""
        present = await self._read_present(self._runs.require_possible(run_id, events.FollowUpOnBranch))
        precondition(self._runs.get(run_id))
        state = self._runs.apply(run_id, events.FollowUpOnBranch(text, present.event), by)
        self._settle(state, present)
        return state

    async def _read_present(self, state: RunState) -> _Present:
        """Read the run's checkout and its ticket again, and save the ticket's files."""
        order = await self._present_order(state)
        source = state.run.ticket.source
        if source == "task" and (task := self._tasks.find(state.run.ticket.id)):
            return _Present(events.Retry(self._tasks.ticket(task), order if order.checkout else order_of(task)))
        tracked = await self._read_from_tracker(state)
        if tracked is None:
            return _Present(events.Retry(order=order))
        warnings = await self._fetch_files(self._accounts.tracker(source), tracked) if tracked.attachments else []
        event = events.Retry(tracked.ticket, order, bool(tracked.attachments), *comments_of(tracked))
        return _Present(event, tracked.revision, warnings)

    def _settle(self, state: RunState, present: _Present) -> None:
        """Note what was read, now that the run has taken it up."""
        if present.revision is not None:  # or the edit would start a run of its own
            mark_queued(self._store, state.run.ticket.id, present.revision)
        for warning in present.warnings:
            self._history.note(state.id, warning)

    async def _fetch_files(self, tracker: Tracker, tracked: TrackedTicket) -> list[str]:
        """Save the ticket's files, and return a warning for each that is left out."""
        with trio.move_on_after(DOWNLOAD_PATIENCE_SECONDS):
            downloads = await tracker.download_attachments(tracked.attachments)
            save_files(self._store, tracked.ticket.id, downloads.files)
            return downloads.warnings
        return [f"The ticket's files took over {DOWNLOAD_PATIENCE_SECONDS} s, so the agent gets the earlier ones."]

    async def _present_order(self, state: RunState) -> RunOrder:
        """The run's order, with any checkout at its branch's newest commit. Raises if its recipe is broken now."""
        order = state.notes.order
        if order.checkout is None:
            return order
        checkout = await trio.to_thread.run_sync(inspect_again, order.checkout)
        return order.model_copy(update={"checkout": checkout})

    async def _read_from_tracker(self, state: RunState) -> TrackedTicket | None:
        """An outside ticket as it now reads. None if that cannot be had soon."""
        ticket = state.run.ticket
        account = self._accounts.trackers.get(ticket.source)
        if account is None or not self._accounts.is_watched(ticket.source):
            return None
        tracked = None
        problem = f"The tracker did not answer within {TRACKER_PATIENCE_SECONDS} s."
        with trio.move_on_after(TRACKER_PATIENCE_SECONDS):
            try:
                with account.in_use():
                    tracker = self._accounts.tracker(ticket.source)
                    tracked = await tracker.read(ticket.id)
            except ServiceError as error:
                problem = str(error)
            else:
                problem = "It is gone, or nobody with write access has labelled its present text."
        if tracked is None:
            self._history.note(state.id, f"The retry keeps the ticket as it read before. {problem}")
        return tracked
