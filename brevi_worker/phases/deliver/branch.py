"""Checkpoint and deliver: where the head is pushed, and what happens when someone else has pushed there too."""

from brevi.protocol.frames import Patch
from brevi.protocol.runs import RunResult
from brevi.rules.remotes import branch_for
from brevi.system.clock import timestamp
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.held import HeldWork, held_ref, make_cover
from brevi_worker.git.push import BranchCheckedOutError, PushError, PushRefusedError
from brevi_worker.git.repository import GitError
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.deliver.approval import unapproved_ci_files
from brevi_worker.phases.deliver.pushing import delete_own_ref, look_up, push_head, replace_own_ref
from brevi_worker.quoting import printable, some
from brevi_worker.workspace.job import Job

MAX_LISTED = 200
MAX_DETOURS = 5  # for other people's pushes, and for branches that are checked out


async def checkpoint(job: Job) -> None:
    """Put the head where no later failure can lose it. It may gain someone else's commits on the way."""
    journal = job.journal
    if ci_files := await unapproved_ci_files(job):
        names = some([*map(printable, ci_files)])
        job.log.phase("checkpoint", f"Keeping {journal.head[:12]} off {journal.branch}, as it changes CI: {names}")
        await hold(job)
        return
    if journal.side_ref:
        await _save_to_side_ref(job, journal.side_ref)
    else:
        await _save_to_branch(job)
    await _remove_held_ref(job)


async def _save_to_branch(job: Job) -> None:
    journal = job.journal
    job.log.phase("checkpoint", f"Pushing {journal.head[:12]} to {journal.branch}")
    for _ in range(MAX_DETOURS):
        if await _push_branch(job):
            return
    raise RunFailedError("conflict", f"Someone keeps pushing to {journal.branch}; retry when they are done.")


async def _save_to_side_ref(job: Job, side_ref: str) -> None:
    journal = job.journal
    job.log.phase("checkpoint", f"Saving {journal.head[:12]} to {side_ref} until it is verified")
    if journal.head not in (journal.side_head, journal.remote_head):
        try:
            await replace_own_ref(job, side_ref, journal.side_head)
        except PushRefusedError as error:
            job.log.system(f"The remote refuses {side_ref} ({error.cause}), so the work stays on this worker for now.")
            return
        journal.side_head = journal.head
    journal.safe_head = journal.head


async def hold(job: Job) -> None:
    """Keep the head off the branch but safe, and report it so that a person can read it."""
    journal = job.journal
    work = HeldWork(head=journal.head, remote_head=journal.remote_head, attempt=job.attempt, replies=journal.replies)
    if work != journal.held:
        ref = held_ref(job.dispatch.run.id)
        cover = await make_cover(job.mirror, work, job.author)
        try:
            await replace_own_ref(job, ref, journal.held_cover, cover=cover)
        except PushError as error:
            job.log.system(f"The remote did not take {ref} ({error.cause}), so the work stays on this worker.")
            journal.safe_head = journal.remote_head or journal.base  # no later attempt looks at this one's side ref
        else:
            journal.held_cover = cover
            journal.safe_head = journal.head
            await _remove_side_ref(job)
        journal.held = work
    await _report_result(job, is_on_branch=False)


async def deliver(job: Job) -> bool:
    """Whether the branch now holds the verified head. If not, the head has moved, and needs verifying again."""
    journal = job.journal
    job.log.phase("deliver", f"Delivering {journal.branch}")
    verified = journal.head
    while not await _push_branch(job):
        if journal.head != verified:
            return False
    if journal.result and journal.replies:  # only now is what they say true of the branch
        journal.result = journal.result.replace(replies=journal.replies)
        job.log.patch(Patch(result=journal.result))
    await _remove_side_ref(job)
    await _remove_held_ref(job)
    return True


async def _remove_side_ref(job: Job) -> None:
    journal = job.journal
    if journal.side_ref and journal.side_head and await delete_own_ref(job, journal.side_ref, journal.side_head):
        journal.side_head = None


async def _remove_held_ref(job: Job) -> None:
    journal = job.journal
    journal.held = None
    if journal.held_cover and await delete_own_ref(job, held_ref(job.dispatch.run.id), journal.held_cover):
        journal.held_cover = None


async def _push_branch(job: Job) -> bool:
    """False if the head or the branch had to change, and nothing was pushed."""
    journal = job.journal
    ref = f"refs/heads/{journal.branch}"
    is_news = journal.head != journal.remote_head
    try:
        found = await (push_head(job, ref, journal.remote_head) if is_news else look_up(job, ref))
    except BranchCheckedOutError:
        _step_aside(job)
        return False
    if found != journal.head:
        await _take_in(job, found)
        return False
    journal.remote_head = journal.safe_head = journal.head
    await _report_result(job, is_on_branch=True)
    return True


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
    journal.head = await combine(job, ours=journal.head, theirs=theirs, seen=journal.remote_head)
    journal.remote_head, journal.step = theirs, "checkpoint"
    job.log.system(f"Someone else pushed {theirs[:12]} to {journal.branch}; keeping both their work and ours.")
    job.save()


async def combine(job: Job, *, ours: str, theirs: str, seen: str | None) -> str:
    """A head with both our work and theirs. `seen` is where the branch was when ours was made."""
    mirror = job.mirror
    branch = job.journal.branch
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


async def _report_result(job: Job, *, is_on_branch: bool) -> None:
    """Describe the head. Its `commit` is the last one that reached the branch, which a held head has not."""
    journal = job.journal
    result = RunResult(
        summary=journal.summary,
        branch=journal.branch,
        base_branch=journal.base_branch,
        diffstat=(await job.change()).diffstat,
        stray_files=journal.tidying.kept[:MAX_LISTED] or None,
        left_out=journal.left_out or None,
        race=journal.race,
    )
    if is_on_branch and (journal.result is None or journal.result.commit != journal.head):
        result = result.replace(commit=journal.head, pushed_at=timestamp())
        journal.known_commits.append(journal.head)
    elif earlier := journal.result or job.dispatch.run.result:
        result = result.replace(commit=earlier.commit, pushed_at=earlier.pushed_at)
    if journal.reported_head != journal.head:
        await send_diff(job, journal.head)
        journal.reported_head = journal.head
    if result != journal.result:
        journal.result = result
        job.save()
        job.log.patch(Patch(result=result))
