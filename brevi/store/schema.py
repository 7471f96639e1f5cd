"""brevi.db and its numbered migrations."""

import sqlite3
from pathlib import Path

from brevi.protocol.errors import InvalidError

# Append only: `PRAGMA user_version` counts how many of these a database has had.
MIGRATIONS = [
    """
    CREATE TABLE runs (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        ticket_id TEXT NOT NULL,
        identifier TEXT NOT NULL COLLATE NOCASE,
        finished INTEGER NOT NULL,
        pr_url TEXT COLLATE NOCASE,
        pr_state TEXT,
        shown_since TEXT, -- when it finished, unless it is archived or exempt from the timers
        brief TEXT NOT NULL,
        body TEXT NOT NULL CHECK (json_valid(body))
    );
    CREATE INDEX runs_by_identifier ON runs (identifier);
    CREATE INDEX unfinished_runs ON runs (position) WHERE NOT finished;
    CREATE INDEX runs_by_ticket ON runs (ticket_id);
    CREATE INDEX runs_by_pull ON runs (pr_url) WHERE pr_url IS NOT NULL;
    CREATE INDEX runs_with_open_pull ON runs (position) WHERE pr_state IN ('open', 'draft');
    CREATE INDEX shown_runs ON runs (shown_since) WHERE shown_since IS NOT NULL;
    CREATE TABLE outbox (position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
    CREATE TABLE logs (run_id TEXT PRIMARY KEY, bytes INTEGER NOT NULL, lines INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE leases (
        id TEXT PRIMARY KEY,
        run_id TEXT NOT NULL,
        worker_id TEXT NOT NULL,
        issued_at TEXT NOT NULL,
        watermark INTEGER NOT NULL,
        cancelling INTEGER NOT NULL,
        ending TEXT
    ) WITHOUT ROWID;
    CREATE INDEX live_leases ON leases (id) WHERE ending IS NULL;
    CREATE TABLE tasks (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        status TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX tasks_by_status ON tasks (status, position);
    CREATE TABLE revisions (ticket_id TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE repo_failures (repo TEXT PRIMARY KEY, count INTEGER NOT NULL, base_commit TEXT) WITHOUT ROWID;
    """,
]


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
        database.executescript(f"BEGIN; {script}; PRAGMA user_version={number}; COMMIT")
