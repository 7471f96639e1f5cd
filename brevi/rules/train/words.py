"""The train's findings as sentences."""

from collections.abc import Sequence

from brevi.protocol.work.errands import MergeConflict, MergeReport, SomeTests
from brevi.protocol.work.train import HeldChange
from brevi.rules.train.cars import Car

MAX_NAMED = 3


def held_for_conflict(conflict: MergeConflict) -> HeldChange:
    other = _others(conflict.clashes_with) if conflict.clashes_with else "the base"
    detail = "It shares no history with the base."
    if conflict.files or conflict.clashes_with:
        where = f" in {_listed(conflict.files, len(conflict.files))}" if conflict.files else ""
        detail = f"It conflicts with {other}{where}."
    return HeldChange(run=conflict.run, reason="conflict", clashes_with=conflict.clashes_with, detail=detail)


def held_for_failure(run: str, others: list[str], report: MergeReport) -> HeldChange:
    if others:
        detail = f"Merged with {_others(others)}, it fails {failing(report.failing)}."
    elif report.status == "red-base":
        detail = f"The base itself fails {failing(report.failing)}, and so does the merge."
    else:
        detail = f"Merged into the base, it fails {failing(report.failing)}."
    return HeldChange(run=run, reason="red", clashes_with=others, detail=detail)


def held_for_parent(run: str, parent: str) -> HeldChange:
    detail = "It is stacked on a change that is not in the train."
    return HeldChange(run=run, reason="parent", clashes_with=[parent], detail=detail)


def failure_of_set(report: MergeReport) -> str | None:
    """Why the changes of this report must not be merged as they are. None if they may."""
    if report.conflicts:
        conflict = report.conflicts[0]
        return f"Run {conflict.run} does not merge. {held_for_conflict(conflict).detail}"
    if report.has_failed:
        also = ", as the base does" if report.status == "red-base" else ""
        return f"Merged in this order, they fail {failing(report.failing)}{also}."
    return None


def failure_of_rebase(cars: Sequence[Car], report: MergeReport) -> str | None:
    """Why these cars must not be merged by rebase. A stacked one is judged later, once it has been moved."""
    for car, step in zip(cars, report.steps, strict=True):
        if car.parent is None and not step.survives_rebase:
            return (
                f"Run {car.run} would conflict if it were rebased, or not give the proven tree; choose another method."
            )
    return None


def failing(tests: SomeTests) -> str:
    return _listed(tests.names, tests.count) or "the checks"


def _others(runs: Sequence[str]) -> str:
    return "an earlier change" if len(runs) == 1 else f"{len(runs)} earlier changes"


def _listed(names: Sequence[str], count: int) -> str:
    shown = names[:MAX_NAMED]
    more = f" and {count - len(shown):,} more" if shown and count > len(shown) else ""
    return ", ".join(shown) + more
