"""Handing queued runs to workers. It wakes on change and never polls."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from brevi.protocol.config import AgentConfig, AgentCredentials, RepoConfig
from brevi.protocol.dispatch import Author, Dispatch, Prompts, RunConfig, Steering
from brevi.protocol.errands import ERRANDS_FEATURE
from brevi.protocol.events import AttemptEvent
from brevi.protocol.frames import Discard
from brevi.rules import approvals, orders, run_states
from brevi.rules.agents import CLI_AGENTS, agent_kind, agent_problem, switch_agent
from brevi.rules.labels import choices_of
from brevi.rules.placement import Candidate, Needs, place
from brevi.rules.races import line_up
from brevi.rules.remotes import is_github, is_local
from brevi.rules.run_queue import Lane, RunQueue
from brevi.rules.secrets import withheld_from
from brevi.services.accounts import Accounts
from brevi.services.budgets import Budgets
from brevi.services.history import History
from brevi.services.holds import Holds
from brevi.services.leases import Leases
from brevi.services.memories import Memories
from brevi.services.roster import Roster, Worker
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.store.images import load_images
from brevi.store.retained import retain
from brevi.store.runs import RunRecord
from brevi.store.store import Store
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup


def _race_size(record: RunRecord) -> int:
    if record.run.race or record.brief.follow_up or record.is_planning or record.run.approval:
        return 1
    return record.brief.order.race or choices_of(record.run.ticket.labels).race or 1


def _possible_rivals(record: RunRecord) -> tuple[str, ...]:
    """None where someone has chosen the agent or the model: that one then races against itself."""
    choices = choices_of(record.run.ticket.labels)
    is_chosen = record.brief.order.agent or choices.agent or choices.model
    return tuple(CLI_AGENTS) if not is_chosen and _race_size(record) > 1 else ()


class _Start(NamedTuple):
    worker_id: str
    repo: RepoConfig
    agent: AgentConfig


class Dispatcher:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        roster: Roster,
        runs: Runs,
        history: History,
        leases: Leases,
        holds: Holds,
        accounts: Accounts,
        budgets: Budgets,
        memories: Memories,
    ) -> None:
        self.queue = RunQueue()
        self.author: Author | None = None
        self.is_stopped = False
        self.only_requested = False  # a temporary host runs nothing else
        # Runs that the operator asked this process for, with any credentials discovered for them alone.
        self.requested: dict[str, AgentCredentials | None] = {}
        self.gates: list[Callable[[RunRecord, AgentConfig], str | None]] = []  # each may say why a run cannot start
        self._store = store
        self._settings = settings
        self._roster = roster
        self._runs = runs
        self._history = history
        self._leases = leases
        self._holds = holds
        self._accounts = accounts
        self._budgets = budgets
        self._memories = memories
        self._changed = Wakeup()
        runs.on_status.append(self.refresh)
        runs.on_errand_status.append(self.refresh)
        for callbacks in (roster.on_change, settings.on_change, holds.on_change, accounts.on_change, budgets.on_change):
            callbacks.append(self._changed.notify)
        settings.on_change.append(lambda: self.renew_credentials(leases.live))

    def restore(self) -> None:
        for record in self._runs.unfinished.values():
            self.refresh(record)

    def wake(self) -> None:
        self._changed.notify()

    def agent_of(self, record: RunRecord) -> AgentConfig:
        """While its race is open, with the credentials of every agent that may take part."""
        discovered, choices = self.requested.get(record.run.id), orders.choices_for(record.run)
        return orders.agent_for(
            self._settings.config, record.brief.order, discovered, choices, rivals=_possible_rivals(record)
        )

    def request(self, record: RunRecord, credentials: AgentCredentials | None) -> None:
        self.requested[record.run.id] = credentials
        self.refresh(record)

    def refresh(self, record: RunRecord) -> None:
        run, order = record.run, record.brief.order
        # A temporary host does not stay for an approval, which may take days.
        if run.status in run_states.FINISHED or (self.only_requested and run.awaiting):
            self.requested.pop(run.id, None)
        if run.status != "queued" or self._leases.of_run(run.id):
            self.queue.remove(run.id)
            return
        has_own_needs = (
            run.id in self.requested or run.errand or order.checkout or order.agent or record.brief.wait or run.race
        )
        lane_key = run.id if has_own_needs or run.approval else (run.ticket.repo, choices_of(run.ticket.labels))
        self.queue.add(run.id, lane_key, run_states.queue_order(run.ticket, run.created_at))
        self._changed.notify()

    def renew_credentials(self, lease_ids: Iterable[str]) -> None:
        config = self._settings.config
        for lease in (self._leases.live[lease_id] for lease_id in lease_ids):
            run, order = lease.record.run, lease.record.brief.order
            if repo := orders.repo_for(config, run.ticket.repo, order):
                agent = self.agent_of(lease.record)
                self._leases.pass_on(lease, RunConfig(agent=agent, github=orders.github_for(config, repo)))

    async def dispatch_forever(self) -> None:
        while True:
            await self._changed.take()
            if not self.is_stopped:
                self._place_all()

    def lacks_only_a_worker(self, record: RunRecord) -> bool:
        """Its queueReason cannot tell: with no worker connected, that hides every other obstacle."""

        def newcomer(needs: Needs) -> Candidate | str:
            remote = Candidate("", local=False, draining=False, free_slots=1, agent_commands=[needs.agent_command])
            return place(needs, [remote])

        return not isinstance(self._consider(record, newcomer), str)

    def obstacle(self, record: RunRecord, *, may_wait: bool) -> str | None:
        """Why an errand could not start. With `may_wait`, a worker that is only busy is no obstacle."""
        workers = [replace(worker, free_slots=1) if may_wait else worker for worker in self._candidates()]
        start = self._consider(record, lambda needs: place(needs, workers))
        return start if isinstance(start, str) else None

    def _place_all(self) -> None:
        stuck: set[Lane] = set()
        while lane := self.queue.next_lane(stuck):
            if reason := self._place(self._runs.unfinished[lane.first]):
                stuck.add(lane)
                for record in map(self._runs.get, lane.explain(reason)):
                    if record.run.queue_reason != reason:
                        record.run.queue_reason = reason
                        self._runs.save(record)

    def _place(self, record: RunRecord) -> str | None:
        """Dispatch the run, or say why not."""
        start = self._consider(record, lambda needs: place(needs, self._candidates()))
        if isinstance(start, str):
            return start
        self._dispatch(record, self._roster.workers[start.worker_id], start.repo, start.agent)
        return None

    def _consider(self, record: RunRecord, choose: Callable[[Needs], Candidate | str]) -> _Start | str:
        run, config = record.run, self._settings.config
        errand = record.brief.order.errand
        needs_agent = errand.needs_agent if errand else not approvals.only_push_is_left(run)
        if run.id not in self.requested and not errand:
            if self.only_requested:
                return "Waiting for `brevi serve`."
            if needs_agent and (reason := self._holds.reason(run.ticket.repo)):
                return reason
        repo = orders.repo_for(config, run.ticket.repo, record.brief.order)
        if repo is None:
            return f"The repository `{run.ticket.repo}` is not in config.json; add it under `repos`."
        if problem := choices_of(run.ticket.labels).problem:
            return problem
        agent = self.agent_of(record)
        is_local_only = is_local(repo.remote) or record.brief.order.checkout is not None
        holder = self._roster.workers.get(approvals.holding_worker(run) or "")
        choice = choose(Needs(agent.command, is_local_only, run.sandbox.worker_id, ERRANDS_FEATURE if errand else None))
        if holder and (isinstance(choice, str) or choice.id != holder.id):
            return (
                f"Only worker {holder.enrolment.name} has its commit, so it waits for that worker. "
                f"If that is gone for good, run `brevi worker revoke {holder.id}`."
            )
        if isinstance(choice, str):
            return choice
        if needs_agent and (problem := self._why_not_now(record, agent)):
            return problem
        if is_github(repo.remote) and (problem := self._accounts.github_problem(needs_author=not self.author)):
            return problem
        return _Start(choice.id, repo, agent)

    def _why_not_now(self, record: RunRecord, agent: AgentConfig) -> str | None:
        held = (reason for gate in self.gates if (reason := gate(record, agent)))
        return agent_problem(agent) or next(held, None) or self._budgets.refusal()

    def _line_up(self, record: RunRecord, worker: Worker, agent: AgentConfig) -> list[str]:
        """A rival takes part if it could have had the run by itself, now and on this worker."""
        if (size := _race_size(record)) < 2 or agent_kind(agent.command) == "exec":
            return [agent.command] * size if size > 1 else []
        installed = worker.enrolment.capabilities.agent_commands if worker.enrolment.capabilities else []
        others = (kind for kind in _possible_rivals(record) if kind in installed and kind != agent_kind(agent.command))
        rivals = [kind for kind in others if not self._why_not_now(record, switch_agent(agent, kind))]
        return line_up([agent.command, *rivals], size)

    def _candidates(self) -> list[Candidate]:
        return [
            Candidate(
                id=worker.id,
                local=bool(worker.enrolment.local),
                draining=worker.enrolment.state == "draining",
                free_slots=0 if worker.session.is_refusing else worker.free_slots,
                agent_commands=capabilities.agent_commands,
                features=capabilities.features,
            )
            for worker in self._roster.workers.values()
            if worker.session and (capabilities := worker.enrolment.capabilities)
        ]

    def _dispatch(self, record: RunRecord, worker: Worker, repo: RepoConfig, agent: AgentConfig) -> None:
        run, brief = record.run, record.brief
        self.queue.remove(run.id)
        self._leave_former_worker(record, worker)
        run.queue_reason, run.sandbox.worker_id = None, worker.id
        prompts = self._prompts(record, repo)
        brief.steering_offered = len(brief.steering)
        if not run_states.open_attempt(run):
            attempt = run_states.begin_attempt(run, timestamp(), follow_up=brief.follow_up is not None)
            self._history.add(record, AttemptEvent(run_id=run.id, ts=attempt.started_at, number=attempt.number))
        self._runs.save(record)
        race = self._line_up(record, worker, agent)
        lease, session = self._leases.grant(record, worker, agent), worker.session

        def send() -> None:
            if lease.is_live and session:
                prompts.images = load_images(self._store, run.ticket.id) if brief.has_images else []
                config = RunConfig(agent=agent, github=orders.github_for(self._settings.config, repo))
                session.send(
                    Dispatch(
                        lease=self._leases.terms(lease),
                        kind="follow-up" if brief.follow_up else "implementation",
                        run=run,
                        repo_key=run.ticket.repo or "",
                        repo=repo,
                        prompts=prompts,
                        config=config,
                        author=self.author or (self._accounts.github_author if is_github(repo.remote) else None),
                        base_commit=brief.order.checkout.commit if brief.order.checkout else None,
                        search_path=brief.order.checkout.search_path if brief.order.checkout else None,
                        must_pass_outright=brief.order.recipe.verify is not None,
                        follow_up=brief.follow_up,
                        errand=brief.order.errand,
                        plan_only=record.is_planning,
                        race=race,
                        withheld=withheld_from(config, self._settings.config),
                    )
                )
                lease.is_sent = True

        self._store.after_commit(send)  # no worker ever executes a run that the host has no record of

    def _leave_former_worker(self, record: RunRecord, worker: Worker) -> None:
        """What it keeps would be stale, were the run ever to come back to it."""
        run, former = record.run, self._roster.workers.get(record.run.sandbox.worker_id or "")
        if former and former is not worker:
            run.sandbox.retained_until = None
            former.send(Discard(run_id=run.id))
            retain(self._store, run.id, former.id, until="")  # to tell it again: it may be away, or still unwinding

    def _prompts(self, record: RunRecord, repo: RepoConfig) -> Prompts:
        brief, told = record.brief, record.brief.steered_through
        return Prompts(
            comments=brief.comments,
            memories=[] if record.run.errand else self._memories.recall(repo),  # they may tell of a fix's future
            record_memories=self._settings.config.memory.enabled and not record.run.errand,
            steering=[Steering(number=at, text=text) for at, text in enumerate(brief.steering[told:], told + 1)],
            earlier_steering=[*brief.steering[:told]],
        )
