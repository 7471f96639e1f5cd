"""Telling an outside ticket how its run stands: its state, one comment that is edited in place, and each question."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from brevi.integrations.http import RefusedError
from brevi.integrations.tracker import TicketStage, Tracker
from brevi.protocol.actors import HOST
from brevi.protocol.work.runs import Run
from brevi.rules import splitting
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.question_text import question_comment
from brevi.rules.pulls.text import ticket_comment
from brevi.services.accounts.directory import Accounts
from brevi.services.outbox import Outbox
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.store.store import Store
from brevi.store.tables.runs import newest_run_of
from brevi.system.poll_trigger import PollTrigger

log = logging.getLogger(__name__)

MERGED = "merged"


class TicketUpdates:
    """Keeps each outside ticket's state and status comment up to date, through the outbox."""

    def __init__(
        self,
        store: Store,
        accounts: Accounts,
        outbox: Outbox,
        runs: Runs,
        history: History,
        triggers: Mapping[str, PollTrigger],
    ) -> None:
        self._store = store
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs
        self._history = history
        self._triggers = triggers

    async def send_forever(self, provider: str) -> None:
        await self._outbox.send_forever(
            provider, self._accounts.trackers[provider], lambda run_id: self._send(provider, run_id)
        )

    def see_merge(self, run: Run) -> None:
        """Have the ticket completed, now that the pull request which this run holds is merged."""
        if any(attempt.kind is None for attempt in run.attempts):
            self._outbox.put(run.ticket.source, run.id)

    def see_change(self, change: Change) -> None:
        """Ask for an update when a run that has started gets a status worth telling."""
        run = change.after.run
        is_moved = change.has_new_status or isinstance(change.event, events.SubTasksChanged)
        if not is_moved or (change.after.notes.follow_up and not run.question):
            return
        is_news = run.status not in ("queued", "finalizing") and run.attempts
        if is_news and run.ticket.source != "task":
            self._outbox.put(run.ticket.source, run.id)

    async def _send(self, provider: str, run_id: str) -> None:
        """Bring the run's ticket up to date. Each write is remembered, so a repeat skips it."""
        state = await self._runs.committed(run_id)
        tracker = self._accounts.tracker(provider)
        run = state.run
        ticket = state.run.ticket
        await _ask_question(tracker, state)
        attempt = next((attempt for attempt in reversed(run.attempts) if attempt.kind is None), None)
        if attempt is None or (run.question and state.notes.follow_up):
            return
        # A ticket stays in review during a round on a sub-task, as it does during one of its own.
        was_in_review = state.notes.ticket_move == f"{attempt.number} in_review"
        is_in_review = attempt.outcome == "completed" or was_in_review or splitting.is_in_review(run)
        stage: TicketStage = "in_review" if is_in_review else "started"
        move = f"{attempt.number} {stage}"
        comment = ticket_comment(run)
        is_split_done = run.is_split and run.status == "completed"
        is_merged = (run.pr_state == "merged" or is_split_done) and not self._runs.of_ticket(ticket.id)
        is_settled = is_merged and state.notes.ticket_move == MERGED
        # Each move is made once, so that a person who moves the ticket meanwhile is not overruled.
        if not is_settled and state.notes.ticket_move != move and newest_run_of(self._store, ticket.id) == run.id:
            if stage == "in_review" and state.notes.ticket_move is None:
                with self._noting_refusal(run):
                    await tracker.move(ticket.id, "started")  # where it stays if the team has no review state
            with self._noting_refusal(run):
                await tracker.move(ticket.id, stage)
            self._runs.apply(run_id, events.TicketTold(move=move), HOST)
        if is_merged and not is_settled:
            with self._noting_refusal(run):
                await (tracker.close(ticket.id) if is_split_done else tracker.complete(ticket.id, stage))
            self._runs.apply(run_id, events.TicketTold(move=MERGED), HOST)
            self._triggers[provider].ring()  # for the tickets that it was blocking
        if state.notes.ticket_comment != comment:
            with self._noting_refusal(run):
                await tracker.set_status_comment(ticket.id, run.id, comment)
                self._runs.apply(run_id, events.TicketTold(comment=comment), HOST)

    @contextmanager
    def _noting_refusal(self, run: Run) -> Iterator[None]:
        """A refused write, such as a move that a workflow forbids, is told on the run and costs no other write."""
        try:
            yield
        except RefusedError as error:
            log.warning("Could not update ticket %s. %s", run.ticket.identifier, error)
            self._history.note(run.id, f"Could not update the ticket. {error}")


async def _ask_question(tracker: Tracker, state: RunState) -> None:
    """Put the question that the run waits with on its ticket. Each attempt's has a comment of its own."""
    run = state.run
    if run.question is None or state.stage != "asking":
        return
    comment = question_comment(run, run.question)
    try:
        await tracker.set_status_comment(run.ticket.id, f"{run.id}-question-{len(run.attempts)}", comment)
    except RefusedError as error:
        log.warning("Could not put the question on ticket %s. %s", run.ticket.identifier, error)
