"""Telling the host where a base is, and which changes have reached it."""

import contextlib

from brevi.protocol.worker.frames import RepoAnswer, RepoQuery
from brevi_worker.git import history
from brevi_worker.git.base import bring, find_base
from brevi_worker.git.locks import hold
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import resolve_remote
from brevi_worker.git.repository import GitError
from brevi_worker.outage import OutageError
from brevi_worker.redactor import Redactor
from brevi_worker.workspace.disk import Disk


async def answer_query(disk: Disk, query: RepoQuery) -> RepoAnswer:
    """Fetch the base, and say which of the query's commits are in it. A failure is part of the answer."""
    try:
        return await _look(disk, query)
    except (GitError, OutageError, OSError) as error:
        return RepoAnswer(request_id=query.request_id, error=Redactor([query.git.token]).redact(str(error)))


async def _look(disk: Disk, query: RepoQuery) -> RepoAnswer:
    remote = resolve_remote(query.repo.remote, query.git)
    mirror = Mirror.of(disk.mirrors, remote)
    async with hold(mirror.use_lock, shared=True):
        refs = await remote.list_refs(everything=not query.repo.default_branch)
        base_ref = find_base(remote, refs, query.repo.default_branch)
        name = base_ref.name
        await mirror.create(like=refs.commits[name])
        # One fetch for all the commits that are still the head of a branch.
        tips = [
            ref for ref, commit in refs.commits.items() if commit in query.commits and ref.startswith("refs/heads/")
        ]
        base = (await bring(mirror, remote, refs, [name, *tips], await mirror.refs()))[name]
        merged = []
        for commit in query.commits:
            with contextlib.suppress(GitError):  # a commit that is gone everywhere cannot be found in the base
                await mirror.obtain(commit, remote)
                if await history.is_in_base(mirror, commit, base):
                    merged.append(commit)
        tree = (await mirror.git("rev-parse", f"{base}^{{tree}}")).stdout.decode().strip()
    heads = {branch: head for branch in query.branches if (head := refs.commits.get(f"refs/heads/{branch}"))}
    return RepoAnswer(
        request_id=query.request_id,
        base_commit=base,
        base_branch=base_ref.branch,
        base_tree=tree,
        merged=merged,
        heads=heads,
    )
