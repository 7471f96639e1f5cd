"""Checkpoint and deliver: pushes that never overwrite anyone, and that are safe to repeat."""

import contextlib

import trio

from brevi.protocol.frames import Patch
from brevi.protocol.runs import RunResult
from brevi.rules.remotes import branch_for
from brevi.system.clock import timestamp
from brevi_worker.git import history
from brevi_worker.git.lfs import push_lfs
from brevi_worker.git.push import BranchCheckedOutError, PushError, PushRefusedError, push
from brevi_worker.git.repository import GitError
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.failure import RunFailedError, some
from brevi_worker.phases.job import Job
from brevi_worker.phases.leaks import refuse_credentials

RETRY_SECONDS = (1, 5)
MAX_DETOURS = 5  # for other people's pushes, and for branches that are checked out


async def checkpoint(job: Job) -> None:
    """Put the head where no later failure can lose it. It may gain someone else's commits on the way."""
    journal = job.journal
    if journal.side_ref is None:
        job.log.phase("checkpoint", f"Pushing {journal.head[:12]} to {journal.branch}")
        for _ in range(MAX_DETOURS):
            if await _push_branch(job):
                return
        raise RunFailedError("conflict", f"Someone keeps pushing to {journal.branch}; retry when they are done.")
    job.log.phase("checkpoint", f"Saving {journal.head[:12]} to {journal.side_ref} until it is verified")
    if journal.head not in (journal.side_head, journal.remote_head):
        # The side ref is this attempt's alone, so whatever is there is an older checkpoint of ours.
        found = await _push(job, journal.side_ref, journal.side_head)
        if found != journal.head and await _push(job, journal.side_ref, found) != journal.head:
            raise RunFailedError("conflict", f"Someone keeps pushing to {journal.side_ref}; retry the run.")
        journal.side_head = journal.head
    journal.safe_head = journal.head


async def deliver(job: Job) -> bool:
    """Whether the branch now holds the verified head. If not, the head has moved, and needs verifying again."""
    journal = job.journal
    job.log.phase("deliver", f"Delivering {journal.branch}")
    verified = journal.head
    while not await _push_branch(job):
        if journal.head != verified:
            return False
    if journal.result and journal.replies:  # only now is what they say true of the branch
        journal.result.replies = journal.replies
        job.log.patch(Patch(result=journal.result))
    if journal.side_ref and journal.side_head:
        await job.reporter.confirm_lease()
        with contextlib.suppress(PushError):  # a ref left behind harms nobody
            await push(job.mirror, job.branch_remote, None, journal.side_ref, expected=journal.side_head)
            journal.side_head = None
    return True


async def _push_branch(job: Job) -> bool:
    """False if the head or the branch had to change, and nothing was pushed."""
    journal = job.journal
    ref = f"refs/heads/{journal.branch}"
    is_news = journal.head != journal.remote_head
    try:
        found = await (_push(job, ref, journal.remote_head) if is_news else _look_up(job, ref))
    except BranchCheckedOutError:
        _step_aside(job)
        return False
    if found != journal.head:
        await _take_in(job, found)
        return False
    journal.remote_head = journal.safe_head = journal.head
    if journal.result is None or journal.result.commit != journal.head:
        await _report_result(job)
    elif journal.result.summary != journal.summary:
        journal.result.summary = journal.summary
        job.log.patch(Patch(result=journal.result))
    return True


async def _push(job: Job, ref: str, expected: str | None) -> str | None:
    """What `ref` points at afterwards: our head, or what someone else put there."""
    head, waits = job.journal.head, iter(RETRY_SECONDS)
    await refuse_credentials(job)
    while True:
        try:
            if (await job.source(head)).inventory.uses_lfs:
                await push_lfs(job.mirror, job.branch_remote, job.base, head)
            await job.reporter.confirm_lease()
            await push(job.mirror, job.branch_remote, head, ref, expected=expected)
            return head
        except PushError as error:
            with contextlib.suppress(GitError):
                if (found := await _look_up(job, ref)) != expected:
                    return found
            if isinstance(error, PushRefusedError) or (wait := next(waits, None)) is None:
                raise
            job.log.system(f"The push failed; trying again in {wait} s.")
        await trio.sleep(wait)


async def _look_up(job: Job, ref: str) -> str | None:
    return (await job.branch_remote.list_refs(everything=not ref.startswith("refs/heads/"))).commits.get(ref)


def _step_aside(job: Job) -> None:
    """Moving a branch that is checked out would leave its owner's working tree out of step with it."""
    journal, usual = job.journal, branch_for(job.dispatch.run.ticket.identifier)
    suffix = journal.branch.removeprefix(usual).removeprefix(".") or "1"
    if job.dispatch.follow_up or not suffix.isdigit():
        raise GitError(f"{journal.branch} is checked out in {job.branch_remote.url}; switch to another, and retry.")
    busy, journal.branch, journal.remote_head = journal.branch, f"{usual}.{int(suffix) + 1}", None
    job.log.system(f"{busy} is checked out in {job.branch_remote.url}, so the work goes to {journal.branch}.")


async def _take_in(job: Job, found: str | None) -> None:
    """Someone else has moved the branch. Make a head that holds both their work and ours."""
    journal, ref = job.journal, f"refs/heads/{job.journal.branch}"
    if found is None:
        raise RunFailedError("conflict", f"Someone deleted {journal.branch} during the run; retry to make it again.")
    theirs = (await job.mirror.update(job.branch_remote, [ref]))[ref]
    journal.head = await _combine(job, theirs)
    journal.remote_head, journal.step = theirs, "checkpoint"
    job.log.system(f"Someone else pushed {theirs[:12]} to {journal.branch}; keeping both their work and ours.")
    job.save()


async def _combine(job: Job, theirs: str) -> str:
    mirror, ours, seen, branch = job.mirror, job.journal.head, job.journal.remote_head, job.journal.branch
    if await history.is_ancestor(mirror, ours, theirs):
        return theirs
    if seen and not await history.is_ancestor(mirror, seen, theirs):
        # Merging would bring back what they chose to drop.
        raise RunFailedError("conflict", f"Someone rewrote {branch} during the run; retry to start from their version.")
    if seen and not await history.is_ancestor(mirror, seen, ours):
        # We have rebased what they built on, so their commits move too.
        if head := await history.replay(mirror, since=seen, head=theirs, onto=ours, committer=job.author):
            return head
        where = ""
    elif (merged := await history.merge(mirror, ours, theirs)).is_clean:
        return await history.commit_tree(mirror, merged.tree, [theirs, ours], f"Merge into {branch}", job.author)
    else:
        where = f" in {some(merged.conflicts)}"
    message = f"Someone pushed to {branch}, and their commits conflict with ours{where}; retry to build on theirs."
    raise RunFailedError("conflict", message)


async def _report_result(job: Job) -> None:
    journal = job.journal
    await send_diff(job, journal.head)
    journal.result = RunResult(
        summary=journal.summary,
        branch=journal.branch,
        base_branch=journal.base_branch,
        commit=journal.head,
        pushed_at=timestamp(),
        diffstat=(await job.change()).diffstat,
        left_out=journal.left_out or None,
        race=journal.race,
    )
    journal.known_commits.append(journal.head)
    job.save()
    job.log.patch(Patch(result=journal.result))
