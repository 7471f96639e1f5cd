"""Which of the files that the commit lacks are the agent's to deliver."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from brevi_worker.git.recorder import products
from brevi_worker.git.recorder.baseline import Baseline
from brevi_worker.git.recorder.files import FileVersion, read_start
from brevi_worker.git.recorder.git import join_fields, run_git, split_fields
from brevi_worker.git.recorder.tracked import submodule_version
from brevi_worker.git.recorder.untracked import Untracked, folders_above

MAX_NAMED_IN_FOLDER = 3

DEPENDENCIES = "it holds installed dependencies or a tool's cache"
REMADE = "set-up made it, and it looks generated, so it needs `git add --force`"
IN_OUTPUT = "it is in a folder that set-up filled, so it needs `git add --force`"
WORKTREE = "it is a second checkout of this repository, made by `git worktree`"
UNREADABLE = "the folder cannot be read"


class NewFiles:
    """The tree's new files, sorted.

    `files` and `submodules` are to be delivered, and `left_out` has a reason for each path that needs a word.
    """

    def __init__(self, untracked: Untracked, baseline: Baseline) -> None:
        self.files: list[str] = []
        self.submodules: dict[str, FileVersion] = {}
        self.left_out: dict[str, str] = {}
        self._untracked = untracked
        self._baseline = baseline
        self._output_folders = set(baseline.output_folders)
        self._staged = untracked.staged() - set(baseline.staged)
        for path in sorted(self._staged.union(self._list())):
            self._consider(path)
        for folder in baseline.output_folders:
            self._name_changes_in(folder)
        self.left_out |= {f"{folder}/": UNREADABLE for folder in untracked.unreadable}

    def _list(self) -> list[str]:
        """With the files of inner repositories, at any depth. One that .gitmodules declares is a submodule."""
        seen: set[str] = set()
        while True:
            files, repositories = self._untracked.scan()
            unseen = set(repositories) - seen
            if not unseen:
                return files
            seen |= unseen
            for path in unseen & _declared_submodules():
                if version := submodule_version(path):
                    self.submodules[path] = version
            worktrees = set(filter(_is_worktree, unseen))
            self.left_out |= {f"{path}/": WORKTREE for path in worktrees}
            self._untracked.enter(unseen - worktrees - self.submodules.keys())

    def _consider(self, path: str) -> None:
        baseline = self._baseline
        if dependency := self._untracked.dependency_holding(path):
            is_set_ups = dependency in baseline.dependencies or path in baseline.made
            if path in self._staged or not is_set_ups:
                self.left_out[dependency] = DEPENDENCIES
        elif path in self._staged:
            self.files.append(path)
        elif path not in baseline.made:
            if self._output_folders.isdisjoint(folders_above(path)):
                self.files.append(path)
        elif baseline.is_as_made(path):
            return
        elif products.looks_generated(path):
            self.left_out[path] = REMADE
        else:
            self.files.append(path)

    def _name_changes_in(self, folder: str) -> None:
        written = []
        for path in walk_files(folder):
            if path not in self._staged and not self._baseline.is_untouched_since(path):
                written.append(path)
        written = _not_ignored(written)
        names = written if len(written) <= MAX_NAMED_IN_FOLDER else [f"{folder}/"]
        self.left_out |= dict.fromkeys(names, IN_OUTPUT)


def walk_files(folder: str) -> Iterator[str]:
    """The files below a folder, without caches, dependencies and git's own. No link is followed."""
    if Path(folder).is_symlink():
        return
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_passed_over(f"{parent}/{name}")]
        yield from (f"{parent}/{name}" for name in files if name != ".git" and not products.is_cache(name))


def _is_passed_over(folder: str) -> bool:
    name = folder.rpartition("/")[2]
    return name == ".git" or products.is_cache(name) or products.is_named_for_dependencies(folder)


def _not_ignored(paths: Iterable[str]) -> list[str]:
    spelled = {f"./{path}": path for path in paths}  # a leading colon would start a pathspec's magic
    if spelled:
        done = run_git("check-ignore", "-z", "--no-index", "--stdin", stdin=join_fields(spelled), check=False)
        for ignored in split_fields(done.stdout):
            del spelled[ignored]
    return list(spelled.values())


def _is_worktree(repository: str) -> bool:
    link = Path(repository, ".git")
    return link.is_file() and b".git/worktrees/" in read_start(link)


def _declared_submodules() -> set[str]:
    if not Path(".gitmodules").is_file():
        return set()
    done = run_git("config", "--no-includes", "--file=.gitmodules", "-z", "--get-regexp", r"\.path$", check=False)
    return {setting.partition("\n")[2].rstrip("/") for setting in split_fields(done.stdout)}
