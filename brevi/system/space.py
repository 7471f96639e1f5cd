"""Room on the host's disk: the reserve that it keeps there, and what it says when there is none."""

import errno
import os
import shutil
import sqlite3
from pathlib import Path

MIB = 2**20
RESERVE = "reserve"
RESERVE_BYTES = 32 * MIB
_CAN_GO = {
    "damaged": "damaged/ (databases that were replaced)",
    "caches": "caches/ (while no run is working)",
    "runs": "finished runs' folders in runs/ (their logs and files)",
    "copies": "copies/ (the way back from a damaged database)",
}


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # On a full disk, SQLite may fail to size the index of its write-ahead log before it writes any row.
    return getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def what_can_go(home: Path) -> str:
    """A sentence that lists what may be deleted from a home, the least missed first."""
    present = [words for name, words in _CAN_GO.items() if (home / name).is_dir()]
    if not present:
        return f"Nothing in {home} can be deleted, so look elsewhere on its disk."
    return f"In {home} you can delete {', '.join(present)}."


def write_problem(home: Path, error: BaseException) -> str:
    """What to tell a person whose command, or whose host's start, could not write to the home."""
    return f"Cannot write to {home} ({error}); free some space, then try again. {what_can_go(home)}"


def reserved_bytes(home: Path) -> int:
    """How much the home's reserve holds now."""
    try:
        return (home / RESERVE).stat().st_size
    except FileNotFoundError:
        return 0


class Reserve:
    """A file that holds disk space for the host, which draws on it once the disk is full.

    It is given up a little at a time, since whatever filled the disk would take all of it at once.
    """

    def __init__(self, home: Path) -> None:
        self.is_drawn_on = False
        self.is_half_spent = False
        self._path = home / RESERVE
        self._size = 0

    def draw(self) -> bool:
        """Give some of it back to the disk. False if none is left."""
        self.is_drawn_on = True
        held = reserved_bytes(self._path.parent)
        self._size = max(held - MIB, 0)
        self.is_half_spent = self._size < RESERVE_BYTES / 2
        if held:
            os.truncate(self._path, self._size)
        return held > 0

    @property
    def is_whole(self) -> bool:
        return self._size == RESERVE_BYTES

    def fill(self) -> bool:
        """Make it whole, if that leaves as much again free. False if the disk has no such room. It blocks."""
        if free_bytes(self._path.parent) < 2 * RESERVE_BYTES - self._size:
            return False
        noise = os.urandom(MIB)  # zeros would take no room on a file system that compresses
        try:
            with self._path.open("ab") as file:
                for _ in range((RESERVE_BYTES - file.tell()) // MIB):
                    file.write(noise)
        except OSError as error:
            if is_disk_full(error):
                return False
            raise
        self._size = RESERVE_BYTES
        self.is_drawn_on = False
        self.is_half_spent = False
        return True

    def remove(self) -> bool:
        """Give all of it back. False if there was none."""
        existed = self._path.exists()
        self._path.unlink(missing_ok=True)
        self._size = 0
        return existed
