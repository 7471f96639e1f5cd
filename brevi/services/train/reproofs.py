"""Showing on each run how its change fares alone, once its proof is no longer of the present base and head."""

from brevi.protocol.actors import HOST
from brevi.protocol.work.errands import MergeConflict, MergeReport
from brevi.protocol.work.runs import Reproof
from brevi.rules.lifecycle.events import ProvenAgain
from brevi.rules.train import words
from brevi.rules.train.cars import Car
from brevi.rules.train.knowledge import Knowledge
from brevi.rules.train.planner import settled_alone
from brevi.services.runs.writer import Runs
from brevi.services.train.survey import Sight
from brevi.system.clock import timestamp


class Reproofs:
    """The reproofs of one repository's runs."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._shown: dict[str, tuple[str, str]] = {}  # by run, the last shown last: the scope and the head

    def next_car(self, sight: Sight, knowledge: Knowledge) -> Car | None:
        """The car to prove alone next. Those that have waited longest go first, so a busy base starves none."""
        due = [car for car in _in_need(sight) if settled_alone(car, knowledge) is None]
        turns = {run_id: turn for turn, run_id in enumerate(self._shown)}
        return min(due, key=lambda car: turns.get(car.run, -1), default=None)

    def show(self, sight: Sight, knowledge: Knowledge) -> None:
        """Tell each run what has become known of it."""
        present = {car.run for car in sight.cars}
        self._shown = {run_id: shown for run_id, shown in self._shown.items() if run_id in present}
        for car in _in_need(sight):
            settled = settled_alone(car, knowledge)
            if settled is None or self._shown.get(car.run) == (sight.scope, car.head):
                continue
            self._shown.pop(car.run, None)
            self._shown[car.run] = (sight.scope, car.head)
            state = self._runs.get_if_readable(car.run)
            if state and state.stage == "completed":
                self._runs.apply(car.run, ProvenAgain(_reproof(sight.base or "", car, settled)), HOST)


def _in_need(sight: Sight) -> list[Car]:
    """A stacked change cannot be merged alone, so only the train proves it."""
    return [car for car in sight.cars if car.parent is None and not car.is_proven_alone]


def _reproof(base: str, car: Car, settled: MergeReport | MergeConflict) -> Reproof:
    if isinstance(settled, MergeConflict):
        detail = words.held_for_conflict(settled).detail
        return Reproof(base=base, head=car.head, status="conflict", detail=detail, proven_at=timestamp())
    failure = words.held_for_failure(car.run, [], settled).detail if settled.has_failed else None
    return Reproof(base=base, head=car.head, status=settled.status, detail=failure, proven_at=timestamp())
