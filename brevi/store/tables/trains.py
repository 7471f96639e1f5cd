"""The `trains` table, and the runs that a train is made from."""

from pydantic import Field

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.work.train import Train
from brevi.rules.train.knowledge import Knowledge
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body
from brevi.store.tables.run_sets import SHOWN_COMPLETED, WITH_OPEN_PULL
from brevi.store.tables.runs import IS_LISTED


class TrainRecord(Shape):
    """All that is kept of one repository's train. Losing it costs only time."""

    train: Train
    knowledge: Knowledge = Field(default_factory=Knowledge)
    landed: list[str] = Field(
        default_factory=empty_list
    )  # heads that were found in the base, whose runs cannot show that


TRAINS = Table[TrainRecord](
    upsert="REPLACE INTO trains VALUES (?, CAST(? AS TEXT))",
    to_row=lambda record: (record.train.id, record.to_json()),
)


def load_train(store: Store, repo: str) -> TrainRecord:
    """The repository's record, or an empty one if it has none or that is damaged."""
    rows = store.query("SELECT body FROM trains WHERE repo = ?", repo)
    record = read_body(TrainRecord, rows[0][0], f"train of {repo}") if rows else None
    return record or TrainRecord(train=Train(id=repo))


def unmerged_run_ids(store: Store, repo: str, limit: int) -> list[str]:
    """The repository's completed runs that may still be merged, each the last of its ticket, newest first."""
    sql = f"""
        SELECT id FROM runs NOT INDEXED
        WHERE position IN (
                SELECT position FROM {WITH_OPEN_PULL}
                UNION ALL SELECT position FROM {SHOWN_COMPLETED} AND pr_url IS NULL
            )
            AND json_extract(body, '$.ticket.repo') = ? AND json_extract(body, '$.status') = 'completed' AND {IS_LISTED}
            AND position = (SELECT max(position) FROM runs AS other WHERE other.ticket_id = runs.ticket_id)
            AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = ticket_id AND status IN ('done', 'cancelled'))
        ORDER BY position DESC LIMIT ?
    """
    return [run_id for (run_id,) in store.query(sql, repo, limit)]
