"""The order of the phases. The journal names the next step, so a run can stop and go on between any two.

Each candidate of a race goes through the same steps, except that it pushes nothing and ends once it is verified.
So does an errand.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.runs import Plan, RunStatus
from brevi_worker.concurrency import open_background, together
from brevi_worker.failure import PAUSES, RunFailedError
from brevi_worker.git.push import ContentRefusedError
from brevi_worker.phases.deliver.approval import find_needed_approval, has_unapproved_weakening, must_stay_off_branch
from brevi_worker.phases.deliver.branch import MAX_DETOURS, checkpoint, deliver, hold
from brevi_worker.phases.deliver.leaks import refuse_credentials
from brevi_worker.phases.implement.outputs import read_replies
from brevi_worker.phases.implement.plan import write_plan
from brevi_worker.phases.implement.turn import collect, ensure_agent_tree, read_summary, run_turn
from brevi_worker.phases.race import run_race
from brevi_worker.phases.review import review, wants_review
from brevi_worker.phases.tidy.refusals import leave_out_refused_files, note_refusal, still_refused
from brevi_worker.phases.tidy.rewriting import drop_superseded_versions
from brevi_worker.phases.tidy.strays import accept_strays, ask_about_strays, find_strays, withhold_strays
from brevi_worker.proof.choosing import choose_setup
from brevi_worker.proof.feedback import red_failure
from brevi_worker.proof.verify import prepare_proof, verify
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import Step, Turn
from brevi_worker.workspace.setup import allow_hosts
from brevi_worker.workspace.unpushed import drop_bundle

MAX_REFUSALS = 5  # of pushes, for what they hold

_STATUSES: tuple[RunStatus, ...] = ("preparing", "running", "finalizing")


class Pipeline:
    _background: trio.Nursery  # for what runs beside the agent; open while the steps run

    def __init__(self, job: Job) -> None:
        self._job = job
        self._status: RunStatus = "preparing"
        self._deliveries = 0
        self._refusals = 0
        self._has_called_agent = False
        self._is_candidate = job.journal.candidate is not None
        self._errand = job.dispatch.errand
        job.journal.is_errand = self._errand is not None
        self._passed: str | None = None  # the commit that this lease has verified

    async def run(self) -> Plan | None:
        """Returns once the head is delivered or awaits approval, or with a plan. Each step returns the next."""
        if self._job.journal.step != "deliver" and not self._is_candidate:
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
            return await write_plan(job)
        async with open_background() as self._background:
            while step := await self._take(steps[job.journal.step]):
                if step in ("verify", "review", "deliver") and job.controls.inbox.pending:
                    step = self._next_turn("steer")
                job.journal.step = step
                job.save()
        return None

    async def _take(self, step: Callable[[], Awaitable[Step | None]]) -> Step | None:
        """Any step that pushes may find that the remote refuses one of the files."""
        try:
            return await step()
        except ContentRefusedError as refusal:
            self._refusals += 1
            has_news = await note_refusal(self._job, refusal)
            if self._refusals >= MAX_REFUSALS:
                raise still_refused(self._job) from refusal
            return self._next_turn("tidy") if has_news else "checkpoint"

    def _next_turn(self, turn: Turn) -> Step:
        self._job.journal.turn = turn
        return "agent"

    async def _enter_tree(self) -> None:
        await ensure_agent_tree(self._job)
        self._advance("running")

    async def _race(self) -> Step:
        self._advance("running")
        failure = await run_race(self._job, lambda candidate: Pipeline(candidate).run())
        if failure is None:
            self._passed = self._job.journal.head
            return "checkpoint"
        if failure.code in PAUSES:
            await self._save_unfinished_work()
        else:
            await self._save()
        raise failure

    async def _agent(self) -> Step:
        job, journal = self._job, self._job.journal
        await self._enter_tree()
        await prepare_proof(job, self._background)
        self._has_called_agent = True
        try:
            final_message = await run_turn(job)
        except RunFailedError as failure:
            if failure.code in PAUSES or journal.turn == "tidy":  # before a `tidy` turn, nothing was pushed
                await self._save_unfinished_work()
            elif journal.turn == "review-fix":
                job.log.system(f"The review's findings stay unfixed. {failure}")
                journal.is_mid_turn = False
                return "verify"
            raise
        journal.summary, journal.has_agent_work = read_summary(job, final_message), True
        journal.replies = read_replies(job)
        return "collect"

    async def _save_unfinished_work(self) -> None:
        """Pushed, so that a draft shows it and any worker can go on from it. The turn itself stays unfinished."""
        job, journal, summary = self._job, self._job.journal, self._job.journal.summary
        if journal.rebase or self._errand:
            return  # neither conflict markers nor an errand's work are ever pushed
        try:
            journal.summary = read_summary(job)
            head = await collect(job)
            if head != journal.safe_head and (await job.change(head)).paths:
                await self._adopt(head)
                await self._clean()
                await withhold_strays(job)
                if (await job.change()).paths and journal.head != journal.tidying.refused_commit:
                    await self._save()
        except BreviError as error:
            job.log.system(f"Could not push the unfinished work. {error}")
        finally:
            journal.step, journal.summary = "agent", summary

    async def _collect(self) -> Step:
        job, journal = self._job, self._job.journal
        self._advance("running")
        head = await collect(job)
        if journal.turn == "fix" and journal.proof and head == journal.proof.commit:
            job.log.system(f"The agent changed nothing, so the proof stays {journal.proof.status}.")
            if journal.proof.status == "red":
                raise red_failure(journal.proof)
            self._passed = head
        await self._adopt(head)
        return "checkpoint"

    async def _adopt(self, head: str) -> None:
        job, journal = self._job, self._job.journal
        assert journal.tree is not None
        # A commit whose submodules or LFS files are not to be had must not be pushed.
        change, _ = await together(partial(job.change, head), partial(job.source, head))
        if not change.paths:
            raise RunFailedError("no-changes", "The agent made no changes; say more exactly what should change.")
        journal.head = journal.tree.holds = head
        journal.rebase, journal.tree.is_touched = None, False

    async def _checkpoint(self) -> Step:
        job = self._job
        journal = job.journal
        self._advance("running")
        if self._errand:
            return "verify"
        await self._clean()
        if journal.head == journal.tidying.refused_commit:
            if self._refusals or self._has_called_agent:
                raise still_refused(job)
            return self._next_turn("tidy")  # a retry gives the agent another go
        strays = await find_strays(job)
        may_ask = journal.has_agent_work and journal.turn not in ("tidy", "terminal")
        if may_ask and await ask_about_strays(job, strays):
            return self._next_turn("tidy")
        accept_strays(job, strays)
        await self._save()
        return "verify"

    async def _clean(self) -> None:
        await leave_out_refused_files(self._job)
        await drop_superseded_versions(self._job)

    async def _save(self) -> None:
        job = self._job
        journal = job.journal
        if self._is_candidate:
            await refuse_credentials(job)  # what could not be pushed must not win
            return
        await checkpoint(job)
        if journal.head == journal.safe_head:
            drop_bundle(job.workspace, journal)
        journal.has_terminal_work = False

    async def _verify(self) -> Step | None:
        job = self._job
        journal = job.journal
        self._advance("running")
        is_new = journal.head != self._passed
        proof = await verify(job) if is_new else journal.proof
        is_weakened = has_unapproved_weakening(job)
        if is_new and proof and (is_weakened or proof.status == "red"):
            has_rounds = journal.fix_rounds < job.dispatch.config.agent.verify_rounds
            if has_rounds and journal.checking.is_worth_a_round and not self._must_not_call_agent():
                journal.fix_rounds += 1
                return self._next_turn("fix")
            if job.controls.inbox.pending:
                return self._next_turn("fix")
            if proof.status == "red":
                raise red_failure(proof)
        self._passed = journal.head
        if self._is_candidate or self._errand:
            return None
        return "review" if wants_review(job) and not is_weakened else "deliver"

    def _must_not_call_agent(self) -> bool:
        """A mere rebase onto a broken base is nothing for a model to mend."""
        follow_up, journal = self._job.dispatch.follow_up, self._job.journal
        if follow_up is None or journal.has_agent_work or journal.proof is None:
            return False
        failed = [check for check in journal.proof.checks if check.exit_code]
        return all(check.red_on_base for check in failed)

    async def _review(self) -> Step:
        journal = self._job.journal
        journal.findings, journal.is_reviewed = await review(self._job), True
        return self._next_turn("review-fix") if journal.findings else "deliver"

    async def _deliver(self) -> Step | None:
        job = self._job
        self._advance("running")  # the delivery of an approved commit starts here
        self._advance("finalizing")
        approval = await find_needed_approval(job)
        if approval and must_stay_off_branch(job, approval):
            job.log.phase("deliver", f"{approval.commit[:12]} stays off {job.journal.branch} until it is approved")
            await hold(job)
            approval = approval.replace(is_only_on_worker=job.journal.head != job.journal.safe_head)
        elif not await deliver(job):
            return self._start_over_with_their_commits()
        if job.journal.bundle == job.journal.safe_head:  # held work that had been only on this worker
            drop_bundle(job.workspace, job.journal)
        if job.controls.inbox.pending:
            return self._next_turn("steer")
        job.journal.approval = approval
        return None

    def _start_over_with_their_commits(self) -> Step:
        self._deliveries += 1
        if self._deliveries >= MAX_DETOURS:
            raise RunFailedError("conflict", f"Someone keeps pushing to {self._job.journal.branch}; retry later.")
        return "checkpoint"

    def _advance(self, status: RunStatus) -> None:
        """A status only moves forward, although a late push by someone else sends the run back to verify."""
        if _STATUSES.index(status) > _STATUSES.index(self._status):
            self._status = status
            self._job.log.status(status)
