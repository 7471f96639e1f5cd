"""What has been tried on one base. It is stored, so that a restart repeats none of it."""

from collections.abc import Iterable, Sequence

from pydantic import Field

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.work.errands import MergeConflict, MergeReport
from brevi.rules.train.cars import Car, only

MAX_OUTCOMES = 2000


class Outcome(Shape):
    """What came of merging some heads, none of which conflicted."""

    report: MergeReport
    failures: int = 0  # how often it has been red. One green try wins over them all, as those were flaky


class KnownConflict(Shape):
    """A conflict, which stands for as long as the heads that took part in it do."""

    conflict: MergeConflict
    heads: dict[str, str]  # by run


class Knowledge(Shape):
    """The results of the `merge` errands on one base, under one recipe."""

    scope: str = ""  # a digest of those two
    outcomes: dict[str, Outcome] = Field(default_factory=dict)  # by `key_of` their cars, oldest first
    conflicts: list[KnownConflict] = Field(default_factory=empty_list)
    # The runs of each clash that the last train had. They outlive a base, and are tried before any bisection.
    suspects: list[list[str]] = Field(default_factory=empty_list)

    def outcome_of(self, cars: Sequence[Car]) -> Outcome | None:
        return self.outcomes.get(key_of(cars))

    def learn(self, asked: Sequence[Car], report: MergeReport) -> None:
        """Take in the report of an errand that was to merge these cars."""
        for conflict in report.conflicts:
            involved = only({conflict.run, *conflict.clashes_with}, asked)
            self.conflicts.append(KnownConflict(conflict=conflict, heads={car.run: car.head for car in involved}))
        key = key_of(only({step.run for step in report.steps}, asked))
        earlier = self.outcomes.get(key)
        if not report.has_failed:
            self.outcomes[key] = Outcome(report=report.model_copy(update={"conflicts": []}))
        elif earlier is None or earlier.report.has_failed:
            failures = earlier.failures + 1 if earlier else 1
            brief = report.model_copy(update={"conflicts": [], "steps": []})
            self.outcomes[key] = Outcome(report=brief, failures=failures)

    def conflicts_among(self, cars: Iterable[Car]) -> list[MergeConflict]:
        heads = {car.run: car.head for car in cars}
        return [known.conflict for known in self.conflicts if known.heads.items() <= heads.items()]

    def narrowed(self, scope: str, cars: Sequence[Car]) -> "Knowledge":
        """What of this still holds in that scope, and is about these cars."""
        if scope != self.scope:
            return Knowledge(scope=scope, suspects=self.suspects)
        heads = {car.run: car.head for car in cars}
        names = set(key_of(cars).split())
        outcomes = [(key, outcome) for key, outcome in self.outcomes.items() if names.issuperset(key.split())]
        conflicts = [known for known in self.conflicts if known.heads.items() <= heads.items()]
        kept = dict(outcomes[-MAX_OUTCOMES:])
        return Knowledge(scope=scope, outcomes=kept, conflicts=conflicts, suspects=self.suspects)


def key_of(cars: Sequence[Car]) -> str:
    """What tells one try from another: its runs, their heads and their order."""
    return " ".join(f"{car.run}@{car.head}" for car in cars)


def is_answer_to(asked: Sequence[Car], report: MergeReport) -> bool:
    """Does a worker's report account for each car, and blame only earlier ones? Planning on any other might not end."""
    steps = [step.run for step in report.steps]
    conflicts = {conflict.run: conflict for conflict in report.conflicts}
    merged: list[str] = []
    for car in asked:
        if car.parent and car.parent not in merged:
            continue
        conflict = conflicts.pop(car.run, None)
        if conflict is None:
            merged.append(car.run)
        elif not set(conflict.clashes_with) <= set(merged):
            return False
    return steps == merged and not conflicts
