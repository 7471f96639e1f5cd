"""The tracked files that are no longer as the checkout wrote them.

git's own answer is not enough. It converts a file and compares that with the commit, so a file that is stored with
CRLF under `eol=lf`, say, differs the moment it is checked out. Here a file is compared with what a checkout writes.
"""

import hashlib
import subprocess
from pathlib import Path
from typing import NamedTuple

from brevi_worker.git.recorder.attributes import conversions_in
from brevi_worker.git.recorder.files import SUBMODULE, FileVersion, version_of
from brevi_worker.git.recorder.git import (
    CHECKOUT_INDEX,
    SCRATCH,
    blob_size,
    join_fields,
    read_blob,
    run_git,
    split_fields,
)

MAX_POINTER_BYTES = 1024

_CHECKOUT = SCRATCH / "checkout"


class Difference(NamedTuple):
    """One tracked file as the commit has it, and as it is now."""

    stored: FileVersion
    found: FileVersion | None  # its id is `stored`'s if only the mode differs


def find_differences() -> dict[str, Difference]:
    differences = _touched_files()
    files = [path for path, (stored, found) in differences.items() if _are_different_files(stored, found)]
    conversions = conversions_in(CHECKOUT_INDEX, files)
    in_lfs = [path for path in files if conversions[path].filter == "lfs"]
    converted = [path for path in files if conversions[path].filter != "lfs" and conversions[path].may_alter(path)]
    unchanged = [path for path in in_lfs if _matches_pointer(path, differences[path].stored)]
    _check_out(converted)
    unchanged += [path for path in converted if _sha256(path) == _sha256(_CHECKOUT / path)]
    for path in unchanged:
        stored, found = differences[path]
        assert found is not None
        differences[path] = Difference(stored, FileVersion(found.mode, stored.id))
    return {path: difference for path, difference in differences.items() if difference.found != difference.stored}


def as_checked_out(path: str) -> Path:
    """A copy of a tracked file as the checkout wrote it. Not for LFS files."""
    if not (_CHECKOUT / path).exists():
        _check_out([path])
    return _CHECKOUT / path


def lfs_pointer(blob: str) -> bytes | None:
    """The blob, if it is a pointer."""
    if blob_size(blob) > MAX_POINTER_BYTES:
        return None
    content = read_blob(blob)
    return content if b"\noid sha256:" in content else None


def _touched_files() -> dict[str, Difference]:
    fields = split_fields(run_git("diff-files", "-z", "--raw", "--no-abbrev", "--ignore-submodules=dirty").stdout)
    touched = {}
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, _, status = details.removeprefix(":").split()
        if status == "D":
            found = None  # also when a link has taken the place of a folder above it
        elif old_mode == new_mode == SUBMODULE:
            found = submodule_version(path)
        else:
            found = version_of(path)
        touched[path] = Difference(FileVersion(old_mode, old_id), found)
    return touched


def submodule_version(path: str) -> FileVersion | None:
    """None if the repository at `path` has no commit."""
    command = ["git", f"--git-dir={path}/.git", "rev-parse", "--verify", "--quiet", "HEAD"]
    commit = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return FileVersion(SUBMODULE, commit) if commit else None


def _are_different_files(stored: FileVersion, found: FileVersion | None) -> bool:
    return found is not None and stored.is_file and found.is_file and stored.id != found.id


def _matches_pointer(path: str, stored: FileVersion) -> bool:
    pointer = lfs_pointer(stored.id)
    return pointer is not None and _sha256(path).encode() in pointer


def _check_out(paths: list[str]) -> None:
    """In a tree without the agent's `.gitattributes`, git uses those in the index."""
    if paths:
        _CHECKOUT.mkdir(exist_ok=True)
        run_git("checkout-index", "--force", "-z", "--stdin", stdin=join_fields(paths), tree=_CHECKOUT)


def _sha256(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
