"""Telling workers which workspaces are no longer wanted."""

from contextlib import suppress

import trio

from brevi.protocol.actors import HOST
from brevi.protocol.errors import BreviError
from brevi.protocol.worker.frames import Discard
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.services.fleet.roster import Roster
from brevi.services.fleet.terminals import Terminals
from brevi.services.runs.writer import Runs
from brevi.store.store import Store
from brevi.store.tables.retained import RETAINED, RetainedWorkspace, retain, retained_before
from brevi.system.calendar import LOOK_SECONDS, Calendar


class Retention:
    """Lists each finished run's workspace, and has its worker discard it when its time is up."""

    def __init__(self, store: Store, roster: Roster, runs: Runs, terminals: Terminals, calendar: Calendar) -> None:
        self._store = store
        self._roster = roster
        self._runs = runs
        self._terminals = terminals
        self._calendar = calendar
        self._told_early: set[str] = set()  # the keys of workspaces that unfinished runs have left behind

    async def sweep_forever(self) -> None:
        while True:
            await trio.sleep(LOOK_SECONDS)
            if await self._store.caught_up():
                for due in retained_before(self._store, self._calendar.stamp()):
                    if not (self._store.staged(RETAINED, due.key) or self._terminals.is_open(due.run_id)):
                        self._discard(due)

    def _discard(self, due: RetainedWorkspace) -> None:
        """Tell the worker to drop the workspace, unless the run is using it again.

        A worker that the run has left is told once more when the run ends, since it may keep unpushed work until then.
        """
        worker = self._roster.workers.get(due.worker_id)
        if worker and not worker.connection:
            return  # it is told when it is back
        elsewhere = self._runs.unfinished.get(due.run_id)
        if worker and elsewhere and elsewhere.run.sandbox.worker_id != due.worker_id:
            if due.key not in self._told_early:
                self._told_early.add(due.key)
                worker.send(Discard(run_id=due.run_id))
            return
        self._told_early.discard(due.key)
        self._store.put(RETAINED, due.key, None)
        with suppress(BreviError):
            state = self._runs.get(due.run_id)
            if state.run.sandbox.worker_id == due.worker_id:
                if not state.is_finished:
                    return  # it is listed anew when it ends
                self._runs.apply(state.id, events.SandboxKept(None), HOST)
            if worker:
                worker.send(Discard(run_id=due.run_id, is_delivered=state.stage == "completed" or None))

    def see_change(self, change: Change) -> None:
        """List a finished run's workspace for the time until which it is kept."""
        if change.after.is_finished and (change.has_new_status or isinstance(change.event, events.SandboxKept)):
            sandbox = change.after.run.sandbox
            if sandbox.retained_until and sandbox.worker_id:
                retain(self._store, change.after.id, sandbox.worker_id, sandbox.retained_until)
