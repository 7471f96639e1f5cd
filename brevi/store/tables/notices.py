"""The `notices_told` table, and the runs that a notice may be about."""

from typing import NamedTuple

from brevi.store.store import Store, Table
from brevi.store.tables.run_sets import SHOWN_FAILED, UNFINISHED, WITH_OPEN_PULL


class Told(NamedTuple):
    """What one URL last heard about one topic."""

    kind: str  # the URL's queue in the outbox
    topic: str
    words: str


_TOLD = Table[Told](
    upsert="REPLACE INTO notices_told VALUES (?, ?)",
    delete="DELETE FROM notices_told WHERE key = ?",
    to_row=lambda told: (f"{told.kind} {told.topic}", told.words),
)


def load_told(store: Store) -> list[Told]:
    rows = store.query("SELECT key, words FROM notices_told")
    return [Told._make([*key.split(" ", 1), words]) for key, words in rows]


def save_told(store: Store, kind: str, topic: str, words: str | None) -> None:
    """Stage what a URL has heard about a topic. None deletes the row."""
    store.put(_TOLD, f"{kind} {topic}", None if words is None else Told(kind, topic, words))


def ids_of_runs_in_need(store: Store) -> list[str]:
    """The runs that need a person, oldest first. Three indexes find all that can, so no other run is read."""
    sql = f"""
        SELECT id FROM runs WHERE json_extract(body, '$.need') IS NOT NULL AND position IN (
            SELECT position FROM {UNFINISHED}
            UNION SELECT position FROM {WITH_OPEN_PULL}
            UNION SELECT position FROM {SHOWN_FAILED}
        ) ORDER BY position
    """
    return [run_id for (run_id,) in store.query(sql)]
