"""Bringing together the three things that a retry starts from: the branch, the earlier attempt's files and the base.

The base is merged into the branch, so nothing that was pushed is rewritten; only a follow-up or a stacked run
rebases. Files that were never pushed lose their commits, and go into the next one. So no pushed commit holds what the
agent goes on to remove.
"""

import base64
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from brevi.protocol.worker.handover import Handover
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.former_bases import standing_for
from brevi_worker.git.repository import GitError
from brevi_worker.phases.prepare.resuming import has_lost_loose_files
from brevi_worker.phases.rebase import finish_rebase, former_bases_in, merge_subject, name_of_base
from brevi_worker.quoting import some
from brevi_worker.workspace.handover import describe_handover
from brevi_worker.workspace.job import Job, Opening
from brevi_worker.workspace.journal import Journal, Rebase
from brevi_worker.workspace.unpushed import mark_safe
from brevi_worker.workspace.work import move_head, start_from_draft


@dataclass(frozen=True)
class _Merged:
    """A scratch commit, and the files in which it has conflicts."""

    commit: str
    conflicts: tuple[str, ...] = ()


def find_handover(job: Job, earlier: Journal | None) -> Handover | None:
    """What the last attempt left for this one: by this worker's own journal if that is the newest, or by the host."""
    found = job.dispatch.handover
    if earlier and earlier.start.mirror == job.journal.start.mirror and not has_lost_loose_files(job.dispatch, earlier):
        progress = earlier.progress
        was_stopped = progress.error_code is not None or not progress.has_ended
        is_newest = progress.attempt == job.attempt - 1 and not (found and found.attempt == job.attempt)
        if was_stopped and (is_newest or (found and found.attempt == progress.attempt < job.attempt)):
            found = describe_handover(job.workspace, earlier)
    return found if found and found.round == job.journal.start.round else None


async def unpushed_files(job: Job, handover: Handover | None) -> str | None:
    """The handover's commit, brought into the mirror, if it has anything that the head lacks."""
    journal = job.journal
    if handover is None or handover.head in (None, handover.base, handover.remote_head):
        return None
    if journal.work.has_terminal_work:
        return None  # all that the person saw is in the head already
    assert handover.head is not None
    try:
        await _obtain(job, handover, handover.head)
        if await history.is_ancestor(job.mirror, handover.head, journal.head):
            return None
        await job.source(handover.head)  # another worker's LFS files, for one, are not in its bundle
    except GitError as error:
        job.log.system(f"Going on without the unpushed work of attempt {handover.attempt}. {error}")
        return None
    return handover.head


async def _obtain(job: Job, handover: Handover, head: str) -> None:
    """Bring the handover's commit into the mirror, from its side ref or its bundle. Raises GitError."""
    mirror = job.mirror
    if not await mirror.missing([head]):
        return
    kept_here = job.workspace.bundle(head)
    if handover.side_ref:
        await mirror.update(job.branch_remote, [handover.side_ref])
    elif kept_here.exists():
        await history.read_bundle(mirror, kept_here)
    elif job.dispatch.handover_bundle:
        with tempfile.NamedTemporaryFile(dir=job.workspace.path) as file:
            file.write(base64.b64decode(job.dispatch.handover_bundle))
            file.flush()
            await history.read_bundle(mirror, Path(file.name))
    if await mirror.missing([head]):
        raise GitError("It is only on the worker that had the run.")


async def catch_up(job: Job, handover: Handover | None, files: str | None) -> Opening:
    """Move the head to the run's work so far, on the base as it is now. `files` is that work's unpushed part."""
    journal = job.journal
    start = journal.head
    old_base = handover.base if handover else job.dispatch.run.base_commit
    branch = await _with_base(job, _Merged(start), old_base)
    merged = branch
    if handover and files:
        job.log.system(f"Going on from the unpushed work of attempt {handover.attempt}, at {files[:12]}.")
        merged = await _with_base(job, await _with_branch(job, handover, files), old_base)
    tree = f"{merged.commit}^{{tree}}"
    is_base = merged.commit == journal.base
    is_unchanged = is_base or (not merged.conflicts and await history.same_tree(job.mirror, tree, journal.base))
    if is_unchanged and handover and handover.delivered_to and not job.controls.inbox.pending:
        base_name = name_of_base(job)
        raise RunFailedError("no-changes", f"The change is already in {base_name}; say what a follow-up is to do.")
    is_finished = handover is not None and _needs_no_agent(job, handover) and not is_unchanged
    if merged.commit != start:
        draft = await _plan_commit(job, branch, merged.conflicts)
        await _move_to(job, draft, tree, handover.summary if handover and is_finished else None)
        if files is None:
            mark_safe(journal, journal.head)  # anyone can make it again
    if handover is None or not is_finished or journal.work.rebase:
        return "new"
    job.log.system("The agent had finished, so its work is checked first.")
    journal.conversation = replace(journal.conversation, has_agent_work=handover.has_agent_work)
    journal.outputs = replace(
        journal.outputs, summary=handover.summary, replies=tuple(handover.replies), left_out=tuple(handover.left_out)
    )
    return "committed"


def _needs_no_agent(job: Job, handover: Handover) -> bool:
    """Whether the work is finished, and answers all that the agent has been asked for since."""
    has_same_steering = handover.steered_through >= len(job.dispatch.prompts.earlier_steering)
    return handover.is_finished and has_same_steering and handover.assignment == job.journal.start.assignment


async def _with_branch(job: Job, handover: Handover, files: str) -> _Merged:
    """The earlier attempt's files, with whatever has happened to the branch since that attempt saw it."""
    journal = job.journal
    start = journal.head
    on_branch = journal.delivery.remote_head
    ours = _Merged(files, tuple(await history.still_marked(job.mirror, files, handover.conflicts)))
    is_branch_as_it_was = start == on_branch == handover.remote_head
    if is_branch_as_it_was or (on_branch is None and start == journal.base):
        return ours
    return await _merge(job, start, ours, replaces=handover.remote_head)


async def _with_base(job: Job, ours: _Merged, old_base: str | None) -> _Merged:
    """`ours` with the base's new commits, and without those of a parent that it no longer sits on."""
    if former := await former_bases_in(job, ours.commit, job.journal.base):
        return await _merge(job, await standing_for(job.mirror, job.journal.base, former), ours, replaces=None)
    if await history.is_ancestor(job.mirror, job.journal.base, ours.commit):
        return ours
    return await _merge(job, job.journal.base, ours, replaces=old_base)


async def _merge(job: Job, theirs: str, ours: _Merged, *, replaces: str | None) -> _Merged:
    """Merge two commits. `theirs` stands where `replaces` once did, and what it dropped of that stays dropped."""
    mirror = job.mirror
    side = theirs
    if replaces and not await mirror.missing([replaces]) and not await history.is_ancestor(mirror, replaces, theirs):
        side = await history.commit_tree(mirror, f"{theirs}^{{tree}}", [theirs, replaces])
    merged = await history.merge(mirror, side, ours.commit)
    commit = await history.commit_tree(mirror, merged.tree, [ours.commit, theirs])
    return _Merged(commit, tuple(dict.fromkeys([*ours.conflicts, *merged.conflicts])))


async def _plan_commit(job: Job, branch: _Merged, conflicts: tuple[str, ...]) -> Rebase:
    """How the merged files become a commit. `branch` is the head with the base, and nothing else."""
    journal = job.journal
    start = journal.head
    base_name = name_of_base(job)
    if conflicts:
        job.log.system(f"The work so far conflicts with newer commits in {some(list(conflicts))}.")
    if branch.commit == start:
        return Rebase(start, conflicts, parents=(start,))
    job.log.system(f"Bringing the work onto {base_name} at {journal.base[:12]}.")
    if job.dispatch.follow_up or job.dispatch.run.stacking:
        return Rebase(start, conflicts)
    if branch.conflicts:
        return Rebase(start, conflicts, parents=(start, journal.base))
    message = merge_subject(job)
    merge = await history.commit_tree(
        job.mirror, f"{branch.commit}^{{tree}}", [start, journal.base], message, job.author
    )
    return Rebase(start, conflicts, parents=(merge,))


async def _move_to(job: Job, draft: Rebase, tree: str, summary: str | None) -> None:
    """Move the head to the merged files: as a real commit if they are finished (with `summary`), or else as a draft."""
    journal = job.journal
    parents = draft.parents or (draft.original, journal.base)
    if not draft.conflicts and len(parents) == 1 and await history.same_tree(job.mirror, tree, parents[0]):
        move_head(journal, parents[0])
    elif summary is not None and not draft.conflicts:
        subject, _, body = (summary or job.dispatch.run.ticket.title).partition("\n")
        move_head(journal, await finish_rebase(job, draft, tree, f"{subject}\n\n{body.strip()}"))
    else:
        head = await history.commit_tree(job.mirror, tree, parents, "Keep the agent's unfinished work", job.author)
        start_from_draft(journal, head, draft)
