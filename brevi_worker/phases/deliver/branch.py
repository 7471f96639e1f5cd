"""Checkpoint and deliver: where the head is pushed, and what happens when someone else has pushed there too."""

import re
from dataclasses import replace

from brevi.protocol.work.runs import RunResult
from brevi.protocol.worker.frames import Patch
from brevi.system.clock import timestamp
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.former_bases import leaving
from brevi_worker.git.held import HeldWork, held_ref, make_cover
from brevi_worker.git.push import BranchCheckedOutError, PushError, PushRefusedError
from brevi_worker.git.repository import GitError
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.deliver.approval import settled_commits, unapproved_ci_files
from brevi_worker.phases.deliver.pushing import delete_own_ref, look_up, push_head, replace_own_ref
from brevi_worker.phases.rebase import former_bases_in, undo_rebase
from brevi_worker.quoting import printable, some
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.sealing import sealed, wording_of
from brevi_worker.workspace.unpushed import mark_safe
from brevi_worker.workspace.work import move_head, rewrite_head

MAX_LISTED = 200
MAX_DETOURS = 5  # for other people's pushes, and for branches that are checked out


def side_ref_for(context: RunContext, remote_head: str) -> str:
    """The ref that takes checkpoints while a pull request is ready.

    Its name says what they build on, so that none is picked up after a person has pushed.
    """
    return f"refs/brevi/{context.dispatch.run.id.replace('.', '-')}/{context.first_attempt}-{remote_head[:12]}"


async def seal_head(job: Job) -> None:
    """Word and sign the unpushed commits as the repository wants. If the key fails, the head stays as it is."""
    rewrite_head(job.journal, await sealed(job, job.journal.head, await settled_commits(job)))


async def checkpoint(job: Job) -> None:
    """Put the head where no later failure can lose it. It may gain someone else's commits on the way."""
    await seal_head(job)
    head = job.journal.head
    delivery = job.journal.delivery
    ci_files = await unapproved_ci_files(job)
    if ci_files:
        names = some([printable(path) for path in ci_files])
        job.log.phase("checkpoint", f"Keeping {head[:12]} off {delivery.branch}, as it changes CI: {names}")
        await hold(job)
        return
    if delivery.side_ref:
        await _save_to_side_ref(job, delivery.side_ref)
    else:
        await _save_to_branch(job)
    await _remove_held_ref(job)


async def _save_to_branch(job: Job) -> None:
    journal = job.journal
    job.log.phase("checkpoint", f"Pushing {journal.head[:12]} to {journal.delivery.branch}")
    for _ in range(MAX_DETOURS):
        if await _push_branch(job):
            return
    raise RunFailedError("conflict", f"Someone keeps pushing to {journal.delivery.branch}; retry when they are done.")


async def _save_to_side_ref(job: Job, side_ref: str) -> None:
    journal = job.journal
    job.log.phase("checkpoint", f"Saving {journal.head[:12]} to {side_ref} until it is verified")
    if journal.head not in (journal.delivery.side_head, journal.delivery.remote_head):
        try:
            await replace_own_ref(job, side_ref, journal.delivery.side_head)
        except PushRefusedError as error:
            job.log.system(f"The remote refuses {side_ref} ({error.cause}), so the work stays on this worker for now.")
            return
        journal.delivery = replace(journal.delivery, side_head=journal.head)
    mark_safe(journal, journal.head)


async def hold(job: Job) -> None:
    """Keep the head off the branch but safe, and report it so that a person can read it."""
    journal = job.journal
    remote_head = journal.delivery.remote_head
    work = HeldWork(head=journal.head, remote_head=remote_head, attempt=job.attempt, replies=[*journal.outputs.replies])
    if work != journal.delivery.held:
        ref = held_ref(job.dispatch.run.id)
        cover = await make_cover(job.mirror, work, job.author, job.signer)
        try:
            await replace_own_ref(job, ref, journal.delivery.held_cover, cover=cover)
        except PushError as error:
            job.log.system(f"The remote did not take {ref} ({error.cause}), so the work stays on this worker.")
            mark_safe(journal, remote_head or journal.base)  # no later attempt looks at this one's side ref
        else:
            journal.delivery = replace(journal.delivery, held_cover=cover)
            mark_safe(journal, journal.head)
            await _remove_side_ref(job)
        journal.delivery = replace(journal.delivery, held=work)
    await _report_result(job, is_on_branch=False)


async def deliver(job: Job) -> bool:
    """Push the verified head to the branch. False means that the head has moved instead, and needs verifying again."""
    journal = job.journal
    job.log.phase("deliver", f"Delivering {journal.delivery.branch}")
    verified = journal.head
    await seal_head(job)  # this changes it only if the settings have changed since its checkpoint
    if journal.head != verified:
        return False
    while not await _push_branch(job):
        if journal.head != verified:
            return False
    if journal.delivery.result and journal.outputs.replies:  # only now is what they say true of the branch
        result = journal.delivery.result.replace(replies=[*journal.outputs.replies])
        journal.delivery = replace(journal.delivery, result=result)
        job.log.patch(Patch(result=result))
    await _remove_side_ref(job)
    await _remove_held_ref(job)
    return True


async def _remove_side_ref(job: Job) -> None:
    delivery = job.journal.delivery
    if delivery.side_ref and delivery.side_head and await delete_own_ref(job, delivery.side_ref, delivery.side_head):
        job.journal.delivery = replace(delivery, side_head=None)


async def _remove_held_ref(job: Job) -> None:
    journal = job.journal
    journal.delivery = replace(journal.delivery, held=None)
    cover = journal.delivery.held_cover
    if cover and await delete_own_ref(job, held_ref(job.dispatch.run.id), cover):
        journal.delivery = replace(journal.delivery, held_cover=None)


async def _push_branch(job: Job) -> bool:
    """Try once to get the head onto the branch. False if the head or the branch had to change instead."""
    journal = job.journal
    ref = f"refs/heads/{journal.delivery.branch}"
    expected = journal.delivery.remote_head
    try:
        found = await (look_up(job, ref) if journal.head == expected else push_head(job, ref, expected))
    except BranchCheckedOutError:
        _step_aside(job)
        return False
    if found != journal.head:
        await _take_in(job, found)
        return False
    journal.delivery = replace(journal.delivery, remote_head=journal.head)
    mark_safe(journal, journal.head)
    await _report_result(job, is_on_branch=True)
    return True


def _step_aside(job: Job) -> None:
    """Take the next free name for the branch. Moving one that is checked out would put its tree out of step."""
    busy = job.journal.delivery.branch
    usual = re.sub(r"\.[0-9]+$", "", busy)
    suffix = busy.removeprefix(usual).removeprefix(".") or "1"
    if job.dispatch.follow_up:
        raise GitError(f"{busy} is checked out in {job.branch_remote.url}; switch to another, and retry.")
    branch = f"{usual}.{int(suffix) + 1}"
    job.journal.delivery = replace(job.journal.delivery, branch=branch, remote_head=None)
    job.log.system(f"{busy} is checked out in {job.branch_remote.url}, so the work goes to {branch}.")


async def _take_in(job: Job, found: str | None) -> None:
    """Make a head that holds both our work and that of someone else, who has moved the branch to `found`."""
    journal = job.journal
    branch = journal.delivery.branch
    if found is None:
        raise RunFailedError("conflict", f"Someone deleted {branch} during the run; retry to make it again.")
    ref = f"refs/heads/{branch}"
    theirs = (await job.mirror.update(job.branch_remote, [ref]))[ref]
    move_head(journal, await combine(job, ours=journal.head, theirs=theirs, seen=journal.delivery.remote_head))
    journal.delivery = replace(journal.delivery, remote_head=theirs)
    job.log.system(f"Someone else pushed {theirs[:12]} to {branch}; keeping both their work and ours.")
    await seal_head(job)
    job.save()


async def combine(job: Job, *, ours: str, theirs: str, seen: str | None) -> str:
    """A head with both our work and theirs. `seen` is where the branch was when ours was made."""
    mirror = job.mirror
    branch = job.journal.delivery.branch
    if await history.is_ancestor(mirror, ours, theirs):
        return theirs
    if seen and not await history.is_ancestor(mirror, seen, theirs):
        # Merging would bring back what they chose to drop.
        raise RunFailedError("conflict", f"Someone rewrote {branch} during the run; retry to start from their version.")
    our_side = ours
    if seen and not await history.is_ancestor(mirror, seen, ours):
        # We have rebased what they built on. Naming it as a parent makes only their new commits count as changes.
        our_side = await history.commit_tree(mirror, f"{ours}^{{tree}}", [ours, seen])
    merged = await history.merge(mirror, our_side, theirs)
    if not merged.is_clean:
        problem = f"Someone pushed to {branch}, and their commits conflict with ours in {some(merged.conflicts)}"
        raise RunFailedError("conflict", f"{problem}; retry to build on theirs.")
    if seen and our_side != ours:
        head = await undo_rebase(job, ours=ours, theirs=theirs, seen=seen, tree=merged.tree)
        if head:
            return head
    message = leaving(f"Merge into {branch}", await former_bases_in(job, theirs, ours))
    return await history.commit_tree(mirror, merged.tree, [theirs, ours], message, job.author)


async def _report_result(job: Job, *, is_on_branch: bool) -> None:
    """Describe the head. Its `commit` is the last one that reached the branch, which a held head has not."""
    journal = job.journal
    subject, line_break, rest = journal.outputs.summary.partition("\n")
    title = subject and wording_of(job).subject(subject)  # a squash makes a commit's subject of it
    result = RunResult(
        summary=title + line_break + rest,
        branch=journal.delivery.branch,
        base_branch=journal.start.base_branch,
        diffstat=(await job.change()).diffstat,
        stray_files=[*journal.tidying.kept[:MAX_LISTED]] or None,
        left_out=[*journal.outputs.left_out] or None,
        race=[*journal.racing.standings] or None,
    )
    last = journal.delivery.result
    earlier = last or job.dispatch.run.result
    if is_on_branch and (last is None or last.commit != journal.head):
        result = result.replace(commit=journal.head, pushed_at=timestamp())
        journal.delivery = replace(journal.delivery, known_commits=(*journal.delivery.known_commits, journal.head))
    elif earlier:
        result = result.replace(commit=earlier.commit, pushed_at=earlier.pushed_at)
    if journal.delivery.reported_head != journal.head:
        await report_diff(job, journal.head)
    if result != last:
        journal.delivery = replace(journal.delivery, result=result)
        job.save()
        job.log.patch(Patch(result=result))


async def report_diff(job: Job, commit: str) -> None:
    """Send changes.diff for the commit that the run's result describes."""
    await send_diff(job, commit)
    job.journal.delivery = replace(job.journal.delivery, reported_head=commit)
