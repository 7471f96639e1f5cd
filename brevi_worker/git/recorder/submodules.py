"""What differs inside the submodules, none of which can be delivered.

This runs git with each submodule's own settings, which the agent could write. So it gets a sandbox of its own.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from brevi_worker.git.recorder.git import split_fields

MAX_NEW_FILES = 100  # in each


class SubmoduleReport(TypedDict):
    """The answer that the worker reads about the submodules."""

    edits: str  # a line for each submodule whose tracked files differ from its commit
    new_files: list[str]


def inspect_submodules(paths: Sequence[str]) -> SubmoduleReport:
    state = SubmoduleReport(edits="", new_files=[])
    for path in paths:
        if not Path(path, ".git").exists():
            if Path(path).is_dir() and not Path(path).is_symlink() and any(Path(path).iterdir()):
                state["new_files"].append(f"{path}/")  # git would take it for a submodule that is not checked out
            continue
        status = _git(path, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
        if lines := (status.stdout + status.stderr).decode(errors="replace").splitlines():
            state["edits"] += f"{path}: {','.join(lines)}\n"
        new = _git(path, "ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        state["new_files"] += [f"{path}/{name}" for name in split_fields(new.stdout)[:MAX_NEW_FILES]]
    return state


def _git(path: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", path, *arguments], capture_output=True)
