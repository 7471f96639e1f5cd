"""Pull requests once they exist: their state, the Pull Requests page, and follow-ups."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from brevi.integrations.github.feedback import Feedback
from brevi.integrations.github.pull import Pull, locate_pull
from brevi.integrations.github.pulls import GithubPulls
from brevi.integrations.http import ServiceError
from brevi.protocol.actors import Actor
from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, NotFoundError
from brevi.protocol.pull_records import Cause, PullRecord, Round
from brevi.protocol.pulls import PrStatusResponse, PullListError, PullListResponse, PullMergeRequest, PullMergeResponse
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.rules.remotes import is_github
from brevi.services.accounts.directory import Accounts
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings


class PullRequests:
    def __init__(
        self, settings: Settings, accounts: Accounts, runs: Runs, records: PullRecords, dispatcher: Dispatcher
    ) -> None:
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._records = records
        self._dispatcher = dispatcher

    @asynccontextmanager
    async def github(self) -> AsyncIterator[GithubPulls]:
        with self._accounts.forge.require().in_use():
            yield self._accounts.pulls()

    def remote_of(self, repo_key: str) -> str:
        self._accounts.forge.require()
        repo = self._settings.config.repos.get(repo_key)
        if repo is None or not is_github(repo.remote):
            raise NotFoundError(f"There is no GitHub repository with the key {repo_key!r} in config.json.")
        return repo.remote.removesuffix(".git")

    async def listing(self) -> PullListResponse:
        listing = PullListResponse(pulls=[], errors=[])
        self._accounts.forge.require()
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

    async def status(self, state: RunState) -> PrStatusResponse:
        url = _pull_url(state)
        pull = await self.refresh(*locate_pull(url))
        return PrStatusResponse(url=url, number=pull.number, state=pull.state)

    async def refresh(self, remote: str, number: int) -> Pull:
        asked_at = trio.current_time()
        async with self.github() as pulls:
            pull = await pulls.get(remote, number)
        self.see(pull, asked_at)
        return pull

    def see(self, pull: Pull, asked_at: float) -> PullRecord | None:
        """Pass on what the forge answered to a request that began at `asked_at`."""
        known_as = f"{self._settings.config.github.web_url}/{pull.remote}/pull/{pull.number}"  # it may be renamed
        return self._records.see(pull, asked_at, known_as=known_as)

    async def follow_up(
        self,
        run_id: str,
        by: Actor,
        credentials: AgentCredentials | None = None,
        precondition: Callable[[RunState], None] = lambda _state: None,
    ) -> RunState:
        """Start a round with the pull request's feedback. `precondition` may refuse the run as it is by then."""
        state = self._runs.require_possible(run_id, events.StartRound)
        remote, number = locate_pull(_pull_url(state))
        known = self._records.find(state.run.pr_url)
        asked_at = trio.current_time()
        self._runs.awaiting_feedback.append(run_id)
        try:
            async with self.github() as pulls:
                feedback = await pulls.feedback(remote, number, answered=known.answered_remarks if known else ())
        finally:
            self._runs.awaiting_feedback.remove(run_id)
        precondition(self._runs.get(run_id))
        self.see(feedback.pull, asked_at)
        state = self.begin_round(run_id, feedback, asked_at, by)
        self._dispatcher.request(state, credentials)
        return state

    def begin_round(
        self,
        run_id: str,
        feedback: Feedback,
        asked_at: float,
        by: Actor,
        causes: Sequence[Cause] = (),
        failures: str = "",
    ) -> RunState:
        """Queue the run again, to work on this feedback and on these failures of CI."""
        state = self._runs.require_possible(run_id, events.StartRound)
        follow_up = feedback.to_follow_up(failures)
        self._runs.require_idle(state.run.ticket)
        pull = self._records.claim(run_id, feedback.pull, asked_at)
        if not pull.is_open:  # it has ended since the feedback was read
            raise ConflictError(f"Pull request #{feedback.pull.number} is {pull.state}; a follow-up needs an open one")
        started = Round(
            number=pull.follow_ups + 1,
            head=feedback.pull.head_sha,
            causes=[*causes],
            remark_ids=[remark.id for remark in feedback.remarks],
            questions=feedback.questions,
        )
        return self._runs.apply(run_id, events.StartRound(follow_up, started), by)


def _pull_url(state: RunState) -> str:
    if not state.run.pr_url:
        raise InvalidError(f"Run {state.id} has no pull request.")
    return state.run.pr_url
