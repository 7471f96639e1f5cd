"""What one pull request counts for in the statistics, and how those add up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from statistics import median
from typing import NamedTuple

from brevi.protocol.pull_log import PullLog
from brevi.protocol.runs import Run
from brevi.protocol.stats import Outcomes, Stats


class PullOutcome(NamedTuple):
    opened_at: str | None = None  # unset for a run that does not count
    repo: str | None = None
    model: str | None = None
    is_first_pass_green: bool | None = None
    # The rest are set once it is merged.
    was_edited: bool | None = None
    seconds_to_merge: int | None = None
    cost_usd: float | None = None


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


def outcome_of(run: Run, log: PullLog) -> PullOutcome:
    models = (run.cost_totals and run.cost_totals.by_model) or []
    model = max(models, key=lambda each: each.output_tokens).model if models else None
    outcome = PullOutcome(log.opened_at or run.created_at, run.ticket.repo, model, log.is_first_pass_green)
    if run.pr_state != "merged":
        return outcome
    seconds, cost = None, run.cost_totals.cost_usd if run.cost_totals else None
    if log.opened_at and log.merged_at:
        seconds = int((datetime.fromisoformat(log.merged_at) - datetime.fromisoformat(log.opened_at)).total_seconds())
    return outcome._replace(
        was_edited=log.was_edited if log.heads else None,
        seconds_to_merge=seconds,
        cost_usd=None if cost is None else cost + log.earlier_usd,
    )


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
