"""Handing queued runs to workers. It wakes on change and never polls."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import trio
from msgspec.structs import replace

from brevi.protocol.actors import HOST
from brevi.protocol.settings.commits import COMMIT_RULES_FEATURE, CommitsConfig
from brevi.protocol.settings.config import AgentConfig, AgentCredentials, RepoConfig
from brevi.protocol.work.errands import ERRANDS_FEATURE, TRAIN_FEATURE
from brevi.protocol.work.stacking import STACKS_FEATURE
from brevi.protocol.work.waits import HostWait, RulesWait, WorkerWait
from brevi.protocol.worker.frames import Discard
from brevi.rules.agents import agent_kind, agent_problem, switch_agent
from brevi.rules.lifecycle import approvals, events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.rules.remotes import is_local
from brevi.rules.scheduling import orders
from brevi.rules.scheduling.labels import choices_of
from brevi.rules.scheduling.placement import RunRequirements, WorkerCandidate, place
from brevi.rules.scheduling.races import line_up, possible_rivals, race_size
from brevi.rules.scheduling.run_queue import Lane, RunQueue, queue_order
from brevi.services.accounts.directory import Accounts
from brevi.services.fleet.dispatch_builder import DispatchBuilder
from brevi.services.fleet.leases import Leases
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.money.budgets import Budgets
from brevi.services.people.subscriptions import Subscriptions
from brevi.services.runs.holds import RepoHolds
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.retained import retain
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

NEEDS_HOST = events.HeldInQueue("Waiting for `brevi serve`.", HostWait())
TOLD_AT_ONCE = 100  # runs that are given a new reason for waiting, between two turns of the event loop
SETTLE_SECONDS = 1
TELLING_PAUSE_SECONDS = 0.05
_DEFAULT_COMMITS = CommitsConfig()

# Why a run cannot start: a sentence, or one together with the wait that it amounts to.
Obstacle = str | events.HeldInQueue


class _Placement(NamedTuple):
    """Where a run can start now, and with which repository and agent settings."""

    worker_id: str
    repo: RepoConfig
    agent: AgentConfig


class Dispatcher:
    """Keeps the queue, and gives each run in it either a worker or the reason why it has none."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roster: Roster,
        runs: Runs,
        leases: Leases,
        holds: RepoHolds,
        accounts: Accounts,
        budgets: Budgets,
        builder: DispatchBuilder,
        subscriptions: Subscriptions,
    ) -> None:
        self.queue = RunQueue()
        self.is_stopped = False
        self.only_requested = False  # a temporary host runs nothing else
        # Runs that the operator asked this process for, with any credentials discovered for them alone.
        self.requested: dict[str, AgentCredentials | None] = {}
        self.gates: list[Callable[[RunState, AgentConfig], Obstacle | None]] = []  # each may hold a run
        self._store = store
        self._settings = settings
        self._roster = roster
        self._runs = runs
        self._leases = leases
        self._holds = holds
        self._accounts = accounts
        self._budgets = budgets
        self._builder = builder
        self._subscriptions = subscriptions
        self._yielding: set[str] = set()  # the errands that have a slot only until another run wants it
        self._changed = Wakeup()
        self._has_many_untold = Wakeup()

    def restore(self) -> None:
        for state in self._runs.unfinished.values():
            with contained(f"Queueing run {state.id}"):
                self._refresh(state)

    def see_change(self, change: Change) -> None:
        if change.has_new_stage or isinstance(change.event, events.TicketEdited):
            self._refresh(self._runs.get(change.after.id))

    def see_credentials(self) -> None:
        """The settings or a short-lived token have changed, which may concern queued runs and running ones."""
        self.wake()
        self.renew_credentials(self._leases.live)

    def wake(self) -> None:
        self._changed.notify()

    def agent_of(self, state: RunState) -> AgentConfig:
        """The run's agent settings. While its race is open, they have the credentials of every possible rival."""
        discovered = self.requested.get(state.id)
        choices = orders.choices_for(state.run)
        agent = orders.agent_for(
            self._settings.config, state.notes.order, discovered, choices, rivals=possible_rivals(state)
        )
        return self._subscriptions.fitted(agent, [state.run.ticket.owner], discovered)

    def request(self, state: RunState, credentials: AgentCredentials | None) -> None:
        """Mark the run as one that the operator asked this process for, and lend it these credentials."""
        self.requested[state.id] = credentials
        self._refresh(state)

    def _refresh(self, state: RunState) -> None:
        """Put the run into its lane of the queue, or take it out, as its stage requires."""
        run = state.run
        order = state.notes.order
        # A temporary host does not stay for an approval, an answer or sub-tasks, which may take days.
        if state.is_finished or (self.only_requested and state.stage in ("asking", "split")):
            self.requested.pop(run.id, None)
        is_yielding = run.errand is not None and _yields(state)
        if is_yielding and state.notes.is_leased:
            self._yielding.add(run.id)
        elif is_yielding:
            self._yielding.discard(run.id)
        if state.stage != "queued":
            self.queue.remove(run.id)
            return
        has_own_needs = (
            run.id in self.requested
            or run.errand
            or order.checkout
            or order.agent
            or state.notes.parking
            or state.notes.outage
            or state.notes.has_unpushed_work
            or state.notes.terminal_worker
            or run.race
            or run.stacking
            or run.ticket.starts_on
            or run.approval
        )
        lane_key = run.id if has_own_needs else (run.ticket.repo, choices_of(run.ticket.labels), run.ticket.owner)
        self.queue.add(run.id, lane_key, queue_order(run, is_awaited=order.checkout is not None and not is_yielding))
        self._changed.notify()

    def renew_credentials(self, lease_ids: Iterable[str]) -> None:
        """Send the workers of these leases any credentials that have changed."""
        for lease_id in lease_ids:
            lease = self._leases.live[lease_id]
            with contained(f"Renewing the credentials of run {lease.run_id}"):
                state = self._runs.get(lease.run_id)
                if repo := orders.repo_for(self._settings.config, state.run.ticket.repo, state.notes.order):
                    self._leases.pass_on(lease, self._builder.run_config(state, repo, self.agent_of(state)))

    async def dispatch_forever(self) -> None:
        while True:
            await self._changed.take()
            if not self.is_stopped:
                self._place_all()

    async def explain_forever(self) -> None:
        """Tell long lanes why they wait, a few runs at a time. A reason that soon passes rewrites none of them."""
        while True:
            await self._has_many_untold.take()
            await trio.sleep(SETTLE_SECONDS)
            while lane := self.queue.lane_to_tell():
                with contained("Telling queued runs why they wait"):
                    self._tell_some(lane)
                await trio.sleep(TELLING_PAUSE_SECONDS)

    def lacks_only_a_worker(self, state: RunState) -> bool:
        """Would one more remote worker start this run?

        Its queueReason cannot tell: with no worker connected, that hides every other obstacle.
        """

        def newcomer(needs: RunRequirements) -> WorkerCandidate | str:
            remote = WorkerCandidate(
                "", local=False, draining=False, free_slots=1, agent_commands=[needs.agent_command]
            )
            return place(needs, [remote])

        return not _yields(state) and isinstance(self._consider(state, newcomer), _Placement)

    def obstacle(self, state: RunState, *, may_wait: bool) -> str | None:
        """Why an errand could not start. With `may_wait`, a worker that is only busy is no obstacle."""
        workers = [replace(worker, free_slots=1) if may_wait else worker for worker in self._roster.candidates()]
        start = self._consider(state, lambda needs: place(needs, workers))
        return None if isinstance(start, _Placement) else _as_hold(start).reason

    def _place_all(self) -> None:
        """Dispatch runs in the queue's order, until the first run of every lane is stuck."""
        stuck: set[Lane] = set()
        while lane := self.queue.next_lane(stuck):
            run_id = lane.first
            with contained(f"Dispatching run {run_id}", partial(self._give_up, run_id)):
                if obstacle := self._place(self._runs.unfinished[run_id]):
                    stuck.add(lane)
                    self._explain(lane, _as_hold(obstacle))

    def _explain(self, lane: Lane, hold: events.HeldInQueue) -> None:
        """Have each run of the lane show the reason: at once, unless it is news to a great many."""
        lane.see_hold(hold)
        if len(lane.untold) <= TOLD_AT_ONCE:
            self._tell_some(lane)
        else:
            self._has_many_untold.notify()

    def _tell_some(self, lane: Lane) -> None:
        for run_id in lane.take_untold(TOLD_AT_ONCE):
            if lane.hold and self._runs.get(run_id).run.queue_reason != lane.hold.reason:
                self._runs.apply(run_id, lane.hold, HOST)

    def _give_up(self, run_id: str) -> None:
        """Fail a run that cannot be dispatched, so that the runs behind it can be."""
        self.queue.remove(run_id)
        error = "brevi met a fault of its own while starting this run; see the host's log, and retry."
        with contained(f"Failing run {run_id}"):
            if lease := self._leases.of_run(run_id):
                self._leases.complete(lease)
            self._runs.apply(run_id, events.Faulted(error), HOST)

    def _place(self, state: RunState) -> Obstacle | None:
        """Dispatch the run, or say why not."""
        start = self._consider(state, lambda needs: place(needs, self._roster.candidates()))
        if not isinstance(start, _Placement):
            return self._make_way(state) if self._yielding and not _yields(state) else start
        self._dispatch(state, self._roster.workers[start.worker_id], start.repo, start.agent)
        return None

    def _make_way(self, state: RunState) -> Obstacle:
        """Cancel a yielding errand, if its slot is all that the run lacks. Returns why the run waits meanwhile."""
        errands = {self._runs.get(run_id).run.sandbox.worker_id: run_id for run_id in self._yielding}
        connected = self._roster.candidates()
        workers = [replace(worker, free_slots=1) if worker.id in errands else worker for worker in connected]
        start = self._consider(state, lambda needs: place(needs, workers))
        if not isinstance(start, _Placement):
            return start
        errand_id = errands.get(start.worker_id)
        if errand_id and self._runs.get(errand_id).stage == "working":
            self._runs.apply(errand_id, events.Cancel(f"Run {state.id} needs its slot."), HOST)
        return "Waiting for the train's proof to give up its slot."

    def _consider(
        self, state: RunState, choose: Callable[[RunRequirements], WorkerCandidate | str]
    ) -> _Placement | Obstacle:
        """Where the run could start now, or why it cannot. It changes nothing. `choose` picks the worker."""
        run = state.run
        config = self._settings.config
        errand = state.notes.order.errand
        needs_agent = errand.needs_agent if errand else not approvals.only_push_is_left(run)
        if run.id not in self.requested and not errand:
            if self.only_requested:
                return NEEDS_HOST
            if needs_agent and (reason := self._holds.reason(run.ticket.repo)):
                return reason
        repo = orders.repo_for(config, run.ticket.repo, state.notes.order)
        if repo is None:
            return f"The repository `{run.ticket.repo}` is not in config.json; add it under `repos`."
        if problem := choices_of(run.ticket.labels).problem:
            return problem
        agent = self.agent_of(state)
        is_local_only = is_local(repo.remote) or state.notes.order.checkout is not None
        holder = self._roster.workers.get(approvals.holding_worker(run) or state.notes.terminal_worker or "")
        feature = self._feature_for(state, repo)
        without_key = state.notes.outage.tried_workers if state.notes.outage else ()
        is_tied = holder or self._keeper_of_work(state)
        faulty = () if is_tied else (*state.notes.faulty_workers, *without_key)
        choice = choose(RunRequirements(agent.command, is_local_only, run.sandbox.worker_id, feature, faulty))
        if holder and (isinstance(choice, str) or choice.id != holder.id):
            return _wait_for_holder(state, holder)
        if isinstance(choice, str):
            # What a person has been asked to mend is not hidden again by a lack of workers.
            return (self._why_not_now(state, agent) if isinstance(run.wait, RulesWait) else None) or choice
        keeper = self._keeper_of_work(state)
        if keeper and choice.id != keeper.id:
            return f"Worker {keeper.enrolment.name} has its unpushed work, so it waits for a slot there."
        if needs_agent and (obstacle := self._why_not_now(state, agent)):
            return obstacle
        on_forge = self._accounts.forges.repo_at(repo.remote)
        if on_forge and (
            problem := on_forge.site.problem(
                on_forge.remote, needs_author=not self._builder.author, needs_push=not errand
            )
        ):
            return problem
        return _Placement(choice.id, repo, agent)

    def _feature_for(self, state: RunState, repo: RepoConfig) -> str | None:
        """The newest feature that the run needs of its worker, if any."""
        if state.run.stacking:
            return STACKS_FEATURE
        if errand := state.notes.order.errand:
            return TRAIN_FEATURE if errand.merge else ERRANDS_FEATURE
        commits = self._settings.config.commits.overridden(repo.commits)
        return None if commits == _DEFAULT_COMMITS else COMMIT_RULES_FEATURE

    def _why_not_now(self, state: RunState, agent: AgentConfig) -> Obstacle | None:
        """What keeps this agent from starting on any worker: its settings, its login, a wait or the budget."""
        if problem := agent_problem(agent, self._settings.config.agent):
            return self._subscriptions.refusal(agent, [state.run.ticket.owner], self.requested.get(state.id)) or problem
        # A command that waits for its run is better told of a dead login at once, by letting the run fail.
        if state.id not in self.requested and (problem := self._accounts.models.problem_for(agent)):
            return problem
        for gate in self.gates:
            if reason := gate(state, agent):
                return reason
        return self._budgets.refusal()

    def _line_up(self, state: RunState, worker: Worker, agent: AgentConfig) -> list[str]:
        """The command of each candidate in the run's race, or none if it has no race.

        A rival takes part if it could have had the run by itself, now and on this worker.
        """
        size = race_size(state)
        if size < 2:
            return []
        own_kind = agent_kind(agent.command)
        if own_kind == "exec":
            return [agent.command] * size
        installed = worker.enrolment.capabilities.agent_commands if worker.enrolment.capabilities else []
        others = [kind for kind in possible_rivals(state) if kind in installed and kind != own_kind]
        rivals = [kind for kind in others if not self._why_not_now(state, switch_agent(agent, kind))]
        return line_up([agent.command, *rivals], size)

    def _dispatch(self, state: RunState, worker: Worker, repo: RepoConfig, agent: AgentConfig) -> None:
        """Lease the run to the worker, and tell it once that is on disk."""
        self._leave_former_worker(state, worker)
        state = self._runs.apply(state.id, events.Dispatched(worker.id), HOST)
        race = self._line_up(state, worker, agent)
        lease = self._leases.grant(state, worker, agent)
        connection = worker.connection

        def send() -> None:
            with contained(f"Sending run {state.id}", partial(self._give_up, state.id)):
                if lease.is_live and connection:
                    connection.send(self._builder.build(state, self._leases.terms(lease), repo, agent, race))
                    lease.is_sent = True

        self._store.after_commit(send)  # no worker ever executes a run that the host has no record of

    def _keeper_of_work(self, state: RunState) -> Worker | None:
        """The worker on which an outage or a question left the run's unpushed work, if it still takes runs.

        One that is away is not waited for, as the run may be the probe that a whole queue waits behind.
        """
        worker = self._roster.workers.get(state.run.sandbox.worker_id or "") if state.notes.has_unpushed_work else None
        return worker if worker and _takes_runs(worker) else None

    def _leave_former_worker(self, state: RunState, worker: Worker) -> None:
        """Have the run's last worker discard its workspace, which would be stale if the run ever came back."""
        run = state.run
        former = self._roster.workers.get(state.run.sandbox.worker_id or "")
        if former and former is not worker:
            former.send(Discard(run_id=run.id))
            retain(self._store, run.id, former.id, until="")  # to tell it again: it may be away, or still unwinding


def _yields(state: RunState) -> bool:
    errand = state.notes.order.errand
    return errand is not None and errand.yields


def _as_hold(obstacle: Obstacle) -> events.HeldInQueue:
    return events.HeldInQueue(obstacle) if isinstance(obstacle, str) else obstacle


def _takes_runs(worker: Worker) -> bool:
    """Whether it would be given a run, once it has a free slot."""
    return worker.connection is not None and not worker.connection.is_refusing and worker.enrolment.state != "draining"


def _wait_for_holder(state: RunState, holder: Worker) -> Obstacle:
    """Why a run waits for the only worker that has its work. If that takes no runs, it needs a person."""
    work = "its commit" if approvals.holding_worker(state.run) else "what was edited in its terminal"
    reason = f"Only worker {holder.enrolment.name} has {work}, so it waits for that worker."
    if _takes_runs(holder):
        return reason
    advice = f"If that is gone for good, run `brevi worker revoke {holder.id}`."
    return events.HeldInQueue(f"{reason} {advice}", WorkerWait())
