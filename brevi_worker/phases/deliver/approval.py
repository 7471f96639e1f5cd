"""What a person must approve before a head goes further, and what they have approved already."""

from brevi.protocol.work.runs import Approval, Run
from brevi_worker.git import history
from brevi_worker.git.versions import Version, changed_versions, versions_brought
from brevi_worker.proof.ci_files import find_ci_files
from brevi_worker.quoting import printable
from brevi_worker.workspace.job import Job

MAX_LISTED = 200


def approval_to_deliver(run: Run) -> Approval | None:
    """The approval that a person has given, if any.

    The host dispatches one only while its commit is still to be delivered.
    """
    return run.approval if run.approval and run.approval.approved_at else None


async def find_needed_approval(job: Job) -> Approval | None:
    """What the verified head waits for, if anything."""
    ci_files = await unapproved_ci_files(job)
    is_weakened = has_unapproved_weakening(job)
    if not ci_files and not is_weakened:
        return None
    listed = [printable(path) for path in ci_files[:MAX_LISTED]]
    return Approval(commit=job.journal.head, is_weakened=is_weakened, ci_files=listed)


def must_stay_off_branch(job: Job, approval: Approval) -> bool:
    """Whether a head that awaits approval must be held.

    A weakened one may go to a draft, but not to a pull request that looks ready.
    """
    journal = job.journal
    would_change_ready_request = journal.delivery.side_ref is not None and journal.head != journal.delivery.remote_head
    return bool(approval.ci_files) or would_change_ready_request


def has_unapproved_weakening(job: Job) -> bool:
    """Whether the last proof is `weakened`, and nobody has approved its commit."""
    proof = job.journal.checking.proof
    if proof is None or proof.status != "weakened":
        return False
    given = approval_to_deliver(job.dispatch.run)
    return given is None or given.commit != proof.commit


async def unapproved_ci_files(job: Job) -> list[str]:
    """The CI definitions that the head has in a form that neither the base, the branch nor an approval gave them."""
    head = job.journal.head
    brought = await ci_versions_brought(job)
    if not brought:
        return []
    changed = await changed_versions(job.mirror, await accepted_tree(job), head)
    if approved := await approved_ancestor(job):
        changed &= await changed_versions(job.mirror, approved, head)
    return sorted({version.path for version in changed} & {version.path for version in brought})


async def ci_versions_brought(job: Job) -> set[Version]:
    """Each version of a CI definition in the commits that a push would add to the branch."""
    if job.is_for_own_checkout:
        return set()
    head = job.journal.head
    brought = await versions_brought(job.mirror, head, await settled_commits(job))
    if not brought:
        return set()
    paths = {version.path for version in brought}
    ci_files = await find_ci_files(job.mirror, head, paths)
    if ci_files:  # the head may have dropped an include that its earlier commits have
        ci_files |= await find_ci_files(job.mirror, await job.fork(), paths)
    return {version for version in brought if version.path in ci_files}


async def settled_commits(job: Job) -> list[str]:
    """Commits that, with their history, are past being held or rewritten."""
    journal = job.journal
    return [commit for commit in (journal.base, journal.delivery.remote_head, await approved_ancestor(job)) if commit]


async def approved_ancestor(job: Job) -> str | None:
    """The approved commit, if the head builds on it and the branch does not have it yet."""
    journal = job.journal
    approval = approval_to_deliver(job.dispatch.run)
    if approval is None or await job.mirror.missing([approval.commit]):
        return None
    if journal.delivery.remote_head and await history.is_ancestor(
        job.mirror, approval.commit, journal.delivery.remote_head
    ):
        return None
    return approval.commit if await history.is_ancestor(job.mirror, approval.commit, journal.head) else None


async def accepted_tree(job: Job) -> str:
    """What the head would hold if it had only the base's and the branch's changes."""
    fork = await job.fork()
    on_branch = job.journal.delivery.remote_head
    if on_branch is None:
        return fork
    if job.dispatch.follow_up is None and not await history.is_ancestor(job.mirror, on_branch, job.journal.head):
        return fork  # the branch's work was merged, and the run started again from the base
    return (await history.merge(job.mirror, fork, on_branch)).tree
