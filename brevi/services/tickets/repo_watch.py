"""Asking workers, who alone speak git, whether a base has moved and which tasks have landed in it."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.worker.frames import RepoAnswer, RepoQuery
from brevi.rules.remotes import is_local
from brevi.rules.scheduling import orders
from brevi.services.accounts.forges import Forges
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.runs.holds import RepoHolds
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

ANSWER_SECONDS = 120
MAX_WATCHED_TASKS = 500


@dataclass
class _WatchedBase:
    """One repository's base branch, with the tasks that may land in it."""

    repo: RepoConfig
    tasks: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # ids, by delivered commit


class RepoWatch:
    """Marks tasks done once their commit is in the base, and lifts a hold once the base has moved."""

    def __init__(
        self, settings: Settings, forges: Forges, roster: Roster, runs: Runs, tasks: Tasks, holds: RepoHolds
    ) -> None:
        self._settings = settings
        self._forges = forges
        self._roster = roster
        self._runs = runs
        self._tasks = tasks
        self._holds = holds
        self._unmerged: dict[tuple[str, str | None], tuple[str, set[str]]] = {}  # with the base they were not in
        self._answers: dict[tuple[str, str], RepoAnswer | None] = {}  # by worker and request; None while awaited
        self._changed = Wakeup()

    def see_workers(self) -> None:
        self._changed.notify()

    def receive(self, worker: Worker, answer: RepoAnswer) -> None:
        if (worker.id, answer.request_id) in self._answers:
            self._answers[worker.id, answer.request_id] = answer
            self._changed.notify()

    async def watch_forever(self) -> None:
        while True:
            await self._changed.until(lambda: any(map(_is_connected, self._roster.workers.values())))
            for key, repo in [*self._settings.config.repos.items()]:
                answer = await self.ask(repo, []) if self._holds.reason(key) else None
                if answer and answer.base_commit:
                    self._holds.see_base(key, answer.base_commit)
            subjects = self._subjects()
            self._unmerged = {key: known for key, known in self._unmerged.items() if key in subjects}
            for place, subject in subjects.items():
                await self._settle_tasks(place, subject)
            await trio.sleep(self._settings.config.poll_interval_seconds)

    def _subjects(self) -> dict[tuple[str, str | None], _WatchedBase]:
        """The tasks in review, gathered by their remote and base branch."""
        subjects: dict[tuple[str, str | None], _WatchedBase] = {}
        for task in self._tasks.in_review(MAX_WATCHED_TASKS):
            try:
                state = self._runs.get(task.run_id or "")
            except BreviError as error:
                log.debug("Not watching task %s: %s", task.id, error)
                continue
            result = state.run.result
            repo = orders.repo_for(self._settings.config, task.repo, state.notes.order)
            if repo and result and result.commit:
                subject = subjects.setdefault((repo.remote, repo.default_branch), _WatchedBase(repo))
                subject.tasks[result.commit].append(task.id)
        return subjects

    async def _settle_tasks(self, place: tuple[str, str | None], subject: _WatchedBase) -> None:
        """Ask which of the tasks' commits are in the base now, and mark those tasks as landed."""
        # Looking for a squashed commit is costly, so each commit is asked about once per base.
        base, known = self._unmerged.get(place, ("", set()))
        answer = await self.ask(subject.repo, [*subject.tasks.keys() - known])
        if known and answer and answer.base_commit != base:
            answer = await self.ask(subject.repo, [*subject.tasks])
        if answer and answer.base_commit:
            self._unmerged[place] = (answer.base_commit, subject.tasks.keys() - answer.merged)
            for commit in answer.merged:
                for task_id in subject.tasks.get(commit, ()):
                    self._tasks.mark_landed(task_id)

    async def ask(
        self, repo: RepoConfig, commits: list[str], *, branches: Sequence[str] = (), feature: str | None = None
    ) -> RepoAnswer | None:
        """Put the question to one worker, the local one if possible. None if no worker answers."""
        access = await self._forges.read_access(repo.remote)
        able = [worker for worker in self._roster.workers.values() if _is_connected(worker)]
        able = [worker for worker in able if feature is None or worker.has_feature(feature)]
        worker = max(able, key=lambda worker: bool(worker.enrolment.local), default=None)
        if access is None or worker is None or (is_local(repo.remote) and not worker.enrolment.local):
            return None
        where = RepoConfig(remote=repo.remote, default_branch=repo.default_branch, path=repo.path)
        query = RepoQuery(
            request_id=secrets.token_hex(8), repo=where, git=access, commits=commits, branches=[*branches]
        )
        asked = (worker.id, query.request_id)
        self._answers[asked] = None
        connection = worker.connection
        worker.send(query)
        try:
            with trio.move_on_after(ANSWER_SECONDS):
                await self._changed.until(lambda: self._answers[asked] or worker.connection is not connection)
            return self._answers[asked]
        finally:
            del self._answers[asked]


def _is_connected(worker: Worker) -> bool:
    return worker.connection is not None
