"""When a pull request gets another round, and when brevi gives up on it."""

from dataclasses import dataclass
from typing import get_args

from brevi.protocol.config import AutopilotConfig, Config
from brevi.protocol.follow_ups import Autopilot
from brevi.protocol.pull_log import Cause, PullLog
from brevi.protocol.runs import Run
from brevi.rules.allowances import room
from brevi.rules.pull_log import is_ours, trial
from brevi.rules.run_states import FINISHED

CAUSES: tuple[Cause, ...] = get_args(Cause)
TROUBLES: dict[Cause, str] = {
    "ci": "CI fails",
    "reviews": "there is new feedback",
    "conflicts": "the branch conflicts with its base",
}


@dataclass(frozen=True)
class Start:
    causes: list[Cause]


@dataclass(frozen=True)
class GiveUp:
    reason: str


def causes_to_watch(run: Run, log: PullLog, head: str, config: AutopilotConfig) -> set[Cause]:
    state = run.autopilot or Autopilot()
    # With no heads it was imported, and all its old comments would look new.
    if run.status not in FINISHED or not state.enabled or state.gave_up or not log.heads:
        return set()
    causes = {cause for cause in CAUSES if getattr(config, cause)}
    if run.pr_state not in ("open", "draft") or (run.pr_state == "draft" and run.status == "completed"):
        return set()  # a person closed it, or took it back to a draft
    if not any(attempt.outcome == "completed" for attempt in run.attempts):
        return causes & {"reviews"} if run.status == "failed" else set()  # the agent has done what it could alone
    return causes if is_ours(log, head) else causes - {"ci"}


def asks_for_work(body: str, verdict: str | None) -> bool:
    """An approval does not, nor does a command to some other tool."""
    return verdict != "approved" and not (body.startswith("/") and "\n" not in body and "/" not in body.split()[0][1:])


def decide(
    run: Run, log: PullLog, head: str, troubles: set[Cause], config: Config, spent_usd: float
) -> Start | GiveUp | None:
    causes = [cause for cause in CAUSES if cause in troubles & causes_to_watch(run, log, head, config.autopilot)]
    fresh = [cause for cause in causes if trial(cause, head) not in log.tried]
    if not fresh:
        # On another head than ours, GitHub may just be behind.
        is_stuck = causes and (is_ours(log, head) or head not in log.heads)
        return GiveUp(f"{describe(causes)}, and a round for that changed nothing.") if is_stuck else None
    most, cap = config.autopilot.max_rounds, config.budget.ticket_usd
    if (rounds := (run.autopilot or Autopilot()).rounds) >= most:
        had = f"{rounds} round{'s' * (rounds != 1)}"
        return GiveUp(f"{describe(fresh)}, but it has had {had}, the most that autopilot.maxRounds allows.")
    if not room(cap, spent_usd):
        return GiveUp(f"{describe(fresh)}, but the ticket has spent its ${cap:,.2f} (budget.ticketUsd).")
    return Start(fresh)


def describe(causes: list[Cause]) -> str:
    text = " and ".join(TROUBLES[cause] for cause in causes)
    return text[0].upper() + text[1:]
