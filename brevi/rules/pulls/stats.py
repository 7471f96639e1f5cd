"""Adding up the outcomes of pull requests."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

from brevi.protocol.stats import Outcomes, Stats


class Tally(NamedTuple):
    """The pull requests of one repository and model."""

    repo: str | None
    model: str | None
    pull_requests: int
    merged: int
    closed: int
    checked: int
    first_pass_green: int
    watched: int  # merged ones whose pushes brevi saw
    edited: int
    priced: int
    cost_usd: float
    seconds_to_merge: list[int]


def summarise(tallies: Sequence[Tally], days: int) -> Stats:
    return Stats(
        days=days,
        total=_add_up(None, tallies),
        repos=_grouped(tallies, lambda tally: tally.repo),
        models=_grouped(tallies, lambda tally: tally.model),
    )


def _grouped(tallies: Sequence[Tally], name_of: Callable[[Tally], str | None]) -> list[Outcomes]:
    groups: defaultdict[str | None, list[Tally]] = defaultdict(list)
    for tally in tallies:
        groups[name_of(tally)].append(tally)
    rows = [_add_up(name, group) for name, group in groups.items()]
    return sorted(rows, key=lambda row: (-row.pull_requests, row.name or ""))


def _add_up(name: str | None, tallies: Sequence[Tally]) -> Outcomes:
    def total(field: str) -> int:
        return sum(getattr(tally, field) for tally in tallies)

    settled = total("merged") + total("closed")
    seconds = [*chain.from_iterable(tally.seconds_to_merge for tally in tallies)]
    return Outcomes(
        name=name,
        pull_requests=total("pull_requests"),
        open=total("pull_requests") - settled,
        merged=total("merged"),
        closed=total("closed"),
        merge_rate=_ratio(total("merged"), settled),
        first_pass_green_rate=_ratio(total("first_pass_green"), total("checked")),
        edited_rate=_ratio(total("edited"), total("watched")),
        median_seconds_to_merge=median(seconds) if seconds else None,
        cost_per_merged_usd=_ratio(total("cost_usd"), total("priced")),
    )


def _ratio(part: float, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
