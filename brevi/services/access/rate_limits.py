"""Counting each caller's requests, in windows that start with its first."""

from collections import OrderedDict
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import trio

WINDOW_SECONDS = 60
MAX_OPEN_REQUESTS = 64


class RateVerdict(NamedTuple):
    """Whether a request may go ahead, with the figures for its RateLimit headers."""

    is_granted: bool
    quota: int
    remaining: int
    reset_seconds: int


@dataclass(slots=True)
class _Window:
    """One caller's current minute."""

    ends_at: float
    used: int = 0


class RateLimiter:
    """Counts requests by caller, in memory."""

    def __init__(self) -> None:
        self._windows: OrderedDict[str, _Window] = OrderedDict()  # the first to end comes first

    def spend(self, who: str, quota: int) -> RateVerdict:
        """Count one request, and say whether it is within the quota."""
        now = trio.current_time()
        while self._windows and next(iter(self._windows.values())).ends_at <= now:
            self._windows.popitem(last=False)
        window = self._windows.setdefault(who, _Window(now + WINDOW_SECONDS))
        window.used += 1
        reset_seconds = min(ceil(window.ends_at - now), WINDOW_SECONDS)
        return RateVerdict(window.used <= quota, quota, max(quota - window.used, 0), reset_seconds)
