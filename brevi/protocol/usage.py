"""What was spent, and what the budgets leave."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.runs import Usage

WaitCause = Literal["usage-limit", "login", "no-credit", "daily-budget"]
AlertCause = Literal[WaitCause, "outage"]


class ModelUsage(Usage):
    provider: str
    model: str


class RepoUsage(Usage):
    repo: str


class UsageDay(Usage):
    date: str  # YYYY-MM-DD, by the host's time zone
    models: list[ModelUsage] = Field(default_factory=list)
    repos: list[RepoUsage] = Field(default_factory=list)


class MachineUsage(Shape):
    id: str
    name: str
    days: list[UsageDay]
    error: str | None = None


class BudgetStanding(Shape):
    daily_usd: float  # 0 is no cap
    ticket_usd: float
    spent_today_usd: float  # with unknown prices at a high rate, and what lost workers may have spent


class UsageResponse(Shape):
    machines: list[MachineUsage]
    collected_at: str
    budget: BudgetStanding


class Alert(Shape):
    """Sent once when it is raised, and again with `resolved_at`."""

    id: str
    cause: AlertCause
    message: str
    raised_at: str
    resolved_at: str | None = None
