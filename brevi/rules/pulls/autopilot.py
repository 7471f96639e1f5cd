"""When a pull request gets another round, and when brevi gives up on it."""

from dataclasses import dataclass
from typing import get_args

from brevi.protocol.settings.config import AutopilotConfig, Config
from brevi.protocol.work.follow_ups import Cause, GivenUp
from brevi.protocol.work.pull_records import Post, PullRecord
from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle.state import FINISHED
from brevi.rules.pulls.defuse import defuse
from brevi.rules.pulls.markdown import code, plain
from brevi.rules.pulls.records import autopilot_of, is_given_up, is_ours, trial
from brevi.rules.run_names import name_in_advice
from brevi.rules.scheduling.allowances import room

CAUSES: tuple[Cause, ...] = get_args(Cause)
_WORDS_FOR: dict[Cause, str] = {
    "ci": "CI fails",
    "reviews": "there is new feedback",
    "conflicts": "the branch conflicts with its base",
}
_NAMES: dict[Cause, str] = {"ci": "failed CI", "reviews": "feedback", "conflicts": "conflicts"}


@dataclass(frozen=True)
class NewRound:
    """The decision to start a round, for these causes."""

    causes: list[Cause]


@dataclass(frozen=True)
class GiveUp:
    """The decision to leave these causes to a person."""

    stops: list[GivenUp]


def causes_to_watch(run: Run, pull: PullRecord, head: str, config: AutopilotConfig) -> set[Cause]:
    """The causes that could start a round on this head. `run` is the one that holds the pull request."""
    if run.status not in FINISHED or not autopilot_of(pull).enabled:
        return set()
    if not pull.heads:
        return set()  # brevi has never pushed to an imported pull request, so all its old comments would look new
    if not pull.is_open or (pull.state == "draft" and run.status == "completed"):
        return set()  # a person closed it, or took it back to a draft
    causes = {cause for cause in CAUSES if getattr(config, cause) and trial(cause, head) not in pull.declined}
    causes = {cause for cause in causes if not is_given_up(pull, cause)}
    if not any(attempt.outcome == "completed" for attempt in run.attempts):
        return causes & {"reviews"} if run.status == "failed" else set()  # the agent has done what it could alone
    return causes if is_ours(pull, head) else causes - {"ci"}


def decide(
    run: Run, pull: PullRecord, head: str, found: set[Cause], config: Config, spent_usd: float
) -> NewRound | GiveUp | None:
    """What to do about the causes that were found on this head. `spent_usd` is all that the ticket has cost."""
    watched = causes_to_watch(run, pull, head, config.autopilot)
    causes = [cause for cause in CAUSES if cause in found & watched]
    fresh = [cause for cause in causes if trial(cause, head) not in pull.tried]
    if not fresh:
        # On an earlier head of ours, the forge may just be behind.
        is_stuck = causes and (is_ours(pull, head) or head not in pull.heads)
        return _give_up(causes, "and a round for that changed nothing") if is_stuck else None
    rounds = autopilot_of(pull).rounds
    if rounds >= config.autopilot.max_rounds:
        had = "1 round" if rounds == 1 else f"{rounds} rounds"
        return _give_up(fresh, f"but it has had {had}, the most that autopilot.maxRounds allows")
    cap = config.budget.ticket_usd
    if not room(cap, spent_usd):
        return _give_up(fresh, f"but the ticket has spent its ${cap:,.2f} (budget.ticketUsd)")
    return NewRound(fresh)


def broken_merge(run: Run, pull: PullRecord, head: str) -> str:
    """What the agent is told if this head merges into its base, but fails the checks there. Otherwise nothing.

    That counts as a conflict. On a person's head it is left to them, as failed CI is.
    """
    again = run.proof.again if run.proof else None
    if again is None or again.status != "red" or again.head != head or not is_ours(pull, head):
        return ""
    return (
        "### The merge fails the checks\n\n"
        f"The base has moved to {code(again.base[:12])}. {plain(again.detail or '')} "
        "The branch is now on the moved base. Make the checks pass again, and keep what both sides meant to do."
    )


def describe(causes: list[Cause]) -> str:
    """The causes as the start of a sentence."""
    text = " and ".join(_WORDS_FOR[cause] for cause in causes)
    return text[0].upper() + text[1:]


def giving_up(run: Run, rounds: int, causes: list[Cause], reason: str) -> Post:
    """The comment that says what autopilot has stopped working on, and why."""
    name = name_in_advice(run.id, run.ticket.source, run.ticket.identifier)
    command = code(f"brevi autopilot {name} on")
    given_up = " and ".join(_NAMES[cause] for cause in causes)
    lead = f"**brevi's autopilot has stopped working on {given_up}.**"
    text = f"{lead} {reason}\n\nThat needs a person now. {command} lets it try again."
    return Post(key=f"gave-up-{rounds}-{'-'.join(causes)}", text=defuse(text))


def _give_up(causes: list[Cause], why: str) -> GiveUp:
    return GiveUp([GivenUp(cause=cause, reason=f"{describe([cause])}, {why}.") for cause in causes])
