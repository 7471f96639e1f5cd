"""A run's life: queued, preparing, running, finalizing, then completed, failed or cancelled."""

from typing import Literal

from brevi.protocol.frames import RunChanges
from brevi.protocol.runs import Run, RunAttempt, RunStatus, Ticket
from brevi.rules import approvals
from brevi.rules.costs import total_costs

Outcome = Literal["completed", "failed", "cancelled", "waiting"]

FINISHED: frozenset[RunStatus] = frozenset({"completed", "failed", "cancelled"})
EXECUTING: frozenset[RunStatus] = frozenset({"preparing", "running", "finalizing"})
RETRYABLE: frozenset[RunStatus] = frozenset({"failed", "cancelled", "waiting"})
MAX_INTERRUPTIONS = 5

# What a worker may set, and clear with null. The rest of a run is the host's.
_HANDLED_APART = {"attempts", "costs", "sandbox", "finished_at", "plan", "approval"}
_REPORTED_FIELDS = frozenset(RunChanges.model_fields) - _HANDLED_APART


def queue_order(ticket: Ticket, queued_at: str) -> tuple[int, str]:
    """Priority, then age."""
    return (ticket.priority or 5, ticket.created_at or queued_at)


def open_attempt(run: Run) -> RunAttempt | None:
    return run.attempts[-1] if run.attempts and run.attempts[-1].finished_at is None else None


def begin_attempt(run: Run, now: str, *, follow_up: bool) -> RunAttempt:
    attempt = RunAttempt(number=len(run.attempts) + 1, started_at=now, kind="follow-up" if follow_up else None)
    run.attempts.append(attempt)
    run.started_at = run.started_at or now
    return attempt


def apply_changes(run: Run, changes: RunChanges) -> None:
    for name in changes.model_fields_set & _REPORTED_FIELDS:
        setattr(run, name, getattr(changes, name))
    if changes.attempts:
        run.attempts = changes.attempts
    if changes.costs:
        run.costs, run.cost_totals = changes.costs, total_costs(changes.costs)
    if changes.sandbox:
        for name in changes.sandbox.model_fields_set - {"worker_id"}:
            setattr(run.sandbox, name, getattr(changes.sandbox, name))


def finish(run: Run, outcome: Outcome, now: str) -> None:
    run.status, run.queue_reason = outcome, None
    run.finished_at = None if outcome == "waiting" else now
    run.resume_at = run.resume_at if outcome == "waiting" else None
    if outcome in ("completed", "cancelled"):
        run.error = run.error_code = None
    if outcome == "completed" and not approvals.is_accepted(run):
        run.approval = None  # it was about a commit that the run has left behind
    if run.result:
        run.result.cost_totals = run.cost_totals
        run.result.pr_url = run.result.pr_url or run.pr_url
    if attempt := open_attempt(run):
        attempt.finished_at, attempt.error, attempt.limit = now, run.error, run.limit
        if not approvals.awaited(run):  # an attempt that ends at a person has no outcome
            attempt.outcome = "limit" if outcome == "waiting" else outcome


def reopen(run: Run, now: str) -> None:
    """Back to the queue for a new attempt. Costs, attempts and the pull request carry over.

    So does an approved commit that is still to be pushed, with its proof, and one that is not approved, for the agent
    to go on from. Any other approval is spent.
    """
    run.status, run.queued_at = "queued", now
    if not approvals.only_push_is_left(run):
        run.approval = approvals.pending(run)
        run.result = run.proof = run.refused_hosts = None
    run.limit = None
    clear_ending(run)


def clear_ending(run: Run) -> None:
    run.finished_at = run.resume_at = run.archived_at = run.error = run.error_code = None


def is_adoptable(run: Run) -> bool:
    """Did a lost worker get as far as pushing a commit that a person approved, or that is green and needs nobody?"""
    if approval := approvals.of_proof(run):
        return approval.approved_at is not None and approvals.is_on_branch(run, approval)
    proof, result = run.proof, run.result
    return bool(proof and result and proof.status == "green" and proof.commit == result.commit)
