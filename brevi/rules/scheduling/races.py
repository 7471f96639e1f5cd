"""Who takes part in a race, and who wins it."""

from collections.abc import Sequence
from itertools import cycle, islice

from brevi.protocol.runs import RaceCandidate

# Unfinished work may yet turn green, and red work has had its rounds.
_PLACES = ("green", "unverified", "weakened", "unfinished", "red")


def line_up(commands: Sequence[str], size: int) -> list[str]:
    """The agent of each of a race's `size` candidates. The agents take turns."""
    return [*islice(cycle(commands), size)]


def pick_winner(race: Sequence[RaceCandidate]) -> RaceCandidate | None:
    """The best candidate: green first, then the smaller diff. None if nobody left a change."""
    return min((one for one in race if one.status in _PLACES), key=_rank, default=None)


def winner_of(race: Sequence[RaceCandidate] | None) -> RaceCandidate | None:
    return next((one for one in race or () if one.won), None)


def _rank(candidate: RaceCandidate) -> tuple[int, int, int]:
    """A sort key that puts the better candidate first."""
    stat = candidate.diffstat
    lines = stat.additions + stat.deletions if stat else 0
    files = stat.files if stat else 0
    # Of unfinished work, the larger has come further.
    return _PLACES.index(candidate.status), -lines if candidate.status == "unfinished" else lines, files
