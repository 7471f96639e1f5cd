"""What a run waits for, and whether it needs a person. Every door shows what is decided here."""

from brevi.protocol.work.runs import ErrorCode, PullTrouble, Run
from brevi.protocol.work.waits import (
    ApprovalWait,
    BudgetWait,
    CreditWait,
    ForgeWait,
    LimitWait,
    LoginWait,
    Need,
    OutageWait,
    QuestionWait,
    QueueWait,
    RulesWait,
    SubTasksWait,
    Wait,
    WorkerWait,
)
from brevi.rules.lifecycle import approvals
from brevi.rules.lifecycle.state import FINISHED, Parking, RunState

_STOPS: dict[ErrorCode | None, str] = {
    "budget": "Budget reached",
    "daily-budget": "Daily budget reached",
    "login": "Login needed",
    "no-credit": "Out of credit",
    "red": "Checks failed",
    "red-on-base": "Checks fail on the base",
    "disk": "Too much disk",
    "conflict": "Conflict",
    "secret": "Secret in a commit",
}
_TROUBLES: dict[PullTrouble, str] = {"conflict": "Conflicts", "ci": "CI failed", "changes": "Changes requested"}


def with_needs(state: RunState) -> RunState:
    """The state with its run's `wait`, `awaiting` and `need` up to date."""
    run = state.run
    wait = _wait_of(state)
    awaiting = approvals.awaited(run) if state.stage == "asking" else None
    need = _need_of(run, wait)
    if wait == run.wait and awaiting == run.awaiting and need == run.need:
        return state
    return RunState(run.replace(wait=wait, awaiting=awaiting, need=need), state.notes)


def _wait_of(state: RunState) -> Wait | None:
    """What the run waits for. A wait that an event has set lasts only as long as the stage that it belongs to."""
    run = state.run
    match state.stage:
        case "asking" if subject := approvals.awaited(run):
            return QuestionWait() if subject == "question" else ApprovalWait(subject=subject)
        case "split":
            return SubTasksWait()
        case "parked" if outage := state.notes.outage:
            return OutageWait(
                dependency=outage.dependency, since=outage.since, until=run.resume_at, is_overdue=outage.is_overdue
            )
        case "parked" if state.notes.parking:
            return _wait_of_parking(state.notes.parking, run.resume_at)
        case "delivering" if isinstance(run.wait, ForgeWait):
            return run.wait
        case "queued" if isinstance(run.wait, QueueWait):
            return run.wait
    return None


def _wait_of_parking(parking: Parking, until: str | None) -> Wait:
    match parking.cause:
        case "usage-limit":
            return LimitWait(agent=parking.agent, until=until)
        case "login":
            return LoginWait(agent=parking.agent, until=until)
        case "no-credit":
            return CreditWait(agent=parking.agent, until=until)
        case "daily-budget":
            return BudgetWait(until=until)


def _need_of(run: Run, wait: Wait | None) -> Need | None:
    """What a person has to do about the run, if anything."""
    if run.archived_at or run.errand:
        return None
    if wait:
        return _need_of_wait(run, wait)
    if run.status not in FINISHED or run.pr_state == "merged":
        return None
    has_open_pull = run.pr_state in ("open", "draft")
    if has_open_pull and run.autopilot and run.autopilot.gave_up:
        return Need(kind="autopilot", label="Autopilot gave up", tone="warn")
    if run.status == "failed" and run.pr_state != "closed":  # whoever closed it has looked
        return Need(kind="failure", label=_STOPS.get(run.error_code, "Failed"), tone="bad")
    if run.status != "completed" or not has_open_pull:
        return None
    troubles = run.pr_troubles or ()
    if labels := [_TROUBLES[each] for each in troubles if each in _TROUBLES]:
        return Need(kind="pull", label=", ".join(labels), tone="bad")
    if run.proof and run.proof.again and run.proof.again.status == "red":
        return Need(kind="pull", label="Fails on today's base", tone="bad")
    if run.proof and run.proof.status == "weakened":
        return Need(kind="review", label="Weakened, accepted", tone="warn")
    if "re-review" in troubles:
        return Need(kind="review", label="To review again", tone="warn")
    if "unproven" in troubles:
        return Need(kind="review", label="Changed since its proof", tone="warn")
    return Need(kind="review", label="Ready for review", tone="good")


def _need_of_wait(run: Run, wait: Wait) -> Need | None:
    match wait:
        case QuestionWait():
            return Need(kind="question", label="Question to answer", tone="warn")
        case ApprovalWait(subject="plan"):
            return Need(kind="approval", label="Plan to approve", tone="warn")
        case ApprovalWait() if run.approval and run.approval.is_weakened:
            return Need(kind="approval", label="Weakened, to approve", tone="warn")
        case ApprovalWait():
            return Need(kind="approval", label="CI to approve", tone="warn")
        # A sub-task that fails or asks has a need of its own. Nothing else would tell of one that was stopped.
        case SubTasksWait() if any(item.state == "stopped" for item in run.checklist or ()):
            return Need(kind="failure", label="Sub-task stopped", tone="warn")
        case LoginWait() | CreditWait() | BudgetWait():
            return Need(kind="access", label=_STOPS[wait.kind], tone="warn")
        case LimitWait(until=None):
            return Need(kind="access", label="Usage limit, to retry", tone="warn")
        case RulesWait():
            return Need(kind="access", label="Rights or rules to mend", tone="warn")
        case WorkerWait():
            return Need(kind="access", label="Worker needed", tone="warn")
        case OutageWait(dependency="signing"):
            return Need(kind="access", label="Signing key needed", tone="warn")
        case OutageWait(is_overdue=True) | ForgeWait(is_overdue=True):
            return Need(kind="access", label="Down for over an hour", tone="warn")
        case ForgeWait(is_disconnected=True):
            return Need(kind="access", label="Account to reconnect", tone="warn")
    return None  # the wait ends by itself
