"""A worker's claim on a run, which expires unless the worker renews it."""

import time
from dataclasses import dataclass
from functools import partial
from math import inf

import trio

from brevi.protocol.actors import HOST
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.worker.codec import Frame
from brevi.protocol.worker.dispatch import RunConfig, RunLease
from brevi.protocol.worker.frames import (
    RECEIPTS_FEATURE,
    Cancel,
    LeaseAck,
    LeaseLost,
    Receipt,
    ReceiptAck,
    Renewal,
    RunCompleteAck,
)
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import StopWorker
from brevi.rules.lifecycle.state import RunState
from brevi.rules.scheduling import orders
from brevi.rules.watermark import Watermark
from brevi.services.fleet.connection import WorkerConnection
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.money.budgets import Budgets, Reservation
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.leases import COMPLETED, LEASES, LeaseRow, live_leases, load_lease
from brevi.system.clock import timestamp
from brevi.system.ids import random_letters
from brevi.system.reactions import contained


@dataclass(eq=False)
class Lease:
    """One worker's claim on one run, with what the host keeps in memory about its reports."""

    row: LeaseRow
    worker: Worker
    order: Watermark[Frame]  # puts its frames in order
    durable: int  # the committed watermark, and so the most that may be acknowledged
    reservation: Reservation
    agent: AgentConfig | None = None  # as dispatched, if this process did that
    is_sent: bool = False
    told: tuple[WorkerConnection, RunConfig] | None = None  # the last renewal, and the connection that carried it
    accepted: bool = False
    was_turned_away: bool = False  # some of its frames came while the disk was full
    awaits_replay: bool = False
    unacked_bytes: int = 0
    artifact_bytes: int = 0
    expires_at: float = -inf  # on Trio's clock

    @property
    def run_id(self) -> str:
        return self.row.run_id

    @property
    def is_live(self) -> bool:
        return not self.row.ending and trio.current_time() < self.expires_at


class Leases:
    """Grants, renews, acknowledges and ends the leases. A run whose lease is lost is told so."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roster: Roster,
        runs: Runs,
        history: History,
        budgets: Budgets,
    ) -> None:
        self.live: dict[str, Lease] = {}
        self._by_run: dict[str, Lease] = {}
        self._store = store
        self._settings = settings
        self._roster = roster
        self._runs = runs
        self._history = history
        self._budgets = budgets
        self._alarm = trio.CancelScope()  # its deadline is no later than any lease's expiry

    def restore(self) -> None:
        """Take up the stored leases, each for a full term: the host's downtime is not held against a worker."""
        for row in live_leases(self._store):
            with contained(f"Restoring the lease of run {row.run_id}"):
                self._restore(row)
        for state in [*self._runs.unfinished.values()]:
            if state.notes.is_leased and state.id not in self._by_run:
                self._interrupt(state.id, "Its lease was not stored.", counts=True)
        self._budgets.finish_restoring()

    def see_change(self, change: Change) -> None:
        """Pass a cancel on to the run's worker."""
        lease = self._by_run.get(change.after.id)
        if lease and change.effect(StopWorker):
            self._cancel(lease)

    async def expire_forever(self) -> None:
        """End each lease when it expires. Renewals leave the alarm alone, so it often finds nothing to end."""
        while True:
            expiries = [lease.expires_at for lease in self.live.values() if not lease.row.ending]
            self._alarm = trio.CancelScope(deadline=min(expiries, default=inf))
            with self._alarm:
                await trio.sleep_forever()
            for lease in [*self.live.values()]:
                if not lease.is_live and not lease.row.ending:
                    self._expire(lease)

    def of_run(self, run_id: str) -> Lease | None:
        return self._by_run.get(run_id)

    def held_by(self, worker: Worker, lease_id: object) -> Lease | None:
        """The live lease of this id, if it is this worker's. The id comes off the wire, and may be anything."""
        lease = self.live.get(lease_id) if isinstance(lease_id, str) else None
        return lease if lease and lease.worker is worker and lease.is_live else None

    def grant(self, state: RunState, worker: Worker, agent: AgentConfig) -> Lease:
        """Stage a new lease of the run to the worker, with a reservation from the budgets."""
        # Ids that sort by time are stored side by side, so a commit of many leases rewrites few pages.
        lease_id = f"ls-{int(time.time()):x}{random_letters(12)}"
        row = LeaseRow(lease_id, state.id, worker.id, timestamp())
        self._store.put(LEASES, row.id, row)
        tell = partial(self._tell_allowance, row.id)
        has_credential = orders.has_any_credential(agent)
        reservation = self._budgets.open(row.id, state.run, has_credential=has_credential, tell=tell)
        # Such a worker counts for itself. The costs that it restores from a journal are an earlier lease's.
        reservation.row.is_metered = worker.has_feature(RECEIPTS_FEATURE)
        lease = self._hold(row, worker, reservation)
        lease.agent = agent
        return lease

    def terms(self, lease: Lease) -> RunLease:
        """The lease as its worker is told it: the time that is left, and what it may spend."""
        left = max(lease.expires_at - trio.current_time(), 0)
        return RunLease(
            id=lease.row.id,
            run_id=lease.row.run_id,
            issued_at=lease.row.issued_at,
            expires_at=timestamp(seconds_ahead=left),
            ttl_ms=int(left * 1000),
            allowance_usd=lease.reservation.allowance.usd,
            allowance_ends=lease.reservation.allowance.ends,
        )

    def reconcile(self, worker: Worker, claims: dict[str, str], *, registering: bool) -> None:
        """Settle the worker's claims, given as lease ids with run ids where known, against what it holds."""
        for lease_id in [held for held in worker.lease_ids if held not in claims]:
            # Between registrations, a dispatch may still be on its way.
            lease = self.held_by(worker, lease_id)
            if lease and (registering or lease.accepted):
                if not lease.accepted and worker.has_feature(RECEIPTS_FEATURE):
                    lease.is_sent = False  # had the dispatch arrived, there would be a claim or a receipt
                self.lose(lease, f"Worker {worker.enrolment.name} stopped working on it.", counts=lease.accepted)
        for lease_id, run_id in claims.items():
            if lease := self.held_by(worker, lease_id):
                lease.accepted = True
                self._renew(lease)
                if self._runs.get(lease.run_id).notes.is_cancelling:
                    worker.send(Cancel(lease_id=lease_id, run_id=lease.row.run_id))
                self.acknowledge(lease)
            else:
                self.tell_ending(worker, lease_id, run_id)

    def take_receipts(self, worker: Worker, receipts: list[Receipt]) -> None:
        """Count what these leases really spent, and end those that are live. It must come before `reconcile`."""
        for receipt in receipts:
            with contained(f"Taking the receipt of lease {receipt.lease_id}"):
                self._take_receipt(worker, receipt)
            self._store.after_commit(partial(worker.send, ReceiptAck(lease_id=receipt.lease_id)))

    def _take_receipt(self, worker: Worker, receipt: Receipt) -> None:
        lease = self.live.get(receipt.lease_id)
        if lease and lease.worker is worker:
            what = "handed it back." if receipt.is_clean else "stopped working on it."
            reason = f"Worker {worker.enrolment.name} {what}"
            self._budgets.count(lease.reservation, receipt.spent_usd, None)
            self._end(lease, reason)
            self._budgets.close(lease.reservation, may_have_spent=False)
            self._interrupt(lease.run_id, reason, counts=not receipt.is_clean)
            return
        row = load_lease(self._store, receipt.lease_id)
        if row is None:  # a terminal's, whose id only its own worker was told
            self._budgets.correct(receipt.lease_id, receipt.spent_usd)
        elif row.worker_id == worker.id and (difference := self._budgets.correct(row.id, receipt.spent_usd)):
            change = f"${abs(difference):,.2f} {'more' if difference > 0 else 'less'}"
            self._history.note(row.run_id, f"Its lost worker has said what it spent, so the budgets count {change}.")

    def record_progress(self, lease: Lease) -> None:
        """Stage the watermark, in the transaction of the frames it covers."""
        watermark = lease.order.applied
        lease.row.watermark = watermark
        self._store.put(LEASES, lease.row.id, lease.row)
        self._store.after_commit(lambda: setattr(lease, "durable", watermark), is_urgent=False)

    def acknowledge(self, lease: Lease) -> None:
        """Tell the worker how far its frames are on disk, once those that are staged have landed."""

        def send() -> None:
            if lease.is_live:
                terms = self.terms(lease)
                lease.worker.send(
                    LeaseAck(
                        lease_id=terms.id,
                        run_id=terms.run_id,
                        seq=lease.durable,
                        expires_at=terms.expires_at or "",
                        ttl_ms=terms.ttl_ms or 0,
                        allowance_usd=terms.allowance_usd,
                        allowance_ends=terms.allowance_ends,
                    )
                )

        lease.unacked_bytes = 0
        if self._store.error or lease.durable == lease.row.watermark:
            send()  # with a full disk the number stands still, and the lease lives on
        else:
            self._store.after_commit(send)

    def turn_away(self, lease: Lease) -> None:
        """Leave the lease's frames with its worker while the disk is full. A repeated ack later asks for a replay."""

        def ask_for_replay() -> None:
            lease.awaits_replay = False
            self.acknowledge(lease)
            self.acknowledge(lease)

        if not lease.awaits_replay:
            lease.was_turned_away = True
            lease.awaits_replay = True
            self._store.after_commit(ask_for_replay)

    def tell_ending(self, worker: Worker, lease_id: str, run_id: str) -> None:
        """Answer a worker that speaks of a lease it does not hold."""
        row = load_lease(self._store, lease_id)
        if row and row.worker_id == worker.id:
            if row.ending:
                self._send_ending(worker, row)
        elif run_id:
            worker.send(LeaseLost(lease_id=lease_id, run_id=run_id, reason="This host gave you no such lease."))

    def pass_on(self, lease: Lease, config: RunConfig) -> None:
        """Give the worker its run's credentials, if they are not those that this connection last carried."""
        connection = lease.worker.connection
        if connection and lease.is_sent and lease.told != (connection, config):
            lease.told = (connection, config)
            connection.send(Renewal(lease_id=lease.row.id, run_id=lease.row.run_id, config=config))

    def complete(self, lease: Lease) -> None:
        """End a lease whose worker has sent its last report."""
        self._end(lease, COMPLETED)
        self._budgets.close(lease.reservation, may_have_spent=False)

    def take_back(self, lease: Lease, reason: str) -> None:
        """End a lease whose worker turned the dispatch down. That counts as no interruption."""
        lease.is_sent = lease.accepted
        self.lose(lease, reason, counts=False)

    def lose(self, lease: Lease, reason: str, *, counts: bool = True) -> None:
        """End a lease that has had no last report. `counts` says whether that is held against the attempt."""
        self._end(lease, reason)
        if presumed := self._budgets.close(lease.reservation, may_have_spent=lease.is_sent):
            note = f"Its worker may have spent ${presumed:,.2f} more than it reported, so the budgets count that too."
            with contained(f"Noting the cost of run {lease.run_id}"):
                self._history.note(lease.run_id, note)
        self._interrupt(lease.run_id, reason, counts=counts)

    def _tell_allowance(self, lease_id: str) -> None:
        lease = self.live.get(lease_id)
        if lease and lease.is_sent:
            self.acknowledge(lease)

    def _hold(self, row: LeaseRow, worker: Worker, reservation: Reservation) -> Lease:
        """Put a new or restored lease in memory, and start its clock."""
        lease = Lease(row, worker, Watermark(row.watermark), durable=row.watermark, reservation=reservation)
        self.live[row.id] = lease
        self._by_run[row.run_id] = lease
        worker.lease_ids.append(row.id)
        self._renew(lease)
        if lease.expires_at < self._alarm.deadline:
            self._alarm.deadline = lease.expires_at
        self._roster.load_changed(worker)
        return lease

    def _renew(self, lease: Lease) -> None:
        fleet = self._settings.config.fleet
        expiry = trio.current_time() + fleet.heartbeat_timeout_seconds + fleet.reconnect_grace_seconds
        # Never earlier than before: the worker has been promised that time.
        lease.expires_at = max(expiry, lease.expires_at)

    def _expire(self, lease: Lease) -> None:
        with contained(f"Ending the lease of run {lease.run_id}"):
            self.lose(lease, f"Worker {lease.worker.enrolment.name} was out of touch until its lease expired.")

    def see_revoked(self, worker: Worker) -> None:
        for lease_id in [*worker.lease_ids]:
            self.lose(self.live[lease_id], f"Worker {worker.enrolment.name} was revoked.", counts=False)

    def _end(self, lease: Lease, ending: str) -> None:
        """Store how the lease ended, free its worker's slot, and tell the worker."""
        row = lease.row
        row.ending = ending
        row.watermark = lease.order.applied
        self._store.put(LEASES, row.id, row)
        del self.live[row.id]
        del self._by_run[row.run_id]
        lease.worker.lease_ids.remove(row.id)
        self._send_ending(lease.worker, row)
        self._roster.load_changed(lease.worker)

    def _send_ending(self, worker: Worker, row: LeaseRow) -> None:
        """Tell the worker how a lease ended. A completion is acknowledged only once it is on disk."""
        if row.ending == COMPLETED:
            self._store.after_commit(lambda: worker.send(RunCompleteAck(lease_id=row.id, run_id=row.run_id)))
        else:
            worker.send(LeaseLost(lease_id=row.id, run_id=row.run_id, reason=row.ending or ""))

    def _restore(self, row: LeaseRow) -> None:
        """Hold a stored lease again, or end it if its run or its worker is gone."""
        state = self._runs.unfinished.get(row.run_id)
        worker = self._roster.workers.get(row.worker_id)
        is_wanted = state is not None and state.notes.is_leased
        if state and is_wanted and worker:
            reservation = self._budgets.adopt(row.id, state.run, partial(self._tell_allowance, row.id))
            lease = self._hold(row, worker, reservation)
            lease.is_sent = True
            lease.accepted = row.watermark > 0
            return
        if not is_wanted:
            row.ending = "Its run could not be read."
        elif row.worker_id:
            row.ending = "Its worker is no longer enrolled."
        else:
            row.ending = "The host was restored from a backup."
        self._store.put(LEASES, row.id, row)
        if is_wanted:
            self._interrupt(row.run_id, row.ending, counts=True)

    def _cancel(self, lease: Lease) -> None:
        """Ask the worker to stop. If it cannot be asked, the lease ends at once."""
        if lease.worker.connection and lease.is_sent:
            lease.worker.send(Cancel(lease_id=lease.row.id, run_id=lease.run_id))
        else:
            self.lose(lease, "The run was cancelled while out of its worker's reach.", counts=False)

    def _interrupt(self, run_id: str, reason: str, *, counts: bool) -> None:
        """Tell the run that its lease is gone. A fault in that must not reach the worker's other leases."""
        with contained(f"Interrupting run {run_id}"):
            self._runs.apply(run_id, events.LeaseLost(reason, counts), HOST)
