"""The `runs` and `logs` tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import Field, ValidationError

from brevi.protocol.base import Shape, explain
from brevi.protocol.dispatch import FollowUp, TicketComment
from brevi.protocol.errors import BreviError
from brevi.protocol.runs import Run, RunStatus
from brevi.protocol.tasks import RunOrder
from brevi.rules.run_states import FINISHED
from brevi.store.event_log import LogLength
from brevi.store.store import Store, Table

PAGE_ROWS = 500


class DamagedRunError(BreviError):
    pass


class Brief(Shape):
    """What the host keeps about a run beyond what it shows."""

    order: RunOrder = Field(default_factory=RunOrder)
    comments: list[TicketComment] = Field(default_factory=list)
    has_images: bool = False
    follow_up: FollowUp | None = None


@dataclass(slots=True, eq=False)
class RunRecord:
    run: Run
    brief: Brief
    log: LogLength = field(default_factory=LogLength)
    logged_status: RunStatus | None = None  # of the newest status event, if this process saw it


RUNS = Table[RunRecord](
    upsert="""
        INSERT INTO runs (id, ticket_id, identifier, finished, brief, body)
        VALUES (?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))
        ON CONFLICT (id) DO UPDATE SET finished = excluded.finished, brief = excluded.brief, body = excluded.body
    """,
    to_row=lambda record: (
        record.run.id,
        record.run.ticket.id,
        record.run.ticket.identifier,
        record.run.status in FINISHED,
        record.brief.to_json(),
        record.run.to_json(),
    ),
)
LOGS = Table[RunRecord](
    upsert="REPLACE INTO logs VALUES (?, ?, ?)",
    to_row=lambda record: (record.run.id, record.log.bytes, record.log.lines),
)


def load_run(store: Store, run_id: str) -> RunRecord | None:
    if record := store.staged(RUNS, run_id) or store.staged(LOGS, run_id):
        return record
    for brief, body in store.query("SELECT brief, body FROM runs WHERE id = ?", run_id):
        try:
            return RunRecord(Run.model_validate_json(body), Brief.model_validate_json(brief), log_length(store, run_id))
        except ValidationError as error:
            raise DamagedRunError(f"The stored run {run_id} is damaged ({explain(error)}).") from error
    return None


def log_length(store: Store, run_id: str) -> LogLength:
    """As committed."""
    rows = store.query("SELECT bytes, lines FROM logs WHERE run_id = ?", run_id)
    return LogLength(*rows[0]) if rows else LogLength()


def unfinished_run_ids(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM runs WHERE NOT finished ORDER BY position")]


def run_ids_named(store: Store, name: str) -> list[str]:
    """The newest run of the ticket called `name`, or else up to two runs whose ids start with it."""
    rows = store.query("SELECT id FROM runs WHERE identifier = ? ORDER BY position DESC LIMIT 1", name)
    rows = rows or store.query("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2", name, name + "\x7f")
    return [run_id for (run_id,) in rows]


def newest_runs(store: Store, limit: int | None, *, with_unfinished: bool = False) -> Iterator[list[bytes]]:
    """Pages of stored JSON, newest first. Each page is its own query, so a slow reader holds no snapshot."""
    before, left = 2**62, 2**62 if limit is None else limit
    select = "SELECT position, CAST(body AS BLOB) FROM runs WHERE position < ? {} ORDER BY position DESC LIMIT ?"
    while rows := store.query(select.format(""), before, min(PAGE_ROWS, left)):
        before, left = rows[-1][0], left - len(rows)
        yield [body for _, body in rows]
    while with_unfinished and (rows := store.query(select.format("AND NOT finished"), before, PAGE_ROWS)):
        before = rows[-1][0]
        yield [body for _, body in rows]
