"""The worker's side of `contract.Executor`."""

import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import SandboxConfig
from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import AttachOpen, RepoAnswer, RepoQuery, RunComplete
from brevi.rules.lifecycle.failures import class_of
from brevi.system.wakeup import Wakeup
from brevi_worker.caches.spares import make_spares
from brevi_worker.contract import Reporter
from brevi_worker.controls import Controls
from brevi_worker.errands.queries import answer_query
from brevi_worker.errands.run import run_errand
from brevi_worker.git.locks import hold
from brevi_worker.phases.run import take_run
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.probe import sandbox_problem
from brevi_worker.workspace import retention
from brevi_worker.workspace.attach import attach
from brevi_worker.workspace.disk import Disk
from brevi_worker.workspace.job import RunContext
from brevi_worker.workspace.room import disk_problem, write_problem
from brevi_worker.workspace.spare_trees import make_spare_trees

SWEEP_SECONDS = 60
RECHECK_SECONDS = 2  # while the disk is short
REPROBE_SECONDS = 15  # after a failed probe
MEASURE_SECONDS = 600  # measuring reads every folder

logger = logging.getLogger(__name__)


class PhaseExecutor:
    """Carries out what the link asks for: runs, errands, terminals and queries. It also sweeps the disk."""

    def __init__(self, home: Path, settings: Callable[[], SandboxConfig]) -> None:
        """`settings` is asked at the start of each run and each sweep."""
        self._home = home.absolute()
        self._settings = settings
        self._disk = Disk(self._home)
        self._sandboxes: Sandboxes | None = None
        self._probed_problem: str | None = None
        self._became_unfit = Wakeup()
        self._was_unfit = False  # as `problem` last answered
        self._terminals: dict[RemoteTerminal, str] = {}  # each one's run

    def problem(self) -> str | None:
        """Why this worker can take no work now. A new problem wakes the sweep, which may make room."""
        sandboxes = self._sandboxes or self._current()
        problem = disk_problem(self._disk, sandboxes.config) or self._probed_problem
        if problem and not self._was_unfit:
            logger.warning("Taking no work for now. %s", problem)
            self._disk.changed.notify()
            self._became_unfit.notify()
        self._was_unfit = problem is not None
        return problem

    async def execute(self, dispatch: Dispatch, reporter: Reporter, controls: Controls) -> RunComplete:
        try:
            completion = await self._carry_out(dispatch, reporter, controls)
        except OSError:
            await self._probe()
            raise
        if class_of(completion.error_code) == "worker":
            await self._probe()  # before the host hears, so that it sends no other run into the same fault
        return completion

    async def _probe(self) -> None:
        """Try what every run needs: writing to the worker's folders, and starting a sandbox."""
        try:
            self._probed_problem = write_problem(self._disk) or await sandbox_problem(self._current())
        except OSError as error:
            self._probed_problem = f"A sandbox cannot be prepared ({error}); check the worker's temporary folder."

    async def _carry_out(self, dispatch: Dispatch, reporter: Reporter, controls: Controls) -> RunComplete:
        workspace = self._disk.workspace(dispatch.run.id)
        log = RunLog(dispatch.run.id, reporter, controls.redactor, dispatch.run.costs)
        for terminal, run_id in self._terminals.items():
            if run_id == dispatch.run.id:
                terminal.close()
        async with AsyncExitStack() as held:
            held.callback(self._disk.changed.notify)
            await held.enter_async_context(hold(workspace.lock))  # an earlier lease or a terminal may be unwinding
            context = RunContext(dispatch, reporter, controls, log, self._current(), self._disk, workspace, held)
            if dispatch.errand:
                return await run_errand(context, dispatch.errand)
            return await take_run(context)

    async def attach(self, request: AttachOpen, terminal: RemoteTerminal) -> int:
        self._terminals[terminal] = request.run_id
        try:
            return await attach(self._current(), self._disk, request, terminal)
        finally:
            del self._terminals[terminal]

    async def answer(self, query: RepoQuery) -> RepoAnswer:
        return await answer_query(self._disk, query)

    async def discard(self, run_id: str, *, is_delivered: bool = False) -> None:
        """Clear a run's workspace, but for its unpushed work. One that a run or a terminal has is left alone."""
        await retention.discard(self._current(), self._disk, self._disk.workspace(run_id), is_delivered=is_delivered)
        await self._disk.empty_trash()

    async def serve(self, tell_host: Callable[[], None] = lambda: None) -> None:
        """Sweep for as long as the worker lives. `tell_host` is called when a problem may have come or gone."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._watch_fitness, tell_host, name="fitness")
            await self._sweep_forever()

    async def _sweep_forever(self) -> None:
        next_measure = trio.current_time()
        while True:
            is_due = trio.current_time() >= next_measure
            try:
                await self.sweep(thorough=is_due)
            except (BreviError, OSError) as error:
                logger.warning("The sweep of %s failed, and will be tried again: %s", self._home, error)
            if is_due:
                next_measure = trio.current_time() + MEASURE_SECONDS
            with trio.move_on_after(SWEEP_SECONDS):
                await self._disk.changed.take()

    async def _watch_fitness(self, tell_host: Callable[[], None]) -> None:
        """Sleep while all is well. Otherwise look again and again, until the worker can take work."""
        while True:
            await self._became_unfit.take()
            tell_host()
            while self.problem():
                await trio.sleep(REPROBE_SECONDS if self._probed_problem else RECHECK_SECONDS)
                self._current()  # a setting may be the mend
                if self._probed_problem:
                    await self._probe()
            logger.info("Taking work again.")
            tell_host()

    async def sweep(self, *, thorough: bool = True) -> None:
        """Clear expired workspaces, and empty the trash.

        A thorough sweep also measures the disk and repacks the mirrors. A disk that is short is always measured.
        """
        sandboxes = self._current()
        await retention.expire_workspaces(sandboxes, self._disk)
        await self._disk.empty_trash()
        is_short = disk_problem(self._disk, sandboxes.config) is not None
        if thorough or is_short:
            await retention.enforce_disk_limit(sandboxes, self._disk)
            await self._disk.empty_trash()
        if is_short:
            return  # the rest needs room
        await make_spares(self._disk, sandboxes.config.max_disk_gib)
        await make_spare_trees(self._disk, sandboxes.config.max_disk_gib)
        if thorough:
            await retention.tidy_mirrors(self._disk)

    def _current(self) -> Sandboxes:
        """The `Sandboxes` for the present settings. It looks the machine over once, so it is kept until they change."""
        settings = self._settings()
        if self._sandboxes is None or self._sandboxes.config != settings:
            self._sandboxes = Sandboxes(settings, self._home)
        return self._sandboxes
