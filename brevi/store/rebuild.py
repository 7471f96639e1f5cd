"""The way back from a damaged database: the newest sound copy, with the changes that followed it."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from brevi.protocol.errors import ConflictError, InvalidError
from brevi.store import copies
from brevi.store.backup import end_sign_ins, release_leases
from brevi.store.changes import BrokenRecordError, read_records
from brevi.store.copies import CopyFile
from brevi.store.damage import (
    DAMAGE_MARK,
    DATABASE,
    absence_of,
    fault_in,
    fault_of,
    filed_lengths,
    has_had_database,
    way_back_without_copy,
)
from brevi.store.schema import migrate
from brevi.store.statements import execute_all
from brevi.system.files import sync_directory
from brevi.system.space import Reserve


@dataclass(frozen=True)
class Rebuilt:
    """What `rebuild_database` did."""

    copy: Path
    runs: int
    is_whole: bool  # no change since the copy is known to be lost
    unknown_runs: list[str]  # those that have a folder and no row
    set_aside: Path | None  # the folder that now has the damaged files


def rebuild_database(home: Path) -> Rebuilt:
    """Replace a damaged database, and keep its files. The caller holds the home's lock."""
    if absence_of(home / DATABASE) and not has_had_database(home):
        raise InvalidError(f"{home} has no database to rebuild; to restore a backup, name its file.")
    if not fault_of(home / DATABASE):
        raise ConflictError(f"{home / DATABASE} is sound, so it is left alone; to restore a backup, name its file.")
    Reserve(home).remove()  # a killed host leaves it, and the room may be needed here
    copy = newest_sound_copy(home)
    if copy is None:
        raise InvalidError(f"{home} has no sound automatic copy; {way_back_without_copy(home)}")
    with tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as scratch:
        draft = Path(scratch, DATABASE)
        shutil.copy(copy.path, draft)
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            is_whole = _replay(home, copy, database)
            release_leases(database)
            if not is_whole:
                end_sign_ins(database)
            if fault := fault_in(database):
                raise InvalidError(f"The database that was rebuilt in {home} {fault}; check the disk, then try again.")
            run_ids = filed_lengths(database).keys()
        os.sync()
        set_aside = _set_aside(home)
        draft.replace(home / DATABASE)
    (home / DAMAGE_MARK).unlink(missing_ok=True)
    sync_directory(home)
    unknown_runs = sorted({folder.name for folder in home.glob("runs/*/")} - run_ids)
    return Rebuilt(copy.path, len(run_ids), is_whole, unknown_runs, set_aside)


def newest_sound_copy(home: Path) -> CopyFile | None:
    return next((copy for copy in reversed(copies.list_copies(home)) if not fault_of(copy.path)), None)


def _replay(home: Path, copy: CopyFile, database: sqlite3.Connection) -> bool:
    """Apply the changes that followed a copy. Returns False if some are lost.

    A change holds whole rows, so those after a gap still apply.
    """
    recorded, limit = copies.backlog(home, copy)
    # The changes that followed the copy from before a migration are deleted once enough newer copies exist.
    is_whole = recorded < copies.MAX_OVERRUN * limit and copy in copies.list_copies(home)[-copies.KEPT_COPIES :]
    migrate(database, copy.path, copy.version)
    for file in copies.changes_after(home, copy):
        migrate(database, file.path, file.version)
        with database:
            database.execute("BEGIN")
            try:
                for statements in read_records(file.path):
                    execute_all(database, statements, is_replay=True)
            except BrokenRecordError:
                is_whole = False
    return is_whole


def _set_aside(home: Path) -> Path | None:
    """Move the database's files to a folder of their own. Its WAL must not be applied to the new one."""
    paths = [path for suffix in ("", "-wal", "-shm") if (path := home / f"{DATABASE}{suffix}").exists()]
    if not paths:
        return None
    (home / "damaged").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=home / "damaged", prefix=time.strftime("%Y%m%d-%H%M%S-")))
    for path in paths:
        path.replace(folder / path.name)
    sync_directory(home)
    return folder
