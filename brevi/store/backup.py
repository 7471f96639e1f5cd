"""A host's state as one zip file. Making one needs no help from the host, and may overlap any load."""

import io
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from brevi.protocol.errors import BreviError, ConflictError, InvalidError, UnavailableError
from brevi.store.copies import pin, reading, write_verified_copy
from brevi.store.damage import (
    COPIES,
    DATABASE,
    absence_of,
    describe_short_logs,
    fault_of,
    filed_lengths,
    has_had_database,
    short_logs,
)
from brevi.store.schema import migrate
from brevi.system.files import sync_directory

# The rest of a home is its worker's, or belongs to one launch.
HOST_FILES = (
    "config.json",
    "fleet.json",
    "fleet.pem",
    "borrowed.json",
    "evidence.key",
    "r2.pending",
    "token-origins.json",
)
HOST_FOLDERS = ("images", "ccusage")
# What zipfile raises for damage, which may also make an entry look encrypted or oddly compressed.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, UnicodeError)


class Contents(NamedTuple):
    """What a backup holds."""

    runs: int
    short_logs: list[str]  # the runs whose logs have lost committed lines


def write_backup(home: Path, target: Path) -> Contents:
    """Write a backup and read it back. Only then does it take the name `target`."""
    if absence_of(home / DATABASE) and not has_had_database(home):
        raise InvalidError(f"{home} holds no state to back up; set BREVI_HOME to the host's home.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".brevi-backup-") as scratch:
            # The database comes first: whatever it names was on disk before it was committed.
            snapshot = Path(scratch, DATABASE)
            lengths = _snapshot(home, snapshot)
            short = short_logs(home, lengths)
            if short and target.exists():
                raise ConflictError(f"{target} is kept, as it may hold more. {describe_short_logs(home, short)}")
            draft = Path(scratch, "backup.zip")
            _pack(home, snapshot, lengths, draft)
            _read_back(draft, target)
            draft.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        folder = target.parent.absolute()
        raise UnavailableError(
            f"Cannot back up {home} to {folder} ({error}); check both, and free some space or name another folder."
        ) from error
    sync_directory(target.parent)
    return Contents(len(lengths), short)


def restore_backup(source: Path, home: Path) -> Contents:
    """Unpack a backup and check it. Only then does it fill the home. The caller holds the home's lock."""
    _require_vacant(home)
    with tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as folder:
        scratch = Path(folder)
        _unpack(source, scratch)
        lengths = _prepare_database(scratch / DATABASE, source)
        os.sync()
        for name in (*HOST_FILES, *HOST_FOLDERS, "runs", DATABASE):
            if (scratch / name).exists():
                (scratch / name).chmod(0o700 if (scratch / name).is_dir() else 0o600)
                (scratch / name).replace(home / name)
    sync_directory(home)
    return Contents(len(lengths), short_logs(home, lengths))


def release_leases(database: sqlite3.Connection) -> None:
    """Take the live leases from their workers, so that the next host queues those runs again.

    The workers may have discarded frames that this database never saw.
    """
    database.execute("UPDATE leases SET worker_id = '' WHERE ending IS NULL")


def end_sign_ins(database: sqlite3.Connection) -> None:
    """End every session and invitation, since this database may not know which were ended or used."""
    database.execute("DELETE FROM sessions")
    uninvited = "json_remove(body, '$.invitationHash', '$.person.invitedUntil')"
    database.execute(f"UPDATE people SET body = {uninvited} WHERE json_valid(body)")


def _snapshot(home: Path, snapshot: Path) -> dict[str, int]:
    """Make a verified copy of the database. Returns each run, with the committed length of its log's file."""
    with reading(home) as live:
        pin(live)
        write_verified_copy(home, live, snapshot)
        return filed_lengths(live)


def _pack(home: Path, snapshot: Path, lengths: dict[str, int], draft: Path) -> None:
    draft.touch(mode=0o600)
    with draft.open("r+b") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(snapshot, DATABASE)
            for run_id, size in lengths.items():
                log = f"runs/{run_id}/events.jsonl"
                _add(archive, home, log, size)
                _add_folder(archive, home, f"runs/{run_id}", but=log)
            for name in HOST_FILES:
                _add(archive, home, name)
            for name in HOST_FOLDERS:
                _add_folder(archive, home, name)
        file.flush()
        os.fsync(file.fileno())


def _read_back(draft: Path, target: Path) -> None:
    """Read every entry of the archive, and compare it with its checksum."""
    with suppress(*_UNREADABLE), zipfile.ZipFile(draft) as archive:
        if archive.testzip() is None:
            return
    raise BreviError(f"The backup did not read back as it was written, so {target} is unchanged; check its disk.")


def _add_folder(archive: zipfile.ZipFile, home: Path, folder: str, but: str = "") -> None:
    """Add the files under one of the home's folders. Names are strings, as pathlib would take half of the time."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{home}/{folder}") as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            name = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                _add_folder(archive, home, name)
            elif entry.is_file() and name != but and not entry.name.startswith(".draft-"):
                _add(archive, home, name)


def _add(archive: zipfile.ZipFile, home: Path, name: str, size: int = 2**62) -> None:
    """Add at most the first `size` bytes of a file. One that has gone meanwhile is left out."""
    with (
        suppress(FileNotFoundError),
        io.FileIO(f"{home}/{name}") as source,
        archive.open(name, "w", force_zip64=True) as entry,
    ):
        while block := source.read(min(size, 2**20)):
            size -= entry.write(block)


def _require_vacant(home: Path) -> None:
    for name in (DATABASE, f"{DATABASE}-wal", COPIES, "runs", *HOST_FILES, *HOST_FOLDERS):
        if (home / name).exists():
            raise ConflictError(f"{home} already has {name}; move that home away, or set BREVI_HOME to a new folder.")


def _unpack(source: Path, scratch: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(DATABASE)
            if sum(entry.file_size for entry in archive.infolist()) > shutil.disk_usage(scratch).free:
                raise InvalidError(f"{source} does not fit on the disk of {scratch.parent}; free some space.")
            archive.extractall(scratch)
    except _UNREADABLE as error:
        raise InvalidError(f"{source} is not a whole brevi backup; use a file that `brevi backup` wrote.") from error


def _prepare_database(path: Path, source: Path) -> dict[str, int]:
    """Check a backup's database and bring it up to date. Returns each run, with the length of its log's file."""
    if fault := fault_of(path):
        raise InvalidError(f"The database in {source} {fault}; restore an earlier backup.")
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            migrate(database, source)
            release_leases(database)
            end_sign_ins(database)
            return filed_lengths(database)
    except sqlite3.OperationalError as error:
        home = path.parent.parent
        raise UnavailableError(f"Cannot restore {source} to {home} ({error}); check its disk for room.") from error
