"""Finding runs by state and by words, newest first. `run_words` is the full-text index, by each run's position."""

from collections.abc import Sequence

import trio

from brevi.protocol.management.dashboard import RunFilter
from brevi.store.store import Store, Table
from brevi.store.tables import run_sets
from brevi.store.tables.run_sets import IS_SHOWN, newest_positions
from brevi.store.tables.runs import IS_LISTED

WINDOW_ROWS = 2000
CONDITIONS: dict[RunFilter, str] = {
    "all": IS_SHOWN,
    "active": "NOT finished",
    "review": f"pr_state IN ('open', 'draft') AND finished AND {IS_SHOWN}",
    "completed": f"json_extract(body, '$.status') = 'completed' AND {IS_SHOWN}",
    "failed": f"json_extract(body, '$.status') = 'failed' AND {IS_SHOWN}",
    "archived": f"NOT {IS_SHOWN}",
}
# Where the runs of each kind are looked for.
_SETS: dict[RunFilter, Sequence[str]] = {
    "all": run_sets.SHOWN,
    "active": [run_sets.UNFINISHED],
    "review": [run_sets.WITH_OPEN_PULL],
    "completed": [run_sets.SHOWN_COMPLETED],
    "failed": [run_sets.SHOWN_FAILED],
    "archived": [run_sets.EVERY_RUN],
}

WORDS = Table[tuple[int, str]](upsert="REPLACE INTO run_words (rowid, words) VALUES (?, ?)", to_row=lambda row: row)


def indexed_through(store: Store) -> int:
    """The position of the newest run that the index has."""
    rows = store.query("SELECT rowid FROM run_words ORDER BY rowid DESC LIMIT 1")
    return rows[0][0] if rows else 0


def runs_after(store: Store, position: int, limit: int) -> list[tuple[int, str]]:
    """The positions and ids of the next runs."""
    return store.query("SELECT position, id FROM runs WHERE position > ? ORDER BY position LIMIT ?", position, limit)


def position_of(store: Store, run_id: str) -> int | None:
    rows = store.query("SELECT position FROM runs WHERE id = ?", run_id)
    return rows[0][0] if rows else None


async def search_runs(
    store: Store, kind: RunFilter, match: str, before: int | None, limit: int
) -> list[tuple[int, bytes]]:
    """The position and JSON of each run of a kind that answers the FTS5 query `match`, if there is one.

    Candidates are read a window at a time, so a long search holds nothing up.
    """
    await store.caught_up()
    is_any_run = bool(match) and kind == "all"  # words find a run even in the archive
    condition = "1" if is_any_run else CONDITIONS[kind]
    sets = [run_sets.EVERY_RUN] if is_any_run else _SETS[kind]
    rows: list[tuple[int, bytes]] = []
    size = limit  # most often the first few are all of the kind
    while len(rows) < limit and (candidates := _candidates(store, sets, match, before or 2**62, size)):
        sql = f"""
            SELECT position, CAST(body AS BLOB) FROM runs WHERE position IN (SELECT value FROM json_each(?))
            AND {IS_LISTED} AND {condition} ORDER BY position DESC LIMIT ?
        """
        rows += store.query(sql, str(candidates), limit - len(rows))
        before = candidates[-1]
        size = WINDOW_ROWS
        await trio.lowlevel.checkpoint()
    return rows


def _candidates(store: Store, sets: Sequence[str], match: str, before: int, limit: int) -> list[int]:
    """The next positions worth reading. The words are looked for only from the sets' next run on."""
    positions = newest_positions(store, sets, before, 1 if match else limit)
    if not (match and positions):
        return positions
    sql = "SELECT rowid FROM run_words WHERE run_words MATCH ? AND rowid <= ? ORDER BY rowid DESC LIMIT ?"
    return [position for (position,) in store.query(sql, match, positions[0], limit)]
