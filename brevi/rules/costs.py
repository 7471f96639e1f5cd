"""Adding up what a run spent."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from brevi.protocol.work.runs import CostEntry, CostModelTotal, CostModelUsage, CostTotals, Usage

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
UNKNOWN_USD_PER_MILLION = (15, 75, 1.5, 18.75)  # in the same order


def add_usage(rows: Sequence[Usage]) -> dict[str, Any]:
    """The sum of the rows, as the fields of a Usage. The cost is absent, not zero, when no row has a price."""
    prices = [row.cost_usd for row in rows if row.cost_usd is not None]
    tokens = {name: sum(getattr(row, name) for row in rows) for name in TOKEN_FIELDS}
    return tokens | {"cost_usd": round(sum(prices), 6) if prices else None}


def total_costs(entries: Sequence[CostEntry]) -> CostTotals | None:
    """A run's costs added up, in all and by model. None if it has none."""
    if not entries:
        return None
    models: defaultdict[str, list[Usage]] = defaultdict(list)
    estimated: set[str] = set()
    for entry in entries:
        for row in _parts(entry):
            model = row.model or entry.provider
            models[model].append(row)
            if entry.estimated:
                estimated.add(model)
    return CostTotals(
        **add_usage(entries),
        estimated=bool(estimated),
        by_model=[
            CostModelTotal(**add_usage(rows), model=model, estimated=model in estimated)
            for model, rows in models.items()
        ],
    )


def by_model(entries: Sequence[CostEntry]) -> dict[tuple[str, str], Usage]:
    """The entries' usage, added up by provider and model."""
    rows: defaultdict[tuple[str, str], list[Usage]] = defaultdict(list)
    for entry in entries:
        for row in _parts(entry):
            rows[entry.provider, row.model or entry.provider].append(row)
    return {key: Usage.model_construct(**add_usage(parts)) for key, parts in rows.items()}


def counted_usd(entries: Sequence[CostEntry]) -> float:
    """What these count for against a budget. A model with no known price is never free."""
    parts = [row for entry in entries for row in (_parts(entry) if entry.cost_usd is None else [entry])]
    return round(sum(_at_high_rate(row) if row.cost_usd is None else max(row.cost_usd, 0) for row in parts), 6)


def revised(total: Usage, old: Usage, new: Usage) -> Usage:
    """`total`, with `new` in the place of `old`."""
    tokens = {name: getattr(total, name) - getattr(old, name) + getattr(new, name) for name in TOKEN_FIELDS}
    cost = _clamped(round((total.cost_usd or 0) - (old.cost_usd or 0) + (new.cost_usd or 0), 6))
    return Usage(
        **{name: int(_clamped(count)) for name, count in tokens.items()},
        cost_usd=cost if cost or new.cost_usd is not None else None,
    )


def _parts(entry: CostEntry) -> Sequence[CostModelUsage | CostEntry]:
    return entry.breakdown or [entry]


def _at_high_rate(usage: Usage) -> float:
    """The cost of tokens whose price is unknown."""
    rates = zip(TOKEN_FIELDS, UNKNOWN_USD_PER_MILLION, strict=True)
    return float(sum(getattr(usage, name) * rate for name, rate in rates)) / 1e6


def _clamped(figure: float) -> float:
    return min(max(figure, 0), 2**53)
