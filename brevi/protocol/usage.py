"""What was spent, and what the budgets leave."""

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.runs import Usage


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
    spent_today_usd: float


class UsageResponse(Shape):
    machines: list[MachineUsage]
    collected_at: str
    budget: BudgetStanding
