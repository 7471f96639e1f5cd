"""Starting a new attempt from held work, to deliver it once it is approved, or for the agent to go on with it."""

from dataclasses import replace

from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, Approval, Run
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.held import HeldWork, held_ref, read_cover
from brevi_worker.git.repository import GitError
from brevi_worker.phases.deliver.approval import approval_to_deliver
from brevi_worker.phases.deliver.branch import combine
from brevi_worker.workspace.job import Job, Opening
from brevi_worker.workspace.journal import Checking, Journal, Racing
from brevi_worker.workspace.unpushed import mark_safe
from brevi_worker.workspace.work import move_head


async def start_from_held_work(job: Job, earlier: Journal | None) -> bool:
    """Move a new journal's head to the run's held work, if it has any. Returns whether that is to be delivered."""
    run = job.dispatch.run
    approval = approval_to_deliver(run)
    work = await _find_work(job, earlier, approval)
    # An approved commit that cannot be delivered stops one attempt, which says why. A retry does without it.
    must_deliver = approval is not None and not _has_failed_since(run, approval)
    if work is None:
        if approval and await _is_on_branch(job, approval.commit):
            return True
        if approval and must_deliver:
            raise _out_of_reach(job, approval)
        return False
    try:
        await _go_on_from(job, work, earlier)
    except RunFailedError:
        await _give_back(job, work)
        if must_deliver:
            raise
        return False
    return approval is not None


def _has_failed_since(run: Run, approval: Approval) -> bool:
    later = [attempt for attempt in run.attempts if attempt.started_at >= (approval.approved_at or "")]
    return any(attempt.outcome == "failed" for attempt in later)


def restore_approved(job: Job) -> Opening:
    """Take what the host knows of the approved work into the journal, so that no agent is needed to deliver it."""
    journal = job.journal
    run = job.dispatch.run
    journal.racing = Racing(standings=tuple(run.race or ()))
    if run.result:
        left_out = tuple(run.result.left_out or ())
        journal.outputs = replace(journal.outputs, summary=run.result.summary, left_out=left_out)
        journal.tidying = replace(journal.tidying, kept=tuple(run.result.stray_files or ()))
    if run.approval is None or run.approval.commit != journal.head:
        return "committed"  # it has gained someone else's commits, so it is verified again
    journal.checking = Checking(proof=run.proof)
    return "approved"


async def _find_work(job: Job, earlier: Journal | None, approval: Approval | None) -> HeldWork | None:
    """The latest held work that the branch lacks: on the remote or, if that refused it, on this worker."""
    journal = job.journal
    asked = job.dispatch.run.approval
    found = []
    cover = journal.delivery.held_cover
    covered = await read_cover(job.mirror, cover) if cover else None
    if covered:
        found.append(covered)
    if earlier and earlier.delivery.held and not await job.mirror.missing([earlier.delivery.held.head]):
        is_awaited = asked and asked.commit == earlier.delivery.held.head
        if is_awaited or earlier.delivery.held.remote_head == journal.delivery.remote_head:
            found.append(earlier.delivery.held)
    if approval:
        found = [work for work in found if work.head == approval.commit]
    elif journal.delivery.side_ref:
        # As with a side ref, what a failed attempt left is not carried onto a ready pull request.
        ended = [one.number for one in job.dispatch.run.attempts if one.outcome not in (None, "limit", "question")]
        found = [work for work in found if work.attempt > max(ended, default=0)]
    latest = max(found, key=lambda work: work.attempt, default=None)
    return None if latest is None or await _is_on_branch(job, latest.head) else latest


async def _is_on_branch(job: Job, commit: str) -> bool:
    on_branch = job.journal.delivery.remote_head
    if on_branch is None or await job.mirror.missing([commit]):
        return False
    return await history.is_ancestor(job.mirror, commit, on_branch)


async def _go_on_from(job: Job, work: HeldWork, earlier: Journal | None) -> None:
    """Move the head to the held work, joined with whatever the branch has gained since."""
    journal = job.journal
    head = work.head
    if journal.delivery.remote_head and journal.delivery.remote_head != work.remote_head:
        if work.remote_head and await job.mirror.missing([work.remote_head]):
            raise RunFailedError(
                "conflict", f"Someone rewrote {journal.delivery.branch}; retry to start from their version."
            )
        head = await combine(job, ours=work.head, theirs=journal.delivery.remote_head, seen=work.remote_head)
    job.log.system(f"Going on from the work that was held for approval, at {work.head[:12]}.")
    move_head(journal, head)
    journal.delivery = replace(journal.delivery, held=work)
    journal.outputs = replace(journal.outputs, replies=tuple(work.replies))
    if earlier and work is earlier.delivery.held:
        journal.backup = replace(journal.backup, bundle=earlier.backup.bundle)
    else:
        mark_safe(journal, head)


async def _give_back(job: Job, work: HeldWork) -> None:
    """Keep held work as a bundle, since its ref is about to be replaced or removed."""
    journal = job.journal
    bundle = job.workspace.bundle(work.head)
    await history.write_bundle(job.mirror, bundle, head=work.head, branch=journal.delivery.branch, base=journal.base)
    if bundle.stat().st_size <= MAX_ARTIFACT_BYTES:
        job.log.artifact(bundle.name, "other", bundle.read_bytes())
    job.log.system(f"The held work no longer fits on {journal.delivery.branch}, and is kept as {bundle.name}.")


def _out_of_reach(job: Job, approval: Approval) -> GitError:
    ref = held_ref(job.dispatch.run.id)
    bundle = job.workspace.bundle(approval.commit).name
    return GitError(
        f"The approved commit {approval.commit[:12]} is neither on this worker nor at {ref} on the remote; "
        f"push it from the artifact {bundle} and retry, or just retry to have the work done again."
    )
