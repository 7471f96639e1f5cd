"""What one pull request counts for in the statistics."""

from datetime import datetime
from typing import NamedTuple

from brevi.protocol.pull_log import PullLog
from brevi.protocol.runs import Run


class PullOutcome(NamedTuple):
    opened_at: str | None = None  # unset for a run that does not count
    repo: str | None = None
    model: str | None = None
    is_first_pass_green: bool | None = None
    # The rest are set once it is merged.
    was_edited: bool | None = None
    seconds_to_merge: int | None = None
    cost_usd: float | None = None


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
