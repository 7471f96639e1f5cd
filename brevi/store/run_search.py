"""Finding runs by state and by words, newest first."""

import trio

from brevi.protocol.dashboard import RunFilter
from brevi.store.runs import IS_LISTED
from brevi.store.store import Store

WINDOW_ROWS = 2000
_SHOWN = "json_extract(body, '$.archivedAt') IS NULL"
CONDITIONS: dict[RunFilter, str] = {
    "all": _SHOWN,
    "active": "NOT finished",
    "review": f"pr_state IN ('open', 'draft') AND finished AND {_SHOWN}",
    "completed": f"json_extract(body, '$.status') = 'completed' AND {_SHOWN}",
    "failed": f"json_extract(body, '$.status') = 'failed' AND {_SHOWN}",
    "archived": f"NOT {_SHOWN}",
}
_MATCHES = (
    "instr(lower(id || ' ' || identifier || ' ' || json_extract(body, '$.ticket.title', '$.ticket.repo')), lower(?))"
)


async def search_runs(
    store: Store, kind: RunFilter, words: list[str], before: int | None, limit: int
) -> list[tuple[int, bytes]]:
    """The position and JSON of each match. The table is read a window at a time, so a long search holds nothing up."""
    await store.caught_up()
    [(end,)] = store.query("SELECT coalesce(max(position), 0) + 1 FROM runs")
    condition = " AND ".join([IS_LISTED, CONDITIONS[kind], *[_MATCHES] * len(words)])
    sql = f"""
        SELECT position, CAST(body AS BLOB) FROM runs WHERE position < ? AND position >= ? AND {condition}
        ORDER BY position DESC LIMIT ?
    """
    rows: list[tuple[int, bytes]] = []
    for top in range(min(before or end, end), 0, -WINDOW_ROWS):
        rows += store.query(sql, top, top - WINDOW_ROWS, *words, limit - len(rows))
        if len(rows) == limit:
            break
        await trio.lowlevel.checkpoint()
    return rows
