"""Runs in the operator's own checkout, as `brevi run` orders them."""

from pathlib import Path

import trio

from brevi.protocol.actors import OPERATOR, Actor
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.management.health import HostExecution
from brevi.protocol.settings.config import Config
from brevi.protocol.v1.tasks import NewTask, RunRequest
from brevi.rules.agents import agent_problem
from brevi.rules.lifecycle.state import RunState
from brevi.rules.remotes import is_local
from brevi.rules.scheduling import orders
from brevi.rules.scheduling.labels import LabelChoices
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.fleet.errands import Errands
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.fleet.waits import NEEDS_A_PERSON, Waits, explain_wait
from brevi.services.money.budgets import Budgets
from brevi.services.people.subscriptions import Subscriptions
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.system.wakeup import Wakeup

WORKER_START_SECONDS = 30


class LocalRuns:
    """Starts the runs that only the local worker can take, and knows whether there is such a worker."""

    def __init__(
        self,
        settings: Settings,
        roster: Roster,
        tasks: Tasks,
        errands: Errands,
        dispatcher: Dispatcher,
        waits: Waits,
        budgets: Budgets,
        subscriptions: Subscriptions,
    ) -> None:
        self.execution = HostExecution(kind="local-worker")
        self._settings = settings
        self._roster = roster
        self._tasks = tasks
        self._errands = errands
        self._dispatcher = dispatcher
        self._waits = waits
        self._budgets = budgets
        self._subscriptions = subscriptions
        self._changed = Wakeup()

    def see_workers(self) -> None:
        self._changed.notify()

    def set_execution(self, execution: HostExecution) -> None:
        self.execution = execution
        self._changed.notify()

    async def start(self, request: RunRequest, by: Actor = OPERATOR) -> RunState:
        """Queue the run or errand. Someone waits at a terminal, so what would leave it in the queue is refused."""
        checkout = request.order.checkout
        if checkout is None or not Path(checkout.path).is_absolute():
            raise InvalidError("order.checkout.path must be the absolute path of a repository on this machine.")
        lent = request.credentials
        agent = orders.agent_for(self._settings.config, request.order, lent, LabelChoices())
        agent = self._subscriptions.fitted(agent, [None], lent)
        if problem := agent_problem(agent, self._settings.config.agent):
            raise InvalidError(self._subscriptions.refusal(agent, [None], lent) or problem)
        blocker = self._waits.blocker(agent)
        if blocker and blocker.run.error_code in NEEDS_A_PERSON:
            raise ConflictError(explain_wait(blocker))
        problem = await self.problem()
        worker = self._connected_worker()
        if worker is None:
            raise ConflictError(problem)
        if worker.refusal:
            raise ConflictError(worker.refusal)
        enrolment = worker.enrolment
        if enrolment.state == "draining":
            raise ConflictError(f"The local worker is draining; run `brevi worker enable {enrolment.id}`.")
        if enrolment.capabilities and agent.command not in enrolment.capabilities.agent_commands:
            raise ConflictError(f"`{agent.command}` was not on the PATH when the host started; install it and restart.")
        key = key_of_checkout(self._settings.config, checkout.path)
        if errand := request.order.errand:
            if errand.needs_agent and not self._budgets.left_today():
                raise ConflictError(self._budgets.refusal())
            return self._errands.start(request, key)
        task = NewTask(title=request.title, description=request.description, repo=key)
        state = self._tasks.create_and_queue(task, request.order, by)
        self._dispatcher.request(state, request.credentials)
        return state

    async def problem(self) -> str | None:
        """Wait for the local worker to join, or say why it will not."""
        with trio.move_on_after(WORKER_START_SECONDS):
            await self._changed.until(lambda: self._connected_worker() or self.execution.kind == "none")
        if self._connected_worker():
            return None
        return self.execution.detail or "The local worker has not started; the host's log says why."

    def _connected_worker(self) -> Worker | None:
        worker = self._roster.local_worker()
        return worker if worker and worker.connection else None


def key_of_checkout(config: Config, path: str) -> str:
    """The configured repository that this checkout is, or else the path itself."""
    for key, repo in config.repos.items():
        if is_path_of(repo.remote, path) or (repo.path and Path(repo.path).expanduser().resolve() == Path(path)):
            return key
    return path


def is_path_of(remote: str, path: str) -> bool:
    """Is the remote the checkout at `path` itself?"""
    return is_local(remote) and Path(remote.removeprefix("file://")).expanduser().resolve() == Path(path)
