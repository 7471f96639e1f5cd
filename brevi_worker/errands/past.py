"""A repository as it was before a fix, for an agent that must not see that fix.

Sandboxes can read the worker's mirror, and start from its caches. Both are shared with runs on later commits, and a
cache may hold the project itself, built or installed. So the agent gets a mirror with only the base's history, and
caches that only the base and its ancestors have filled.
"""

import contextlib
import copy
from dataclasses import replace
from pathlib import Path

from brevi_worker.git.locks import hold, hold_if_free
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Remote
from brevi_worker.workspace.disk import Workspace, copy_into
from brevi_worker.workspace.job import Job

KEPT_CACHES = 10  # per repository


async def without_future(job: Job) -> Job:
    """The same run, whose sandboxes can reach no object, tag or ref that the base's history lacks."""
    workspace = Workspace(job.workspace.path / "past")  # since a run has some caches in its workspace
    workspace.path.mkdir()
    disk = copy.copy(job.disk)
    disk.mirrors = workspace.path / "mirrors"  # where submodules' mirrors go too
    mirror = Mirror(disk.mirrors / job.mirror.path.name)
    shared = Remote(str(job.mirror.path))
    await mirror.obtain(job.journal.base, shared)
    tags = await _tags_until_base(job)
    if tags:
        tags = await mirror.update(shared, tags)
    disk.caches = await _open_caches(job, mirror)
    return replace(job, workspace=workspace, disk=disk, mirror=mirror, tags=tags, _sources={}, _changes={})


async def _tags_until_base(job: Job) -> dict[str, str]:
    """The tags within the base's history, from which a build may take its version."""
    listing = await job.mirror.git("for-each-ref", "--format=%(refname)", f"--merged={job.journal.base}", "refs/tags")
    return {name: job.tags[name] for name in listing.text.split("\n") if name in job.tags}


async def _open_caches(job: Job, past: Mirror) -> Path:
    """The base's own folder of caches, which starts as a copy of an ancestor's."""
    parent = job.disk.caches / job.mirror.path.name / "until"
    folder = parent / job.journal.base
    await job.held.enter_async_context(hold(_lock_of(folder), shared=True))
    _lock_of(folder).touch()
    last_used_first = _by_last_use(parent)
    if not folder.exists():
        foreign = await past.missing([other.name for other in last_used_first])
        if ancestor := next((other for other in last_used_first if other.name not in foreign), None):
            await _copy(job, ancestor, folder)
    for old in last_used_first[KEPT_CACHES:]:
        with hold_if_free(_lock_of(old)) as is_idle:
            if is_idle:
                job.disk.throw_away(old)
                _lock_of(old).unlink()
    return folder


def _by_last_use(parent: Path) -> list[Path]:
    used = {}
    for folder in parent.glob("[!.]*"):
        with contextlib.suppress(FileNotFoundError):  # another run is throwing it away
            used[folder] = _lock_of(folder).stat().st_mtime
    return sorted(used, key=used.__getitem__, reverse=True)


async def _copy(job: Job, source: Path, target: Path) -> None:
    """Copy a folder of caches.

    Another run may be replacing either folder, and a failure then costs nothing but speed.
    """
    draft = job.workspace.new_site().path
    with contextlib.suppress(OSError):
        await copy_into(draft, ".", relative_to=source)
        draft.rename(target)


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")
