"""Deleting the rows of the train's old errands. Each statement takes a JSON list of runs' ids as its key."""

import json

from brevi.protocol.work.errands import ERRAND_PREFIX
from brevi.store.store import Store, Table

_LISTED = "IN (SELECT value FROM json_each(?))"
_TABLES = [
    Table[None](upsert="", to_row=lambda _nothing: (), delete=statement)
    for statement in (
        f"DELETE FROM run_words WHERE rowid IN (SELECT position FROM runs WHERE id {_LISTED})",
        f"DELETE FROM leases WHERE run_id {_LISTED}",
        f"DELETE FROM logs WHERE run_id {_LISTED}",
        f"DELETE FROM runs WHERE id {_LISTED}",
    )
]


def finished_tries(store: Store, repo: str) -> list[str]:
    """The ids of a repository's finished `merge` errands, newest first. One whose log is still being filed waits."""
    sql = f"""
        SELECT id FROM runs INDEXED BY runs_by_ticket
        WHERE ticket_id GLOB '{ERRAND_PREFIX}*' AND finished
            AND json_extract(body, '$.errand') = 'merge' AND json_extract(body, '$.ticket.repo') = ?
            AND NOT EXISTS (SELECT 1 FROM logs WHERE run_id = id AND tail != x'')
        ORDER BY position DESC
    """
    return [run_id for (run_id,) in store.query(sql, repo)]


def delete_tries(store: Store, run_ids: list[str]) -> None:
    """Stage their deletion. The newest run must not be among them, or the next would take its position."""
    for table in _TABLES:
        store.put(table, json.dumps(run_ids), None)
