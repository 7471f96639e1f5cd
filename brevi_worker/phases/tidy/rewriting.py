"""Taking out of the unpushed commits what no pushed commit may hold.

A later commit that removes a file does not unpublish it. So where a file was held back or sent back, each of its
earlier versions gives way to the one that the head has.
"""

from collections.abc import Collection

from brevi_worker.git.versions import Version, replace_versions, version_lookup, versions_brought
from brevi_worker.phases.deliver.approval import accepted_tree, ci_versions_brought, settled_commits
from brevi_worker.quoting import printable
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.work import rewrite_head


async def drop_superseded_versions(job: Job) -> None:
    """Take earlier versions of held or sent-back files out of the unpushed commits. The head's files stay."""
    head = job.journal.head
    versions = await ci_versions_brought(job) | await _versions_sent_back(job)
    if not versions:
        return
    paths = {version.path for version in versions}
    final = await version_lookup(job.mirror, head, paths)
    superseded = await _not_yet_published(job, versions - set(final.values()))
    await _replace(job, {version: final[version.path] for version in superseded})


async def restore_files(job: Job, paths: Collection[str]) -> None:
    """Undo every unpushed change to `paths`, in the head and in the commits before it."""
    brought = await versions_brought(job.mirror, job.journal.head, await settled_commits(job))
    accepted = await version_lookup(job.mirror, await accepted_tree(job), paths)
    unwanted = await _not_yet_published(job, {version for version in brought if version.path in accepted})
    await _replace(job, {version: accepted[version.path] for version in unwanted})


async def _versions_sent_back(job: Job) -> set[Version]:
    """The unpushed versions of the files that the agent was asked to remove."""
    tidying = job.journal.tidying
    if not tidying.asked and tidying.refused_commit is None:
        return set()
    brought = await versions_brought(job.mirror, job.journal.head, await settled_commits(job))
    if tidying.refused_commit:
        return brought  # a remote does not always name the file
    asked = set(tidying.asked)
    return {version for version in brought if printable(version.path) in asked}


async def _not_yet_published(job: Job, versions: set[Version]) -> set[Version]:
    """Those of `versions` that the branch does not show yet. A rebase makes new commits of some that it does."""
    journal = job.journal
    if not versions or journal.delivery.remote_head is None:
        return versions
    accepted = await version_lookup(job.mirror, await accepted_tree(job), {version.path for version in versions})
    on_branch = await versions_brought(job.mirror, journal.delivery.remote_head, [journal.base])
    return versions - on_branch - set(accepted.values())


async def _replace(job: Job, replacements: dict[Version, Version]) -> None:
    if not replacements:
        return
    journal = job.journal
    head = await replace_versions(job.mirror, journal.head, await settled_commits(job), replacements)
    rewrite_head(journal, head)
