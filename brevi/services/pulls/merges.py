"""What follows when a pull request is merged, closed or reopened."""

from brevi.protocol.actors import Actor
from brevi.protocol.work.pull_records import PausedRound, PullRecord
from brevi.rules.lifecycle import approvals, events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.services.pulls.records import FORGE, PullChange, PullRecords
from brevi.services.runs.writer import Runs
from brevi.services.tickets.tasks import Tasks
from brevi.services.tickets.updates import TicketUpdates
from brevi.system.calendar import Calendar

MERGE = Actor(kind="forge", name="the merge of its pull request")
REOPENING = Actor(kind="forge", name="the reopening of its pull request")
REOPEN_WITHIN_SECONDS = 7 * 86_400  # for how long a closed pull request with a paused round is still watched


class Merges:
    """Stops the work on a pull request that has ended, and lets go of its workspace and its ticket after a merge."""

    def __init__(
        self, runs: Runs, records: PullRecords, tasks: Tasks, ticket_updates: TicketUpdates, calendar: Calendar
    ) -> None:
        self._runs = runs
        self._records = records
        self._tasks = tasks
        self._ticket_updates = ticket_updates
        self._calendar = calendar

    def see_pull_change(self, change: PullChange) -> None:
        if change.has_ended:
            for state in self._records.runs_of(change.after):
                self._see_end(state, change.after)
        elif change.was_reopened:
            self._resume_round(change.after.url)

    def see_change(self, change: Change) -> None:
        """Catch up on a run that was still at work when its pull request was merged, or reopened."""
        state = change.after
        if change.has_new_status and state.is_finished and state.run.pr_url:
            self._land(self._runs.get(state.id))
            self._resume_round(state.run.pr_url)
        elif isinstance(change.event, events.Delivered) and state.notes.follow_up:
            # A merge leaves a follow-up to finish writing, and this one now waits for an approval.
            pull = self._records.find(state.run.pr_url)
            if pull and pull.state == "merged":
                self._see_end(self._runs.get(state.id), pull)

    def _see_end(self, state: RunState, pull: PullRecord) -> None:
        """Deal with one run of a pull request that was merged or closed."""
        if state.is_finished:
            self._land(state)
        elif state.run.awaiting == "change" and pull.state == "merged" and not approvals.is_held_back(state.run):
            self._runs.apply(state.id, events.Approve(), MERGE)  # whoever merged it has answered the run's question
        elif state.run.awaiting == "change":
            self._cancel(state, pull, "run")
        elif state.notes.follow_up and state.stage != "delivering":
            self._cancel(state, pull, "follow-up")

    def _cancel(self, state: RunState, pull: PullRecord, what: str) -> None:
        """Cancel the run. A round that a closing interrupts is kept, for when the pull request is reopened."""
        notes = state.notes
        if pull.state == "closed" and notes.follow_up and notes.round and not notes.is_cancelling:
            watch_until = self._calendar.stamp(REOPEN_WITHIN_SECONDS)
            paused = PausedRound(follow_up=notes.follow_up, round=notes.round, watch_until=watch_until)
            self._records.save((self._records.find(pull.url) or pull).replace(paused=paused))
        reason = f"Its pull request was {pull.state}, so the {what} is cancelled."
        self._runs.apply(state.id, events.Cancel(reason), FORGE)

    def _resume_round(self, url: str) -> None:
        """Start the paused round again, once the pull request is open and its ticket has no run at work."""
        pull = self._records.find(url)
        if not (pull and pull.paused and pull.is_open) or self._runs.of_ticket(pull.ticket_id):
            return
        holder = self._records.holder_of(pull)
        if holder is None or _has_done(holder, pull.paused) or self._tasks.is_closed(pull.ticket_id):
            self._records.save(pull.replace(paused=None))
        else:
            self._runs.apply(holder.id, events.StartRound(pull.paused.follow_up, pull.paused.round), REOPENING)

    def _land(self, state: RunState) -> None:
        """After a merge, let go of a finished run's workspace, and close its task or ticket."""
        run = state.run
        if run.pr_state != "merged" or not state.is_finished:
            return
        if run.sandbox.retained_until:
            # Retention frees it, once no terminal is open.
            self._runs.apply(run.id, events.SandboxKept(self._calendar.stamp()), MERGE)
        pull = self._records.find(run.pr_url)
        if run.ticket.source == "task":
            self._tasks.mark_landed(run.ticket.id)
        elif pull and pull.holder_id == run.id:
            self._ticket_updates.see_merge(run)


def _has_done(holder: RunState, paused: PausedRound) -> bool:
    """Did the paused round end by itself, before the cancel reached its worker?"""
    return holder.notes.round == paused.round and holder.run.status != "cancelled"
