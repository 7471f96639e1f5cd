"""Every repository's train. This is all that other services, and the API, use of this package."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from math import inf
from pathlib import Path

import trio

from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.v1.tasks import Task
from brevi.protocol.work.errands import TRAIN_FEATURE
from brevi.protocol.work.runs import Run
from brevi.protocol.work.splitting import ChecklistItem
from brevi.protocol.work.train import ProvenStep, SetProof, Train
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.rules.lifecycle.tasks import STATES
from brevi.rules.scheduling.routing import repo_key
from brevi.rules.splitting import unmerged_elsewhere
from brevi.rules.train import words
from brevi.rules.train.cars import Car
from brevi.services.fleet.errands import Errands
from brevi.services.fleet.roster import Roster
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.local_runs import LocalRuns, is_path_of, key_of_checkout
from brevi.services.tickets.repo_watch import RepoWatch
from brevi.services.tickets.tasks import Tasks
from brevi.services.train.keeper import TrainKeeper
from brevi.services.train.reproofs import Reproofs
from brevi.services.train.survey import MAX_CHANGES, Survey
from brevi.store.store import Store
from brevi.store.tables.trains import unmerged_run_ids
from brevi.system.reactions import Reactions, contained


class Trains:
    """The trains, by key. That is a key of `repos`, or the path of a checkout that `brevi run` has worked in."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roster: Roster,
        runs: Runs,
        tasks: Tasks,
        errands: Errands,
        local_runs: LocalRuns,
        repo_watch: RepoWatch,
    ) -> None:
        # Told of each change to a train, also when it only stops being current. Act on `held` only if it `is_current`.
        self.reactions = Reactions[[Train]]()
        self._store = store
        self._settings = settings
        self._roster = roster
        self._runs = runs
        self._tasks = tasks
        self._errands = errands
        self._local_runs = local_runs
        self._repo_watch = repo_watch
        self._keepers: dict[str, TrainKeeper] = {}
        self._to_start, self._unstarted = trio.open_memory_channel[TrainKeeper](inf)  # bounded by the repositories

    def key_for(self, name: str | None, *, may_be_checkout: bool) -> str:
        """The train that a person means by a repository's key or a checkout's path. With None, the only repository's.

        A clone of a configured repository has a train of its own only while `brevi run` has left changes in it.
        """
        config = self._settings.config
        if name is None or name in config.repos or not (may_be_checkout and Path(name).is_absolute()):
            return name if name in config.repos else repo_key(config, name)
        key = key_of_checkout(config, name)
        if key in config.repos and is_path_of(config.repos[key].remote, name):
            return key
        states = map(self._runs.get_if_readable, unmerged_run_ids(self._store, key, MAX_CHANGES))
        has_own = any(state and state.notes.order.checkout and not state.run.pr_url for state in states)
        return name if has_own else key

    def is_enabled(self, key: str) -> bool:
        config = self._settings.config
        repo = config.repos.get(key) or config.repos.get(key_of_checkout(config, key))
        own = repo.train.enabled if repo and repo.train else None
        return config.train.enabled if own is None else own

    def current(self, key: str) -> Train:
        """The last answer, at once. Its `is_current` goes by the last look, which may be a poll interval old."""
        if not self.is_enabled(key):
            return Train(id=key, problem=_turned_off(key))
        return self._keeper(key).train

    async def fresh(self, key: str) -> Train:
        """Look at the repository now, and wait for its train, which starts at once in any idle slot.

        The answer is not current if it has a `problem`, or if something moved while it was proven. The work goes on
        if the caller stops waiting.
        """
        if self.is_enabled(key):
            await self._wait_for_a_worker()
            await self._keeper(key).wait_for_answer()
        return self.current(key)

    async def prove(self, key: str, run_ids: Sequence[str], *, by_rebase: bool = False) -> SetProof:
        """Prove exactly these changes, in this order, on the base as it is now. It merges and pushes nothing.

        Someone waits for this, so it takes its turn like an urgent ticket. A set that is known to be green costs no
        run. A conflict or a failed check is the answer's `failure`. Raises a BreviError if a run is not a green change
        of this repository, if a stacked one comes without its parent before it, or if no worker can answer.
        """
        if not self.is_enabled(key):
            raise ConflictError(_turned_off(key))
        await self._wait_for_a_worker()
        keeper = self._keeper(key)
        sight = await keeper.look()
        cars = _chosen(run_ids, sight.cars)
        assert sight.base
        report = await keeper.prove(sight, cars, by_rebase=by_rebase)
        failure = words.failure_of_set(report)
        if by_rebase and not failure:
            failure = words.failure_of_rebase(cars, report)
        if failure:
            return SetProof(base=sight.base, failure=failure)
        steps = [
            ProvenStep(run=car.run, head=car.head, tree=step.tree, survives_squash=step.survives_squash)
            for car, step in zip(cars, report.steps, strict=True)
        ]
        return SetProof(base=sight.base, commit=report.commit, steps=steps)

    def dependencies_of(self, run: Run) -> list[ChecklistItem]:
        """The sub-tasks in other repositories that the run's change builds on, and that are yet to be merged."""
        part_of = run.ticket.part_of
        whole = self._runs.get_if_readable(part_of.run_id) if part_of else None
        return unmerged_elsewhere(whole.run, run.ticket.id) if whole else []

    def with_dependencies(self, train: Train) -> Train:
        """The train with its `after`. That is never stored, as it changes with other repositories."""
        after = {}
        for state in filter(None, map(self._runs.get_if_readable, train.ready)):
            if items := self.dependencies_of(state.run):
                after[state.id] = [item.task_id for item in items]
        return train.model_copy(update={"after": after})

    def resting(self, key: str) -> AbstractContextManager[None]:
        """A block in which the train is proven only if somebody asks. While it is merged, each proof is soon stale."""
        return self._keeper(key).resting()

    def see_change(self, change: Change) -> None:
        if not self._keepers:
            return
        before = change.before
        after = change.after
        if before is None:  # a ticket's new run takes the place of its last one
            if any(keeper.has_change_of(after.run.ticket.id) for keeper in self._keepers.values()):
                self._stir(after.run.ticket.repo)
        elif (before.is_finished or after.is_finished) and _standing(before) != _standing(after):
            self._stir(after.run.ticket.repo)

    def see_task(self, task: Task, change: str) -> None:
        if change == task.status and STATES[task.status].is_closed:
            self._stir(task.repo)

    def see_settings(self) -> None:
        for keeper in self._keepers.values():
            keeper.stir()

    async def serve_forever(self, *, in_background: bool) -> None:
        """Run each train's work. `in_background`, the configured repositories are watched, and proven unasked."""
        async with trio.open_nursery() as nursery:
            if in_background:
                nursery.start_soon(self._adopt_repos_forever, name="repositories")
            async for keeper in self._unstarted:
                nursery.start_soon(self._keep, keeper, in_background, name=f"train of {keeper.key}")

    async def _adopt_repos_forever(self) -> None:
        while True:
            if self._has_able_worker():
                for key in filter(self.is_enabled, self._settings.config.repos):
                    self._keeper(key)
            await trio.sleep(self._settings.config.poll_interval_seconds)

    async def _keep(self, keeper: TrainKeeper, in_background: bool) -> None:
        """Work on one train and watch it. A fault in that touches no other train."""
        is_watched = in_background and not Path(keeper.key).is_absolute()
        while True:
            with contained(f"The train of {keeper.key}"):
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(keeper.look_when_asked, name="looks")
                    if is_watched:
                        nursery.start_soon(self._watch_forever, keeper, name="watch")
                    await keeper.work_forever(in_background=is_watched)
            await trio.sleep(self._settings.config.poll_interval_seconds)

    async def _watch_forever(self, keeper: TrainKeeper) -> None:
        while True:
            await trio.sleep(self._settings.config.poll_interval_seconds)
            if keeper.key in self._settings.config.repos and self.is_enabled(keeper.key) and self._has_able_worker():
                await keeper.watch()

    def _keeper(self, key: str) -> TrainKeeper:
        if key not in self._keepers:
            survey = Survey(key, self._store, self._settings, self._runs, self._tasks, self._repo_watch)
            reproofs = Reproofs(self._runs)
            keeper = TrainKeeper(key, self._store, self._settings, self._errands, survey, reproofs, self.reactions)
            self._keepers[key] = keeper
            self._to_start.send_nowait(keeper)
        return self._keepers[key]

    def _stir(self, repo: str | None) -> None:
        for keeper in self._keepers.values():
            if keeper.ticket_repo == repo:
                keeper.stir()

    def _has_able_worker(self) -> bool:
        return any(worker.connection and worker.has_feature(TRAIN_FEATURE) for worker in self._roster.workers.values())

    async def _wait_for_a_worker(self) -> None:
        """A host that has just started has yet to be joined by its local worker."""
        if not self._has_able_worker():
            await self._local_runs.problem()


def _standing(state: RunState) -> object:
    """All of a run that decides whether it is in a train, and where."""
    run = state.run
    return run.status == "completed" and (run.pr_state, run.archived_at, run.stacked_on, run.result)


def _chosen(run_ids: Sequence[str], cars: Sequence[Car]) -> list[Car]:
    """The cars of these runs, in the order given. Raises a BreviError unless they can be merged in that order."""
    if not run_ids or len(set(run_ids)) < len(run_ids):
        raise InvalidError("Name at least one run, and each only once.")
    by_run = {car.run: car for car in cars}
    for place, run_id in enumerate(run_ids):
        if run_id not in by_run:
            raise ConflictError(f"Run {run_id} is not a green change that waits to be merged here; leave it out.")
        parent = by_run[run_id].parent
        if parent and parent not in run_ids[:place]:
            raise ConflictError(f"Run {run_id} is stacked on run {parent}; put that before it, or leave it out.")
    return [by_run[run_id] for run_id in run_ids]


def _turned_off(key: str) -> str:
    return f"The train of {key} is turned off; set `train.enabled` to true, also in the repository's own settings."
