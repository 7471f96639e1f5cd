"""What one pull request counts for in the statistics."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from brevi.protocol.pull_records import PullRecord
from brevi.protocol.runs import Run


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


def outcome_of(pull: PullRecord, runs: Sequence[Run]) -> PullOutcome:
    """It counts for the model that wrote most in the run which holds it, and costs what all its runs did."""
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


def _seconds_to_merge(pull: PullRecord) -> int | None:
    if not (pull.opened_at and pull.merged_at):
        return None
    return int((datetime.fromisoformat(pull.merged_at) - datetime.fromisoformat(pull.opened_at)).total_seconds())
