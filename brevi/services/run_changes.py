"""What a worker's patches and its completion do to a run."""

from brevi.protocol.frames import Patch, RunChanges, RunComplete
from brevi.protocol.runs import Plan
from brevi.rules import approvals, run_states
from brevi.rules.run_states import Outcome
from brevi.services.budgets import Budgets
from brevi.services.deliveries import Deliveries
from brevi.services.leases import Lease, Leases
from brevi.services.ledger import Ledger
from brevi.services.runs import Runs
from brevi.services.waits import CAUSES, Waits
from brevi.store.runs import RunRecord


class ChangeReports:
    def __init__(
        self, leases: Leases, runs: Runs, deliveries: Deliveries, budgets: Budgets, ledger: Ledger, waits: Waits
    ) -> None:
        self._leases = leases
        self._runs = runs
        self._deliveries = deliveries
        self._budgets = budgets
        self._ledger = ledger
        self._waits = waits

    def patch(self, lease: Lease, patch: Patch) -> None:
        record, brief = lease.record, lease.record.brief
        self._take(lease, patch, patch.spent_usd)
        if lease.purse.row.spent:
            self._waits.see_model_call(record)
        if patch.steered_through:
            brief.steered_through = max(brief.steered_through, min(patch.steered_through, len(brief.steering)))
        if patch.approval and not record.is_planning and not approvals.is_accepted(record.run):
            record.run.approval = approvals.asked_for(patch.approval)  # or a lost worker's run could be adopted
        if patch.result or patch.proof:
            self._deliveries.see_progress(record)
        # Only a run-complete ends a run, since only it is held until everything before it has landed.
        if patch.status in run_states.EXECUTING and patch.status and patch.status != record.run.status:
            self._runs.advance(record, patch.status)
        else:
            self._runs.save(record)

    def complete(self, lease: Lease, completion: RunComplete) -> None:
        record, run, brief = lease.record, lease.record.run, lease.record.brief
        self._take(lease, completion, None)
        if run.result and completion.artifacts:
            run.result.artifacts = completion.artifacts
        if brief.steering and completion.outcome == "completed" and not lease.worker.offers("steer"):
            brief.steered_through = brief.steering_offered  # such a worker confirms nothing
        self._leases.complete(lease)
        outcome = self._outcome(lease, completion)
        self._deliveries.conclude(record, "cancelled" if lease.row.cancelling and outcome == "waiting" else outcome)

    def complete_invalid(self, lease: Lease, problem: str) -> None:
        if not lease.row.ending:
            self._leases.complete(lease)
        if lease.record.run.status not in run_states.FINISHED:
            error = f"The worker's final report could not be used ({problem}); see the host's log, and retry."
            self._runs.fail(lease.record, "internal", error)

    def _take(self, lease: Lease, changes: RunChanges, spent_usd: float | None) -> None:
        run, costs = lease.record.run, lease.record.run.costs
        run_states.apply_changes(run, changes)
        if lease.record.is_planning:
            # Only a person approves a plan, and until then nothing is delivered or adopted.
            run.plan = Plan(text=changes.plan.text) if changes.plan else run.plan
            run.result = run.proof = None
        if run.result and run.result.race and not run.race:
            run.race = run.result.race
        if changes.costs:
            self._ledger.book(run, lease.worker.id, costs, changes.costs)
        self._budgets.count(lease.purse, spent_usd, changes.costs)

    def _outcome(self, lease: Lease, completion: RunComplete) -> Outcome:
        record = lease.record
        run = record.run
        reported = completion.outcome
        if record.is_planning:
            return self._outcome_of_planning(lease, reported)
        if run.errand:  # it delivers nothing, so there is nothing to approve
            return self._waits.decide(record, reported, lease.agent)
        is_asking = reported == "waiting" and completion.approval is not None and run.error_code not in CAUSES
        is_done = reported == "completed" or is_asking
        run.approval = approvals.after_attempt(run, completion.approval, record.brief.approved, is_done=is_done)
        if not (is_done and run.approval):
            return self._waits.decide(record, reported, lease.agent)
        _clear_trouble(record)
        return "waiting" if approvals.pending(run) else "completed"

    def _outcome_of_planning(self, lease: Lease, reported: Outcome) -> Outcome:
        record = lease.record
        run = record.run
        is_done = reported == "completed" or (reported == "waiting" and not (run.limit or run.error_code))
        if not is_done:
            return self._waits.decide(record, reported, lease.agent)
        if run.plan is None:
            run.error_code, run.error = "agent", "The worker was asked for a plan, and sent none; retry the run."
            return "failed"
        _clear_trouble(record)
        return "waiting"


def _clear_trouble(record: RunRecord) -> None:
    """Leave nothing that would make the run resume by itself."""
    run = record.run
    run.error = run.error_code = run.resume_at = record.brief.wait = None
