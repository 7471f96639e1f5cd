"""Making a past fix again, by the very steps that a ticket's change goes through."""

import trio

from brevi.protocol.work.errands import Grade
from brevi.protocol.work.runs import ErrorCode
from brevi.protocol.worker.frames import Patch
from brevi_worker.errands.grading import grade, set_standard
from brevi_worker.errands.past import without_future
from brevi_worker.failure import RunFailedError
from brevi_worker.git.remote import Remote
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.pipeline import Pipeline
from brevi_worker.phases.prepare.start import prepare
from brevi_worker.proof.choosing import settle
from brevi_worker.workspace.job import RunContext
from brevi_worker.workspace.setup import allow_hosts

# The agent had its chance, so what it left is graded. Any other failure says nothing about the agent.
_AGENTS_OWN_FAILURES: tuple[ErrorCode, ...] = ("red", "red-on-base", "no-changes", "timeout", "stall", "budget")


async def replay_fix(context: RunContext, fix: str) -> None:
    """Take a past fix through the pipeline.

    The dispatch's agent is a command that takes it from the mirror, which its sandbox can read.
    """
    job = await prepare(context)
    await job.mirror.obtain(fix, context.remote)
    await Pipeline(job).run()


async def solve_fix(context: RunContext, fix: str) -> None:
    """Have the agent make a past fix, and report its grade. No agent is paid where the fix's tests could not tell."""
    job = await prepare(context)
    await job.mirror.obtain(fix, context.remote)
    allow_hosts(job)
    job.log.phase("verify", f"Finding the tests that need {fix[:12]}")
    job = (await settle(job, job.journal.base)).job
    standard = await set_standard(job, fix)
    if not standard.deciding:
        job.log.patch(Patch(grade=Grade(outcome="ungraded")))
        return

    in_the_past = await without_future(job)
    await settle(in_the_past, job.journal.base)  # first, or only the first agent's time would include it
    started = trio.current_time()
    failure = None
    try:
        await Pipeline(in_the_past).run()
    except RunFailedError as error:
        if error.code not in _AGENTS_OWN_FAILURES:
            raise
        failure = error
    agent_ms = round(1000 * (trio.current_time() - started))

    attempt = in_the_past.journal.head
    job.log.phase("verify", f"Judging the attempt by the tests of {fix[:12]}")
    await job.mirror.obtain(attempt, Remote(str(in_the_past.mirror.path)))
    await send_diff(job, attempt)
    given = await grade(job, standard, attempt)
    given.agent_ms = agent_ms
    job.log.patch(Patch(grade=given))
    if failure:
        raise failure
