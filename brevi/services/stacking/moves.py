"""Starting the attempt that brings a run's branch to its place. It needs no model unless something is to be mended."""

import trio

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import Pull
from brevi.protocol.actors import AUTOPILOT, HOST
from brevi.protocol.work.follow_ups import Cause
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.rules.stacking import may_move
from brevi.services.accounts.forges import Forges
from brevi.services.fleet.terminals import Terminals
from brevi.services.pulls.actions import PullActions
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.stacking.lines import Lines
from brevi.services.tickets.tasks import Tasks


class Moves:
    """Gives a finished run its new place and the follow-up that takes it there, in one transaction."""

    def __init__(
        self,
        forges: Forges,
        runs: Runs,
        history: History,
        tasks: Tasks,
        terminals: Terminals,
        actions: PullActions,
        lines: Lines,
    ) -> None:
        self._history = history
        self._forges = forges
        self._runs = runs
        self._tasks = tasks
        self._terminals = terminals
        self._actions = actions
        self._lines = lines

    def is_possible(self, state: RunState) -> bool:
        """Is nobody at work on the run, and has nobody set it aside?"""
        ticket_id = state.run.ticket.id
        is_busy = self._runs.of_ticket(ticket_id) or state.id in self._runs.awaiting_feedback
        if is_busy or self._terminals.is_open(state.id):
            return False
        return may_move(state.run) and not self._tasks.is_closed(ticket_id)

    def catch_up(self, run_id: str, pull: Pull, asked_at: float) -> None:
        """Put a run that sits on the base on that base as it is now. `pull` was asked for at `asked_at`."""
        self._actions.begin_round(run_id, pull, Feedback(), asked_at, HOST)
        self._history.note(run_id, "The forge merges only a branch that is up to date, so this moves to the base.")

    async def start(
        self, state: RunState, place: events.Restacked, *, is_round: bool = False, request: str = ""
    ) -> None:
        """Move the run, unless it changes while its pull request is read. Raises a BreviError if that cannot be.

        With `is_round`, it is one of autopilot's. A `request` is feedback on a pull request. A run without one is told
        only which checks fail, since steering would outlast the stack.
        """
        by = AUTOPILOT if is_round else HOST
        if state.run.pr_url is None:
            self._runs.apply(state.id, events.FollowUpOnBranch("", events.Retry()), by)
        else:
            address = self._forges.pull_at(state.run.pr_url)
            if address is None:
                return
            asked_at = trio.current_time()
            pull = await self._actions.refresh(address)
            now = self._runs.get(state.id)
            if now.run.attempts != state.run.attempts or not self.is_possible(now):
                return
            causes: list[Cause] = ["conflicts"] if is_round else []
            self._actions.begin_round(state.id, pull, Feedback(), asked_at, by, causes, request)
        self._lines.add(self._runs.apply(state.id, place, by).run)
