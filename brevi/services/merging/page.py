"""Gathering what the train's page shows."""

from contextlib import suppress

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.management.merging import CiVerdict, TrainChange, TrainCi, TrainList, TrainPage, TrainSummary
from brevi.protocol.work.runs import Run
from brevi.protocol.work.train import Train
from brevi.protocol.worker.reviews import NOTHING_FOUND, REVIEW
from brevi.rules.merging import HandMerge, ci_verdict, commands_to_merge, concerns_of
from brevi.services.access.callers import Caller
from brevi.services.accounts.forges import RepoAddress
from brevi.services.merging.means import Means
from brevi.services.merging.requests import MergingRequests

# For how long an answer about CI is shown again. Each costs the forge a request or two, for each change.
CI_SECONDS = {"passed": 300}
OTHER_CI_SECONDS = 50


class TrainPages:
    """Reads each repository's train, its runs and its CI. It changes nothing."""

    def __init__(self, means: Means, requests: MergingRequests) -> None:
        self._means = means
        self._requests = requests
        self._verdicts: dict[tuple[str, str], tuple[CiVerdict, float]] = {}  # by remote and head, with an expiry
        self._reading_ci = trio.Lock()

    def listing(self) -> TrainList:
        means = self._means
        trains = [means.trains.current(key) for key in means.settings.config.repos]
        return TrainList(
            trains=[TrainSummary(repo=train.id, ready=len(self._waiting(train.ready))) for train in trains]
        )

    def page(self, key: str, caller: Caller) -> TrainPage:
        means = self._means
        remote = means.repo_called(key).remote
        address = means.forges.repo_at(remote)
        train = means.trains.current(key)
        ready = self._waiting(train.ready)
        return TrainPage(
            repo=key,
            has_forge=address is not None,
            is_current=train.is_current,
            base=train.base,
            proven_at=train.proven_at,
            problem=train.problem,
            note=train.note,
            ready=[self._change(run, train) for run in ready],
            held=[self._change(run, train) for run in self._waiting([held.run for held in train.held])],
            commands=None if address else _commands_for(remote, train, ready),
            merging=self._requests.last(key),
            missing_link=means.rights.missing_link(caller, address.site) if address else None,
        )

    async def ci(self, key: str) -> TrainCi:
        """What CI says of each change. Once the forge fails to answer, the rest are `unknown` without asking."""
        address = self._means.forges.repo_at(self._means.repo_called(key).remote)
        if address is None:
            return TrainCi(verdicts={})
        train = self._means.trains.current(key)
        runs = self._waiting([*train.ready, *(held.run for held in train.held)])
        verdicts = {_head_of(run, train): CiVerdict(state="unknown") for run in runs}
        async with self._reading_ci:
            now = trio.current_time()
            self._verdicts = {commit: known for commit, known in self._verdicts.items() if known[1] > now}
            with suppress(BreviError):  # the forge's status, on every page, says why
                for head in verdicts:
                    verdicts[head] = await self._verdict_on(address, head)
        return TrainCi(verdicts=verdicts)

    async def _verdict_on(self, address: RepoAddress, head: str) -> CiVerdict:
        commit = (address.remote, head)
        if commit not in self._verdicts:
            with address.site.in_use() as forge:
                verdict = ci_verdict(await forge.checks(address.remote, head))
            self._verdicts[commit] = (verdict, trio.current_time() + CI_SECONDS.get(verdict.state, OTHER_CI_SECONDS))
        return self._verdicts[commit][0]

    def _waiting(self, run_ids: list[str]) -> list[Run]:
        """These runs, but for those whose pull request has ended since the train was proven."""
        states = map(self._means.runs.get_if_readable, run_ids)
        return [state.run for state in states if state and state.run.pr_state not in ("merged", "closed")]

    def _change(self, run: Run, train: Train) -> TrainChange:
        head = _head_of(run, train)
        held = next((held for held in train.held if held.run == run.id), None)
        pull = self._means.forges.pull_at(run.pr_url) if run.pr_url else None
        parent = self._means.waiting_parent(run)
        return TrainChange(
            run=run.id,
            identifier=run.ticket.identifier,
            title=run.ticket.title,
            head=head,
            pull_number=pull.number if pull else None,
            diffstat=run.result.diffstat if run.result else None,
            proof=run.proof.status if run.proof else None,
            proof_summary=run.proof.summary if run.proof else None,
            stacked_on=parent.id if parent else None,
            comes_after=self._means.trains.dependencies_of(run),
            concerns=concerns_of(run, head, has_review_findings=self._has_review_findings(run)),
            held_because=held.detail if held else None,
            clashes_with=held.clashes_with if held else [],
        )

    def _has_review_findings(self, run: Run) -> bool:
        try:
            report = self._means.store.artifact_path(run.id, REVIEW).read_bytes()
        except OSError:
            return False
        return report.strip() != NOTHING_FOUND.encode()


def _head_of(run: Run, train: Train) -> str:
    return train.heads.get(run.id) or (run.result and run.result.commit) or ""


def _commands_for(remote: str, train: Train, ready: list[Run]) -> str | None:
    """The commands that merge the whole train, while its proof holds."""
    results = [(run, run.result) for run in ready if run.result]
    base_branch = next((result.base_branch for run, result in results if not run.stacked_on), None)
    if not (train.is_current and train.base and base_branch):
        return None
    merges = [HandMerge(run.ticket.identifier, result.branch or "", train.heads[run.id]) for run, result in results]
    return commands_to_merge(remote, base_branch, train.base, merges)
