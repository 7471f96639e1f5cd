"""Finding damage in a home's database and logs, and naming the way back."""

import sqlite3
from contextlib import closing
from pathlib import Path

from brevi.protocol.errors import UnavailableError

DATABASE = "brevi.db"
COPIES = "copies"
# Left by a host that met damage. A service manager starts the next host at once, and that one must not work on.
DAMAGE_MARK = "damage.found"


class DamagedDatabaseError(UnavailableError):
    """A home's database is corrupt, empty or missing. The message names the way back."""

    def __init__(self, home: Path, fault: str) -> None:
        if any(home.glob(f"{COPIES}/*.db")):
            way_back = "stop the host if it runs, then run `brevi restore` to rebuild it from its automatic copy."
        else:
            way_back = f"it has no automatic copy, so {way_back_without_copy(home)}"
        super().__init__(f"{home / DATABASE} {fault}; {way_back}")


def way_back_without_copy(home: Path) -> str:
    return (
        f"move {home} away, then run `brevi restore FILE` with a backup. "
        "With no backup, start anew; tickets that still have their label will run again."
    )


def connect_existing(path: Path) -> sqlite3.Connection:
    """A connection that makes no file where there is none, and migrates nothing.

    It is not read-only, because SQLite then leaves CHECK constraints out of its integrity check.
    """
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None)


def is_corruption(error: sqlite3.Error) -> bool:
    """Does this error speak of the file's content, rather than of the disk or a statement?"""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def absence_of(path: Path) -> str | None:
    """Whether a database is missing or empty, in words. It opens nothing, as SQLite would delete the file's WAL."""
    if not path.exists():
        return "is missing"
    return None if path.stat().st_size else "is empty"


def fault_of(path: Path) -> str | None:
    """What is wrong with a database file, as in "is empty", or None. It reads the whole file."""
    if absence := absence_of(path):
        return absence
    with closing(connect_existing(path)) as database:
        return fault_in(database)


def fault_in(database: sqlite3.Connection) -> str | None:
    """`fault_of`, for a database that is open."""
    try:
        (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        (version,) = database.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        # A plain error comes from an index on a row's JSON, when that is no longer JSON.
        if is_corruption(error) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
            return f"is damaged ({error})"
        raise
    if verdict != "ok":
        return f"is damaged ({verdict.splitlines()[-1]})"
    return None if version else "is empty"


def has_had_database(home: Path) -> bool:
    """Does the home show that a host has stored something? Not so a new one, a worker's or the TypeScript brevi's."""
    if any(home.glob(f"{COPIES}/*.db")):
        return True
    return any(home.glob("runs/*/")) and not any(home.glob("runs/*/run.json"))


def require_no_known_damage(home: Path) -> None:
    """Refuse a home that has lost its database, or whose last host found damage that is still there."""
    path = home / DATABASE
    if absence := absence_of(path):
        if has_had_database(home):
            raise DamagedDatabaseError(home, f"{absence}, though this home has been used")
    elif (home / DAMAGE_MARK).exists() and (fault := fault_of(path)):
        raise DamagedDatabaseError(home, fault)
    (home / DAMAGE_MARK).unlink(missing_ok=True)


def filed_lengths(database: sqlite3.Connection) -> dict[str, int]:
    """Each run, with the committed length of its log's file."""
    sql = "SELECT id, coalesce(bytes - length(tail), 0) FROM runs LEFT JOIN logs ON run_id = id"
    return dict(database.execute(sql))


def short_logs(home: Path, lengths: dict[str, int]) -> list[str]:
    """The runs whose log has lost committed lines. A run whose whole folder was deleted, to free space, is not one."""
    runs = home / "runs"
    short = []
    for run_id, length in lengths.items():
        try:
            is_short = length > 0 and (runs / run_id / "events.jsonl").stat().st_size < length
        except FileNotFoundError:
            is_short = (runs / run_id).exists()
        if is_short:
            short.append(run_id)
    return short


def describe_short_logs(home: Path, run_ids: list[str]) -> str:
    """A sentence that names the runs of `short_logs`, and what to do about them."""
    named = ", ".join(run_ids[:3]) + (f" and {len(run_ids) - 3:,} more" if len(run_ids) > 3 else "")
    return (
        f"In {home / 'runs'}, events.jsonl is cut short for {named}; "
        "unzip that file from an earlier backup, or delete the finished run's folder to accept the loss."
    )
