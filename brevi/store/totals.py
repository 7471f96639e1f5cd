"""Sums over the whole `usage` table."""

from brevi.protocol.runs import Usage
from brevi.rules.costs import TOKEN_FIELDS
from brevi.store.store import Store


def usage_by_model(store: Store) -> dict[tuple[str, str], Usage]:
    """By provider and model, as committed."""
    figures = (*TOKEN_FIELDS, "cost_usd")
    sums = ", ".join(f"sum({name})" for name in figures)
    rows = store.query(f"SELECT provider, model, {sums} FROM usage GROUP BY provider, model")
    return {row[:2]: Usage.model_validate(dict(zip(figures, row[2:], strict=True))) for row in rows}
