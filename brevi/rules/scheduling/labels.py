"""What a ticket's labels choose. More people can label a ticket than should be able to name a program to run."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from brevi.protocol.work.runs import MAX_CANDIDATES
from brevi.rules.agents import AGENTS

_MODEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/@\[\]-]{0,99}")
_RACE_SIZES = {str(size) for size in range(1, MAX_CANDIDATES + 1)}


class LabelChoices(NamedTuple):
    """What the `agent:`, `model:` and `race:` labels ask for; or else the problem with them, as one sentence."""

    agent: str | None = None
    model: str | None = None
    race: int | None = None
    problem: str | None = None


def wants_plan(labels: Sequence[str]) -> bool:
    return "plan" in [label.strip().casefold() for label in labels]


def choices_of(labels: Sequence[str]) -> LabelChoices:
    return _choices_of(tuple(labels))


@lru_cache(maxsize=256)  # placing one run asks several times
def _choices_of(labels: tuple[str, ...]) -> LabelChoices:
    agents = {name.casefold() for name in _values(labels, "agent")}
    models = _values(labels, "model")
    if len(agents) > 1 or len(models) > 1:
        return LabelChoices(problem="The ticket's labels choose more than one agent or model; remove the spare ones.")
    if not agents <= AGENTS.keys():
        return LabelChoices(problem=f"The ticket's `agent:` label must name one of {', '.join(AGENTS)}.")
    if not all(map(_MODEL.fullmatch, models)):
        return LabelChoices(problem="The ticket's `model:` label must be a model's id, such as model:claude-sonnet-5.")
    sizes = _values(labels, "race")
    if len(sizes) > 1 or not sizes <= _RACE_SIZES:
        return LabelChoices(
            problem=f"The ticket's `race:` label must be one number up to {MAX_CANDIDATES}, such as race:3."
        )
    return LabelChoices(
        agent=next(iter(agents), None), model=next(iter(models), None), race=next(map(int, sizes), None)
    )


def _values(labels: Sequence[str], name: str) -> set[str]:
    """What follows the colon in each `name:value` label."""
    parts = (label.partition(":") for label in labels)
    return {value.strip() for key, colon, value in parts if colon and key.strip().casefold() == name}
