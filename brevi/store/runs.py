"""The `runs` and `logs` tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Field, ValidationError

from brevi.protocol.base import Shape, explain
from brevi.protocol.dispatch import TicketComment
from brevi.protocol.errands import ERRAND_PREFIX
from brevi.protocol.errors import BreviError
from brevi.protocol.follow_ups import FollowUp
from brevi.protocol.pull_log import Post, PullLog, Round
from brevi.protocol.runs import Approval, PrState, Run, RunStatus
from brevi.protocol.tasks import RunOrder
from brevi.protocol.usage import WaitCause
from brevi.rules.labels import wants_plan
from brevi.rules.outcomes import PullOutcome, outcome_of
from brevi.rules.run_states import FINISHED, Outcome
from brevi.store.event_log import Log
from brevi.store.store import Store, Table

PAGE_ROWS = 100  # buffers of this size are reused, where larger ones are mapped afresh
IS_LISTED = f"ticket_id NOT GLOB '{ERRAND_PREFIX}*'"  # as SQL: the run is not an errand


class DamagedRunError(BreviError):
    pass


class Wait(Shape):
    """What a parked run waits for."""

    cause: WaitCause
    agent: str
    credential: str | None = None  # a digest
    probes: int = 0  # how often in a row it has tried again in vain
    free_usd: float = 0  # of the day's budget, when it was parked


class Brief(Shape):
    """What the host keeps about a run beyond what it shows."""

    order: RunOrder = Field(default_factory=RunOrder)
    comments: list[TicketComment] = Field(default_factory=list)
    has_images: bool = False
    is_by_hand: bool = False
    follow_up: FollowUp | None = None
    pull: PullLog | None = None
    shares_pull: bool = False  # another run of the ticket holds the pull request's log
    round: Round | None = None  # of `follow_up`
    posts: tuple[Post, ...] = ()
    outcome: Outcome | None = None  # the worker's, while the pull request is still to be written
    approved: Approval | None = None  # the last commit that a person approved
    ticket_move: str | None = None  # the last ones made
    ticket_comment: str | None = None
    stays_shown: bool = False
    wait: Wait | None = None
    restarts: int = 0  # after usage limits, since a person last asked for it
    steering: tuple[str, ...] = ()  # numbered from 1
    steered_through: int = 0  # how many have reached the agent
    steering_offered: int = 0  # how many there were at the last dispatch
    comment_ids: tuple[str, ...] | None = None  # of the ticket's comments that the run has seen


@dataclass(slots=True, eq=False)
class RunRecord:
    run: Run
    brief: Brief
    log: Log = field(default_factory=Log)
    logged_status: RunStatus | None = None  # of the newest status event, if this process saw it
    delivery_note: str = ""

    @property
    def holds_pull(self) -> bool:
        return self.run.pr_url is not None and not self.brief.shares_pull

    @property
    def pull_log(self) -> PullLog:
        self.brief.pull = self.brief.pull or PullLog()
        return self.brief.pull

    @property
    def is_planning(self) -> bool:
        """Once there is a plan only its approval ends this, whatever becomes of the label."""
        if self.run.plan:
            return self.run.plan.approved_at is None
        return not self.brief.follow_up and (self.brief.order.plan_first or wants_plan(self.run.ticket.labels))


_CHANGING = (
    "finished, pr_url, pr_state, shown_since, brief, body, "
    "pr_opened_at, pr_repo, pr_model, pr_first_pass_green, pr_edited, pr_seconds_to_merge, pr_cost_usd"
)
RUNS = Table[RunRecord](
    upsert=f"""
        INSERT INTO runs (id, ticket_id, identifier, {_CHANGING})
        VALUES (?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET ({_CHANGING}) = (excluded.{_CHANGING.replace(", ", ", excluded.")})
    """,
    to_row=lambda record: (
        record.run.id,
        record.run.ticket.id,
        record.run.ticket.identifier,
        record.run.status in FINISHED,
        record.run.pr_url,
        record.run.pr_state,
        None if record.run.archived_at or record.brief.stays_shown else record.run.finished_at,
        record.brief.to_json(),
        record.run.to_json(),
        *(outcome_of(record.run, record.brief.pull or PullLog()) if record.holds_pull else PullOutcome()),
    ),
)
LOGS = Table[RunRecord](
    upsert="REPLACE INTO logs VALUES (?, ?, ?, ?)",
    to_row=lambda record: (record.run.id, record.log.size, record.log.lines, record.log.tail),
)


def load_run(store: Store, run_id: str) -> RunRecord | None:
    if record := store.staged(RUNS, run_id) or store.staged(LOGS, run_id):
        return record
    for brief, body in store.query("SELECT brief, body FROM runs WHERE id = ?", run_id):
        try:
            return RunRecord(
                Run.model_validate_json(body), Brief.model_validate_json(brief), committed_log(store, run_id)
            )
        except ValidationError as error:
            raise DamagedRunError(f"The stored run {run_id} is damaged ({explain(error)}).") from error
    return None


def committed_log(store: Store, run_id: str) -> Log:
    rows = store.query("SELECT bytes, lines, tail FROM logs WHERE run_id = ?", run_id)
    return Log(*rows[0]) if rows else Log()


def runs_with_tails(store: Store, after: str, limit: int) -> list[str]:
    sql = "SELECT run_id FROM logs WHERE tail != x'' AND run_id > ? ORDER BY run_id LIMIT ?"
    return [run_id for (run_id,) in store.query(sql, after, limit)]


def unfinished_run_ids(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM runs WHERE NOT finished ORDER BY position")]


def run_ids_named(store: Store, name: str) -> list[str]:
    """The newest run of the ticket called `name`, or else up to two runs whose ids start with it."""
    rows = store.query("SELECT id FROM runs WHERE identifier = ? ORDER BY position DESC LIMIT 1", name)
    rows = rows or store.query("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2", name, name + "\x7f")
    return [run_id for (run_id,) in rows]


def newest_run_of(store: Store, ticket_id: str) -> str | None:
    rows = store.query("SELECT id FROM runs WHERE ticket_id = ? ORDER BY position DESC LIMIT 1", ticket_id)
    return rows[0][0] if rows else None


def open_pull_of(store: Store, ticket_id: str) -> tuple[str, PrState] | tuple[None, None]:
    sql = "SELECT id, pr_url, pr_state FROM runs WHERE ticket_id = ? ORDER BY position DESC LIMIT 1"
    for run_id, *committed in store.query(sql, ticket_id):
        staged = store.staged(RUNS, run_id)  # that run may have ended a moment ago
        url, state = (staged.run.pr_url, staged.run.pr_state) if staged else committed
        if url and state in ("open", "draft"):
            return url, state
    return None, None


def runs_of_pull(store: Store, url: str, former_url: str) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM runs WHERE pr_url IN (?, ?)", url, former_url)]


def watched_pulls(store: Store, limit: int) -> dict[str, str | None]:
    """The newest open ones: each URL, with GitHub's id for it once that is known."""
    sql = """
        SELECT pr_url, json_extract(brief, '$.pull.nodeId') FROM runs
        WHERE pr_state IN ('open', 'draft') AND pr_opened_at IS NOT NULL ORDER BY position DESC LIMIT ?
    """
    return dict(store.query(sql, limit))


class Shown(NamedTuple):
    run_id: str
    ticket_id: str
    source: str
    finished_at: str
    is_merged: bool


def shown_runs(store: Store, finished_before: str) -> list[Shown]:
    """Those that the archive timers may hide, oldest first."""
    sql = """
        SELECT id, ticket_id, json_extract(body, '$.ticket.source'), shown_since, pr_state IS 'merged'
        FROM runs WHERE shown_since < ? ORDER BY shown_since
    """
    return [Shown(*row) for row in store.query(sql, finished_before)]


def newest_runs(
    store: Store, limit: int | None, *, with_unfinished: bool = False, with_archived: bool = True
) -> Iterator[list[bytes]]:
    """Pages of stored JSON, newest first. Each page is its own query, so a slow reader holds no snapshot."""
    before, left = 2**62, 2**62 if limit is None else limit
    select = f"""
        SELECT position, CAST(body AS BLOB) FROM runs WHERE position < ? AND {IS_LISTED} {{}}
        ORDER BY position DESC LIMIT ?
    """
    condition = "" if with_archived else "AND json_extract(body, '$.archivedAt') IS NULL"
    while rows := store.query(select.format(condition), before, min(PAGE_ROWS, left)):
        before, left = rows[-1][0], left - len(rows)
        yield [body for _, body in rows]
    while with_unfinished and (rows := store.query(select.format("AND NOT finished"), before, PAGE_ROWS)):
        before = rows[-1][0]
        yield [body for _, body in rows]
