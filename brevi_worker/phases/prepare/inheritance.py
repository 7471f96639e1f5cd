"""What a new start on this worker takes over from the run's earlier attempt."""

from dataclasses import replace

from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.inventory import take_inventory
from brevi_worker.git.repository import GitError
from brevi_worker.phases.prepare.resuming import is_retry_of
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import AgentConversation, AgentTree, Journal
from brevi_worker.workspace.unpushed import bundle_unpushed_work, final_tree, release_agent_folders
from brevi_worker.workspace.work import TERMINAL_SUBJECT, set_tree, settle_terminal_work


async def inherit(job: Job, earlier: Journal) -> None:
    """Keep the conversation, the tree and a person's edits where that is safe, and clear away the rest."""
    workspace = job.workspace
    journal = job.journal
    left = await _files_left(job, earlier) if _is_continuation(job, earlier) else None
    if left is None or earlier.work.tree is None:
        await release_agent_folders(job.sandboxes, job.disk, workspace, earlier)
        return
    await bundle_unpushed_work(job.sandboxes, job.disk, workspace, earlier)
    job.disk.throw_away(workspace.images, workspace.scratch)
    is_same_job = earlier.start.assignment == journal.start.assignment and earlier.progress.turn != "plan"
    if not (is_same_job and earlier.progress.error_code):
        job.disk.throw_away(workspace.out)
    journal.conversation = AgentConversation(session_id=earlier.conversation.session_id)
    if earlier.work.has_terminal_work and earlier.work.rebase is None:
        await _take_terminal_work(job, earlier, left)
    elif left != earlier.work.tree.holds:
        return  # unfinished work, which a retry takes from its bundle
    is_current = await _is_current(job, earlier, earlier.work.tree, left)
    holds = journal.head if is_current else left
    is_stale = earlier.work.tree.is_stale or not is_current  # it then serves a terminal until an agent needs a new one
    set_tree(journal, replace(earlier.work.tree, holds=holds, is_stale=is_stale))


def _is_continuation(job: Job, earlier: Journal) -> bool:
    """Whether this attempt carries on the earlier one.

    A conversation that made the agent fail, or that holds a credential, is left behind. Its files are not.
    """
    if earlier.start.mirror != job.journal.start.mirror:
        return False
    if job.dispatch.follow_up or earlier.work.has_terminal_work:
        return True
    progress = earlier.progress
    if progress.approval and is_retry_of(job, earlier):
        return True
    if progress.has_ended and progress.error_code is None:
        if job.dispatch.handover and job.dispatch.handover.delivered_to:
            return True  # a follow-up with no pull request
        return progress.turn == "plan" and earlier.start.assignment == job.journal.start.assignment
    return progress.attempt < job.attempt and progress.error_code not in ("agent", "secret")


async def _files_left(job: Job, earlier: Journal) -> str | None:
    """The retained tree as a commit: the one that it holds, or a child of that. None if it is gone or unreadable."""
    tree = earlier.work.tree
    if tree is None or not job.workspace.agent.tree.exists():
        return None
    try:
        files, _ = await final_tree(job.sandboxes, job.disk, job.workspace, tree)
        if await history.same_tree(job.mirror, files, tree.holds):
            return tree.holds
    except GitError as error:
        job.log.system(f"The earlier workspace cannot be used. {error}")
        return None
    return await history.commit_tree(job.mirror, files, [tree.holds], TERMINAL_SUBJECT, job.author)


async def _is_current(job: Job, earlier: Journal, tree: AgentTree, left: str) -> bool:
    """Whether a new checkout and its set-up would give no more than the tree has."""
    head = job.journal.head
    if earlier.progress.error_code or earlier.base != job.journal.base:
        return False
    if not await history.same_tree(job.mirror, left, head):
        return False
    set_up_for = await take_inventory(job.mirror, tree.parts[0].commit)
    return set_up_for.dependency_files == (await job.source(head)).inventory.dependency_files


async def _take_terminal_work(job: Job, earlier: Journal, left: str) -> None:
    """Put all that the person saw, and the start lacks, on top of the start. Its bundle stays until that is pushed."""
    journal = job.journal
    start = job.journal.head
    if await history.is_ancestor(job.mirror, start, left):
        head: str | None = left
    else:
        head = await history.replay(job.mirror, since=start, head=left, onto=start, committer=job.author)
    if head is None:
        raise await _give_back(job, earlier, left)
    if head != start:
        job.log.system("Taking over the changes that were made in the terminal.")
        journal.work = replace(journal.work, head=head, has_terminal_work=True)
        journal.backup = replace(journal.backup, bundle=earlier.backup.bundle)


async def _give_back(job: Job, earlier: Journal, left: str) -> RunFailedError:
    """Keep a person's conflicting edits as a bundle, and return the error that says so."""
    bundle = job.workspace.bundle(left)
    await history.write_bundle(job.mirror, bundle, head=left, branch=earlier.delivery.branch, base=earlier.base)
    if bundle.stat().st_size <= MAX_ARTIFACT_BYTES:
        job.log.artifact(bundle.name, "other", bundle.read_bytes())
    settle_terminal_work(earlier)
    earlier.save(job.workspace.journal)
    message = f"The changes made in the terminal conflict with newer commits, and are kept as {bundle.name}"
    return RunFailedError("conflict", f"{message}; merge them by hand, or retry to go on without them.")
