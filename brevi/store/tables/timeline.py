"""The `timeline` table."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from brevi.store.store import Store, Table
from brevi.store.tables.pages import json_list, where


class TimelineRow(NamedTuple):
    """One stored event."""

    position: int
    at: str
    type: str
    repo: str | None
    task_id: str | None
    run_id: str | None
    worker_id: str | None


@dataclass(frozen=True)
class EventFilter:
    """Which events a reader wants. A field that is None lets everything through."""

    types: list[str] | None = None
    repo: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    among_repos: list[str] | None = None


TIMELINE = Table[TimelineRow](
    upsert="INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?, ?)",
    delete="DELETE FROM timeline WHERE position <= ?",
    to_row=lambda entry: entry,
)


def last_position(store: Store) -> int:
    return store.query("SELECT max(position) FROM timeline")[0][0] or 0


def pruned_through(store: Store) -> int:
    """The position of the newest event that has been deleted, or 0."""
    return (store.query("SELECT min(position) FROM timeline")[0][0] or 1) - 1


def position_before(store: Store, moment: str) -> int:
    """The position of the last event earlier than `moment`, or 0 if none is left."""

    def time_of(position: int) -> str:
        return str(store.query("SELECT at FROM timeline WHERE position >= ? ORDER BY position LIMIT 1", position)[0][0])

    kept = range(pruned_through(store) + 1, last_position(store) + 1)
    earlier = bisect_left(kept, moment, key=time_of)
    return kept[earlier - 1] if earlier else 0


def entries(store: Store, wanted: EventFilter, after: int, through: int, limit: int) -> list[TimelineRow]:
    """The first matching events after one position and up to another."""
    clause, values = where(
        {
            "position > ?": after,
            "position <= ?": through,
            "type IN (SELECT value FROM json_each(?))": json_list(wanted.types),
            "repo = ?": wanted.repo,
            "task_id = ?": wanted.task_id,
            "run_id = ?": wanted.run_id,
            "(repo IS NULL OR repo IN (SELECT value FROM json_each(?)))": json_list(wanted.among_repos),
        }
    )
    rows = store.query(f"SELECT * FROM timeline WHERE {clause} ORDER BY position LIMIT ?", *values, limit)
    return [TimelineRow(*row) for row in rows]
