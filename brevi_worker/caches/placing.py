"""Giving a site its own writable version of an entry's folders, in the cheapest way that will do.

| Way | Costs | For |
| --- | --- | --- |
| An overlay | A flush | A tree that is thrown away after its checks, with bubblewrap 0.11 and Linux 5.11 |
| A spare copy, made ahead | A rename | The agent's tree, which outlives the run's hold on the entry; any other |
| A copy | A second for 30,000 files | Small folders, and when there is no spare |

Hard links will not do: a sandbox could write to the cache through them.
"""

import re
import secrets
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import trio

from brevi_worker.caches.folders import is_large, move_into
from brevi_worker.caches.spares import ask_for_spares, take_spare
from brevi_worker.concurrency import together
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import HOME, WORKSPACE, Overlay, SandboxSpec, StartError, shell
from brevi_worker.workspace.commands import CommandResult
from brevi_worker.workspace.disk import SandboxSite, copy_into
from brevi_worker.workspace.job import Job

SPARES_FOR_A_PROOF = 4  # the agent's tree and three trials

# A folder under an overlay is a mount point, so it cannot be removed, and nothing can be renamed into or out of it.
_REMOVES_FOLDERS = re.compile(r"clean\b(?!-install)|\brm +-|\brimraf\b|--clear\b")
_MOUNT_POINT_ERROR = re.compile(rb"resource busy|cross-device link", re.IGNORECASE)

_has_overlays: WeakKeyDictionary[Sandboxes, bool] = WeakKeyDictionary()


async def place(
    job: Job, entry: Path, site: SandboxSite, names: Sequence[str], *, as_overlays: Sequence[str] = ()
) -> None:
    """`names` are `home`, or vacant places under `home/` and `tree/`. Those in `as_overlays` may be overlays."""
    large = [name for name in names if await trio.to_thread.run_sync(is_large, entry / name)]
    overlaid = [name for name in large if name in as_overlays and await _can_overlay(job, name)]
    site.overlays.extend(_overlay(entry, site, name) for name in overlaid)
    names = [name for name in names if name not in overlaid]
    if not set(names).isdisjoint(large):
        ask_for_spares(job.disk, entry, 1 if site == job.workspace.agent else SPARES_FOR_A_PROOF)
        spare = job.workspace.new_site().path
        if take_spare(entry, spare):
            for name in names:
                move_into(site.path / name, spare / name)
            job.disk.throw_away(spare)
            return
    await copy_both_sides(site.path, names, relative_to=entry)


async def copy_both_sides(target: Path, names: Sequence[str], *, relative_to: Path) -> None:
    """Copy what is in the home and what is in the tree side by side, since one `cp` uses one processor."""
    in_home = [name for name in names if name.startswith("home")]
    others = [name for name in names if name not in in_home]
    await together(
        partial(copy_into, target, *in_home, relative_to=relative_to),
        partial(copy_into, target, *others, relative_to=relative_to),
    )


def note_mount_point_errors(job: Job, site: SandboxSite, commands: Iterable[CommandResult]) -> bool:
    """Returns whether a command stumbled on an overlay in the tree. This repository's trees then get copies."""
    if not any(overlay.target.startswith(WORKSPACE) for overlay in site.overlays):
        return False
    if not any(ran.exit_code and _MOUNT_POINT_ERROR.search(ran.output) for ran in commands):
        return False
    _needs_copies(job).parent.mkdir(parents=True, exist_ok=True)
    _needs_copies(job).touch()
    return True


def _needs_copies(job: Job) -> Path:
    return job.disk.caches / job.mirror.path.name / "needs-copies"


def _overlay(entry: Path, site: SandboxSite, name: str) -> Overlay:
    layer = site.path / "layers" / secrets.token_hex(4)
    # What is written in the home stays where the worker expects it.
    changes = site.home if name == "home" else layer / "changes"
    for folder in (site.path / name, changes, layer / "work"):
        folder.mkdir(parents=True, exist_ok=True)
    side, slash, rest = name.partition("/")
    target = (HOME if side == "home" else WORKSPACE) + slash + rest
    return Overlay(entry / name, target, changes, layer / "work")


async def _can_overlay(job: Job, name: str) -> bool:
    if name.startswith("tree/"):
        commands = [*(job.recipe.setup or ()), *(job.recipe.verify or ())]
        if _needs_copies(job).exists() or any(map(_REMOVES_FOLDERS.search, commands)):
            return False
    if job.sandboxes not in _has_overlays:
        _has_overlays[job.sandboxes] = await _try_overlay(job)
    return _has_overlays[job.sandboxes]


async def _try_overlay(job: Job) -> bool:
    """bubblewrap, the kernel and the file system must all agree. Replacing a folder asks the most of them."""
    site = job.workspace.new_site()
    entry = site.path / "entry"
    (entry / "tree/cached/old/file").mkdir(parents=True)
    spec = SandboxSpec(workspace=site.tree, overlays=[_overlay(entry, site, "tree/cached")])
    try:
        done = await job.sandboxes.capture(spec, shell("cd cached && rm -r old && mkdir old && test ! -e old/file"))
    except StartError:
        return False
    finally:
        job.disk.throw_away(site.path)
    return done.exit_code == 0
