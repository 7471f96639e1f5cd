"""Finding a repository's green changes, and asking a worker where its base and their branches are now."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import trio

from brevi.integrations.checkout import read_recipe
from brevi.protocol.errors import ConflictError, UnavailableError
from brevi.protocol.settings.config import Recipe, RepoConfig
from brevi.protocol.v1.entity import digest
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.errands import TRAIN_FEATURE
from brevi.protocol.worker.frames import RepoAnswer
from brevi.rules.lifecycle.state import RunState
from brevi.rules.remotes import is_local
from brevi.rules.scheduling import orders
from brevi.rules.train.cars import Car, is_green_change
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.local_runs import is_path_of, key_of_checkout
from brevi.services.tickets.repo_watch import RepoWatch
from brevi.services.tickets.tasks import Tasks
from brevi.store.store import Store
from brevi.store.tables.trains import unmerged_run_ids

MAX_CHANGES = 200
NO_ANSWER = "No worker that can read the repository answers; connect one, or upgrade it."


@dataclass(frozen=True)
class Sight:
    """A repository at one moment. It has no base when there was no change to ask about."""

    base: str | None = None
    cars: list[Car] = field(default_factory=list)  # oldest first
    recipes: dict[str, Recipe] = field(default_factory=dict)  # by run: what was chosen for it alone
    order: RunOrder = field(default_factory=RunOrder)  # that sends an errand to this repository
    scope: str = ""  # a digest of the base and the recipe; see `Knowledge`
    pushed: frozenset[str] = frozenset()  # the heads that are not brevi's own
    landed: frozenset[str] = frozenset()  # the heads that are in the base, and so are no cars


class Survey:
    """Looks at one repository: a key of `repos`, or the path of a checkout that `brevi run` has worked in."""

    def __init__(
        self, key: str, store: Store, settings: Settings, runs: Runs, tasks: Tasks, repo_watch: RepoWatch
    ) -> None:
        self._key = key
        self._store = store
        self._settings = settings
        self._runs = runs
        self._tasks = tasks
        self._repo_watch = repo_watch
        self._changes: list[RunState] | None = None  # until a run changes
        self._unmerged: tuple[str | None, set[str]] = (None, set())  # a base, and heads that are not in it

    def forget_changes(self) -> None:
        self._changes = None

    def has_change_of(self, ticket_id: str) -> bool:
        return any(state.run.ticket.id == ticket_id for state in self._changes or ())

    async def look(self, known_landed: Collection[str]) -> Sight:
        """The repository as it is now. Raises a BreviError if that cannot be found out."""
        if self._changes is None:
            await self._store.caught_up()
            self._changes = self._green_changes()
        changes = self._changes
        if not changes:
            return Sight()
        order = await self._order_for(changes[-1])
        repo = orders.repo_for(self._settings.config, self._key, order)
        if repo is None:
            raise ConflictError(f"The repository `{self._key}` is not in config.json; add it under `repos`.")
        results = {state.id: state.run.result for state in changes if state.run.result}
        answer = await self._ask(repo, branches=[result.branch or "" for result in results.values()])
        base = answer.base_commit or ""
        heads = {
            run_id: answer.heads[result.branch] for run_id, result in results.items() if result.branch in answer.heads
        }
        landed = await self._find_landed(repo, base, set(heads.values()), known_landed)
        present = [state for state in changes if state.id in heads and heads[state.id] not in landed]
        # A change for another branch is in no train, but a stacked one is for its parent's branch.
        present = [
            state
            for state in present
            if state.run.stacked_on or results[state.id].base_branch in (None, answer.base_branch)
        ]
        if order.checkout:
            order.checkout.commit = base
        return Sight(
            base=base,
            cars=[_car(state, heads[state.id], base, self._parent(state, changes, heads, landed)) for state in present],
            recipes={state.id: state.notes.order.recipe for state in present},
            order=order,
            scope=digest(base.encode() + repo.model_dump_json(include=set(Recipe.model_fields)).encode()),
            pushed=frozenset(heads[state.id] for state in present if heads[state.id] != results[state.id].commit),
            landed=frozenset(landed),
        )

    def _green_changes(self) -> list[RunState]:
        """The green changes that were delivered to this repository, oldest first."""
        config = self._settings.config
        run_ids = unmerged_run_ids(self._store, ticket_repo_of(self._settings, self._key), MAX_CHANGES)
        states = [state for state in map(self._runs.get_if_readable, reversed(run_ids)) if state]
        green = [state for state in states if is_green_change(state.run)]
        if self._key in config.repos:
            # A `brevi run` in a clone of it has left its branch in that clone, unless it opened a pull request.
            is_own_checkout = is_local(config.repos[self._key].remote)
            return [state for state in green if is_own_checkout or state.run.pr_url or not state.notes.order.checkout]
        in_checkout = [state for state in green if (at := state.notes.order.checkout) and at.path == self._key]
        remotes = [orders.remote_for(config, self._key, state.notes.order) for state in in_checkout]
        return [state for state, remote in zip(in_checkout, remotes, strict=True) if remote == remotes[-1]]

    async def _order_for(self, newest: RunState) -> RunOrder:
        """A checkout's train is on the branch of its newest change, with the working tree's recipe as it is now."""
        checkout = newest.notes.order.checkout
        if checkout is None:
            return RunOrder()
        configured = self._settings.config.repos.get(self._key)
        if configured and not is_path_of(configured.remote, checkout.path):
            return RunOrder()
        recipe = await trio.to_thread.run_sync(read_recipe, Path(checkout.path))
        branch = (configured and configured.default_branch) or checkout.branch
        now = checkout.model_copy(update={"recipe": recipe, "branch": branch})
        return RunOrder(checkout=now, base=newest.notes.order.base)

    async def _find_landed(self, repo: RepoConfig, base: str, heads: set[str], known: Collection[str]) -> set[str]:
        """Those of the heads that are in the base. Looking for a squashed one is costly, so it is done once a base."""
        landed = heads.intersection(known)
        checked_base, unmerged = self._unmerged
        unknown = heads - landed - (unmerged if checked_base == base else set())
        if unknown:
            landed |= heads.intersection((await self._ask(repo, commits=sorted(unknown))).merged)
        self._unmerged = (base, heads - landed)
        return landed

    def _parent(self, state: RunState, changes: list[RunState], heads: dict[str, str], landed: set[str]) -> str | None:
        """The run that a change is stacked on, or the newer run of that ticket. None once that is in the base."""
        parent = self._runs.get_if_readable(state.run.stacked_on) if state.run.stacked_on else None
        if parent is None:
            return state.run.stacked_on
        ticket_id = parent.run.ticket.id
        parent = next((other for other in changes if other.run.ticket.id == ticket_id), parent)
        task = self._tasks.find(ticket_id)
        is_in_base = parent.run.pr_state == "merged" or heads.get(parent.id) in landed
        return None if is_in_base or (task and task.status == "done") else parent.id

    async def _ask(
        self, repo: RepoConfig, *, commits: Collection[str] = (), branches: Collection[str] = ()
    ) -> RepoAnswer:
        answer = await self._repo_watch.ask(repo, [*commits], branches=[*branches], feature=TRAIN_FEATURE)
        if answer is None or answer.base_commit is None:
            raise UnavailableError((answer and answer.error) or NO_ANSWER)
        return answer


def ticket_repo_of(settings: Settings, key: str) -> str:
    """The repository that the runs of this train name. Those in a clone of a configured repository name its key."""
    repos = settings.config.repos
    return key if key in repos else key_of_checkout(settings.config, key)


def _car(state: RunState, head: str, base: str, parent: str | None) -> Car:
    proof = state.run.proof
    is_proven_alone = proof is not None and proof.commit == head and proof.base == base and parent is None
    return Car(state.id, head, parent, is_proven_alone)
