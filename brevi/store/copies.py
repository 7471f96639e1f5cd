"""The automatic copies of a home's database, and the change files that follow each.

Both kinds are in `copies/`, numbered in one series, so their order does not depend on the clock. A copy, with every
change file of a higher number, gives the database as of its last commit.
"""

import logging
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from brevi.store.changes import write_record
from brevi.store.damage import (
    COPIES,
    DATABASE,
    DamagedDatabaseError,
    absence_of,
    connect_existing,
    fault_in,
    fault_of,
    is_corruption,
)
from brevi.store.statements import Statements
from brevi.system.files import sync_directory
from brevi.system.space import MIB, RESERVE_BYTES, free_bytes, reserved_bytes, what_can_go

log = logging.getLogger(__name__)

KEPT_COPIES = 3  # and the newest of an earlier format, which is the one from before the last migration
COPY_EVERY_SECONDS = 6 * 3600
CHANGE_BYTES = 64 * MIB  # this much since the newest copy, or its own size if that is more, calls for the next
MAX_OVERRUN = 4  # while no copy can be made, changes are recorded up to this many times that
STEP_PAGES = 1024
CACHE_KIB = 256
_NAME = re.compile(r"(\d+)-format(\d+)-\d{8}-\d{6}\.(db|changes)")


class CopyFile(NamedTuple):
    """A copy or a change file."""

    number: int
    version: int  # how many migrations its database had had
    path: Path

    @property
    def is_copy(self) -> bool:
        return self.path.suffix == ".db"


def list_files(home: Path) -> list[CopyFile]:
    """The home's copies and change files, oldest first."""
    matches = ((_NAME.fullmatch(path.name), path) for path in home.glob(f"{COPIES}/*"))
    return sorted(CopyFile(int(match[1]), int(match[2]), path) for match, path in matches if match)


def list_copies(home: Path) -> list[CopyFile]:
    """Oldest first."""
    return [file for file in list_files(home) if file.is_copy]


def changes_after(home: Path, copy: CopyFile) -> list[CopyFile]:
    """The change files that follow a copy, oldest first."""
    return [file for file in list_files(home) if not file.is_copy and file.number > copy.number]


def backlog(home: Path, copy: CopyFile) -> tuple[int, int]:
    """How many bytes of changes follow a copy, and how many call for the next."""
    recorded = sum(file.path.stat().st_size for file in changes_after(home, copy))
    return recorded, max(CHANGE_BYTES, copy.path.stat().st_size)


def write_verified_copy(
    home: Path, live: sqlite3.Connection, target: Path, check_stop: Callable[[], None] = lambda: None
) -> None:
    """Copy the home's database, as `live` sees it in its open transaction, to one plain file, and read that back.

    `check_stop` is called often, and may raise to end the work. Damage in the original raises DamagedDatabaseError.
    """
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target, isolation_level=None)) as copy:
        for connection in (live, copy):  # each page passes through once, so a cache would only cost the host memory
            connection.execute(f"PRAGMA cache_size=-{CACHE_KIB}")
        live.backup(copy, pages=STEP_PAGES, progress=lambda *_: check_stop())
        copy.set_progress_handler(check_stop, 100_000)
        try:
            fault = fault_in(copy)
        finally:
            check_stop()  # SQLite turns what its handler raises into an error of its own
        if not fault:
            copy.execute("PRAGMA journal_mode=DELETE")
            return
    if own_fault := fault_of(home / DATABASE):
        raise DamagedDatabaseError(home, own_fault)
    raise OSError(f"the copy {fault} though the original is sound, so check the disk")


@contextmanager
def reading(home: Path) -> Iterator[sqlite3.Connection]:
    """A connection to the home's database, on which corruption raises DamagedDatabaseError."""
    if absence := absence_of(home / DATABASE):
        raise DamagedDatabaseError(home, absence)
    try:
        with closing(connect_existing(home / DATABASE)) as live:
            yield live
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            raise DamagedDatabaseError(home, f"is damaged ({error})") from error
        raise


def pin(live: sqlite3.Connection) -> int:
    """Make a connection see the database as it is now, whatever is committed later. Returns its format."""
    live.execute("BEGIN")
    return int(live.execute("PRAGMA user_version").fetchone()[0])


class Copies:
    """Makes the copies and writes the change files, for the one process that holds the home's lock."""

    def __init__(self, home: Path, version: int, *, was_killed: bool = False) -> None:
        self._home = home
        self._is_record_in_doubt = was_killed  # its end may be lost, or hold a commit that never landed
        self._version = version  # of the database that is committed to
        self._between_commits = threading.Lock()
        self._change_file: Path | None = None  # each process starts its own, so none writes after a torn record
        self._offset = 0
        self._room = self._room_for_changes()

    @contextmanager
    def recording(self, statements: Statements) -> Iterator[None]:
        """Record the transaction that the block commits. If the block fails, the record is taken back."""
        with self._between_commits:
            if self._room <= 0 or not statements:
                yield
                return
            self._change_file = self._change_file or self._next_path(self._version, "changes")
            length = 0
            try:
                with suppress(FileNotFoundError):  # the folder was deleted, and with it what the record would follow
                    length = write_record(self._change_file, self._offset, statements)
                yield
            except BaseException:
                with suppress(OSError):
                    os.truncate(self._change_file, self._offset)
                raise
            self._offset += length
            self._room -= length

    def is_due(self, now: float) -> bool:
        """Is there no copy of this format, or are the changes since the newest in doubt, old or large?"""
        copies = list_copies(self._home)
        if not copies or copies[-1].version != self._version or self._is_record_in_doubt:
            return True
        recorded, limit = backlog(self._home, copies[-1])
        age = abs(now - copies[-1].path.stat().st_mtime)  # a clock that was set back must not put it off
        return recorded >= limit or (recorded > 0 and age >= COPY_EVERY_SECONDS)

    def take(self, check_stop: Callable[[], None] = lambda: None) -> bool:
        """Make a verified copy and delete the oldest, while commits go on. It blocks.

        Returns False, after a warning, if the disk does not allow it. Damage raises DamagedDatabaseError.
        """
        folder = self._home / COPIES
        draft = folder / ".draft.db"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            _remove_draft(draft)
            self._copy_through(draft, check_stop)
        except (OSError, sqlite3.OperationalError) as error:
            advice = f"free some space, and the host tries again. {what_can_go(self._home)}"
            log.warning("Made no automatic copy of the database in %s (%s); %s", self._home, error, advice)
            return False
        finally:
            _remove_draft(draft)
            with self._between_commits:
                self._room = self._room_for_changes()
        return True

    def _copy_through(self, draft: Path, check_stop: Callable[[], None]) -> None:
        """Start a new change file, and copy the database as of that moment by way of `draft`."""
        with reading(self._home) as live:
            # As much again must stay free, beside the reserve, so that a copy is never what fills the disk.
            needed = 2 * (self._home / DATABASE).stat().st_size + 2 * RESERVE_BYTES
            if free_bytes(self._home) + reserved_bytes(self._home) < needed:
                raise OSError(f"it needs {needed // MIB:,} MiB free")
            with self._between_commits:
                target = self._next_path(pin(live), "db")
                self._change_file = self._next_path(self._version, "changes", skip=1)
                self._offset = 0
                self._room = MAX_OVERRUN * CHANGE_BYTES
            write_verified_copy(self._home, live, draft, check_stop)
        draft.replace(target)
        sync_directory(target.parent)
        self._is_record_in_doubt = False
        self._prune()

    def _prune(self) -> None:
        """Keep the newest copies with their changes, and the last one from before a migration."""
        copies = list_copies(self._home)
        oldest_kept = copies[-KEPT_COPIES:][0]
        before_migration = [copy for copy in copies if copy.version < self._version][-1:]
        for file in list_files(self._home):
            if file.number < oldest_kept.number and file not in before_migration:
                file.path.unlink()

    def _room_for_changes(self) -> int:
        """How many more bytes may be recorded. With no copy to follow, none."""
        copies = list_copies(self._home)
        if not copies:
            return 0
        recorded, limit = backlog(self._home, copies[-1])
        return MAX_OVERRUN * limit - recorded

    def _next_path(self, version: int, suffix: str, skip: int = 0) -> Path:
        number = max((file.number for file in list_files(self._home)), default=0) + 1 + skip
        return self._home / COPIES / f"{number:06}-format{version}-{time.strftime('%Y%m%d-%H%M%S')}.{suffix}"


def _remove_draft(draft: Path) -> None:
    """Delete an unfinished copy, with the files that SQLite keeps beside it."""
    for path in draft.parent.glob(f"{draft.name}*"):
        path.unlink()
