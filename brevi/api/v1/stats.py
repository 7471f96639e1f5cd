"""/api/v1/stats"""

from pydantic import Field

from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.management.stats import Stats
from brevi.protocol.v1.entity import V1Shape
from brevi.rules.pulls.stats import summarise
from brevi.store.tables.pulls import tallies_since
from brevi.system.clock import timestamp


class StatsQuery(V1Shape):
    """The query that says how far back to count."""

    days: int = Field(default=90, ge=1, le=3660, description="Count the pull requests opened in this many days.")


@route("GET", "/stats", "runs:read")
async def get_stats(call: ApiCall, query: StatsQuery) -> Stats:
    """Read what became of brevi's pull requests, by repository and by model."""
    tallies = tallies_since(call.core.store, timestamp(seconds_ahead=-query.days * 86_400))
    repos = call.api.permissions.repos(call.caller)
    return summarise([tally for tally in tallies if repos is None or tally.repo in repos], query.days)
