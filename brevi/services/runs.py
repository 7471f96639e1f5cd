"""Runs and their transitions. Unfinished runs are in memory; finished ones only on disk."""

import base64
import logging
import secrets
import time
from collections.abc import Callable

import trio

from brevi.protocol.errors import ConflictError, InvalidError, NotFoundError
from brevi.protocol.follow_ups import FollowUp
from brevi.protocol.pull_log import Round
from brevi.protocol.runs import ErrorCode, Run, RunSandbox, RunStatus, Ticket
from brevi.rules import approvals, run_states
from brevi.services.broadcast import Broadcast
from brevi.services.history import History
from brevi.store import runs as stored
from brevi.store.runs import RUNS, Brief, DamagedRunError, RunRecord
from brevi.store.store import Store
from brevi.system.clock import timestamp

log = logging.getLogger(__name__)


def random_letters(count: int) -> str:
    return base64.b32encode(secrets.token_bytes(count)).decode().lower()[:count]


class Runs:
    def __init__(self, store: Store, history: History, broadcast: Broadcast) -> None:
        self.unfinished: dict[str, RunRecord] = {}
        self.on_status: list[Callable[[RunRecord], None]] = []  # called in the transaction of the change
        self.on_errand_status: list[Callable[[RunRecord], None]] = []  # in its place, for an errand
        self.reopening: list[str] = []  # finished runs whose follow-up is being gathered
        self._by_ticket: dict[str, RunRecord] = {}
        self._store = store
        self._history = history
        self._broadcast = broadcast

    def restore(self) -> None:
        for run_id in stored.unfinished_run_ids(self._store):
            try:
                record = self.get(run_id)
            except DamagedRunError as error:
                log.error("%s It is left as it is, and will not run.", error)
            else:
                self._history.reconcile(record)
                self._track(record)
                if record.run.awaiting != approvals.awaited(record.run):  # an older brevi did not store it
                    record.run.awaiting = approvals.awaited(record.run)
                    self.save(record)

    def get(self, run_id: str) -> RunRecord:
        if record := self.unfinished.get(run_id) or stored.load_run(self._store, run_id):
            return record
        raise NotFoundError(f"There is no run {run_id}; `brevi runs` lists them.")

    def find(self, name: str) -> RunRecord:
        """By id, by the start of an id, or by its ticket's identifier."""
        try:
            return self.get(name)
        except NotFoundError:
            ids = stored.run_ids_named(self._store, name)
            if not ids:
                raise
        if len(ids) > 1:
            raise InvalidError(f"More than one run starts with {name}; give more of its id.")
        return self.get(ids[0])

    def of_ticket(self, ticket_id: str) -> RunRecord | None:
        """The ticket's one unfinished run."""
        return self._by_ticket.get(ticket_id)

    def require_idle(self, ticket: Ticket) -> None:
        if other := self.of_ticket(ticket.id):
            raise ConflictError(
                f"{ticket.identifier} already has the unfinished run {other.run.id}; wait or cancel it."
            )

    def create(self, ticket: Ticket, brief: Brief) -> RunRecord:
        self.require_idle(ticket)
        now = timestamp()
        run = Run(
            id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{random_letters(8)}",
            ticket=ticket,
            status="queued",
            sandbox=RunSandbox(provider="bwrap"),
            created_at=now,
            queued_at=now,
            errand=brief.order.errand.kind if brief.order.errand else None,
        )
        run.pr_url, run.pr_state = stored.open_pull_of(self._store, ticket.id)  # one pull request per ticket
        brief.shares_pull = run.pr_url is not None
        record = RunRecord(run, brief)
        self._track(record)
        self._announce(record)
        return record

    async def committed_copy(self, run_id: str) -> RunRecord:
        """The run as a crash could no longer undo it, which is all that the outside world may be told."""
        record, done = self.get(run_id), trio.Event()
        copy = RunRecord(record.run.model_copy(deep=True), record.brief.model_copy())
        self._store.after_commit(done.set)
        await done.wait()
        return copy

    def reopen(self, record: RunRecord, follow_up: tuple[FollowUp, Round] | None = None) -> None:
        self._revive(record)
        if follow_up:
            record.brief.follow_up, record.brief.round = follow_up
            record.run.approval = None  # a follow-up starts from the pull request's head
        run_states.reopen(record.run, timestamp())
        self._announce(record)

    def reopen_delivery(self, record: RunRecord) -> None:
        """A new attempt that keeps the worker's result, because only the host's part is left to do."""
        self._revive(record)
        run_states.clear_ending(record.run)
        run_states.begin_attempt(record.run, timestamp(), follow_up=record.brief.follow_up is not None)

    def move(self, record: RunRecord, status: RunStatus) -> None:
        """The host's own change of status, within the same attempt."""
        record.run.status = status
        self._announce(record)

    def advance(self, record: RunRecord, status: RunStatus) -> None:
        """A worker's progress. The worker sends the status event itself."""
        record.run.status = status
        self._status_changed(record)

    def finish(self, record: RunRecord, outcome: run_states.Outcome) -> None:
        run_states.finish(record.run, outcome, timestamp())
        record.brief.outcome = None
        if self._goes_on_for_steering(record):
            run_states.reopen(record.run, timestamp())
        elif outcome in run_states.FINISHED:
            del self.unfinished[record.run.id], self._by_ticket[record.run.ticket.id]
        self._announce(record)

    def fail(self, record: RunRecord, code: ErrorCode, error: str) -> None:
        record.run.error_code, record.run.error = code, error
        self.finish(record, "failed")

    def save(self, record: RunRecord) -> None:
        self._store.put(RUNS, record.run.id, record)
        if not record.run.errand:
            self._broadcast.send(lambda: b'{"type":"run-updated","run":%b}' % record.run.to_json())

    def _goes_on_for_steering(self, record: RunRecord) -> bool:
        """Only for a message newer than the attempt's dispatch, so that no message can make a run go round forever."""
        run, brief = record.run, record.brief
        if len(brief.steering) == brief.steered_through:
            return False
        is_late = len(brief.steering) > max(brief.steered_through, brief.steering_offered)
        if is_late and (run.status == "completed" or approvals.awaited(run)):
            self._history.note(record, "Steering came too late for this attempt, so another one takes it up.")
            return True
        if run.status != "waiting":
            fix = "" if run.status == "completed" else "; a retry delivers it"
            self._history.note(record, f"The last steering did not reach the agent{fix}.")
        return False

    def _revive(self, record: RunRecord) -> None:
        if record.run.errand:
            raise ConflictError(f"Run {record.run.id} was an errand of another command; give that command again.")
        if record.run.id not in self.unfinished:
            self.require_idle(record.run.ticket)
            self._history.reconcile(record)
            self._track(record)

    def _track(self, record: RunRecord) -> None:
        self.unfinished[record.run.id] = self._by_ticket[record.run.ticket.id] = record

    def _announce(self, record: RunRecord) -> None:
        self._status_changed(record)
        self._history.add_status(record)

    def _status_changed(self, record: RunRecord) -> None:
        record.run.awaiting = approvals.awaited(record.run)
        for callback in self.on_errand_status if record.run.errand else self.on_status:
            callback(record)
        self.save(record)
