"""Carrying out one request: prove the set, then merge it one change at a time.

The stored request alone says what comes next, so going on after a restart is the same as after any passing fault. A
step is stored as `sent` before its merge leaves, and from then on the forge is asked what became of it before
anything else is done, even a stop.

No forge can be told which base a merge is for. So the base is read before each merge, and its tree after.

A branch that is stacked, or that the forge wants up to date, is first moved to the base by its own run. That proves it
there, which a rule may ask for too, and rewrites no commit of a person's, as a forge's own rebase would.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import inf
from typing import Literal

import trio

from brevi.integrations.forges.interface import BehindError, Pull
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.protocol.errors import BreviError, ConflictError, ForbiddenError, InvalidError, UnavailableError
from brevi.protocol.management.merging import Merging, MergingStep
from brevi.protocol.management.roles import is_at_least
from brevi.protocol.work.errands import TRAIN_FEATURE
from brevi.protocol.work.train import SetProof
from brevi.protocol.worker.frames import RepoAnswer
from brevi.rules.backoff import backoff
from brevi.rules.merging import HandMerge, commands_to_merge
from brevi.rules.pulls.ci import PENDING, CiCheck
from brevi.services.accounts.forges import PullAddress
from brevi.services.merging.means import Means
from brevi.services.train.survey import NO_ANSWER
from brevi.services.train.tries import TryCancelledError
from brevi.store.tables.mergings import save_merging

log = logging.getLogger(__name__)

MAX_FAILURES = 20  # passing ones, at one step; they take about a quarter of an hour
LONGEST_BACKOFF_SECONDS = 60
IN_FLIGHT_SECONDS = 30  # for which a forge may still be carrying out a merge that it has not answered, or showing it
MERGEABLE_SECONDS = 900  # for a forge to check a pull request on the new base. Gitea checks all open ones, in turn
LONGEST_RECHECK_SECONDS = 30
MOVE_SECONDS = 3600  # for a change to be moved to the base, and again for its CI
CI_BEGINS_SECONDS = 300
CI_LOOK_SECONDS = 15
FIRST_PAUSE_SECONDS = 3  # after a refusal
MOST_REFUSALS = 2  # that may pass. A forge refuses for a moment after the base has moved
MOST_REFUSALS_AFTER_MOVE = 7  # about two minutes, for the forge to take in the push, and later checks to begin
FAULT = "brevi met a fault of its own; the host's log has the details."


class Merger:
    """The work on one request. Any BreviError that will not pass ends it, and becomes its `reason`."""

    def __init__(self, merging: Merging, means: Means) -> None:
        self.merging = merging
        self._means = means
        self._waiting = trio.CancelScope()  # around whatever a stop may cut short
        self._failures = 0
        self._refusals = 0  # of the present step's merge
        self._ci_deadline = inf  # of the present step, once its CI has been seen to run

    def halt(self, reason: str) -> None:
        """Send no further merge."""
        if self.merging.is_active and self.merging.reason is None:
            self.merging.reason = reason
            self._save()
            self._waiting.cancel()

    def check_role(self) -> None:
        """Halt if whoever asked may no longer merge."""
        by = self.merging.by
        if by.kind == "operator":
            return
        person = self._means.people.get(by.id or "")
        if person is None or person.role is None or not is_at_least(person.role, "member"):
            self.halt(f"{by.name}, who asked for it, may no longer merge.")

    async def carry_out(self) -> None:
        try:
            with self._means.trains.resting(self.merging.repo):
                while self.merging.is_active:
                    await self._advance_patiently()
        except BreviError as error:
            self._end("stopped", self._with_tickets(str(error)))
        except Exception:
            log.exception("Merging the train of %s failed.", self.merging.repo)
            self._end("stopped", FAULT)

    async def _advance_patiently(self) -> None:
        """Do the next thing, or wait a while if a passing fault prevents it."""
        try:
            await self._advance()
        except (TryCancelledError, TryLaterError, UnavailableError) as error:
            self._failures += 1
            if self._failures >= MAX_FAILURES:
                raise
            self._say(f"{str(error).rstrip('.')}. brevi will try again.")
            pause = backoff(1, self._failures, LONGEST_BACKOFF_SECONDS)
            if isinstance(error, TryLaterError) and error.rate_limited:
                pause = error.delay
            with trio.CancelScope() as self._waiting:
                await trio.sleep(pause)

    async def _advance(self) -> None:
        step = next((step for step in self.merging.steps if step.state != "checked"), None)
        if step is None:
            self._end("merged", None)
        elif step.state == "sent":
            await self._look_up(step)
        elif step.state == "merged":
            await self._check_result(step)
        elif self.merging.status == "proving":
            with self._unless_halted():
                await self._prove()
        else:
            with self._unless_halted():
                await self._wait_for_turn(step)
            await self._send(step)

    @contextmanager
    def _unless_halted(self) -> Iterator[None]:
        """A block that a halt cuts short. It then raises the reason, so nothing runs on half of its checks."""
        self._require_wanted()
        with trio.CancelScope() as self._waiting:
            yield
        if self.merging.is_active:
            self._require_wanted()

    def _require_wanted(self) -> None:
        self.check_role()
        if self.merging.reason:
            raise ConflictError(self.merging.reason)

    async def _prove(self) -> None:
        """Prove the set, and note the base that it holds for and the tree that each merge must give."""
        merging = self.merging
        self._say(None)
        proof = await self._proof_of(merging.steps)
        if proof.failure:
            raise ConflictError(proof.failure)
        for step, proven in zip(merging.steps, proof.steps, strict=True):
            if proven.head != step.head:
                raise _moved(step, proven.head)
            step.tree = proven.tree
        merging.base = proof.base
        if merging.steps[0].pull_url is None:
            await self._leave_to_a_person(proof.base)
            return
        merging.status = "merging"
        self._note_progress()

    async def _proof_of(self, steps: list[MergingStep]) -> SetProof:
        by_rebase = self.merging.method == "rebase"
        return await self._means.trains.prove(self.merging.repo, [step.run for step in steps], by_rebase=by_rebase)

    async def _leave_to_a_person(self, base: str) -> None:
        merging = self.merging
        base_branch = (await self._read_repo()).base_branch or ""
        remote = self._means.repo_called(merging.repo).remote
        merges = [HandMerge(step.identifier, step.branch, step.head) for step in merging.steps]
        merging.commands = commands_to_merge(remote, base_branch, base, merges)
        self._end("by-hand", None)

    async def _wait_for_turn(self, step: MergingStep) -> None:
        """Return once the step may be sent: its head is proven, on the base as it is, and so are those after it."""
        if step.is_to_be_moved:
            await self._follow_move(step)
        deadline = trio.current_time() + MERGEABLE_SECONDS
        for looks in count():
            pull = await self._read_open_pull(step)
            await self._require_unmoved(step, pull)
            # The proof has found no conflict, so the forge is only slow. In the end it is asked, and says why not.
            if pull.mergeable or pull.state == "draft" or trio.current_time() > deadline:
                break
            self._say(f"Waiting for the forge to check {step.identifier} against the base.")
            # Gitea starts a waiting check afresh at each look, so looking often can keep it from ever ending.
            await trio.sleep(backoff(2, looks, LONGEST_RECHECK_SECONDS))
        self._say(None)

    async def _require_unmoved(self, step: MergingStep, pull: Pull) -> None:
        """Raise ConflictError unless the base, the step's pull request and the later branches are as proven."""
        if pull.head_sha != step.head:
            raise _moved(step, pull.head_sha)
        repo = await self._read_repo()
        self._require_base(repo.base_commit)
        if pull.base_branch != repo.base_branch:
            raise ConflictError(f"The pull request of {step.identifier} is for {pull.base_branch}, not for the base.")
        # Only the whole set is proven, so no more of it is merged once it cannot be finished.
        for later in self.merging.steps:
            head = repo.heads.get(later.branch)
            if not later.is_merged and not self._may_be_moving(later) and head != later.head:
                raise _moved(later, head)

    def _may_be_moving(self, step: MergingStep) -> bool:
        """Is the change that it is stacked on merged? Then brevi moves its branch, and it is judged at its turn."""
        unmerged = [other.run for other in self.merging.steps if not other.is_merged]
        return step.parent is not None and step.parent not in unmerged

    async def _follow_move(self, step: MergingStep) -> None:
        """Wait until a change is on the base. A new head is taken only if it gives the very same tree."""
        deadline = trio.current_time() + MOVE_SECONDS
        while (head := await self._moved_head(step)) is None:
            if trio.current_time() > deadline:
                raise ConflictError(f"{step.identifier} was not moved to the base within an hour; its run says why.")
            hold = self._means.runs.get(step.run).run.queue_reason or ""
            self._say(f"Waiting for {step.identifier} to be moved to the base. {hold}".strip())
            await trio.sleep(2)
        if head != step.head:
            await self._prove_again(step, head)
            await self._wait_for_ci_to_begin(step, head)
            step.head = head
            self._save()
        await self._wait_for_ci(step)  # a move starts it anew

    async def _moved_head(self, step: MergingStep) -> str | None:
        """The head of a change, once its run has moved it to the base and the forge shows that."""
        state = self._means.runs.get(step.run)
        run = state.run
        if run.awaiting or (state.is_finished and run.status != "completed"):
            raise ConflictError(f"{step.identifier} needs a person before it is on the base; its run says why.")
        if not state.is_finished:
            return None
        pull = await self._read_open_pull(step)
        if run.stacked_on:
            return None
        head = (await self._read_repo()).heads.get(step.branch)
        if head is None or head not in (step.head, run.result and run.result.commit):
            raise _moved(step, head)
        return head if pull.head_sha == head else None

    async def _prove_again(self, step: MergingStep, head: str) -> None:
        self._say(f"Proving {step.identifier} where it was moved to.")
        proof = await self._proof_of([step])
        self._require_base(proof.base)
        if proof.failure:
            raise ConflictError(proof.failure)
        if (proof.steps[0].head, proof.steps[0].tree) != (head, step.tree):
            raise ConflictError(f"{step.identifier} changed when it was moved to the base; look at it again.")

    async def _wait_for_ci_to_begin(self, step: MergingStep, new_head: str) -> None:
        """Give CI that ran on the old head time to show on the new one.

        Until then, GitLab takes brevi's own status for the pipeline that must succeed.
        """
        if not await self._checks_of(step, step.head):
            return
        deadline = trio.current_time() + CI_BEGINS_SECONDS
        while not await self._checks_of(step, new_head) and trio.current_time() < deadline:
            self._say(f"Waiting for the CI of {step.identifier} to begin.")
            await trio.sleep(CI_LOOK_SECONDS)

    async def _wait_for_ci(self, step: MergingStep) -> None:
        """Wait for the checks that are running. Whether they must pass is the forge's to say."""
        while await self._is_ci_awaited(step):
            self._say(f"Waiting for the CI of {step.identifier}.")
            await trio.sleep(CI_LOOK_SECONDS)

    async def _is_ci_awaited(self, step: MergingStep) -> bool:
        """Is a check of the step's head running, and not yet for an hour?"""
        if not any(check.status in PENDING for check in await self._checks_of(step, step.head)):
            return False
        self._ci_deadline = min(self._ci_deadline, trio.current_time() + MOVE_SECONDS)
        return trio.current_time() < self._ci_deadline

    async def _checks_of(self, step: MergingStep, head: str) -> list[CiCheck]:
        site, remote, _ = self._address_of(step)
        with site.in_use() as forge:
            return (await forge.checks(remote, head)).of_ci

    async def _send(self, step: MergingStep) -> None:
        """Ask the forge to merge the proven head. Unless its answer is clear, the step stays `sent`."""
        site, remote, number = self._address_of(step)
        self._set(step, "sent")
        try:
            await self._means.store.committed()
            self._require_wanted()
            with self._means.rights.acting_for(self.merging.by, site) as forge:
                await forge.merge(remote, number, self.merging.method, step.head)
        except RefusedError as error:
            await self._see_refusal(step, error)
        except (ConflictError, CredentialError, ForbiddenError, InvalidError, UnavailableError):
            self._set(step, "waiting")  # it never left, or was not let in
            raise
        else:
            self._set(step, "merged")

    async def _see_refusal(self, step: MergingStep, error: RefusedError) -> None:
        """A forge also refuses what an earlier try has merged."""
        if await self._is_merged(step):
            self._set(step, "merged")
            return
        self._set(step, "waiting")
        with self._unless_halted():
            await self._get_past(step, error)

    async def _get_past(self, step: MergingStep, refusal: RefusedError) -> None:
        """Do what may end the refusal, or wait for that. Raises ConflictError once there is nothing left to try."""
        may_pass = refusal.status == 409
        most = MOST_REFUSALS_AFTER_MOVE if step.is_to_be_moved else MOST_REFUSALS
        if isinstance(refusal, BehindError) and not step.was_behind:
            await self._start_move(step)
        elif may_pass and await self._is_ci_awaited(step):
            await self._wait_for_ci(step)
        elif may_pass and self._refusals < most:
            self._say(f"{str(refusal).rstrip('.')}. brevi will try again.")
            self._refusals += 1
            await trio.sleep(backoff(FIRST_PAUSE_SECONDS, self._refusals - 1, LONGEST_RECHECK_SECONDS))
        else:
            raise ConflictError(f"{step.identifier} was not merged. {refusal}")

    async def _start_move(self, step: MergingStep) -> None:
        """Have the run bring its branch up to date. That is stored with the step, so no restart asks for it twice."""
        asked_at = trio.current_time()
        pull = await self._read_open_pull(step)
        await self._require_unmoved(step, pull)
        if not self._means.moves.is_possible(self._means.runs.get(step.run)):
            raise ConflictError(f"{step.identifier} must be brought up to date, but its run is in use or set aside.")
        self._means.moves.catch_up(step.run, pull, asked_at)
        step.was_behind = True
        self._note_progress()

    async def _look_up(self, step: MergingStep) -> None:
        """Find out what became of a merge that was not answered."""
        self._say(f"Asking the forge whether {step.identifier} was merged.")
        deadline = trio.current_time() + IN_FLIGHT_SECONDS
        while not await self._is_merged(step):
            if trio.current_time() > deadline:
                self._set(step, "waiting")
                return
            await trio.sleep(2)
        self._set(step, "merged")

    async def _is_merged(self, step: MergingStep) -> bool:
        return (await self._means.pulls.refresh(self._address_of(step))).state == "merged"

    async def _check_result(self, step: MergingStep) -> None:
        """Require the proven tree of the base, whose commit is then the one that the next merge is for."""
        deadline = trio.current_time() + IN_FLIGHT_SECONDS
        repo = await self._read_repo()
        while repo.base_commit == self.merging.base and repo.base_tree != step.tree and trio.current_time() < deadline:
            await trio.sleep(2)
            repo = await self._read_repo()
        await self._means.pulls.see_merged(self._address_of(step))
        if repo.base_tree != step.tree:
            raise ConflictError(
                f"After {step.identifier} was merged, the base does not have the proven tree: someone else has pushed, "
                "or the forge merged differently. Check the base."
            )
        self.merging.base = repo.base_commit
        step.state = "checked"
        self._note_progress()

    def _require_base(self, commit: str | None) -> None:
        if commit != self.merging.base:
            raise ConflictError(f"Something else has moved the base, to {(commit or '')[:12]}; prove the rest again.")

    async def _read_open_pull(self, step: MergingStep) -> Pull:
        pull = await self._means.pulls.refresh(self._address_of(step))
        if not pull.is_open:
            raise ConflictError(f"Someone else has {pull.state} the pull request of {step.identifier}.")
        return pull

    async def _read_repo(self) -> RepoAnswer:
        """Ask a worker where the base, and the branches that are yet to be merged, are now."""
        repo = self._means.repo_called(self.merging.repo)
        branches = [step.branch for step in self.merging.steps if not step.is_merged]
        answer = await self._means.repo_watch.ask(repo, [], branches=branches, feature=TRAIN_FEATURE)
        if answer is None or answer.base_tree is None:
            raise UnavailableError((answer and answer.error) or NO_ANSWER)
        return answer

    def _address_of(self, step: MergingStep) -> PullAddress:
        if address := self._means.forges.pull_at(step.pull_url or ""):
            return address
        raise ConflictError(f"The pull request of {step.identifier} is on no forge in config.json.")

    def _set(self, step: MergingStep, state: Literal["waiting", "sent", "merged"]) -> None:
        step.state = state
        self._save()

    def _say(self, waits_for: str | None) -> None:
        """Show what holds it up. That is not worth a write of its own."""
        self.merging.waits_for = waits_for

    def _note_progress(self) -> None:
        self._failures = 0
        self._refusals = 0
        self._ci_deadline = inf
        self._say(None)
        self._save()

    def _end(self, status: Literal["merged", "stopped", "by-hand"], reason: str | None) -> None:
        merging = self.merging
        merging.status = status
        merging.reason = reason
        merging.finished_at = self._means.calendar.stamp()
        self._note_progress()
        merged = sum(step.is_merged for step in merging.steps)
        outcome = f"{merged} of {len(merging.steps)} changes of {merging.repo} for {merging.by.name}"
        log.info("Merged %s. %s", outcome, reason or "")

    def _with_tickets(self, sentence: str) -> str:
        """The train calls a change by its run, and the page by its ticket."""
        for step in self.merging.steps:
            sentence = re.sub(rf"[Rr]un {re.escape(step.run)}", step.identifier, sentence)
        return sentence

    def _save(self) -> None:
        save_merging(self._means.store, self.merging)


def _moved(step: MergingStep, head: str | None) -> ConflictError:
    where = f"has moved to {head[:12]}" if head else "is gone"
    return ConflictError(
        f"The branch of {step.identifier} {where}, and {step.head[:12]} was accepted; look at it again."
    )
