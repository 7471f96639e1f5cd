"""What set-up left in the tree, remembered so that the agent's work can be told from it.

The agent waits for this, so the work is bounded: ignored files and dependency folders are not looked at, a new
folder with very many files is remembered by its name, and only so much content is read.
"""

import json
import os
import posixpath
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from brevi_worker.git.recorder import products
from brevi_worker.git.recorder.files import FileVersion, is_mergeable, version_of
from brevi_worker.git.recorder.git import GIT_DIR, clear_scratch
from brevi_worker.git.recorder.tracked import find_differences
from brevi_worker.git.recorder.untracked import Untracked, folders_above, ignore_rule

MAX_FILES_IN_FOLDER = 1000
MAX_HASHED_FILES = 2000
MAX_HASHED_BYTES = 32 * 2**20

_FOLDER = GIT_DIR / "set-up"
_RECORD = _FOLDER / "record.json"


class Baseline(NamedTuple):
    """The tree as set-up left it."""

    ended_ns: int  # by the file system's clock
    changed: dict[str, FileVersion | None]  # tracked files, as set-up left them
    made: dict[str, str | None]  # new files, each with its id if it was read
    output_folders: list[str]  # new folders that are set-up's as a whole
    dependencies: list[str]  # as `Untracked.dependency_holding` spells them
    staged: list[str]

    def is_untouched_since(self, path: str) -> bool:
        return os.lstat(path).st_mtime_ns < self.ended_ns

    def is_as_made(self, path: str) -> bool:
        if self.made[path] is None:
            return self.is_untouched_since(path)
        version = version_of(path)
        return version is not None and version.id == self.made[path]


def text_left_by_set_up(version: FileVersion) -> Path:
    """A copy of a tracked file that set-up changed. It exists only for a file that can be merged."""
    return _FOLDER / version.id


def load_baseline() -> Baseline:
    """The recorded baseline, or an empty one if there was no set-up."""
    if not _RECORD.exists():
        return Baseline(0, {}, {}, [], [], [])
    record = json.loads(_RECORD.read_bytes())
    record["changed"] = {path: pair and FileVersion(*pair) for path, pair in record["changed"].items()}
    return Baseline(ended_ns=_RECORD.stat().st_mtime_ns, **record)


def record_baseline() -> bool:
    """Remember the tree as it is now. Returns whether set-up changed tracked files."""
    clear_scratch()
    _FOLDER.mkdir(exist_ok=True)
    changed = {path: difference.found for path, difference in find_differences().items()}
    for path, version in changed.items():
        if version and version.is_file and is_mergeable(path):
            shutil.copyfile(path, text_left_by_set_up(version))
    untracked = Untracked(deleted=(path for path, version in changed.items() if version is None))
    paths, repositories = untracked.scan()
    files, folders, dependencies = _sort_new_files(paths, untracked)
    folders += repositories
    record = {
        "changed": changed,
        "made": _identify(files),
        "output_folders": folders,
        "dependencies": dependencies,
        "staged": list(untracked.staged()),
    }
    _RECORD.write_text(json.dumps(record))
    _hide_from_agents_git([*files, *folders, *dependencies])
    return bool(changed)


def _sort_new_files(paths: list[str], untracked: Untracked) -> tuple[list[str], list[str], list[str]]:
    """The single files, the output folders and the dependencies."""
    by_parent = defaultdict(list)
    for path in paths:
        by_parent[path.rpartition("/")[0]].append(path)
    files = []
    folders = set()
    dependencies = set()
    by_new_folder: dict[str, list[str]] = defaultdict(list)
    for parent, children in by_parent.items():
        new_folders = [folder for folder in folders_above(f"{parent}/") if folder not in untracked.tracked_folders]
        if dependency := untracked.dependency_folder(parent):
            dependencies.add(f"{dependency}/")
        elif build_folder := next(filter(products.is_build_folder, new_folders), None):
            folders.add(build_folder)
        elif new_folders and parent:
            by_new_folder[new_folders[0]] += children
        else:
            files += children
    for children in by_new_folder.values():
        if len(children) > MAX_FILES_IN_FOLDER:
            folders.add(posixpath.commonpath([min(children), max(children)]))
        else:
            files += children
    return files, sorted(folders), sorted(dependencies)


def _identify(paths: list[str]) -> dict[str, str | None]:
    ids: dict[str, str | None] = dict.fromkeys(paths)
    room = MAX_HASHED_BYTES
    for path in paths[:MAX_HASHED_FILES]:
        size = os.lstat(path).st_size
        if size <= room:
            room -= size
            with suppress(PermissionError):
                version = version_of(path)
                ids[path] = version.id if version else None
    return ids


def _hide_from_agents_git(paths: list[str]) -> None:
    """Hide set-up's files from the agent's git, so that `git status` and `git add --all` see only the agent's own."""
    with suppress(OSError), Path(".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("".join(f"{ignore_rule(path)}\n" for path in paths)))
