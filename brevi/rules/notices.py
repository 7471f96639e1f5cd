"""What a notice says about a run, a held queue or a day. Whether a person is needed is decided elsewhere."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from brevi.protocol.work.runs import Run
from brevi.protocol.work.waits import ForgeWait, RulesWait
from brevi.rules.lifecycle.change import Change

HELD = "Queue held"
ALL_CLEAR = "All clear"
DIGEST = "Daily digest"


class Notice(NamedTuple):
    """One thing to tell. Its title and its reason may hold anyone's words."""

    label: str  # brevi's own few words, such as "Plan to approve"
    reason: str
    path: str = "/"  # of its page in the dashboard
    ticket: str = ""  # the identifier, if it is about a run
    title: str = ""
    pull_url: str | None = None  # if its pull request is what needs a person


TEST_NOTICE = Notice("Test notice", "This is where brevi will say that a run needs a person.")


def notice_of(run: Run) -> Notice | None:
    """The run's need as a notice, if it has one."""
    if run.need is None:
        return None
    pull_url = run.pr_url if run.need.kind in ("review", "autopilot", "pull") else None
    return Notice(run.need.label, _reason_of(run), f"/runs/{run.id}", run.ticket.identifier, run.ticket.title, pull_url)


def is_told_by_alert(run: Run) -> bool:
    """Does the run wait for something that stops many runs at once? One alert speaks for them all."""
    is_parked = run.need is not None and run.need.kind == "access" and run.status == "waiting"
    return is_parked or isinstance(run.wait, RulesWait)


def ends_need(change: Change) -> bool:
    """Has the run's need been met, so that its next one is news even under the same label?

    A round of autopilot only interrupts a need: the pull request is the one that people already know of.
    """
    had_need = change.before is not None and change.before.run.need is not None
    return had_need and change.after.run.need is None and change.by.kind != "autopilot"


def digest_day(now: datetime, at: str) -> date:
    """The last day whose digest is due, by a local clock that shows `now`. `at` is a time such as "08:30".

    Only the clock's face counts. So a time that daylight saving skips is due at the jump, and none is due twice.
    """
    is_due_today = now.time() >= time.fromisoformat(at)
    return now.date() if is_due_today else now.date() - timedelta(days=1)


def digest_of(runs: Sequence[Run], holds: Sequence[str], yesterday_usd: float, today_usd: float) -> list[Notice]:
    """A summary, then what holds the queue, the runs that need a person, and the pull requests that are ready."""
    ready = [run for run in runs if run.need and run.need.kind == "review"]
    stuck = [run for run in runs if run.need and run.need.kind != "review"]
    summary = (
        f"Ready for review: {len(ready)}. Waiting for you: {len(stuck)}. "
        f"Spent: ${yesterday_usd:,.2f} yesterday, ${today_usd:,.2f} so far today."
    )
    held = [Notice(HELD, message) for message in holds]
    return [Notice(DIGEST, summary), *held, *filter(None, map(notice_of, stuck + ready))]


def _reason_of(run: Run) -> str:
    """Why the run has its need, in the words of whoever knows best."""
    kind = run.need.kind if run.need else None
    if kind == "question" and run.question:
        return run.question.text
    if kind == "approval" and run.awaiting == "plan" and run.plan:
        return run.plan.text
    if kind == "approval" and run.approval and not run.approval.is_weakened:
        return f"It changes what CI runs: {', '.join(run.approval.ci_files)}."
    if kind == "autopilot" and run.autopilot:
        return run.autopilot.gave_up or ""
    if kind == "pull":
        return "Its pull request cannot be merged as it is, and no round is under way."
    if kind in ("approval", "review"):
        return (run.proof.summary or f"Its proof is {run.proof.status}.") if run.proof else ""
    if stopped := [item.task_id for item in run.checklist or () if item.state == "stopped"]:
        return f"Retry {', '.join(stopped)}, or cancel the task to do without it."
    if isinstance(run.wait, ForgeWait):
        return run.wait.reason
    return run.error or run.queue_reason or ""
