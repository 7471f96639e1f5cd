"""What a scenario measures, and how its samples are summed up."""

import statistics
import time
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

# By name. A name ends in its unit, such as `_ms`, `_mib` or `_per_s`.
Figures = dict[str, float]

# Counts of what must never happen.
FAULTS = {"lost", "duplicated", "acked_but_lost", "acks_taken_back", "runs_stuck", "dashboard_missed", "dropped"}


async def timed(work: Awaitable[T]) -> tuple[float, T]:
    """The milliseconds that the work took, and its result."""
    began = time.perf_counter()
    result = await work
    return (time.perf_counter() - began) * 1000, result


def percentiles(name: str, seconds: list[float]) -> Figures:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {f"{name}_p50_ms": cuts[49] * 1000, f"{name}_p99_ms": cuts[98] * 1000}


def summarise(samples: list[Figures]) -> Figures:
    """The median of each figure, and the worst of each fault."""
    summary = {}
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        summary[name] = max(values) if name in FAULTS else statistics.median(values)
    return summary
