"""How long to wait before trying again."""

from math import inf

MOST_DOUBLINGS = 64  # far past any limit, and short of what overflows a float


def backoff(first: float, earlier_failures: int, longest: float = inf) -> float:
    """The pause after a failure: `first`, doubled for each earlier failure in a row, and at most `longest`."""
    return min(first * 2.0 ** min(earlier_failures, MOST_DOUBLINGS), longest)
