"""Which changes a train is made of, and their order."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle import approvals


class Car(NamedTuple):
    """One green change, as its branch is now."""

    run: str
    head: str
    parent: str | None = None  # the run that it is stacked on, unless that has reached the base
    is_proven_alone: bool = False  # its own proof is of this head, on the present base


def is_green_change(run: Run) -> bool:
    """Has the run delivered a proven commit that is still to be merged? One that a person accepted counts too."""
    proof = run.proof
    result = run.result
    if run.status != "completed" or not (proof and result and result.branch) or proof.commit != result.commit:
        return False
    is_waiting = run.pr_state in ("open", "draft") if run.pr_url else run.archived_at is None
    return is_waiting and (proof.status == "green" or (proof.status == "weakened" and approvals.is_accepted(run)))


def in_order(cars: Sequence[Car]) -> list[Car]:
    """The cars as given, but for a stacked one, which waits until its parent has come.

    Those whose parent never comes are last.
    """
    placed: dict[str, Car] = {}
    waiting: list[Car] = []
    for car in cars:
        waiting.append(car)
        while ready := next((each for each in waiting if each.parent is None or each.parent in placed), None):
            waiting.remove(ready)
            placed[ready.run] = ready
    return [*placed.values(), *waiting]


def with_ancestors(chosen: Iterable[Car], cars: Sequence[Car]) -> list[Car]:
    """Those of `cars` that are chosen, or that a chosen one is stacked on. A stacked change carries their commits."""
    wanted = {car.run for car in chosen}
    for car in reversed(cars):
        if car.run in wanted and car.parent:
            wanted.add(car.parent)
    return only(wanted, cars)


def only(runs: Collection[str], cars: Sequence[Car]) -> list[Car]:
    """The cars of these runs, in the train's order."""
    return [car for car in cars if car.run in runs]
