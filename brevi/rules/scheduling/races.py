"""Who takes part in a race, and who wins it."""

from collections.abc import Sequence
from itertools import cycle, islice

from brevi.protocol.work.runs import RaceCandidate
from brevi.rules.agents import CLI_AGENTS
from brevi.rules.lifecycle.state import RunState
from brevi.rules.scheduling.labels import choices_of

# Unfinished work may yet turn green, and red work has had its rounds.
_PLACES = ("green", "unverified", "weakened", "unfinished", "red")


def race_size(state: RunState) -> int:
    """How many candidates the run's next attempt has. Only its first go at the change is ever a race."""
    if state.run.race or state.notes.follow_up or state.is_planning or state.run.approval:
        return 1
    return state.notes.order.race or choices_of(state.run.ticket.labels).race or 1


def possible_rivals(state: RunState) -> tuple[str, ...]:
    """The agents that may join the run's race. An agent or a model that someone chose races only against itself."""
    choices = choices_of(state.run.ticket.labels)
    is_chosen = state.notes.order.agent or choices.agent or choices.model
    return tuple(CLI_AGENTS) if not is_chosen and race_size(state) > 1 else ()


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
    if candidate.status == "unfinished":
        lines = -lines  # the larger change has come further
    return _PLACES.index(candidate.status), lines, files
