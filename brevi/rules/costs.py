"""Adding up what a run spent."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from brevi.protocol.runs import CostEntry, CostModelTotal, CostTotals, Usage

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def add_usage(rows: Sequence[Usage]) -> dict[str, Any]:
    """The fields of a Usage. The cost is absent, not zero, when no row has a price."""
    prices = [row.cost_usd for row in rows if row.cost_usd is not None]
    tokens = {name: sum(getattr(row, name) for row in rows) for name in TOKEN_FIELDS}
    return tokens | {"cost_usd": round(sum(prices), 6) if prices else None}


def total_costs(entries: Sequence[CostEntry]) -> CostTotals | None:
    if not entries:
        return None
    by_model: defaultdict[str, list[Usage]] = defaultdict(list)
    estimated: set[str] = set()
    for entry in entries:
        rows: list[tuple[str, Usage]] = [(row.model, row) for row in entry.breakdown or ()]
        for model, row in rows or [(entry.model or entry.provider, entry)]:
            by_model[model].append(row)
            if entry.estimated:
                estimated.add(model)
    return CostTotals(
        **add_usage(entries),
        estimated=bool(estimated),
        by_model=[
            CostModelTotal(**add_usage(rows), model=model, estimated=model in estimated)
            for model, rows in by_model.items()
        ],
    )
