"""One dispatch, from its first report to its last, however it ends."""

from functools import partial

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, AgentQuestion, Plan, RunSandbox
from brevi.protocol.worker.dispatch import Steering
from brevi.protocol.worker.frames import Outage, Patch, RunComplete
from brevi.system.clock import timestamp
from brevi_worker.failure import RunFailedError, as_failure
from brevi_worker.phases.artifacts import send_artifacts
from brevi_worker.phases.implement.outputs import harvest_memories
from brevi_worker.phases.implement.questions import AgentAskedError
from brevi_worker.phases.pipeline import Pipeline, mark_ended
from brevi_worker.phases.prepare.start import prepare
from brevi_worker.runlog import CandidateLog
from brevi_worker.workspace.disk import Workspace
from brevi_worker.workspace.handover import describe_handover
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.journal import Journal, load_journal
from brevi_worker.workspace.room import watch_room
from brevi_worker.workspace.unpushed import bundle_unpushed_work, candidates_in

# A worker that is told to stop has only a few seconds. Work not bundled by then is bundled by a later sweep.
CLEAN_UP_SECONDS = 3


async def take_run(context: RunContext) -> RunComplete:
    """Carry out a ticket's run, and return its last report. Even a cancelled one has its unpushed work bundled."""
    log = context.log
    log.status("preparing", Patch(sandbox=RunSandbox(provider="bwrap", id=context.dispatch.run.id)))
    try:
        log.phase("prepare", f"Fetching {context.remote.url}")
        context.workspace.path.mkdir(mode=0o700, exist_ok=True)
        async with watch_room(context):
            job = await prepare(context)
    except (BreviError, OSError) as error:
        return completion_of(context, as_failure(error))
    log.patch(Patch(sandbox=_retained_sandbox(context)))  # for a host that has to end the run without this worker
    failure = None
    request = None
    context.controls.inbox.on_told = partial(_report_steering, job)
    try:
        async with watch_room(job):
            request = await _run_steps(job)
    except (BreviError, OSError) as error:
        failure = _blame_missing_tools(job, as_failure(error))
    except BaseException:
        with trio.move_on_after(CLEAN_UP_SECONDS, shield=True):
            await _put_away(job)
        _hand_over(job)
        log.patch(Patch(sandbox=_retained_sandbox(context)))
        raise
    question = request if isinstance(request, AgentQuestion) else None
    if question is None:  # otherwise the next attempt goes on as if this one had been cut off
        mark_ended(job, failure)
    await _put_away(job)
    if failure or question:
        _hand_over(job)
    await send_artifacts(job)
    completion = completion_of(job, failure)
    if question:
        completion.outcome = "waiting"
        completion.question = question
    elif failure and failure.code == "no-changes":
        completion.last_words = job.journal.conversation.last_words or None
    elif isinstance(request, Plan):
        completion.outcome = "waiting"
        completion.plan = request
    elif job.journal.progress.approval and failure is None:
        completion.outcome = "waiting"
        completion.approval = job.log.redactor.redact_shape(job.journal.progress.approval)
    return completion


async def _run_steps(job: Job) -> Plan | AgentQuestion | None:
    """Take the job through the pipeline. Returns the plan or the question that it ends with, if it has one."""
    try:
        return await Pipeline(job).run()
    except AgentAskedError as asked:
        job.log.system(str(asked))
        return AgentQuestion(text=asked.question)


def _blame_missing_tools(job: Job, failure: RunFailedError) -> RunFailedError:
    """An outage in place of a failure of the base, if that had to do without a tool whose source was down."""
    if failure.code in ("setup", "red-on-base") and job.tool_outages:
        message = f"{job.tool_outages[0]} Without it: {failure}"
        return RunFailedError("outage", message, outage=Outage(dependency="registry"))
    return failure


def _report_steering(job: Job, messages: list[Steering]) -> None:
    for message in messages:
        job.log.system(f"Steering {message.number} reached the agent: {message.text}")
    job.log.patch(Patch(steered_through=messages[-1].number))


async def _put_away(job: Job) -> None:
    """Save the journal, and bundle any unpushed work.

    A fault here is told, but does not replace the run's own outcome.
    """
    try:
        harvest_memories(job)
        job.save()
        for workspace, journal in [(job.workspace, job.journal), *candidates_in(job.workspace)]:
            job.disk.throw_away(workspace.scratch)
            await _keep_unpushed_work(job, workspace, journal)
    except (BreviError, OSError) as error:
        job.log.system(f"Could not bundle the unpushed work, which stays in {job.workspace.path}: {error}")


def _hand_over(job: Job) -> None:
    """Tell the host what a retry on another worker needs to know."""
    if not job.dispatch.pushes_nothing:
        job.log.patch(Patch(handover=describe_handover(job.workspace, job.journal)))


async def _keep_unpushed_work(job: Job, workspace: Workspace, journal: Journal) -> None:
    """Bundle one workspace's unpushed work, and send the bundle to the host if it may go there."""
    log = CandidateLog(job.log, journal.racing.candidate) if journal.racing.candidate else job.log
    bundle = await bundle_unpushed_work(job.sandboxes, job.disk, workspace, journal)
    if bundle and journal.backup.holds_credential:
        log.system(f"The unpushed work holds a credential, so it stays on the worker as {bundle}.")
    elif bundle and bundle.stat().st_size > MAX_ARTIFACT_BYTES:
        log.system(f"The unpushed work is too large for an artifact; it is kept on the worker as {bundle}.")
    elif bundle:
        log.artifact(bundle.name, "other", bundle.read_bytes())
        log.system(
            f"The unpushed work is in the artifact {bundle.name}; `git fetch` {journal.delivery.branch} from it."
        )


def _retained_sandbox(context: RunContext) -> RunSandbox:
    """Tells the host until when a terminal can be opened in the workspace."""
    until = timestamp(seconds_ahead=min(context.sandboxes.config.retention_hours, 24 * 36500) * 3600)
    return RunSandbox(provider="bwrap", id=context.dispatch.run.id, retained_until=until)


def _has_unpushed_work(context: RunContext) -> bool:
    """Whether the workspace has work that no other worker could go on from."""
    own = context.journal if isinstance(context, Job) else load_journal(context.workspace.journal)
    if own is None or own.start.is_errand:
        return False
    journals = [own, *(journal for _, journal in candidates_in(context.workspace))]
    return any(journal.has_loose_work or journal.backup.bundle for journal in journals)


def completion_of(context: RunContext, failure: RunFailedError | None) -> RunComplete:
    """The last report of a run or an errand, which repeats all that the host must not miss."""
    log = context.log
    earlier = context.dispatch.run.result
    artifacts = {artifact.name: artifact for artifact in (earlier.artifacts if earlier else ())} | log.artifacts
    completion = RunComplete(outcome="failed" if failure else "completed", artifacts=[*artifacts.values()])
    completion.costs = log.costs
    if failure:
        completion.error = " ".join(str(failure).split())
        completion.error_code = failure.code
        if failure.limit:
            completion.limit = failure.limit
        if failure.outage:
            completion.outage = failure.outage.model_copy(update={"has_unpushed_work": _has_unpushed_work(context)})
    if isinstance(context, Job):
        completion.sandbox = _retained_sandbox(context)
        if result := context.journal.delivery.result or earlier:
            replies = None if failure or result is earlier else result.replies
            completion.result = result.model_copy(update={"artifacts": completion.artifacts, "replies": replies})
        if context.journal.checking.proof:
            completion.proof = context.journal.checking.proof
    return log.redactor.redact_shape(completion)
