"""What the base's installs read and wrote, which says whether they would do the same in another tree.

An install may run any of the repository's code: a `postinstall` script, a build backend, a dependency that looks
for a schema. No list of names finds all that, so the reads are observed. Every file's access time is set to zero
beforehand, and the kernel renews it when a file is read or a folder is listed. On a file system that keeps no
access times nothing seems to be read, and the installs then run in every tree.
"""

import os
import posixpath
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from brevi_worker.caches.changes import Changes
from brevi_worker.caches.folders import files_under
from brevi_worker.workspace.disk import SandboxSite

MAX_PRODUCT_FILES = 2000
# Whoever reads one of these asks which commit this is, as a version made from a tag does.
_HISTORY = (".git/refs", ".git/packed-refs", ".git/index")
# Package managers keep logs, locks and telemetry in these, which nothing later needs.
_TRIVIA_IN_HOME = (".npm/", ".local/state/", ".config/go/", ".cargo/.", ".rustup/", ".node-gyp/", ".yarnrc")


class Footprint(msgspec.Struct, frozen=True):
    """Paths are relative to the tree."""

    read: frozenset[str]
    searched: frozenset[str]  # folders in which a new or missing name could matter
    reads_history: bool
    products: list[str]  # what the installs made outside the dependency folders, such as an .egg-info

    def is_touched_by(self, changes: Changes) -> bool:
        if not self.read.isdisjoint(changes.paths):
            return True
        return any(posixpath.dirname(path) in self.searched for path in changes.added_or_removed)


class Watcher:
    """Watches one freshly checked-out site. Its methods walk the tree, so call them in a thread."""

    def __init__(self, site: SandboxSite, downloads: Collection[str]) -> None:
        """`downloads` are the folders of the home that the cache keeps."""
        self._site = site
        self._downloads = tuple(f"{name}/" for name in downloads)
        self._history = [Path(path) for name in _HISTORY for path, _ in files_under(site.tree / name)]
        names = ["", *_names_in(site.tree)]
        for path in (*(site.tree / name for name in names), *self._history):
            os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)
        self._before = {name: (site.tree / name).lstat() for name in names}
        self._home_before = self._rest_of_home()
        self._read: set[str] = set()
        self._listed: set[str] = set()

    def note_reads(self) -> bool:
        """Call as soon as the installs end, before anything else looks. Returns False if they edited the tree."""
        for name, before in self._before.items():
            try:
                now = (self._site.tree / name).lstat()
            except OSError:
                return False
            is_folder = stat.S_ISDIR(before.st_mode) and stat.S_ISDIR(now.st_mode)
            if not is_folder and _version(now) != _version(before):
                return False
            if now.st_atime_ns:
                (self._listed if is_folder else self._read).add(name)
        return True

    def footprint(self, dependency_folders: Collection[str]) -> Footprint | None:
        """None if the installs did something that the cache cannot stand in for."""
        tree = self._site.tree
        folders = [name for name, status in self._before.items() if stat.S_ISDIR(status.st_mode)]
        present = {posixpath.join(folder, child.name) for folder in folders for child in (tree / folder).iterdir()}
        made = [name for name in present - self._before.keys() if posixpath.basename(name) != ".git"]
        products = sorted(set(made) - set(dependency_folders))
        if not self._read or self._rest_of_home() != self._home_before:
            return None
        if not set(dependency_folders) <= set(made):  # one lies within a product
            return None
        if sum(1 for name in products for _ in files_under(tree / name)) > MAX_PRODUCT_FILES:
            return None
        # A look for a file that is not there leaves no trace, but tools look beside the files that they read.
        searched = {"", *self._listed, *map(posixpath.dirname, self._read)}
        reads_history = any(not path.exists() or path.lstat().st_atime_ns for path in self._history)
        return Footprint(frozenset(self._read), frozenset(searched), reads_history, products)

    def _rest_of_home(self) -> dict[str, int]:
        found = {}
        for parent, folders, files in os.walk(self._site.home):
            here = Path(parent).relative_to(self._site.home)
            folders[:] = [name for name in folders if f"{here / name}/" not in self._downloads]
            for name in (str(here / name) for name in files):
                if not name.startswith(_TRIVIA_IN_HOME):
                    found[name] = (self._site.home / name).lstat().st_ctime_ns
        return found


def _names_in(tree: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        here = Path(parent).relative_to(tree)
        yield from (str(here / name) for name in (*folders, *files))


def _version(status: os.stat_result) -> tuple[int, ...]:
    """Not the change time, which a hard link to the file also renews."""
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns
