"""Turning a worker's patches and its last report into events of its run, and booking what they cost."""

from brevi.protocol.worker.frames import Patch, RunChanges, RunComplete
from brevi.rules.lifecycle import events
from brevi.services.fleet.breakers import Breakers
from brevi.services.fleet.leases import Lease, Leases
from brevi.services.fleet.waits import Waits
from brevi.services.money.budgets import Budgets
from brevi.services.money.ledger import Ledger
from brevi.services.runs.writer import Runs


class RunReports:
    """The reports of a lease that change its run."""

    def __init__(
        self, leases: Leases, runs: Runs, budgets: Budgets, ledger: Ledger, waits: Waits, breakers: Breakers
    ) -> None:
        self._leases = leases
        self._runs = runs
        self._budgets = budgets
        self._ledger = ledger
        self._waits = waits
        self._breakers = breakers

    def patch(self, lease: Lease, patch: Patch) -> None:
        """Apply a worker's progress. Any spending shows that a model has answered, which ends an earlier wait."""
        self._book(lease, patch, patch.spent_usd)
        state = self._runs.apply(lease.run_id, events.Progressed(patch), lease.worker.actor)
        if lease.reservation.row.spent and state.notes.parking:
            self._runs.apply(lease.run_id, events.ModelAnswered(), lease.worker.actor)

    def complete(self, lease: Lease, completion: RunComplete) -> None:
        """End the lease, and apply its last report with what the host makes of any limit in it."""
        self._book(lease, completion, None)
        self._leases.complete(lease)
        state = self._runs.get(lease.run_id)
        setback = self._breakers.judge(state, completion) or self._waits.judge(state, completion, lease.agent)
        self._runs.apply(lease.run_id, events.WorkerFinished(completion, setback), lease.worker.actor)

    def complete_invalid(self, lease: Lease, problem: str) -> None:
        """End a run whose last report could not be used."""
        if not lease.row.ending:
            self._leases.complete(lease)
        if self._runs.get(lease.run_id).notes.is_leased:
            error = f"The worker's final report could not be used ({problem}); see the host's log, and retry."
            self._runs.apply(lease.run_id, events.Faulted(error), lease.worker.actor)

    def _book(self, lease: Lease, report: RunChanges, spent_usd: float | None) -> None:
        if report.costs:
            run = self._runs.get(lease.run_id).run
            self._ledger.book(run, run.ticket.owner, lease.worker.id, run.costs, report.costs)
        self._budgets.count(lease.reservation, spent_usd, report.costs)
