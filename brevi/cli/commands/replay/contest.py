"""Having agents make the fixes from their messages, to compare them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brevi.cli.commands.replay.fixes import Fix
from brevi.cli.commands.replay.proving import MAX_NAMED_TESTS, show_miss
from brevi.cli.output.rows import listed
from brevi.cli.output.screen import Screen, Style, StyledText, one_line
from brevi.cli.output.words import dollars, duration, shortened
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.v1.tasks import Checkout
from brevi.rules.agents import AGENTS
from brevi.rules.scheduling.labels import choices_of

LABEL_CHARS = 32
# After one of these failures a contestant drops out, since its next attempt would end in the same way.
LASTING_FAILURES = ("login", "no-credit", "usage-limit", "daily-budget")
UNGRADED = "No test fails before this commit and passes with it, so no agent was called; see `brevi replay`."

_OUTCOMES: dict[str, tuple[str, Style]] = {
    "solved": ("✓ solved", "good"),
    "unsolved": ("✗ unsolved", "bad"),
    "ungraded": ("- not graded", "dim"),
    "error": ("! stopped", "warn"),
}


@dataclass(frozen=True)
class ReplayContestant:
    """One party to a comparison: an agent, an agent with a model, or a shell command."""

    agent: str
    model: str | None = None
    command: str | None = None  # of an `exec` agent

    @property
    def name(self) -> str:
        detail = self.model or self.command
        return f"{self.agent}:{detail}" if detail else self.agent


def line_up(
    agents: Sequence[str], models: Sequence[str], commands: Sequence[str], saved: AgentConfig
) -> list[ReplayContestant]:
    """The contestants that the flags name. An agent that is given models takes part only with those."""
    with_models = [_with_model(model, agents or [saved.command]) for model in models]
    plain = [ReplayContestant(agent) for agent in agents if all(agent != other.agent for other in with_models)]
    if not all(command.strip() for command in commands):
        raise InvalidError("--exec is empty; give it a shell command.")
    return [
        *dict.fromkeys([*plain, *with_models, *(ReplayContestant("exec", command=command) for command in commands)])
    ]


def _with_model(given: str, agents: Sequence[str]) -> ReplayContestant:
    """The contestant of one `--model [AGENT:]MODEL`."""
    agent, _, model = given.partition(":")
    if agent not in AGENTS:
        if len(agents) > 1:
            raise InvalidError(
                f"Several agents are given, so say whose model it is, as in --model {agents[0]}:{given}."
            )
        agent = agents[0]
        model = given
    if choices_of([f"model:{model}"]).problem:
        raise InvalidError(f'"{given}" is not a model\'s id; give one such as claude-sonnet-5 or codex:gpt-5.')
    return ReplayContestant(agent, model)


def without_own_programs(checkout: Checkout) -> Checkout:
    """The checkout, with the folders inside its working tree taken off PATH.

    Sandboxes see the folders on PATH, and such a one may hold an installed copy of the fix.
    """
    folders = (checkout.search_path or "").split(os.pathsep)
    outside = [folder for folder in folders if not Path(folder).resolve().is_relative_to(checkout.path)]
    return checkout.model_copy(update={"search_path": os.pathsep.join(outside) or os.defpath})


def result_of(fix: Fix, contestant: ReplayContestant, run: Json) -> Json:
    """One attempt, as `--json` prints it."""
    grade = run.get("grade", {})
    outcome = grade.get("outcome", "error")
    costs = run.get("costTotals")
    return {
        "commit": fix.commit,
        "subject": fix.subject,
        "agent": contestant.name,
        "outcome": outcome,
        "costUsd": costs.get("costUsd") if costs else 0,
        "seconds": round(grade.get("agentMs", 0) / 1000, 1),
        "cause": None if outcome == "solved" else UNGRADED if outcome == "ungraded" else _cause(run),
        "errorCode": run.get("errorCode"),
        "grade": grade or None,
        "runId": run["id"],
    }


def _cause(run: Json) -> str:
    reasons = [run["error"]] if "error" in run else []
    for field, verb in (("stillFailing", "Still failing"), ("broken", "Broken")):
        tests = run.get("grade", {}).get(field)
        if tests and tests["count"]:
            reasons.append(f"{verb}: {listed(tests['names'][:MAX_NAMED_TESTS], tests['count'])}.")
    return " ".join(reasons)


def totals_of(contestants: Sequence[ReplayContestant], results: list[Json]) -> list[Json]:
    """Each contestant's score, cost and time, as `--json` prints them."""
    totals = []
    for contestant in contestants:
        own = [result for result in results if result["agent"] == contestant.name]
        costs = [result["costUsd"] for result in own]
        totals.append(
            {
                "agent": contestant.name,
                "solved": sum(result["outcome"] == "solved" for result in own),
                "graded": sum(result["outcome"] in ("solved", "unsolved") for result in own),
                "costUsd": None if None in costs else round(sum(costs), 6),
                "seconds": round(sum(result["seconds"] for result in own), 1),
            }
        )
    return totals


def show_results(screen: Screen, results: list[Json], totals: list[Json]) -> None:
    rows: list[list[StyledText]] = [
        [
            (result["commit"][:7], "accent"),
            _label(result),
            _OUTCOMES[result["outcome"]],
            *_spent(result),
            result["subject"],
        ]
        for result in results
    ]
    screen.table(["Commit", "Agent", "Result", "Cost", "Time", "Subject"], rows)
    for miss in (result for result in results if result["cause"]):
        show_miss(screen, miss, _label(miss))
    screen.line()
    rows = [[(_label(total), "bold"), f"{total['solved']} of {total['graded']}", *_spent(total)] for total in totals]
    screen.table(["Agent", "Solved", "Cost", "Time"], rows)


def _label(result: Json) -> str:
    return "" if result.get("outcome") == "ungraded" else shortened(one_line(result["agent"]), LABEL_CHARS)


def _spent(result: Json) -> list[str]:
    return ["unknown" if result["costUsd"] is None else dollars(result["costUsd"]), duration(result["seconds"])]
