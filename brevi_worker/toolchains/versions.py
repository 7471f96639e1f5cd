"""Choosing among a tool's versions. No I/O."""

import math
from collections.abc import Iterable

from brevi.rules.tools import Numbers, admits, bounds, is_pre_release, numbers
from brevi_worker.toolchains.catalog import Tool

MAX_LISTED = 12


def best_first(tool: Tool, requirement: str, versions: Iterable[str]) -> list[str]:
    """Those that meet the requirement: the series nearest the usual one first, and the newest first within each."""
    fitting = [version for version in _releases(versions, requirement) if admits(requirement, version)]
    fitting.sort(key=numbers, reverse=True)
    if tool.usual:
        fitting.sort(key=lambda version: _distance(series(tool, version), numbers(tool.usual)))
    return fitting


def nearest_first(tool: Tool, requirement: str, versions: Iterable[str]) -> list[str]:
    """Stand-ins for a requirement that none meets. The same series comes first, then later ones, then earlier ones."""
    wanted = min(bounds(requirement), default=())[: tool.series_length]
    is_upper_limit = requirement.startswith("<") and "," not in requirement

    def remoteness(version: str) -> tuple[bool, tuple[float, ...]]:
        offered = series(tool, version)[: len(wanted)]
        return offered < wanted and not is_upper_limit, _distance(offered, wanted)

    newest_first = sorted(_releases(versions, requirement), key=numbers, reverse=True)
    return sorted(newest_first, key=remoteness)


def is_too_old(requirement: str, version: str) -> bool:
    return not admits(requirement, version) and numbers(version) < min(bounds(requirement))


def series(tool: Tool, version: str) -> Numbers:
    return numbers(version)[: tool.series_length]


def summarise(tool: Tool, requirement: str, versions: Iterable[str]) -> str:
    """For a message: the releases nearest the requirement in its own series, and the newest of each other series."""
    nearest = nearest_first(tool, requirement, versions)
    newest_of_series = {series(tool, version): version for version in sorted(nearest, key=numbers)}
    listed = [version for version in nearest if version in newest_of_series.values()][:MAX_LISTED]
    if listed:
        siblings = [version for version in nearest if series(tool, version) == series(tool, listed[0])]
        listed += siblings[1:4]
    others = len(nearest) - len(listed)
    return ", ".join(sorted(listed, key=numbers)) + (f" and {others} more" if others else "")


def _releases(versions: Iterable[str], requirement: str) -> list[str]:
    """A pre-release counts only when it is asked for by name."""
    return [version for version in versions if version == requirement or not is_pre_release(version)]


def _distance(offered: Numbers, wanted: Numbers) -> tuple[float, ...]:
    """Smaller for a series that is nearer. With another first number, the nearest is the one at the facing end."""
    for place, (theirs, ours) in enumerate(zip(offered, wanted, strict=False)):
        if theirs != ours:
            rest = [number if theirs > ours else -number for number in offered[place + 1 :]]
            return (-place, abs(theirs - ours), *rest)
    return (-math.inf,)
