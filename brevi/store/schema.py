"""brevi.db and its numbered migrations."""

import sqlite3
from pathlib import Path

from brevi.protocol.errors import InvalidError

# Never edit a released one: `PRAGMA user_version` counts how many of these a database has had.
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


def open_database(path: Path) -> sqlite3.Connection:
    """A connection that one thread at a time may use, on an up-to-date database."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        _migrate(database, path)
    except BaseException as error:
        database.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise InvalidError(f"Cannot open {path} ({error}); check the disk, or restore a backup.") from error
        raise
    return database


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise InvalidError(f"{path} was written by a newer brevi; upgrade this one.")
    database.execute("PRAGMA journal_mode=WAL")
    database.execute("PRAGMA synchronous=FULL")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        database.executescript(f"BEGIN; {script.read_text()}\n; PRAGMA user_version={number}; COMMIT")
