"""What a new start on this worker takes over from the run's earlier attempt."""

from brevi.protocol.runs import MAX_ARTIFACT_BYTES
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.inventory import take_inventory
from brevi_worker.git.repository import GitError
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import TERMINAL_SUBJECT, AgentTree, Journal
from brevi_worker.workspace.unpushed import bundle_unpushed_work, final_tree, release_agent_folders


async def inherit(job: Job, earlier: Journal) -> None:
    """Keep the conversation, the tree and a person's edits where that is safe, and clear away the rest."""
    workspace, journal = job.workspace, job.journal
    left = await _files_left(job, earlier) if _is_continuation(job, earlier) else None
    if left is None or earlier.tree is None:
        await release_agent_folders(job.sandboxes, job.disk, workspace, earlier)
        return
    await bundle_unpushed_work(job.sandboxes, job.disk, workspace, earlier)
    job.disk.throw_away(workspace.out, workspace.images, workspace.scratch)
    journal.session_id = earlier.session_id
    if earlier.has_terminal_work and earlier.rebase is None:
        await _take_terminal_work(job, earlier, left)
    elif left != earlier.tree.holds:
        return  # unfinished work, which stays in its bundle
    is_current = await _is_current(job, earlier, earlier.tree, left)
    holds = journal.head if is_current else left
    is_stale = earlier.tree.is_stale or not is_current  # it then serves a terminal until an agent needs a new one
    journal.tree = earlier.tree.model_copy(update={"holds": holds, "is_stale": is_stale})


def _is_continuation(job: Job, earlier: Journal) -> bool:
    """After a cancel or a fault of the agent's own, a clean start is what a retry is for."""
    if earlier.mirror != job.journal.mirror:
        return False
    if job.dispatch.follow_up or earlier.has_terminal_work:
        return True
    was_sound = earlier.turn == "plan" or earlier.error_code in ("red", "red-on-base", "conflict")
    return was_sound and earlier.assignment == job.journal.assignment


async def _files_left(job: Job, earlier: Journal) -> str | None:
    """The retained tree as a commit: the one that it holds, or a child of that. None if it is gone or unreadable."""
    tree = earlier.tree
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
    if earlier.error_code or earlier.base != job.journal.base or not await history.same_tree(job.mirror, left, head):
        return False
    set_up_for = await take_inventory(job.mirror, tree.parts[0].commit)
    return set_up_for.dependency_files == (await job.source(head)).inventory.dependency_files


async def _take_terminal_work(job: Job, earlier: Journal, left: str) -> None:
    """All that the person saw and the start lacks goes on top of it. Its bundle stays until that is pushed."""
    journal, start = job.journal, job.journal.head
    if await history.is_ancestor(job.mirror, start, left):
        head: str | None = left
    else:
        head = await history.replay(job.mirror, since=start, head=left, onto=start, committer=job.author)
    if head is None:
        raise await _give_back(job, earlier, left)
    if head != start:
        job.log.system("Taking over the changes that were made in the terminal.")
        journal.head, journal.bundle, journal.has_terminal_work = head, earlier.bundle, True


async def _give_back(job: Job, earlier: Journal, left: str) -> RunFailedError:
    bundle = job.workspace.bundle(left)
    await history.write_bundle(job.mirror, bundle, head=left, branch=earlier.branch, base=earlier.base)
    if bundle.stat().st_size <= MAX_ARTIFACT_BYTES:
        job.log.artifact(bundle.name, "other", bundle.read_bytes())
    earlier.has_terminal_work = False
    earlier.save(job.workspace.journal)
    message = f"The changes made in the terminal conflict with newer commits, and are kept as {bundle.name}"
    return RunFailedError("conflict", f"{message}; merge them by hand, or retry to go on without them.")
