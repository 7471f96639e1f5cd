"""Keeping every stacked run in its place.

Each pass works out from the runs' present state where each belongs, so a crash or a missed change loses nothing.
"""

import logging
from collections.abc import Awaitable, Callable
from math import inf

import trio

from brevi.protocol.actors import HOST
from brevi.protocol.errors import BreviError
from brevi.protocol.v1.tasks import Task
from brevi.protocol.work.runs import Run
from brevi.protocol.work.stacking import Stacking
from brevi.protocol.work.train import Train
from brevi.rules import stacking as rules
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import ForgetRound
from brevi.rules.lifecycle.state import RunState
from brevi.rules.train.cars import is_green_change
from brevi.services.pulls.records import PullChange
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.stacking.blockers import Blockers
from brevi.services.stacking.clashes import Clashes
from brevi.services.stacking.lines import Lines
from brevi.services.stacking.moves import Moves
from brevi.services.stacking.sightings import BranchWatch
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)


class Stacks:
    """Hears of whatever may concern a stack, and moves the runs that are out of place."""

    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        lines: Lines,
        moves: Moves,
        watch: BranchWatch,
        blockers: Blockers,
        clashes: Clashes,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._lines = lines
        self._moves = moves
        self._watch = watch
        self._blockers = blockers
        self._clashes = clashes
        self._changed = Wakeup()
        self.is_being_merged: Callable[[str], bool] = lambda _run_id: False  # the wiring sets it

    def see_change(self, change: Change) -> None:
        run = change.after.run
        if not (self._lines.stacked or self._blockers.waiting or run.ticket.starts_on):
            return
        if change.before is None or (isinstance(change.event, events.TicketEdited) and not run.attempts):
            self._place_unstarted(run.id)
        elif run.stacking and change.effect(ForgetRound) and change.before.notes.before_round:
            self._put_back(run.id, run.stacking, change.before.notes.before_round.run)
        elif run.stacking and run.base_commit and run.base_commit not in run.stacking.bases:
            now = self._runs.get(run.id).run
            stacking = rules.with_base(now.stacking or run.stacking, run.base_commit)
            self._runs.apply(run.id, events.Restacked(now.stacked_on, stacking), HOST)
        if change.has_finished and run.stacking and is_green_change(run):
            self._clashes.trains.pop(run.ticket.repo or "", None)  # it will be proven again, with this change
        if change.has_new_status and change.after.is_finished:
            self._changed.notify()

    def see_pull_change(self, change: PullChange) -> None:
        if self._has_work() and (change.has_ended or change.was_reopened):
            self._changed.notify()

    def see_task(self, task: Task, change: str) -> None:
        if task.blocked_by or self._blockers.waiting:
            self._blockers.see_task(task)
        if change in ("done", "cancelled") and self._has_work():
            self._changed.notify()

    def see_train(self, train: Train) -> None:
        self._clashes.see_train(train)
        if self._clashes.trains:
            self._changed.notify()

    def see_settings(self) -> None:
        self._blockers.find_waiting()
        self._changed.notify()

    async def keep_forever(self) -> None:
        """Make a pass at each change. While there are stacks or clashes, make one at each poll interval too."""
        self._blockers.find_waiting()
        while True:
            self._blockers.queue_tasks()
            for run_id in [*self._lines.stacked.values()]:
                await _try(run_id, self._keep(run_id))
            for train, held in self._clashes.found():
                await _try(held.run, self._clashes.mend(train, held))
            with trio.move_on_after(self._settings.config.poll_interval_seconds if self._has_work() else inf):
                await self._changed.take()

    async def watch_forever(self) -> None:
        """Look at the stacks' branches at each poll interval."""
        while True:
            await trio.sleep(self._settings.config.poll_interval_seconds)
            if self._lines.stacked:
                await self._watch.look()
                self._changed.notify()

    def _has_work(self) -> bool:
        return bool(self._lines.stacked or self._blockers.waiting or self._clashes.trains)

    def _place_unstarted(self, run_id: str) -> None:
        """Put a run on its blocker. Without one, a ticket's new run stays where the branch that it takes over sits."""
        run = self._runs.get(run_id).run
        earlier_id = self._lines.stacked.get(run.ticket.id)
        earlier = self._runs.get_if_readable(earlier_id) if earlier_id and earlier_id != run_id else None
        if earlier and earlier.run.stacking and earlier.run.stacking.bases:
            run = self._runs.apply(run_id, events.Restacked(earlier.run.stacked_on, earlier.run.stacking), HOST).run
        blocker = self._runs.get(run.ticket.starts_on).run if run.ticket.starts_on else None
        if blocker and blocker.id != run.stacked_on:
            reason = f"It starts from the branch of {blocker.ticket.identifier}, which blocks it."
            self._runs.apply(run_id, events.Restacked(blocker.id, rules.placed_on(run, blocker), reason), HOST)
        elif blocker is None and run.stacking and not run.stacking.bases:  # it is no longer blocked
            self._runs.apply(run_id, events.Restacked(None, rules.placed_on(run, None)), HOST)
        if blocker or earlier_id:
            self._lines.add(run)

    def _put_back(self, run_id: str, stacking: Stacking, before: Run) -> None:
        """After a move that never began, show the run where its branch still is. What it was tried for stays tried."""
        parent = before.stacking.parent if before.stacking else None
        self._runs.apply(run_id, events.Restacked(before.stacked_on, stacking.replace(parent=parent)), HOST)

    async def _keep(self, run_id: str) -> None:
        """Bring one run to where it belongs, or stop keeping it."""
        state = self._runs.get(run_id)
        run = state.run
        if self._lines.stacked.get(run.ticket.id) != run_id:
            return  # a newer run took its place while this pass waited
        if state.is_finished and self._needs_no_keeping(run):
            self._lines.remove(run.ticket.id)
            return
        place = self._new_place(run)
        if place and state.stage == "queued" and not run.attempts:
            self._move_unstarted(state, place)
        elif place and self._moves.is_possible(state):
            await self._moves.start(state, place)

    def _needs_no_keeping(self, run: Run) -> bool:
        """Is the finished run merged, or back on the base? A closed one is kept until it is archived: it may reopen."""
        ending = self._lines.ending_of(run)
        is_on_base = run.stacking is None or (run.stacked_on is None and run.status == "completed")
        return is_on_base or ending == "merged" or (ending == "closed" and run.archived_at is not None)

    def _new_place(self, run: Run) -> events.Restacked | None:
        """Where the run has to go. None if it is in place, or has to wait for its parent's own work to end."""
        lines = self._lines
        below = lines.line_of(run)[1:]
        if not below:
            return None
        name = below[0].ticket.identifier
        ending = lines.ending_of(below[0])
        # A merged change has taken all below it into the base. A closed one leaves those where they were.
        parent = next((each for each in below if lines.ending_of(each) != "closed"), None)
        if parent is None or lines.ending_of(parent):
            what = "is merged, so this moves" if ending == "merged" else "was closed, so this is taken off it, and goes"
            return events.Restacked(None, rules.placed_on(run, None), f"{name} {what} to the base.")
        if parent.status != "completed" or not (parent.result and parent.result.commit):
            return None
        head = lines.head_of(parent)
        if ending:
            reason = f"{name} was closed, so this is taken off it, and goes onto {parent.ticket.identifier}."
        elif any(self.is_being_merged(each.id) and not lines.ending_of(each) for each in below):
            return None  # following each merge below it would cost a stack of n changes n²/2 moves
        elif parent.id != run.stacked_on or rules.is_behind(run, parent, head):
            reason = f"The branch of {name} has moved, so this follows it."
        else:
            return None
        return events.Restacked(parent.id, rules.placed_on(run, parent, head), reason)

    def _move_unstarted(self, state: RunState, place: events.Restacked) -> None:
        """A run with no attempt yet only needs its place changed. If its blocker was closed, it has to wait again."""
        run = state.run
        parent = self._lines.parent_of(run)
        self._runs.apply(run.id, place, HOST)
        if run.ticket.source == "task" and parent and self._lines.ending_of(parent) == "closed":
            self._runs.apply(run.id, events.Cancel(keeps_task_ready=True), HOST)


async def _try(run_id: str, step: Awaitable[None]) -> None:
    """Take one step for one run. If it fails, the others go on, and the next pass tries it again."""
    with contained(f"Stacking run {run_id}"):
        try:
            await step
        except BreviError as error:
            log.warning("Cannot move run %s in its stack for now. %s", run_id, error)
