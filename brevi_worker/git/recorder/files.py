"""The files in the working tree, byte for byte, before git converts anything."""

import hashlib
import os
import stat
from functools import cache
from pathlib import Path
from typing import NamedTuple

from brevi_worker.git.recorder.git import GIT_DIR

LARGE_BYTES = 8 * 2**20  # no more of a file is ever held in memory
SNIFFED_BYTES = 8000  # git calls a file binary if these hold a NUL
_PIECE_BYTES = 2**16

PLAIN = "100644"
EXECUTABLE = "100755"
LINK = "120000"
SUBMODULE = "160000"


class FileVersion(NamedTuple):
    """A file's mode and blob."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (PLAIN, EXECUTABLE)


def mode_of(path: str) -> str | None:
    """The mode that git would give a file.

    None for whatever git cannot store: nothing, a folder, a pipe or a socket.
    """
    try:
        bits = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(bits):
        return LINK
    if stat.S_ISREG(bits):
        return EXECUTABLE if bits & stat.S_IXUSR else PLAIN
    return None


def version_of(path: str) -> FileVersion | None:
    """A file's mode, and the id that it would have as a blob if git stored it unconverted."""
    mode = mode_of(path)
    if mode is None:
        return None
    digest = hashlib.new(_object_format(), b"blob %d\0" % os.lstat(path).st_size)
    if mode == LINK:
        digest.update(link_target(path))
    else:
        with Path(path).open("rb", buffering=0) as file:
            while piece := file.read(_PIECE_BYTES):
                digest.update(piece)
    return FileVersion(mode, digest.hexdigest())


def link_target(path: str) -> bytes:
    return os.readlink(os.fsencode(path))  # noqa: PTH115 (Path would tidy the target)


def read_start(path: str | Path, size: int = LARGE_BYTES) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(min(size, os.fstat(file.fileno()).st_size))


def is_large(path: str | Path) -> bool:
    return os.lstat(path).st_size > LARGE_BYTES


def is_binary(path: str | Path) -> bool:
    return b"\0" in read_start(path, SNIFFED_BYTES)


def is_mergeable(path: str | Path) -> bool:
    return not is_large(path) and not is_binary(path)


@cache
def _object_format() -> str:
    return "sha256" if len((GIT_DIR / "HEAD").read_text().strip()) == 64 else "sha1"
