"""Pull requests once they exist: their state, the Pull Requests page, and follow-ups."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from brevi.integrations.github.feedback import Feedback
from brevi.integrations.github.pull import Pull, Standing, locate_pull
from brevi.integrations.github.pulls import GithubPulls
from brevi.integrations.http import ServiceError
from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, NotFoundError
from brevi.protocol.pull_log import Cause, Round
from brevi.protocol.pulls import PrStatusResponse, PullListError, PullListResponse, PullMergeRequest, PullMergeResponse
from brevi.rules.pull_log import note_round
from brevi.rules.remotes import is_github
from brevi.rules.run_states import FINISHED
from brevi.services.accounts import Accounts
from brevi.services.dispatcher import Dispatcher
from brevi.services.pull_logs import PullLogs
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.store.runs import RunRecord
from brevi.store.store import Store


class PullRequests:
    def __init__(
        self, store: Store, settings: Settings, accounts: Accounts, runs: Runs, logs: PullLogs, dispatcher: Dispatcher
    ) -> None:
        self.on_end: list[Callable[[RunRecord], None]] = []  # for each run of one that was merged or closed
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._logs = logs
        self._dispatcher = dispatcher

    @asynccontextmanager
    async def github(self) -> AsyncIterator[GithubPulls]:
        with self._accounts.require("github").in_use():
            yield self._accounts.pulls()

    def remote_of(self, repo_key: str) -> str:
        self._accounts.require("github")
        repo = self._settings.config.repos.get(repo_key)
        if repo is None or not is_github(repo.remote):
            raise NotFoundError(f"There is no GitHub repository with the key {repo_key!r} in config.json.")
        return repo.remote.removesuffix(".git")

    async def listing(self) -> PullListResponse:
        listing = PullListResponse(pulls=[], errors=[])
        self._accounts.require("github")
        for key, repo in [*self._settings.config.repos.items()]:
            try:
                if is_github(repo.remote):
                    async with self.github() as pulls:
                        listing.pulls += await pulls.recent(key, self.remote_of(key))
            except BreviError as error:
                listing.errors.append(PullListError(repo=key, remote=repo.remote, message=str(error)))
        listing.pulls.sort(key=lambda pull: pull.updated_at, reverse=True)
        return listing

    async def merge(self, remote: str, number: int, request: PullMergeRequest) -> PullMergeResponse:
        async with self.github() as pulls:
            merged = await pulls.merge(remote, number, request.method, request.sha)
        with suppress(ServiceError):  # it is merged all the same, and the watch will see that
            await self.refresh(remote, number)
        return merged

    async def status(self, record: RunRecord) -> PrStatusResponse:
        url = _pull_url(record)
        pull = await self.refresh(*locate_pull(url))
        return PrStatusResponse(url=url, number=pull.number, state=pull.state)

    async def refresh(self, remote: str, number: int) -> Pull:
        async with self.github() as pulls:
            pull = await pulls.get(remote, number)
        await self.see(pull)
        return pull

    async def see(self, pull: Standing, *, known_as: str = "", is_red: bool = False) -> RunRecord | None:
        """Pass a pull request's state on to its runs. Returns the one that holds its log."""
        await self._store.caught_up()
        if isinstance(pull, Pull):
            known_as = f"{self._settings.config.github.web_url}/{pull.remote}/pull/{pull.number}"  # it may be renamed
        records = self._logs.runs_of(pull.url, known_as)
        for record in records:
            has_ended = not pull.is_open and record.run.pr_state != pull.state
            self._logs.see(record, pull, is_red=is_red)
            for callback in self.on_end if has_ended else ():
                callback(record)
        return next((record for record in records if record.holds_pull), None)

    def sharing(self, record: RunRecord) -> list[RunRecord]:
        """This run, and the others with its pull request."""
        others = self._logs.runs_of(record.run.pr_url) if record.run.pr_url else []
        return [record, *(other for other in others if other.run.id != record.run.id)]

    async def follow_up(self, record: RunRecord, credentials: AgentCredentials | None) -> RunRecord:
        _require_finished(record)
        remote, number = locate_pull(_pull_url(record))
        if record.run.plan and record.is_planning:
            raise ConflictError(f"The plan of run {record.run.id} was never approved; retry the run instead.")
        answered = [remark for each in self.sharing(record) for remark in each.pull_log.answered_remarks]
        self._runs.reopening.append(record.run.id)
        try:
            async with self.github() as pulls:
                feedback = await pulls.feedback(remote, number, answered=answered)
            await self.see(feedback.pull)
        finally:
            self._runs.reopening.remove(record.run.id)
        record = self._runs.get(record.run.id)
        _require_finished(record)  # again: another request may have come first
        self.begin_round(record, feedback, [])
        self._dispatcher.request(record, credentials)
        return record

    def begin_round(self, record: RunRecord, feedback: Feedback, causes: list[Cause], failures: str = "") -> None:
        follow_up = feedback.to_follow_up(failures)
        self._runs.require_idle(record.run.ticket)
        self._logs.claim(record, feedback.pull)
        started = Round(
            number=record.pull_log.follow_ups + 1,
            head=feedback.pull.head_sha,
            causes=causes,
            remark_ids=[remark.id for remark in feedback.remarks],
            questions=feedback.questions,
        )
        note_round(record.pull_log, started)
        self._runs.reopen(record, (follow_up, started))


def _pull_url(record: RunRecord) -> str:
    if not record.run.pr_url:
        raise InvalidError(f"Run {record.run.id} has no pull request.")
    return record.run.pr_url


def _require_finished(record: RunRecord) -> None:
    if record.run.status not in FINISHED:
        raise ConflictError(f"Run {record.run.id} is {record.run.status}; wait for it to end, or cancel it.")
