"""Reading from folders that a sandbox has written. No link is followed, and only plain files are opened."""

import io
import os
import stat
from pathlib import Path, PurePath


def open_inside(root: Path, name: str | PurePath) -> io.FileIO | None:
    """Open a plain file below `root`, which itself must be ours. None if there is no such file."""
    *folders, leaf = PurePath(name).parts
    try:
        descriptor = os.open(root, os.O_PATH)
        for part in folders:
            descriptor = _step(descriptor, part, os.O_PATH | os.O_DIRECTORY)
        descriptor = _step(descriptor, leaf, os.O_RDONLY | os.O_NONBLOCK)  # a named pipe must not block us
    except OSError:
        return None
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return io.FileIO(descriptor)
    os.close(descriptor)
    return None


def read_inside(root: Path, name: str | PurePath, *, limit: int) -> bytes | None:
    """The first `limit` bytes of a plain file below `root`. None if there is no such file."""
    file = open_inside(root, name)
    if file is None:
        return None
    with file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size))


def _step(folder: int, name: str, flags: int) -> int:
    try:
        return os.open(name, flags | os.O_NOFOLLOW, dir_fd=folder)
    finally:
        os.close(folder)
