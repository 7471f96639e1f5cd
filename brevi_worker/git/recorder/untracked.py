"""The files that the commit lacks and git does not ignore, and the dependency folders among them."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from brevi_worker.git.recorder import products
from brevi_worker.git.recorder.files import LINK, PLAIN, mode_of
from brevi_worker.git.recorder.git import (
    AGENT_INDEX,
    CHECKOUT_INDEX,
    SCRATCH,
    join_fields,
    run_git,
    split_fields,
    write_blob,
)

_UNREADABLE = re.compile(r"could not open directory '(.*)/': ")


class Untracked:
    """A look at the working tree, which must not change meanwhile."""

    def __init__(self, deleted: Iterable[str], passed_over: Iterable[str] = ()) -> None:
        """`deleted` are the tracked paths that are gone. The folders `passed_over` are not looked into."""
        self.tracked = set(split_fields(run_git("ls-files", "-z").stdout))
        self.unreadable: list[str] = []
        self._dependency_folders: dict[str, str | None] = {"": None}
        self._index = CHECKOUT_INDEX
        self._excludes = SCRATCH / "exclude"
        self._excludes.write_bytes(os.fsencode(self._ignore_rules(passed_over)))
        # A tracked file's entry would hide a repository that has taken its place.
        if replaced := [path for path in deleted if Path(path, ".git").exists()]:
            self._edit_index("--force-remove", "--stdin", rows=replaced)

    @cached_property
    def tracked_folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.tracked}
        return {folder for parent in parents for folder in folders_above(f"{parent}/")}

    def scan(self) -> tuple[list[str], list[str]]:
        """The files, and the inner repositories, whose files are not among them."""
        done = run_git("ls-files", "-z", "--others", *self.ignore_options, index=self._index)
        self.unreadable = _UNREADABLE.findall(os.fsdecode(done.stderr))
        paths = split_fields(done.stdout)
        return [path for path in paths if path[-1] != "/"], [path[:-1] for path in paths if path[-1] == "/"]

    def enter(self, repositories: Iterable[str]) -> None:
        """Have `scan` take these for plain folders, as git does once an index has any entry below one."""
        empty = write_blob(b"")
        self._edit_index("--index-info", rows=(f"{PLAIN} {empty}\t{path}/.brevi-placeholder" for path in repositories))

    @property
    def ignore_options(self) -> tuple[str, str]:
        return "--exclude-standard", f"--exclude-from={self._excludes}"

    def staged(self) -> set[str]:
        """The new files in the agent's own index, which is how it asks for an ignored one."""
        paths = set(split_fields(run_git("ls-files", "-z", index=AGENT_INDEX, check=False).stdout)) - self.tracked
        return {path for path in paths if _is_plainly_in_tree(path)}

    def dependency_holding(self, path: str) -> str | None:
        """The new dependency folder that the file is in, with a final slash; or `path`, if it is a link to one."""
        folder, _, name = path.rpartition("/")
        if found := self.dependency_folder(folder):
            return f"{found}/"
        is_link_to_one = mode_of(path) == LINK and products.is_dependency_folder(path)
        if name in ("pyvenv.cfg", "lib64") and products.is_part_of_virtual_environment(path):
            return path
        return path if is_link_to_one and not self._is_in_tracked_dependencies(path) else None

    def dependency_folder(self, folder: str) -> str | None:
        """The outermost new one that is or holds `folder`."""
        if folder not in self._dependency_folders:
            found = self.dependency_folder(folder.rpartition("/")[0])
            if found is None and folder not in self.tracked_folders and not self._is_in_tracked_dependencies(folder):
                is_one = products.is_dependency_folder(folder) or products.is_part_of_virtual_environment(folder)
                found = folder if is_one else None
            self._dependency_folders[folder] = found
        return self._dependency_folders[folder]

    def _is_in_tracked_dependencies(self, path: str) -> bool:
        tracked = (folder for folder in folders_above(path) if folder in self.tracked_folders)
        return any(map(products.is_named_for_dependencies, tracked))

    def _ignore_rules(self, passed_over: Iterable[str]) -> str:
        """The repository's own rules come before these."""
        rules = [products.ALWAYS_IGNORED]
        for folder in filter(products.is_named_for_dependencies, self.tracked_folders):
            rules.append(f"!{ignore_rule(folder)}/\n!{ignore_rule(folder)}/**/node_modules/\n")
        rules += (f"{ignore_rule(folder)}/\n" for folder in passed_over)
        return "".join(rules)

    def _edit_index(self, *options: str, rows: Iterable[str]) -> None:
        if self._index == CHECKOUT_INDEX:
            self._index = Path(shutil.copy(CHECKOUT_INDEX, SCRATCH / "listing"))
        run_git("update-index", "-z", *options, stdin=join_fields(rows), index=self._index)


def folders_above(path: str) -> Iterator[str]:
    """The folders that hold a path, the outermost first."""
    return (path[: slash.start()] for slash in re.finditer("/", path))


def ignore_rule(path: str) -> str:
    """A line of .gitignore that matches this path alone."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?")


def _is_plainly_in_tree(path: str) -> bool:
    """Whether a path stays in the tree. The agent wrote its index, so one from there may lead anywhere."""
    folder = Path("/workspace", path).parent
    return not path.startswith("/") and Path(os.path.realpath(folder)) == folder and mode_of(path) is not None
