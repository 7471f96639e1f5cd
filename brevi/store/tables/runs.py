"""The `runs` and `logs` tables."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.errors import BreviError
from brevi.protocol.work.errands import ERRAND_PREFIX
from brevi.protocol.work.runs import PrState, Run
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.store.event_log import LogExtent
from brevi.store.statements import Row
from brevi.store.store import Store, Table
from brevi.store.tables.run_sets import SHOWN, SHOWN_FAILED

PAGE_ROWS = 100  # buffers of this size are reused, where larger ones are mapped afresh
IS_LISTED = f"ticket_id NOT GLOB '{ERRAND_PREFIX}*'"  # as SQL: the run is not an errand


class DamagedRunError(BreviError):
    """A stored run cannot be read."""


def _row_of(state: RunState) -> Row:
    run = state.run
    is_on_timers = not (run.archived_at or state.notes.stays_shown)
    return (
        run.id,
        run.ticket.id,
        run.ticket.identifier,
        state.is_finished,
        run.pr_url,
        run.pr_state,
        run.finished_at if is_on_timers else None,
        state.notes.to_json(),
        run.to_json(),
    )


_CHANGING = "finished, pr_url, pr_state, shown_since, notes, body"
RUNS = Table[RunState](
    upsert=f"""
        INSERT INTO runs (id, ticket_id, identifier, {_CHANGING})
        VALUES (?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))
        ON CONFLICT (id) DO UPDATE SET ({_CHANGING}) = (excluded.{_CHANGING.replace(", ", ", excluded.")})
    """,
    to_row=_row_of,
)
LOGS = Table[tuple[str, LogExtent]](  # a run's id, and its log
    upsert="REPLACE INTO logs VALUES (?, ?, ?, ?)",
    to_row=lambda entry: (entry[0], entry[1].size, entry[1].lines, entry[1].tail),
)
# A migration lists the runs whose `wait` and `need` the host must work out at its next start.
RUNS_TO_RELOAD = Table[str](
    upsert="INSERT OR IGNORE INTO runs_to_reload VALUES (?)",
    delete="DELETE FROM runs_to_reload WHERE id = ?",
    to_row=lambda run_id: (run_id,),
)


def load_run(store: Store, run_id: str) -> RunState | None:
    """The run, with any staged change, or None if there is none. Raises DamagedRunError."""
    if state := store.staged(RUNS, run_id):
        return state
    for notes, body in store.query("SELECT notes, body FROM runs WHERE id = ?", run_id):
        try:
            return RunState(Run.model_validate_json(body), RunNotes.model_validate_json(notes))
        except ValidationError as error:
            raise DamagedRunError(f"The stored run {run_id} is damaged ({explain(error)}).") from error
    return None


def run_ids_to_reload(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM runs_to_reload")]


def committed_log(store: Store, run_id: str) -> LogExtent:
    rows = store.query("SELECT bytes, lines, tail FROM logs WHERE run_id = ?", run_id)
    return LogExtent(*rows[0]) if rows else LogExtent()


def runs_with_tails(store: Store, after: str, limit: int) -> list[str]:
    """The ids, from `after` on, of runs whose last lines are only in the database."""
    sql = "SELECT run_id FROM logs WHERE tail != x'' AND run_id > ? ORDER BY run_id LIMIT ?"
    return [run_id for (run_id,) in store.query(sql, after, limit)]


def unfinished_run_ids(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM runs WHERE NOT finished ORDER BY position")]


def newest_runs_of_tickets_called(store: Store, identifier: str) -> list[tuple[str, str | None]]:
    """The id and repository of the newest run of each such ticket. Issues of two repositories can share a name."""
    sql = """
        SELECT id, json_extract(body, '$.ticket.repo'), max(position) FROM runs WHERE identifier = ?
        GROUP BY ticket_id ORDER BY 3
    """
    return [(run_id, repo) for run_id, repo, _ in store.query(sql, identifier)]


def run_ids_starting(store: Store, start: str) -> list[str]:
    """Up to two ids with this start, which is enough to tell whether it names one run."""
    rows = store.query("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2", start, start + "\x7f")
    return [run_id for (run_id,) in rows]


def newest_run_of(store: Store, ticket_id: str) -> str | None:
    rows = store.query("SELECT id FROM runs WHERE ticket_id = ? ORDER BY position DESC LIMIT 1", ticket_id)
    return rows[0][0] if rows else None


def tickets_with_open_pull(store: Store) -> list[str]:
    """The id of each ticket of which some run has an open pull request."""
    return [row[0] for row in store.query("SELECT ticket_id FROM runs WHERE pr_state IN ('open', 'draft')")]


def open_pull_of(store: Store, ticket_id: str) -> tuple[str, PrState] | tuple[None, None]:
    """The URL and state of the pull request of the ticket's newest run, if that is still open."""
    sql = "SELECT id, pr_url, pr_state FROM runs WHERE ticket_id = ? ORDER BY position DESC LIMIT 1"
    for run_id, *committed in store.query(sql, ticket_id):
        staged = store.staged(RUNS, run_id)  # that run may have ended a moment ago
        url, state = (staged.run.pr_url, staged.run.pr_state) if staged else committed
        if url and state in ("open", "draft"):
            return url, state
    return None, None


class ShownRun(NamedTuple):
    """What the archive's timers need to know of a finished run that is not archived."""

    run_id: str
    ticket_id: str
    source: str
    finished_at: str
    is_merged: bool


def shown_runs(store: Store, finished_before: str) -> list[ShownRun]:
    """The runs that finished before then and that the timers may archive, oldest first."""
    sql = """
        SELECT id, ticket_id, json_extract(body, '$.ticket.source'), shown_since, pr_state IS 'merged'
        FROM runs WHERE shown_since < ? ORDER BY shown_since
    """
    return [ShownRun(*row) for row in store.query(sql, finished_before)]


def runs_with_last_words(store: Store, source: str, finished_after: str) -> dict[str, str]:
    """By ticket of this source: its newest run, if that is shown and its agent has lately changed nothing."""
    sql = f"""
        SELECT ticket_id, id FROM runs AS run NOT INDEXED
        WHERE position IN (SELECT position FROM {SHOWN_FAILED}) AND shown_since > ?
        AND json_extract(body, '$.lastWords') IS NOT NULL AND json_extract(body, '$.ticket.source') = ?
        AND json_extract(body, '$.attempts[#-1].kind') IS NULL
        AND position = (SELECT max(position) FROM runs WHERE ticket_id = run.ticket_id)
    """
    return dict(store.query(sql, finished_after, source))


def newest_runs(
    store: Store, limit: int | None, *, with_unfinished: bool = False, with_archived: bool = True
) -> Iterator[list[bytes]]:
    """Pages of stored JSON, newest first. Each page is its own query, so a slow reader holds no snapshot."""
    before = 2**62
    left = 2**62 if limit is None else limit
    select = f"""
        SELECT position, CAST(body AS BLOB) FROM runs WHERE position < ?1 AND {IS_LISTED} {{}}
        ORDER BY position DESC LIMIT ?2
    """
    shown = " UNION ALL ".join(f"SELECT position FROM {each} AND position < ?1 AND {IS_LISTED}" for each in SHOWN)
    condition = "" if with_archived else f"AND position IN ({shown} ORDER BY position DESC LIMIT ?2)"
    while rows := store.query(select.format(condition), before, min(PAGE_ROWS, left)):
        before = rows[-1][0]
        left = left - len(rows)
        yield [body for _, body in rows]
    while with_unfinished and (rows := store.query(select.format("AND NOT finished"), before, PAGE_ROWS)):
        before = rows[-1][0]
        yield [body for _, body in rows]
