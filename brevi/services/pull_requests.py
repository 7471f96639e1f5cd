"""Pull requests once they exist: their state, the Pull Requests page, and follow-ups."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from brevi.integrations.github.pull import Pull, locate_pull
from brevi.integrations.github.pulls import GithubPulls
from brevi.integrations.http import RefusedError, ServiceError
from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, NotFoundError
from brevi.protocol.pulls import PrStatusResponse, PullListError, PullListResponse, PullMergeRequest, PullMergeResponse
from brevi.rules.remotes import is_github
from brevi.rules.run_states import FINISHED
from brevi.services.accounts import Accounts
from brevi.services.dispatcher import Dispatcher
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.tasks import Tasks
from brevi.store.runs import RunRecord, runs_of_pull, watched_pull_urls
from brevi.store.store import Store
from brevi.system.clock import timestamp

WATCH_SECONDS = 120
MAX_WATCHED = 200


class PullRequests:
    def __init__(
        self, store: Store, settings: Settings, accounts: Accounts, runs: Runs, tasks: Tasks, dispatcher: Dispatcher
    ) -> None:
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._tasks = tasks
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

    async def see(self, pull: Pull) -> None:
        """Pass a pull request's state on to its runs."""
        await self._store.caught_up()
        asked_as = f"{self._settings.config.github.web_url}/{pull.remote}/pull/{pull.number}"  # it may be renamed since
        for record in map(self._runs.get, runs_of_pull(self._store, pull.url, asked_as)):
            self._runs.set_pull(record, pull.url, pull.state)
            if pull.state == "merged" and record.run.ticket.source == "task":
                self._tasks.mark_landed(record.run.ticket.id)

    async def watch_forever(self) -> None:
        """An unchanged pull request costs no quota."""
        while True:
            with suppress(ServiceError):  # the connector's status shows it
                for url in watched_pull_urls(self._store, MAX_WATCHED) if self._accounts.github.is_worth_trying else ():
                    with suppress(RefusedError, InvalidError):
                        await self.refresh(*locate_pull(url))
            await trio.sleep(WATCH_SECONDS)

    async def follow_up(self, record: RunRecord, credentials: AgentCredentials | None) -> RunRecord:
        _require_finished(record)
        remote, number = locate_pull(_pull_url(record))
        asked_at = timestamp()
        if record.run.plan and record.is_planning:
            raise ConflictError(f"The plan of run {record.run.id} was never approved; retry the run instead.")
        self._runs.reopening.append(record.run.id)
        try:
            async with self.github() as pulls:
                feedback = await pulls.feedback(remote, number, since=record.brief.feedback_answered_at)
            await self.see(feedback.pull)
        finally:
            self._runs.reopening.remove(record.run.id)
        follow_up, record = feedback.to_follow_up(), self._runs.get(record.run.id)
        _require_finished(record)  # again: another request may have come first
        self._runs.reopen(record, follow_up=follow_up, feedback_read_at=asked_at)
        self._dispatcher.request(record, credentials)
        return record


def _pull_url(record: RunRecord) -> str:
    if not record.run.pr_url:
        raise InvalidError(f"Run {record.run.id} has no pull request.")
    return record.run.pr_url


def _require_finished(record: RunRecord) -> None:
    if record.run.status not in FINISHED:
        raise ConflictError(f"Run {record.run.id} is {record.run.status}; wait for it to end, or cancel it.")
