"""What a model call costs, and the one cost entry of an execution."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from brevi.protocol.work.runs import CostEntry, CostModelUsage
from brevi.rules.costs import TOKEN_FIELDS, UNKNOWN_USD_PER_MILLION, add_usage
from brevi_worker.proxy.providers.provider import Provider


def list_price(usage: CostModelUsage, provider: Provider, counts: Mapping[str, int]) -> float | None:
    """The price of one call, in dollars, if it is known. `counts` are under the provider's names.

    Calls are priced one by one, since a price can depend on the size of a request.
    """
    import genai_prices  # slow to import, and a run that calls no model never needs it

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,  # there it includes them
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(counts.get("ephemeral_1h_input_tokens", 0), usage.cache_write_tokens) or None,
        web_searches=counts.get("web_search_requests") or None,
        output_tokens=usage.output_tokens,
    )
    try:
        price = genai_prices.calc_price(tokens, usage.model, provider_id=provider.price_list)
    except (LookupError, ValueError):  # no such model, or counts that do not fit its prices
        return None
    return float(price.total_price)


def budget_price(usage: CostModelUsage, provider: Provider, counts: Mapping[str, int]) -> float:
    """What a call counts against a budget. An unknown model is dear, or a loop on one would never be stopped."""
    rates = zip(TOKEN_FIELDS, UNKNOWN_USD_PER_MILLION, strict=True)
    high_price: float = sum(getattr(usage, name) * rate for name, rate in rates) / 1e6
    return list_price(usage, provider, counts) or high_price


def count_tokens(rows: Sequence[CostModelUsage]) -> int:
    return sum(getattr(row, name) for row in rows for name in TOKEN_FIELDS)


def by_model(rows: Sequence[CostModelUsage]) -> list[CostModelUsage]:
    """The rows added up, one for each model."""
    groups: defaultdict[str, list[CostModelUsage]] = defaultdict(list)
    for row in rows:
        groups[row.model].append(row)
    return [CostModelUsage(**add_usage(parts), model=model) for model, parts in groups.items()]


def cost_entry(blank: CostEntry, rows: Sequence[CostModelUsage], *, estimated: bool) -> CostEntry | None:
    """`blank` with the figures of `rows`. None if no model was used."""
    if not count_tokens(rows):
        return None
    breakdown = by_model(rows)
    details = {"model": breakdown[0].model, "breakdown": breakdown if len(breakdown) > 1 else None}
    return blank.model_copy(update=add_usage(breakdown) | details | {"estimated": estimated})
