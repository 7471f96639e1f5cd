"""How much of the budgets one lease may hold at a time."""

from math import inf

from brevi.protocol.settings.config import BudgetConfig

# What a cut-off worker can go on spending, and so also what a lost lease may cost its ticket.
SLICE_USD = 2
TERMINAL_USD = 5  # a terminal session gets no top-ups
SMALLEST_SLICE_USD = 0.01


def room(cap: float, used: float) -> float:
    """What is left under a cap. A cap of 0 is none, and leaves infinity."""
    return max(round(cap - used, 6), 0) if cap else inf


def slice_usd(budget: BudgetConfig, spent_today: float, fleet_slots: int) -> float:
    """How much a lease is given at a time: so little that a full fleet holds at most half of what the day has left."""
    share = room(budget.daily_usd, spent_today) / (2 * max(fleet_slots, 1))
    return max(min(SLICE_USD, share, room(budget.ticket_usd, 0) / 10), SMALLEST_SLICE_USD)
