"""A host's state as one zip file. Making one needs no help from the host, and may overlap any load."""

import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from brevi.protocol.errors import ConflictError, InvalidError
from brevi.store.schema import open_database
from brevi.system.files import sync_directory

DATABASE = "brevi.db"
# The rest of a home is its worker's, or belongs to one launch.
HOST_FILES = ("config.json", "fleet.json", "fleet.pem", "borrowed.json", "evidence.key", "r2.pending")
HOST_FOLDERS = ("images", "ccusage")


def write_backup(home: Path, target: Path) -> int:
    """Write the home's state to the zip file `target`. Returns how many runs it holds."""
    if not (home / DATABASE).exists():
        raise InvalidError(f"{home} holds no state to back up; set BREVI_HOME to the host's home.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".brevi-backup-") as scratch:
        # The database comes first: whatever it names was on disk before it was committed.
        snapshot = Path(scratch, DATABASE)
        draft = Path(scratch, "backup.zip")
        logs = _snapshot(home / DATABASE, snapshot)
        draft.touch(mode=0o600)
        with draft.open("r+b") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                archive.write(snapshot, DATABASE)
                for run_id, size in logs.items():
                    _add(archive, home, home / "runs" / run_id / "events.jsonl", size)
                    _add_folder(archive, home, home / "runs" / run_id, but="events.jsonl")
                for name in HOST_FILES:
                    _add(archive, home, home / name)
                for name in HOST_FOLDERS:
                    _add_folder(archive, home, home / name)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    return len(logs)


def restore_backup(source: Path, home: Path) -> int:
    """Fill an empty home from a backup, and return how many runs that held. The caller holds the home's lock."""
    _require_vacant(home)
    with tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as folder:
        scratch = Path(folder)
        _unpack(source, scratch)
        runs = _prepare_database(scratch / DATABASE, source)
        os.sync()
        for name in (*HOST_FILES, *HOST_FOLDERS, "runs", DATABASE):
            if (scratch / name).exists():
                (scratch / name).chmod(0o700 if (scratch / name).is_dir() else 0o600)
                (scratch / name).replace(home / name)
    sync_directory(home)
    return runs


def _snapshot(path: Path, snapshot: Path) -> dict[str, int]:
    """Copy the live database. Returns each run's id with the committed length of its log's file."""
    try:
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(snapshot)) as copy:
            live.backup(copy)
            return dict(
                copy.execute("SELECT id, coalesce(bytes - length(tail), 0) FROM runs LEFT JOIN logs ON run_id = id")
            )
    except sqlite3.DatabaseError as error:
        raise InvalidError(f"Cannot copy {path} ({error}); check both disks.") from error


def _add_folder(archive: zipfile.ZipFile, home: Path, folder: Path, but: str = "") -> None:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / but and not path.name.startswith(".draft-"):
            _add(archive, home, path)


def _add(archive: zipfile.ZipFile, home: Path, path: Path, size: int = 2**62) -> None:
    """Add at most the first `size` bytes of a file. One that has gone meanwhile is left out."""
    name = str(path.relative_to(home))
    with suppress(FileNotFoundError), path.open("rb") as source, archive.open(name, "w", force_zip64=True) as entry:
        while block := source.read(min(size, 2**20)):
            size -= entry.write(block)


def _require_vacant(home: Path) -> None:
    for name in (DATABASE, "runs", *HOST_FILES, *HOST_FOLDERS):
        if (home / name).exists():
            raise ConflictError(f"{home} already has {name}; move that home away, or set BREVI_HOME to a new folder.")


def _unpack(source: Path, scratch: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(DATABASE)
            if sum(entry.file_size for entry in archive.infolist()) > shutil.disk_usage(scratch).free:
                raise InvalidError(f"{source} does not fit on the disk of {scratch.parent}; free some space.")
            archive.extractall(scratch)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise InvalidError(f"{source} is not a whole brevi backup; use a file that `brevi backup` wrote.") from error


def _prepare_database(path: Path, source: Path) -> int:
    """Upgrade a backup's database and void its leases. Returns how many runs it holds."""
    try:
        database = open_database(path)
    except InvalidError as error:
        raise InvalidError(str(error).replace(str(path), str(source))) from error
    with closing(database):
        # Their workers have since discarded frames that this database never saw. With no worker, the host requeues.
        database.execute("UPDATE leases SET worker_id = '' WHERE ending IS NULL")
        return int(database.execute("SELECT count(*) FROM runs").fetchone()[0])
