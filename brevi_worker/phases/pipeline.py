"""The order of the phases. The journal names the next step, so a run can stop and go on between any two."""

from functools import partial

from brevi.protocol.runs import RunStatus
from brevi_worker.phases.deliver import MAX_DETOURS, checkpoint, deliver
from brevi_worker.phases.failure import RunFailedError
from brevi_worker.phases.implement import collect, ensure_agent_tree, run_turn
from brevi_worker.phases.job import Job
from brevi_worker.phases.journal import Step
from brevi_worker.phases.setup import allow_hosts
from brevi_worker.phases.together import together
from brevi_worker.phases.unpushed import drop_bundle
from brevi_worker.phases.verify import red_failure, verify

_STATUSES: tuple[RunStatus, ...] = ("preparing", "running", "finalizing")


class Pipeline:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._status: RunStatus = "preparing"
        self._deliveries = 0

    async def run(self) -> None:
        """Returns once the branch is delivered. Each step returns the next."""
        job = self._job
        steps = {
            "agent": self._agent,
            "collect": self._collect,
            "checkpoint": self._checkpoint,
            "verify": self._verify,
            "deliver": self._deliver,
        }
        allow_hosts(job)
        while step := await steps[job.journal.step]():
            job.journal.step = step
            job.save()

    async def _agent(self) -> Step:
        await ensure_agent_tree(self._job)
        self._advance("running")
        await run_turn(self._job)
        return "collect"

    async def _collect(self) -> Step:
        job, journal = self._job, self._job.journal
        assert journal.tree is not None
        self._advance("running")
        head = await collect(job)
        if head == journal.head and journal.feedback and journal.proof:
            job.log.system("The agent changed nothing, so the checks stay red.")
            raise red_failure(journal.proof)
        # A commit whose submodules or LFS files are not to be had must not be pushed.
        change, _ = await together(partial(job.change, head), partial(job.source, head))
        if not change.paths:
            raise RunFailedError("no-changes", "The agent made no changes; say more exactly what should change.")
        journal.head = journal.tree.holds = head
        journal.rebase, journal.tree.is_touched = None, False
        return "checkpoint"

    async def _checkpoint(self) -> Step:
        self._advance("running")
        await checkpoint(self._job)
        drop_bundle(self._job.workspace, self._job.journal)
        return "verify"

    async def _verify(self) -> Step:
        job = self._job
        self._advance("running")
        proof = await verify(job)
        if proof.status != "red":
            return "deliver"
        if job.journal.fix_rounds >= job.dispatch.config.agent.verify_rounds or self._must_not_call_agent():
            raise red_failure(proof)
        job.journal.fix_rounds += 1
        return "agent"

    def _must_not_call_agent(self) -> bool:
        """A mere rebase onto a broken base is nothing for a model to mend."""
        follow_up, journal = self._job.dispatch.follow_up, self._job.journal
        if follow_up is None or journal.tree is not None or journal.proof is None:
            return False
        return all(check.red_on_base for check in journal.proof.checks if check.exit_code)

    async def _deliver(self) -> Step | None:
        self._advance("finalizing")
        if await deliver(self._job):
            return None
        self._deliveries += 1
        if self._deliveries >= MAX_DETOURS:
            raise RunFailedError("conflict", f"Someone keeps pushing to {self._job.journal.branch}; retry later.")
        return "checkpoint"

    def _advance(self, status: RunStatus) -> None:
        """A status only moves forward, although a late push by someone else sends the run back to verify."""
        if _STATUSES.index(status) > _STATUSES.index(self._status):
            self._status = status
            self._job.log.status(status)
