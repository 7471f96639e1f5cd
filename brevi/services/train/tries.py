"""Having a worker merge some changes and prove the result, and clearing away the errands that did so."""

import shutil
from collections.abc import Sequence
from functools import partial

import trio

from brevi.protocol.errors import BreviError, UnavailableError
from brevi.protocol.work.errands import Errand, MergeHead, MergeOrder, MergeReport
from brevi.rules.train.cars import Car
from brevi.rules.train.knowledge import is_answer_to
from brevi.services.fleet.errands import Errands
from brevi.services.train.survey import Sight
from brevi.store.store import Store
from brevi.store.tables.tries import delete_tries, finished_tries

KEPT_TRIES = 50  # of each repository, for their logs


class TryCancelledError(BreviError):
    """The errand was cancelled, as when it gave its slot to a ticket."""


class Tries:
    """One repository's `merge` errands."""

    def __init__(self, repo: str, store: Store, errands: Errands) -> None:
        self._repo = repo
        self._store = store
        self._errands = errands

    async def merge(
        self, sight: Sight, cars: Sequence[Car], *, yields: bool, needs_checks: bool = True, tries_rebase: bool = False
    ) -> MergeReport:
        """Merge the cars onto the sight's base. Raises a BreviError if the errand cannot start, or gives no answer."""
        assert sight.base
        await self._prune()
        heads = [
            MergeHead(run=car.run, commit=car.head, parent=car.parent, recipe=sight.recipes[car.run]) for car in cars
        ]
        merge = MergeOrder(base=sight.base, heads=heads, skips_checks=not needs_checks, tries_rebase=tries_rebase)
        order = sight.order.model_copy(update={"errand": Errand(kind="merge", merge=merge, yields=yields)})
        run = await self._errands.carry_out(order, f"Merge {len(cars)} of the changes in {self._repo}", self._repo)
        if run.status == "cancelled":
            raise TryCancelledError("The proof was cancelled; ask again.")
        if run.status != "completed" or run.merge_report is None or not is_answer_to(cars, run.merge_report):
            cause = run.error or "The worker's report does not fit the question."
            raise UnavailableError(f"{cause} `brevi logs {run.id}` has more.")
        return run.merge_report

    async def _prune(self) -> None:
        """Delete all but the newest, once there are twice too many, since each deletion reads every lease.

        The folders go first: a kill then leaves the rows, by which the next pruning finds what is left.
        """
        old = finished_tries(self._store, self._repo)[KEPT_TRIES:]
        if len(old) < KEPT_TRIES:
            return
        for run_id in old:
            await trio.to_thread.run_sync(partial(shutil.rmtree, self._store.run_directory(run_id), ignore_errors=True))
        delete_tries(self._store, old)
