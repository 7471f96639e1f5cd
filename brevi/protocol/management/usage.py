"""What was spent, and what the budgets leave."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.work.runs import Usage

WaitCause = Literal["usage-limit", "login", "no-credit", "daily-budget"]
AlertCause = Literal[WaitCause, "outage", "worker", "settings", "rules"]


class ModelUsage(Usage):
    """One model's share of a day."""

    provider: str
    model: str


class RepoUsage(Usage):
    """One repository's share of a day."""

    repo: str


class PersonUsage(Usage):
    """One person's share of a day: their tickets' runs, and the terminals that they opened."""

    person: str  # their name, "the operator", or a tracker's name for someone who is not in the team
    person_id: str | None = None


class UsageDay(Usage):
    """What one machine used in one day."""

    date: str  # YYYY-MM-DD, by the host's time zone
    models: list[ModelUsage] = Field(default_factory=empty_list)
    repos: list[RepoUsage] = Field(default_factory=empty_list)
    people: list[PersonUsage] = Field(default_factory=empty_list)


class MachineUsage(Shape):
    """What one worker has used, day by day."""

    id: str
    name: str
    days: list[UsageDay]
    error: str | None = None


class BudgetStanding(Shape):
    """The caps, and what today has counted against them."""

    today: str  # YYYY-MM-DD, by the host's time zone
    daily_usd: float  # 0 is no cap
    ticket_usd: float
    spent_today_usd: float  # with unknown prices at a high rate, and what lost workers may have spent


class UsageResponse(Shape):
    """All that the usage page shows."""

    machines: list[MachineUsage]
    collected_at: str
    budget: BudgetStanding
    counted_usd: dict[str, float]  # by date: what counted against the budgets, as `spent_today_usd` does


class Alert(Shape):
    """Something that stops work until it is mended. It is sent when it is raised, and again with `resolved_at`."""

    id: str
    cause: AlertCause
    message: str
    raised_at: str
    resolved_at: str | None = None
