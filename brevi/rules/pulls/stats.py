"""What one pull request counts for in the statistics, and adding those up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from brevi.protocol.management.stats import Outcomes, Stats
from brevi.protocol.work.pull_records import PullRecord
from brevi.protocol.work.runs import Run


class PullOutcome(NamedTuple):
    """The columns that `brevi stats` counts."""

    opened_at: str | None = None  # unset for one that does not count, as none of its runs can be read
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


def outcome_of(pull: PullRecord, runs: Sequence[Run]) -> PullOutcome:
    """How a pull request fared. It counts for the model that wrote most in its holder, and costs what all runs did."""
    holder = next((run for run in runs if run.id == pull.holder_id), None)
    if holder is None:
        return PullOutcome()
    models = (holder.cost_totals and holder.cost_totals.by_model) or []
    model = max(models, key=lambda each: each.output_tokens).model if models else None
    outcome = PullOutcome(pull.opened_at or holder.created_at, holder.ticket.repo, model, pull.is_first_pass_green)
    if pull.state != "merged":
        return outcome
    prices = [run.cost_totals.cost_usd for run in runs if run.cost_totals and run.cost_totals.cost_usd is not None]
    return outcome._replace(
        was_edited=pull.was_edited if pull.heads else None,
        seconds_to_merge=_seconds_to_merge(pull),
        cost_usd=sum(prices) if prices else None,
    )


def summarise(tallies: Sequence[Tally], days: int) -> Stats:
    """The statistics in all, by repository and by model."""
    return Stats(
        days=days,
        total=_add_up(None, tallies),
        repos=_grouped(tallies, lambda tally: tally.repo),
        models=_grouped(tallies, lambda tally: tally.model),
    )


def _seconds_to_merge(pull: PullRecord) -> int | None:
    if not (pull.opened_at and pull.merged_at):
        return None
    return int((datetime.fromisoformat(pull.merged_at) - datetime.fromisoformat(pull.opened_at)).total_seconds())


def _grouped(tallies: Sequence[Tally], name_of: Callable[[Tally], str | None]) -> list[Outcomes]:
    groups: defaultdict[str | None, list[Tally]] = defaultdict(list)
    for tally in tallies:
        groups[name_of(tally)].append(tally)
    rows = [_add_up(name, group) for name, group in groups.items()]
    return sorted(rows, key=lambda row: (-row.pull_requests, row.name or ""))


def _add_up(name: str | None, tallies: Sequence[Tally]) -> Outcomes:
    from statistics import median  # most hosts are seldom asked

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
