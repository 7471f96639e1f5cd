"""One cost entry for one execution."""

from collections import defaultdict
from collections.abc import Sequence

from brevi.protocol.runs import CostEntry, CostModelUsage
from brevi.rules.costs import TOKEN_FIELDS, add_usage
from brevi_worker.sandbox.routes import ModelRoute


def cost_entry(
    label: str, provider: str, reported: Sequence[CostModelUsage], routes: Sequence[ModelRoute]
) -> CostEntry | None:
    """The agent's own report, if it covers all that the proxy saw; otherwise the proxy's count at list prices."""
    metered = [(route.provider, row) for route in routes for row in route.meter.usage()]
    use_report = _tokens(reported) >= _tokens([row for _, row in metered])
    rows = list(reported) if use_report else [_priced(row, vendor) for vendor, row in metered]
    if not _tokens(rows):
        return None
    by_model: defaultdict[str, list[CostModelUsage]] = defaultdict(list)
    for row in rows:
        by_model[row.model].append(row)
    breakdown = [CostModelUsage(**add_usage(parts), model=model) for model, parts in by_model.items()]
    return CostEntry(
        **add_usage(breakdown),
        label=label,
        provider=provider,
        model=breakdown[0].model,
        estimated=not use_report or any(route.is_subscription for route in routes),
        breakdown=breakdown if len(breakdown) > 1 else None,
    )


def _tokens(rows: Sequence[CostModelUsage]) -> int:
    return sum(getattr(row, name) for row in rows for name in TOKEN_FIELDS)


def _priced(row: CostModelUsage, vendor: str) -> CostModelUsage:
    import genai_prices  # slow to import, and most executions never need it

    usage = genai_prices.Usage(
        input_tokens=row.input_tokens + row.cache_read_tokens + row.cache_write_tokens,  # there it includes them
        cache_read_tokens=row.cache_read_tokens,
        cache_write_tokens=row.cache_write_tokens,
        output_tokens=row.output_tokens,
    )
    try:
        price = genai_prices.calc_price(usage, row.model, provider_id=vendor)
    except LookupError:
        return row
    return row.model_copy(update={"cost_usd": float(price.total_price)})
