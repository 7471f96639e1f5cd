"""A follow-up's start: the pull request's commits, moved onto the base.

The agent meets all conflicts at once, as markers in one tree. Its resolution is then used to replay the commits
one by one, so each keeps its author and message, and none holds a marker.
"""

from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.quoting import some
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import TERMINAL_SUBJECT, Rebase


async def start_rebase(job: Job) -> None:
    journal, follow_up = job.journal, job.dispatch.follow_up
    assert follow_up is not None
    summary = f"Already up to date with {journal.base_branch}"
    if not await history.is_ancestor(job.mirror, journal.base, journal.head):
        merged = await history.merge(job.mirror, journal.base, journal.head)
        summary = f"Rebase onto {journal.base_branch}"
        if merged.is_clean:
            journal.head = await _replay(job, journal.head, merged.tree, summary)
            job.log.system(f"Rebased onto {journal.base_branch} at {journal.base[:12]}.")
        else:
            job.log.system(f"The branch conflicts with {journal.base_branch} in {some(merged.conflicts)}.")
            journal.rebase = Rebase(original=journal.head, conflicts=merged.conflicts)
            parents = [journal.head, journal.base]
            journal.head = await history.commit_tree(job.mirror, merged.tree, parents, "Merge, with conflicts")
        journal.safe_head = journal.head  # anyone can make it again
    journal.rebased_head = journal.head
    if journal.rebase is None and not follow_up.feedback.strip():
        if await history.same_tree(job.mirror, journal.head, journal.base):
            raise RunFailedError("no-changes", f"The change is already in {journal.base_branch}; close its request.")
        journal.step, journal.summary = "checkpoint", TERMINAL_SUBJECT if journal.has_terminal_work else summary


async def finish_rebase(job: Job, rebase: Rebase, tree: str, message: str) -> str:
    """The new head, given the tree that the agent left."""
    if marked := await history.still_marked(job.mirror, tree, rebase.conflicts):
        raise RunFailedError("conflict", f"The agent left conflict markers in {some(marked)}; resolve them by hand.")
    return await _replay(job, rebase.original, tree, message)


async def _replay(job: Job, original: str, tree: str, message: str) -> str:
    """Ends at `tree` exactly: what the old commits do not account for goes into one more."""
    base = job.journal.base
    head = await history.replay(job.mirror, since=base, head=original, onto=base, committer=job.author, resolution=tree)
    assert head is not None  # there is a resolution
    if await history.same_tree(job.mirror, head, tree):
        return head
    return await history.commit_tree(job.mirror, tree, [head], message, job.author)
