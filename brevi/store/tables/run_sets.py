"""The sets of runs that stay small however long the history is, each as the SQL that follows `SELECT position FROM`.

Each has a partial index. Its condition is spelt as in the index, or SQLite would refuse to use that.
"""

from collections.abc import Sequence

from brevi.protocol.work.runs import RunStatus
from brevi.store.store import Store

IS_SHOWN = "json_extract(body, '$.archivedAt') IS NULL"


def _unarchived(status: RunStatus) -> str:
    return (
        f"runs INDEXED BY unarchived_runs WHERE finished AND {IS_SHOWN} AND json_extract(body, '$.status') = '{status}'"
    )


UNFINISHED = "runs INDEXED BY unfinished_runs WHERE NOT finished"
WITH_OPEN_PULL = "runs INDEXED BY runs_with_open_pull WHERE pr_state IN ('open', 'draft')"
SHOWN_COMPLETED = _unarchived("completed")
SHOWN_FAILED = _unarchived("failed")
SHOWN = (UNFINISHED, SHOWN_COMPLETED, SHOWN_FAILED, _unarchived("cancelled"))  # only a finished run is ever archived
EVERY_RUN = "runs WHERE 1"


def newest_positions(store: Store, sets: Sequence[str], before: int, limit: int) -> list[int]:
    """The last positions below `before` in any of the sets, which share no run. Newest first."""
    selects = " UNION ALL ".join(f"SELECT position FROM {each} AND position < ?1" for each in sets)
    return [position for (position,) in store.query(f"{selects} ORDER BY position DESC LIMIT ?2", before, limit)]
