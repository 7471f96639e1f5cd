"""Planning a train: from what is known, either the answer or the next thing to try.

The search is written as if every result were at hand. The first one that is not ends it, and becomes the next try;
once that is known, the search runs again from the top. So it has no state of its own, and survives any restart.

All the changes are tried together first. If that is red, one bisection finds the first change that breaks those before
it, and a second finds what it breaks with. The later change of a clash is held, and the rest are tried again. Nothing
is held for a failure that was seen only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from brevi.protocol.work.errands import MergeConflict, MergeReport
from brevi.protocol.work.train import HeldChange
from brevi.rules.train import words
from brevi.rules.train.cars import Car, in_order, only, with_ancestors
from brevi.rules.train.knowledge import Knowledge

SIGHTINGS = 2  # of a failure, before anything is blamed for it
MAX_PARTNERS = 3  # that are searched for. A larger clash names every change that is still in doubt


@dataclass(frozen=True)
class NextTry:
    """The cars to merge and prove next."""

    cars: list[Car]

    @property
    def needs_checks(self) -> bool:
        return not _is_proven_alone(self.cars)


@dataclass(frozen=True)
class Planned:
    """A finished train."""

    ready: list[Car]
    report: MergeReport | None  # of exactly `ready`; None if that is empty
    held: list[HeldChange]

    @property
    def suspects(self) -> list[list[str]]:
        """The runs of each clash that took the checks to find."""
        return [[*held.clashes_with, held.run] for held in self.held if held.reason == "red" and held.clashes_with]


class _UnknownError(Exception):
    """The search needs a result that nobody has yet."""

    def __init__(self, cars: Sequence[Car]) -> None:
        self.next_try = NextTry([*cars])


def plan(cars: Sequence[Car], knowledge: Knowledge) -> Planned | NextTry:
    """The train of these cars, given oldest first, or what has to be tried before that is known."""
    try:
        return _Search(in_order(cars), knowledge).run()
    except _UnknownError as unknown:
        return unknown.next_try


def settled_alone(car: Car, knowledge: Knowledge) -> MergeReport | MergeConflict | None:
    """How a car fares alone on the base. None until it has been tried, and while a failure has been seen only once."""
    if conflicts := knowledge.conflicts_among([car]):
        return conflicts[0]
    outcome = knowledge.outcome_of([car])
    if outcome is None or (outcome.report.status == "red" and outcome.failures < SIGHTINGS):
        return None
    return outcome.report


def _is_proven_alone(cars: Sequence[Car]) -> bool:
    return len(cars) == 1 and cars[0].is_proven_alone


class _Search:
    """One pass over what is known. Each of its methods may raise _UnknownError."""

    def __init__(self, cars: list[Car], knowledge: Knowledge) -> None:
        self._cars = cars
        self._knowledge = knowledge
        # Each holds its run back for as long as all that it clashes with are in the train.
        self._clashes = [*map(words.held_for_conflict, knowledge.conflicts_among(cars))]

    def run(self) -> Planned:
        for car in self._cars:
            alone = settled_alone(car, self._knowledge)
            if isinstance(alone, MergeReport) and alone.status == "red":
                self._clashes.append(words.held_for_failure(car.run, [], alone))
        for runs in self._knowledge.suspects:
            self._try_suspects(runs)
        while True:
            kept, held = self._sort_out()
            if not kept:
                return Planned([], None, held)
            report = self._report(kept)
            if not report.has_failed:
                return Planned(kept, report, held)
            if report.status == "red-base":
                mender = self._find_mender(kept)
                if mender is None:
                    return Planned([], None, [*held, *(words.held_for_failure(car.run, [], report) for car in kept)])
                if mender != kept[0]:
                    self._cars = [mender, *(car for car in self._cars if car != mender)]
                    continue
            self._clashes.append(self._bisect(kept))

    def _sort_out(self) -> tuple[list[Car], list[HeldChange]]:
        """The cars that no known clash holds back, and the others."""
        kept: dict[str, Car] = {}
        held = []
        for car in self._cars:
            clashes = [each for each in self._clashes if each.run == car.run and kept.keys() >= set(each.clashes_with)]
            if car.parent and car.parent not in kept:
                held.append(words.held_for_parent(car.run, car.parent))
            elif clashes:
                held.append(min(clashes, key=lambda clash: len(clash.clashes_with)))
            else:
                kept[car.run] = car
        return [*kept.values()], held

    def _try_suspects(self, runs: list[str]) -> None:
        """See whether a clash of the last train still stands. Some of its changes may be in the base by now."""
        kept, _ = self._sort_out()
        suspects = only(runs, kept)
        if not suspects or suspects[-1].run != runs[-1]:
            return
        for chosen in (suspects[-1:], suspects):
            cars = with_ancestors(chosen, kept)
            if self._fails(cars) and self._report(cars).status == "red":
                self._clashes.append(self._blame(cars))
                return

    def _find_mender(self, kept: list[Car]) -> Car | None:
        """On a red base, a change that is green alone. Bisecting without one would blame every change in turn."""
        for car in kept:
            outcome = self._knowledge.outcome_of([car])
            if car.parent is None and (car.is_proven_alone or (outcome and not outcome.report.has_failed)):
                return car
        return None if self._fails(kept[:1]) else kept[0]

    def _bisect(self, kept: list[Car]) -> HeldChange:
        """The first clash among cars that fail together."""
        length = self._shortest_failing(kept, [])
        found = [kept[length - 1]]
        in_doubt = kept[: length - 1]
        # From here on, `found` with all that is `in_doubt` is known to fail.
        while in_doubt and len(found) <= MAX_PARTNERS:
            cars = with_ancestors(found, kept)
            # On a red base, a change fails alone for want of the one that mends the base.
            if self._fails(cars) and (len(found) > 1 or self._report(cars).status == "red"):
                return self._blame(cars)
            if len(found) > 1:
                self._confirm(with_ancestors([*in_doubt, *found], kept))  # or a flaky test would be chased further
            length = self._shortest_failing(in_doubt, found)
            found.append(in_doubt[length - 1])
            in_doubt = in_doubt[: length - 1]
        return self._blame(with_ancestors([*in_doubt, *found], kept))

    def _shortest_failing(self, row: list[Car], extra: list[Car]) -> int:
        """How many cars from the start of `row` it takes to fail with `extra`. The whole row is known to."""
        least = 1
        most = len(row)
        while least < most:
            middle = (least + most) // 2
            if self._fails(with_ancestors([*row[:middle], *extra], self._cars)):
                most = middle
            else:
                least = middle + 1
        return most

    def _blame(self, cars: list[Car]) -> HeldChange:
        """The clash of cars that fail together, which holds the last of them."""
        self._confirm(cars)
        return words.held_for_failure(cars[-1].run, [car.run for car in cars[:-1]], self._report(cars))

    def _confirm(self, cars: list[Car]) -> None:
        """Have cars that failed tried again. If they pass then, the next search never comes this way."""
        outcome = self._knowledge.outcome_of(cars)
        if outcome is None or (outcome.report.has_failed and outcome.failures < SIGHTINGS):
            raise _UnknownError(cars)

    def _fails(self, cars: list[Car]) -> bool:
        """Do the checks fail on these cars? Some that do not merge without the others show nothing."""
        if _is_proven_alone(cars) or self._knowledge.conflicts_among(cars):
            return False
        return self._report(cars).has_failed

    def _report(self, cars: list[Car]) -> MergeReport:
        outcome = self._knowledge.outcome_of(cars)
        if outcome is None:
            raise _UnknownError(cars)
        return outcome.report
