"""Compilers' caches. The base's trial leaves them, and every later tree starts from them, the next base's included.

A stored result must stand in neither for a test nor for a source that has changed:

| Tool | Tests | Sources |
| --- | --- | --- |
| Go | Its stored results are expired | By content, but for C files outside a package, which it does not watch |
| Cargo | Stores none | By time, so see `cargo.py` |
| ccache | Stores none | By content |
| Gradle | Only compilation is stored | By content |
"""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import trio

from brevi_worker.caches import cargo
from brevi_worker.caches.changes import changes_between
from brevi_worker.caches.entries import CacheManifest, Entries, key_of
from brevi_worker.caches.folders import files_under, find_folders, has_place_for, is_real_folder, is_vacant, move_into
from brevi_worker.caches.placing import place
from brevi_worker.workspace.disk import SandboxSite
from brevi_worker.workspace.job import Job

KEPT_ENTRIES = 2  # per repository
SHARE_OF_DISK_LIMIT = 0.2  # for one entry

_GO = "home/.cache/go-build"
_GRADLE = "home/.gradle/caches/build-cache-1"
_GRADLE_SCRIPT = "home/.gradle/init.d/brevi-compile-only.gradle"
# Each file in these is a result of its own, so any may be dropped.
_BY_CONTENT = (_GO, _GRADLE, "home/.cache/ccache", "home/.ccache")
_C_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".def", ".c", ".cc", ".cpp", ".cxx", ".S", ".a", ".so")


class BuildManifest(CacheManifest, frozen=True):
    """Describes a stored entry of compilers' caches."""

    folders: list[str]  # under `home/` and `tree/`


async def restore_build_caches(job: Job, site: SandboxSite, commit: str, *, may_overlay: bool) -> list[str]:
    """Returns the folders that `site`, which holds `commit`, was given.

    A site whose caches are to be stored, or that outlives the run, must not get overlays.
    """
    _limit_gradle_to_compilation(job, site)
    entries = _entries(job)
    entry = next((entry for entry in entries if entry.manifest.key == _key(job) and entries.borrow(entry)), None)
    if entry is None:
        return []
    names = [name for name in entry.manifest.folders if _fits(site, name)]
    if _GO in names and await _differs_in_c_files(job, entry.manifest.commit, commit):
        names.remove(_GO)
    await place(job, entry.path, site, names, as_overlays=names if may_overlay else ())
    return names


async def store_build_caches(job: Job, site: SandboxSite, commit: str) -> None:
    """`site` is the base's, and its last sandbox has ended. Its caches are moved out of it."""
    draft = job.workspace.new_site()
    most_bytes = SHARE_OF_DISK_LIMIT * job.sandboxes.config.max_disk_gib * 2**30
    has_crates = any(path.endswith("Cargo.toml") for path in job.base.files)
    try:
        folders = await trio.to_thread.run_sync(_gather, site, draft, has_crates, most_bytes)
        if folders:
            await _entries(job).publish(draft, BuildManifest(_key(job), commit, folders))
    except OSError as error:  # the trial's result is worth more than its caches
        job.log.system(f"The build caches were not kept ({error.strerror}).")
    finally:
        job.disk.throw_away(draft.path)


def _entries(job: Job) -> Entries[BuildManifest]:
    return Entries(job, "builds", BuildManifest, kept=KEPT_ENTRIES)


def _key(job: Job) -> str:
    return key_of(job.tools.identity, job.recipe.env)


def _fits(site: SandboxSite, name: str) -> bool:
    return is_vacant(site.path, name) if name.startswith("home/") else has_place_for(site.path, name)


async def _differs_in_c_files(job: Job, old: str, new: str) -> bool:
    changes = await changes_between(job.mirror, old, new)
    return changes is None or any(path.endswith(_C_SUFFIXES) for path in changes.paths)


def _limit_gradle_to_compilation(job: Job, site: SandboxSite) -> None:
    uses_gradle = any(path.endswith((".gradle", ".gradle.kts")) for path in job.base.files)
    if uses_gradle and is_vacant(site.path, _GRADLE_SCRIPT):
        (site.path / _GRADLE_SCRIPT).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("compile-only.gradle"), site.path / _GRADLE_SCRIPT)


def _gather(site: SandboxSite, draft: SandboxSite, has_crates: bool, most_bytes: float) -> list[str]:
    """Move the site's caches to `draft`, as far as they fit. Returns their names."""
    names = [name for name in _BY_CONTENT if is_real_folder(site.path, name)]
    if _GRADLE in names and not (site.path / _GRADLE_SCRIPT).exists():
        names.remove(_GRADLE)  # it may hold the results of tests
    for name in names:
        move_into(draft.path / name, site.path / name)
    targets = find_folders(site.tree, ["target"], skipping=["node_modules", "vendor"]) if has_crates else []
    for name in (f"tree/{target}" for target in targets):
        cargo.keep_reusable(site.path / name, draft.path / name)
        size = sum(status.st_size for _, status in files_under(draft.path / name))
        if 0 < size <= most_bytes:
            names.append(name)
            most_bytes -= size
        elif size:
            move_into(site.path / "too-large" / name, draft.path / name)
    _drop_oldest([draft.path / name for name in names if name in _BY_CONTENT], most_bytes)
    if _GO in names:
        _expire_go_tests(draft.path / _GO)
    return names


def _drop_oldest(folders: Sequence[Path], most_bytes: float) -> None:
    """All three tools renew a file's time when they use it."""
    files = [file for folder in folders for file in files_under(folder)]
    for path, status in sorted(files, key=lambda file: file[1].st_mtime, reverse=True):
        most_bytes -= status.st_size
        if most_bytes < 0:
            Path(path).unlink()


def _expire_go_tests(cache: Path) -> None:
    """As `go clean -testcache` does: go ignores the results that are older than the time in this file."""
    mark = cache / "testexpire.txt"
    mark.unlink(missing_ok=True)
    mark.write_text(f"{time.time_ns()}\n")
