"""The order of the phases. The journal names the next step, so a run can stop and go on between any two.

Only this module moves the step, or says why the agent is called.
Each candidate of a race goes through the same steps, except that it pushes nothing and ends once it is verified.
So does an errand.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import Plan, RunStatus
from brevi_worker.concurrency import open_background, together
from brevi_worker.failure import PAUSES, RunFailedError
from brevi_worker.git.push import ContentRefusedError
from brevi_worker.git.signing import SigningError
from brevi_worker.phases.deliver.approval import (
    approval_to_deliver,
    find_needed_approval,
    has_unapproved_weakening,
    must_stay_off_branch,
)
from brevi_worker.phases.deliver.branch import MAX_DETOURS, checkpoint, deliver, hold, seal_head
from brevi_worker.phases.deliver.leaks import refuse_credentials
from brevi_worker.phases.implement.collect import collect
from brevi_worker.phases.implement.outputs import provisional_summary
from brevi_worker.phases.implement.plan import write_plan
from brevi_worker.phases.implement.questions import AgentAskedError, stop_if_last_words_ask
from brevi_worker.phases.implement.turn import end_turn, ensure_agent_tree, implement
from brevi_worker.phases.race import close_race, run_race
from brevi_worker.phases.review import review, wants_review
from brevi_worker.phases.tidy.refusals import leave_out_refused_files, note_refusal, still_refused
from brevi_worker.phases.tidy.rewriting import drop_superseded_versions
from brevi_worker.phases.tidy.strays import accept_strays, ask_about_strays, find_strays, withhold_strays
from brevi_worker.proof.choosing import choose_setup
from brevi_worker.proof.feedback import red_failure
from brevi_worker.proof.verify import prepare_proof, verify
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import Journal, Progress, Step, Turn
from brevi_worker.workspace.setup import allow_hosts
from brevi_worker.workspace.unpushed import drop_bundle
from brevi_worker.workspace.work import adopt_collected, settle_terminal_work

MAX_REFUSALS = 5  # of pushes, for what they hold

_STATUSES: tuple[RunStatus, ...] = ("preparing", "running", "finalizing")


def begin_fix_round(job: Job, request: str) -> None:
    """Make the agent's next turn one that mends what `request` describes, and count it against the limit."""
    progress = job.journal.progress
    job.journal.progress = replace(progress, turn="fix", request=request, fix_rounds=progress.fix_rounds + 1)


def mark_ended(job: Job, failure: RunFailedError | None) -> None:
    """Note how the attempt ended, which decides whether the next one goes on from it."""
    job.journal.progress = replace(job.journal.progress, has_ended=True, error_code=failure.code if failure else None)


def _opening_progress(job: Job) -> Progress:
    """Where a job enters the steps."""
    journal = job.journal
    progress = journal.progress
    match job.opening:
        case "new":
            dispatch = job.dispatch
            is_race = dispatch.race and journal.head == journal.base and not (dispatch.plan_only or dispatch.follow_up)
            return replace(progress, step="race" if is_race else "agent")
        case "committed":
            return replace(progress, step="checkpoint")
        case "approved":
            return replace(progress, step="deliver")
        case "resumed":
            return replace(_resumed_progress(job), attempt=job.attempt, approval=None, error_code=None, has_ended=False)
        case "candidate":
            return replace(progress, step=_possible_step(journal))
        case "steered":
            return replace(progress, step="agent", turn="steer")


def _resumed_progress(job: Job) -> Progress:
    """Where a run goes on, which is not always where it stopped."""
    journal = job.journal
    progress = journal.progress
    tree = journal.work.tree
    approval = approval_to_deliver(job.dispatch.run)
    if approval and approval.commit == journal.head:
        return replace(progress, step="deliver")
    if progress.error_code == "no-changes":
        return replace(progress, step="agent")
    if journal.work.has_terminal_work and tree and tree.is_touched and progress.step != "agent":
        settle_terminal_work(journal)
        return replace(progress, step="collect", turn="terminal", fix_rounds=0)
    if progress.approval and progress.attempt != job.attempt:  # a person sent it back instead of approving it
        return replace(
            progress, step="agent", turn="steer" if job.controls.inbox.pending else "implement", fix_rounds=0
        )
    # The host may never have got the proof's logs, unless the attempt lived to report an outage.
    if progress.step in ("review", "deliver") and progress.error_code != "outage":
        return replace(progress, step="verify")
    return replace(progress, step=_possible_step(journal))


def _possible_step(journal: Journal) -> Step:
    """The journal's step, unless that is to collect from a tree that retention has cleared away."""
    return "agent" if journal.progress.step == "collect" and journal.work.tree is None else journal.progress.step


class Pipeline:
    """Takes one job through the steps, for the length of one lease. Each step is a method that returns the next."""

    _background: trio.Nursery  # for what runs beside the agent; open while the steps run

    def __init__(self, job: Job) -> None:
        self._job = job
        self._journal = job.journal
        self._status: RunStatus = "preparing"
        self._deliveries = 0
        self._refusals = 0
        self._has_called_agent = False
        self._has_got_through = False
        self._is_candidate = job.journal.racing.candidate is not None
        self._is_errand = job.journal.start.is_errand
        self._passed: str | None = None  # the commit that this lease has verified

    async def run(self) -> Plan | None:
        """Take steps until the head is delivered or awaits approval. A run that only plans returns its plan.

        Raises AgentAskedError once the work of an agent that has a question is saved.
        """
        journal = self._journal
        journal.progress = _opening_progress(self._job)
        self._job.save()
        if journal.progress.step != "deliver" and not self._is_candidate:
            self._job = await choose_setup(self._job)
        job = self._job
        steps = {
            "race": self._race,
            "agent": self._agent,
            "collect": self._collect,
            "checkpoint": self._checkpoint,
            "verify": self._verify,
            "review": self._review,
            "deliver": self._deliver,
        }
        allow_hosts(job)
        if job.dispatch.plan_only:
            await self._enter_tree()
            return await write_plan(job, partial(self._next_turn, "plan"))
        async with open_background() as self._background:
            while step := await self._take(steps[journal.progress.step]):
                self._report_getting_through()
                if step in ("verify", "review", "deliver") and job.controls.inbox.pending:
                    step = self._next_turn("steer")
                self._move_to(step)
        return None

    def _report_getting_through(self) -> None:
        """Say, once, that the run is past the place where a remote, a registry or a signing key may have stopped it.

        The first good answer would not show that, as the one that is down may be a submodule's, or a second registry.
        """
        if not (self._has_got_through or self._is_candidate):
            self._has_got_through = True
            self._job.report_reached("fetch", "registry", "signing")

    def _move_to(self, step: Step) -> None:
        self._journal.progress = replace(self._journal.progress, step=step)
        self._job.save()

    def _next_turn(self, turn: Turn, request: str = "") -> Step:
        """Say why the agent is called next, and return its step."""
        self._journal.progress = replace(self._journal.progress, turn=turn, request=request)
        return "agent"

    async def _take(self, step: Callable[[], Awaitable[Step | None]]) -> Step | None:
        """Take one step. Any that pushes may find that the remote refuses one of the files."""
        try:
            return await step()
        except ContentRefusedError as refusal:
            self._refusals += 1
            has_news = await note_refusal(self._job, refusal)
            if self._refusals >= MAX_REFUSALS:
                raise still_refused(self._job) from refusal
            return self._next_turn("tidy", self._journal.tidying.refusal_request) if has_news else "checkpoint"

    async def _enter_tree(self) -> None:
        await ensure_agent_tree(self._job)
        self._report_getting_through()
        self._advance("running")

    async def _race(self) -> Step:
        journal = self._journal
        self._advance("running")
        winner = await run_race(self._job, lambda candidate: Pipeline(candidate).run())
        failure = winner.failure
        is_unfinished = winner.is_unfinished
        journal.progress = replace(winner.job.journal.progress, attempt=journal.progress.attempt)
        self._move_to("agent" if is_unfinished else "checkpoint")
        close_race(self._job)
        if failure is None:
            self._passed = journal.head
            return "checkpoint"
        if is_unfinished:
            await self._save_unfinished_work()
        else:
            await self._save()
        raise failure

    async def _agent(self) -> Step:
        job = self._job
        turn = self._journal.progress.turn
        await self._enter_tree()
        await prepare_proof(job, self._background)
        self._has_called_agent = True
        try:
            await implement(job)
        except AgentAskedError:
            await self._save_unfinished_work()
            raise
        except RunFailedError as failure:
            if failure.code in PAUSES or turn == "tidy":  # before a `tidy` turn, nothing was pushed
                await self._save_unfinished_work()
            elif turn == "review-fix":
                job.log.system(f"The review's findings stay unfixed. {failure}")
                end_turn(job)
                return "verify"
            raise
        return "collect"

    async def _save_unfinished_work(self) -> None:
        """Push what a stopped agent left, so that a draft shows it and any worker can go on from it.

        The turn itself stays unfinished.
        """
        job = self._job
        journal = self._journal
        if (journal.work.rebase and journal.work.rebase.conflicts) or self._is_errand:
            return  # neither conflict markers nor an errand's work are ever pushed
        try:
            with provisional_summary(job):
                head = await collect(job)
                if head == journal.backup.safe_head or not (await job.change(head)).paths:
                    return
                await self._adopt(head)
                await self._clean()
                await withhold_strays(job)
                if (await job.change()).paths and journal.head != journal.tidying.refused_commit:
                    await self._save()
        except BreviError as error:
            job.log.system(f"Could not push the unfinished work. {error}")

    async def _collect(self) -> Step:
        self._advance("running")
        head = await collect(self._job)
        proof = self._journal.checking.proof
        if head == self._journal.head:
            await self._stop_if_only_asked()
        if self._journal.progress.turn == "fix" and proof and head == proof.commit:
            self._job.log.system(f"The agent changed nothing, so the proof stays {proof.status}.")
            if proof.status == "red":
                raise red_failure(proof)
            self._passed = head
        await self._adopt(head)
        return "checkpoint"

    async def _stop_if_only_asked(self) -> None:
        """After a turn that changed nothing: take a question in its last words for one, if the turn had work to do."""
        job = self._job
        journal = self._journal
        turn = journal.progress.turn
        is_round_unanswered = turn == "implement" and job.dispatch.follow_up and not journal.outputs.replies
        if turn == "fix" or is_round_unanswered or not (await job.change()).paths:
            try:
                stop_if_last_words_ask(job)
            except AgentAskedError:
                self._move_to("agent")
                raise

    async def _adopt(self, head: str) -> None:
        """Make a collected commit the head, if it changes anything."""
        job = self._job
        # A commit whose submodules or LFS files are not to be had must not be pushed.
        change, _ = await together(partial(job.change, head), partial(job.source, head))
        if not change.paths:
            raise RunFailedError(
                "no-changes",
                "The agent made no changes; say more exactly what should change in the ticket, then retry.",
            )
        adopt_collected(self._journal, head)

    async def _checkpoint(self) -> Step:
        job = self._job
        journal = self._journal
        self._advance("running")
        if self._is_errand:
            return "verify"
        await self._clean()
        if journal.head == journal.tidying.refused_commit:
            if self._refusals or self._has_called_agent:
                raise still_refused(job)
            return self._next_turn("tidy", journal.tidying.refusal_request)  # a retry gives the agent another go
        strays = await find_strays(job)
        may_ask = journal.conversation.has_agent_work and journal.progress.turn not in ("tidy", "terminal")
        request = await ask_about_strays(job, strays) if may_ask else None
        if request:
            return self._next_turn("tidy", request)
        accept_strays(job, strays)
        await self._save()
        return "verify"

    async def _clean(self) -> None:
        """Take out of the unpushed commits what no push may carry."""
        await leave_out_refused_files(self._job)
        await drop_superseded_versions(self._job)

    async def _save(self) -> None:
        """Push a checkpoint. A candidate pushes nothing, but what could not be pushed must not win."""
        job = self._job
        journal = self._journal
        if self._is_candidate:
            with suppress(SigningError):  # the winner's checkpoint reports it, and keeps the work
                await seal_head(job)
            await refuse_credentials(job)
            return
        await checkpoint(job)
        if journal.head == journal.backup.safe_head:
            drop_bundle(job.workspace, journal)
        settle_terminal_work(journal)

    async def _verify(self) -> Step | None:
        job = self._job
        journal = self._journal
        self._advance("running")
        is_new = journal.head != self._passed
        proof = await verify(job) if is_new else journal.checking.proof
        is_weakened = has_unapproved_weakening(job)
        if is_new and proof and (is_weakened or proof.status == "red"):
            has_rounds = journal.progress.fix_rounds < job.dispatch.config.agent.verify_rounds
            if has_rounds and journal.checking.is_worth_a_round and not self._is_rebase_onto_broken_base():
                begin_fix_round(job, journal.checking.feedback)
                return "agent"
            if job.controls.inbox.pending:
                return self._next_turn("fix", journal.checking.feedback)
            if self._is_retry_with_no_turn_yet() and journal.checking.is_worth_a_round:
                return self._next_turn("implement")
            if proof.status == "red":
                raise red_failure(proof)
        self._passed = journal.head
        if self._is_candidate or self._is_errand:
            return None
        return "review" if wants_review(job) and not is_weakened else "deliver"

    def _is_retry_with_no_turn_yet(self) -> bool:
        """Whether earlier work was only checked again. A retry gives the agent a turn even with no fix rounds."""
        job = self._job
        return job.opening == "committed" and self._journal.conversation.has_agent_work and not self._has_called_agent

    def _is_rebase_onto_broken_base(self) -> bool:
        """Whether a mere rebase fails only as its base does, which is nothing for a model to mend."""
        proof = self._journal.checking.proof
        if self._job.dispatch.follow_up is None or self._journal.conversation.has_agent_work or proof is None:
            return False
        return all(check.red_on_base for check in proof.checks if check.exit_code)

    async def _review(self) -> Step:
        findings = await review(self._job)
        self._journal.progress = replace(self._journal.progress, is_reviewed=True)
        return self._next_turn("review-fix", findings) if findings else "deliver"

    async def _deliver(self) -> Step | None:
        job = self._job
        journal = self._journal
        self._advance("running")  # the delivery of an approved commit starts here
        self._advance("finalizing")
        approval = await find_needed_approval(job)
        if approval and must_stay_off_branch(job, approval):
            job.log.phase("deliver", f"{approval.commit[:12]} stays off {journal.delivery.branch} until it is approved")
            await hold(job)
            approval = approval.replace(is_only_on_worker=journal.head != journal.backup.safe_head)
        elif not await deliver(job):
            return self._start_over_with_their_commits()
        if journal.backup.bundle == journal.backup.safe_head:  # held work that had been only on this worker
            drop_bundle(job.workspace, journal)
        if job.controls.inbox.pending:
            return self._next_turn("steer")
        journal.progress = replace(journal.progress, approval=approval)
        return None

    def _start_over_with_their_commits(self) -> Step:
        self._deliveries += 1
        if self._deliveries >= MAX_DETOURS:
            branch = self._journal.delivery.branch
            raise RunFailedError("conflict", f"Someone keeps pushing to {branch}; retry later.")
        return "checkpoint"

    def _advance(self, status: RunStatus) -> None:
        """Report a status, unless a later one has been. A push by someone else may send the run back to verify."""
        if _STATUSES.index(status) > _STATUSES.index(self._status):
            self._status = status
            self._job.log.status(status)
