"""What people ask of pull requests: the list, a pull request's state, its merge, and follow-ups."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import trio

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import Pull
from brevi.integrations.http import RefusedError
from brevi.protocol.actors import Actor
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, NotFoundError
from brevi.protocol.management.pulls import PrStatusResponse, PullDetailResponse, PullListError, PullListResponse
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.work.follow_ups import Cause, FollowUp
from brevi.protocol.work.pull_records import Post, Round
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.markdown import paragraphs
from brevi.rules.pulls.question_text import question_comment
from brevi.rules.pulls.records import with_posts
from brevi.services.accounts.forges import Forges, ForgeSite, PullAddress, RepoAddress
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.retries import Retries

REPOS_AT_ONCE = 8  # whose pull requests are being listed


class PullActions:
    """The actions on a pull request that change what the host knows of it. The API sends the rest to the forge."""

    def __init__(
        self,
        settings: Settings,
        forges: Forges,
        runs: Runs,
        records: PullRecords,
        dispatcher: Dispatcher,
        retries: Retries,
    ) -> None:
        self._settings = settings
        self._forges = forges
        self._runs = runs
        self._records = records
        self._dispatcher = dispatcher
        self._retries = retries

    def repo_called(self, repo_key: str) -> RepoAddress:
        """The repository with this key in the settings. Raises a BreviError unless it is on a forge."""
        config = self._settings.config.repos.get(repo_key)
        if repo := config and self._forges.repo_at(config.remote):
            return repo
        self._require_some_forge()
        titles = " or ".join(site.connector.title for site in self._forges.sites)
        raise NotFoundError(f"There is no {titles} repository with the key {repo_key!r} in config.json.")

    async def listing(self) -> PullListResponse:
        """The recent pull requests of every repository, with an error for each repository that cannot be read."""
        self._require_some_forge()
        listing = PullListResponse(pulls=[], errors=[])
        at_once = trio.CapacityLimiter(REPOS_AT_ONCE)

        async def add(key: str, remote: str) -> None:
            try:
                if repo := self._forges.repo_at(remote):
                    async with at_once:
                        with repo.site.in_use() as forge:
                            listing.pulls.extend(await forge.recent(key, repo.remote))
            except BreviError as error:
                listing.errors.append(PullListError(repo=key, remote=remote, message=str(error)))

        async with trio.open_nursery() as nursery:
            for key, config in self._settings.config.repos.items():
                nursery.start_soon(add, key, config.remote)
        listing.pulls.sort(key=lambda pull: (pull.updated_at, pull.repo), reverse=True)
        listing.errors.sort(key=lambda error: error.repo)
        return listing

    async def page(self, repo_key: str, number: int) -> PullDetailResponse:
        """All that a pull request's page shows. Its record learns the same, so no list says otherwise."""
        site, remote = self.repo_called(repo_key)
        with site.in_use() as forge:
            try:
                detail = await forge.detail(repo_key, remote, number)
            except RefusedError as error:
                if error.status != 404:
                    raise
                missing = f"{site.connector.title} has no pull request #{number} in {repo_key}"
                raise NotFoundError(f"{missing} that brevi's account can see.") from None
            asked_at = trio.current_time()
            polled = await forge.look(remote, number)
        record = self._records.see(polled, asked_at, known_as=site.connector.pull_url(remote, number))
        detail.troubles = self._records.troubles_in(polled, record)
        detail.run_id = record.holder_id if record else None
        return detail

    async def see_merged(self, address: PullAddress) -> None:
        """Bring the record of a pull request that was just merged up to date."""
        with suppress(BreviError):  # it is merged all the same, and the watch will see that
            await self.refresh(address)

    async def status(self, state: RunState) -> PrStatusResponse:
        """Ask the forge how the run's pull request stands."""
        pull = await self.refresh(self._address_of(state))
        return PrStatusResponse(url=state.run.pr_url or pull.url, number=pull.number, state=pull.state)

    async def refresh(self, address: PullAddress) -> Pull:
        """Read a pull request, and bring its record up to date."""
        asked_at = trio.current_time()
        with address.site.in_use() as forge:
            pull = await forge.get(address.remote, address.number)
        self.see(address.site, pull, asked_at)
        return pull

    def see(self, site: ForgeSite, pull: Pull, asked_at: float) -> None:
        """Pass on what the forge answered to a request that began at `asked_at`."""
        self._records.see(pull, asked_at, known_as=site.connector.pull_url(pull.remote, pull.number))

    async def follow_up(
        self,
        run_id: str,
        by: Actor,
        credentials: AgentCredentials | None = None,
        precondition: Callable[[RunState], None] = lambda _state: None,
        text: str | None = None,
    ) -> RunState:
        """Take a finished run further, with a person's `text` and with any pull request's feedback.

        `precondition` may refuse the run as it is by then.
        """
        state = self._runs.require_possible(run_id, events.StartRound)
        words = (text or "").strip()
        if state.run.pr_url:
            state = await self._follow_up_pull(state, words, by, precondition)
        else:
            state = await self._retries.follow_up(run_id, words, by, precondition)
        self._dispatcher.request(state, credentials)
        return state

    def see_change(self, change: Change) -> None:
        """Put a round's question on its pull request too, where the reviewers wait."""
        state = change.after
        question = state.run.question
        if not (question and change.has_new_stage and state.stage == "asking" and state.notes.follow_up):
            return
        if pull := self._records.find(state.run.pr_url):
            key = f"{state.id}-question-{len(state.run.attempts)}"
            post = Post(key=key, text=question_comment(state.run, question))
            self._records.save(with_posts(pull, [post]), change.by)

    async def _follow_up_pull(
        self, state: RunState, text: str, by: Actor, precondition: Callable[[RunState], None]
    ) -> RunState:
        """Start a round with the pull request's feedback."""
        run_id = state.id
        site, remote, number = self._address_of(state)
        known = self._records.find(state.run.pr_url)
        asked_at = trio.current_time()
        self._runs.awaiting_feedback.append(run_id)
        try:
            with site.in_use() as forge:
                pull = await forge.get(remote, number)
                answered = known.answered_remarks if known else ()
                feedback = await forge.feedback(pull, answered=answered, bots=self._settings.config.autopilot.bots)
        finally:
            self._runs.awaiting_feedback.remove(run_id)
        precondition(self._runs.get(run_id))
        self.see(site, pull, asked_at)
        return self.begin_round(run_id, pull, feedback, asked_at, by, text=text)

    def begin_round(
        self,
        run_id: str,
        pull: Pull,
        feedback: Feedback,
        asked_at: float,
        by: Actor,
        causes: Sequence[Cause] = (),
        failures: str = "",
        text: str = "",
    ) -> RunState:
        """Queue the run again, to work on this feedback, these failures of CI and a person's `text`."""
        state = self._runs.require_possible(run_id, events.StartRound)
        follow_up = follow_up_on(pull, feedback, failures, text)
        self._runs.require_idle(state.run.ticket)
        record = self._records.claim(run_id, pull, asked_at)
        if not record.is_open:  # it has ended since the feedback was read
            raise ConflictError(f"Pull request #{pull.number} is {record.state}; a follow-up needs an open one")
        started = Round(
            number=record.follow_ups + 1,
            head=pull.head_sha,
            causes=[*causes],
            remark_ids=[remark.id for remark in feedback.remarks],
            questions=feedback.questions,
        )
        return self._runs.apply(run_id, events.StartRound(follow_up, started, text), by)

    def _address_of(self, state: RunState) -> PullAddress:
        url = state.run.pr_url
        if not url:
            raise InvalidError(f"Run {state.id} has no pull request.")
        if address := self._forges.pull_at(url):
            return address
        raise InvalidError(f"The pull request {url} is on no forge in config.json; check the forge's URL there.")

    def _require_some_forge(self) -> None:
        """Raise InvalidError if no forge at all is connected, which the dashboard shows as a first step."""
        accounts = [site.account for site in self._forges.sites]
        if not any(account.token for account in accounts):
            raise InvalidError(" ".join(account.advice_to_connect for account in accounts))


def follow_up_on(pull: Pull, feedback: Feedback, failures: str = "", text: str = "") -> FollowUp:
    """What a worker is told about a round. Raises ConflictError if the pull request can take none."""
    if not pull.is_open:
        raise ConflictError(f"Pull request #{pull.number} is {pull.state}; a follow-up needs an open one")
    if pull.head_remote is None:
        raise ConflictError(f"The fork behind pull request #{pull.number} was deleted; there is nowhere to push")
    return FollowUp(
        head_remote=pull.head_remote,
        head_branch=pull.head_branch,
        base_branch=pull.base_branch,
        feedback=paragraphs(text and f"### From the operator\n\n{text}", failures, feedback.to_markdown()),
        thread_ids=[thread.id for thread in feedback.threads],
    )
