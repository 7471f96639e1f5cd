"""What all reservations hold, kept as running totals so that no dispatch or top-up has to add them up."""


class ReservedTotals:
    """The unspent dollars of the reservations, in all and for each ticket. Amounts are in whole millionths."""

    def __init__(self) -> None:
        self.total = 0.0
        self._by_ticket: dict[str, dict[str, float]] = {}  # and then by holder

    def for_ticket(self, ticket_id: str) -> float:
        return sum(self._by_ticket.get(ticket_id, {}).values())

    def count(self, holder_id: str, ticket_id: str, usd: float) -> None:
        """Count this as all that the holder now has."""
        holders = self._by_ticket.setdefault(ticket_id, {})
        self.total = round(self.total - holders.pop(holder_id, 0) + usd, 6)
        if usd:
            holders[holder_id] = usd
        if not holders:
            del self._by_ticket[ticket_id]
