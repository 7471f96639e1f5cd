"""Keeping one repository's train up to date."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.work.errands import MergeReport
from brevi.protocol.work.train import Train
from brevi.rules.train.cars import Car
from brevi.rules.train.planner import NextTry, Planned, plan
from brevi.services.fleet.errands import Errands
from brevi.services.settings import Settings
from brevi.services.train.reproofs import Reproofs
from brevi.services.train.survey import Sight, Survey, ticket_repo_of
from brevi.services.train.tries import Tries, TryCancelledError
from brevi.store.store import Store
from brevi.store.tables.trains import TRAINS, load_train
from brevi.system.clock import timestamp
from brevi.system.reactions import Reactions
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 3600
PATIENCE_SECONDS = 120  # for which asked work outlives its last asker, who may be between two requests
NO_TEST_RAN = "The changes merge, but the checks ran no test on the result."


class TrainKeeper:
    """One repository's train, and the work on it. It sends one errand at a time.

    Work that nobody asked for waits for quiet, and is dropped when anything moves. Each time that a moving base or a
    failure wastes it, the next wait is twice as long. Work that somebody asked for starts at once, and is finished
    whatever moves, so that even a busy base gets an answer.
    """

    def __init__(
        self,
        key: str,
        store: Store,
        settings: Settings,
        errands: Errands,
        survey: Survey,
        reproofs: Reproofs,
        reactions: Reactions[[Train]],
    ) -> None:
        self.key = key
        self.ticket_repo = ticket_repo_of(settings, key)
        self._store = store
        self._settings = settings
        self._tries = Tries(self.ticket_repo, store, errands)
        self._survey = survey
        self._reproofs = reproofs
        self._reactions = reactions
        self._record = load_train(store, key)
        self._record.train.is_current = False  # anything may have moved while no host was looking
        self._sight: Sight | None = None  # the last look
        self._is_sight_stale = True  # a run or a setting has changed since then
        self._stirs = 0
        self._looking = trio.Lock()
        self._moved_at = trio.current_time()
        self._setbacks = 0  # in a row
        self._is_wanted = False  # somebody has asked, and the work for them has not begun
        self._endings = 0  # how many passes have ended in a train or a problem
        self._unasked_work = trio.CancelScope()
        self._asked_work = trio.CancelScope()
        self._askers = 0
        self._looks_asked = 0
        self._looks_done = 0
        self._is_planning = False
        self._is_resting = False
        self._is_blind = False  # the last look failed
        self._changed = Wakeup()

    @property
    def train(self) -> Train:
        return self._record.train

    def stir(self) -> None:
        """Note that a run or a setting has changed, in a way that may change the train."""
        self._moved_at = trio.current_time()
        self._stirs += 1
        self._survey.forget_changes()
        if not self._is_sight_stale:
            self._is_sight_stale = True
            self._unasked_work.cancel()
            self._publish(is_current=False)

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Within the block, nothing is proven unasked."""
        self._is_resting = True
        self._unasked_work.cancel()
        try:
            yield
        finally:
            self._is_resting = False
            self._changed.notify()

    def has_change_of(self, ticket_id: str) -> bool:
        return self._survey.has_change_of(ticket_id)

    async def wait_for_answer(self) -> None:
        """Look now, and wait until the train is current, or a pass at it has ended.

        The look is not made in the caller's task, or one who waits less than a look takes would never get further.
        """
        self._looks_asked += 1
        number = self._looks_asked
        self._askers += 1
        self._asked_work.deadline = inf
        self._publish(problem=None)
        try:
            await self._changed.until(lambda: self._looks_done >= number)
            endings = self._endings
            await self._changed.until(lambda: self.train.is_current or self.train.problem or self._endings > endings)
        finally:
            self._askers -= 1
            if not self._askers:
                self._asked_work.deadline = trio.current_time() + PATIENCE_SECONDS

    async def look_when_asked(self) -> None:
        """Make the looks that `wait_for_answer` asks for, and start the work that they show a need of."""
        while True:
            await self._changed.until(lambda: self._looks_asked > self._looks_done)
            number = self._looks_asked
            if await self._look_or_report() and not self.train.is_current:
                self._is_wanted = True
                if not self._is_planning:
                    self._unasked_work.cancel()
            self._looks_done = number
            self._changed.notify()

    async def watch(self) -> None:
        """Look for a move of the base or of a branch, if there is a change that it could matter to."""
        has_cars = self._sight is not None and bool(self._sight.cars)
        if has_cars or (self._is_sight_stale and self._seconds_until_quiet() <= 0):
            await self._look_or_report()

    async def work_forever(self, *, in_background: bool) -> None:
        """Do what is asked for and, `in_background`, what is due."""
        while True:
            if self._is_wanted:
                patience = inf if self._askers else PATIENCE_SECONDS
                with trio.move_on_after(patience) as self._asked_work:
                    await self._work(is_asked=True)
                self._is_wanted = self._is_wanted and not self._asked_work.cancelled_caught
                continue
            pause = self._seconds_until_quiet() if in_background and self._has_work() else inf
            if pause <= 0:
                with trio.CancelScope() as self._unasked_work:
                    await self._work(is_asked=False)
                continue
            with trio.move_on_after(pause):
                await self._changed.take()

    async def look(self) -> Sight:
        """The repository as it is now, with the train brought into line. Raises a BreviError if no worker can say."""
        async with self._looking:
            stirs = self._stirs
            sight = await self._survey.look(self._record.landed)
        before = self._sight
        if before and before.cars and (before.base, before.pushed) != (sight.base, sight.pushed):
            self._moved_at = trio.current_time()
            self._setbacks += self._is_planning
        if sight != before:
            self._unasked_work.cancel()
        is_news = sight != before or self._is_sight_stale or self._is_blind
        self._is_blind = False
        self._sight = sight
        self._is_sight_stale = stirs != self._stirs
        if self._is_sight_stale:
            self._survey.forget_changes()  # it may have read the runs before the change was stored
        if is_news:
            self._record.landed = sorted(sight.landed)
            self._record.knowledge = self._record.knowledge.narrowed(sight.scope, sight.cars)
            self._take_stock(sight)
        return sight

    async def prove(self, sight: Sight, cars: Sequence[Car], *, by_rebase: bool) -> MergeReport:
        """Merge exactly these cars for someone who waits. The checks do not run again if they are known to be green."""
        knowledge = self._record.knowledge
        known = knowledge.outcome_of(cars) if knowledge.scope == sight.scope else None
        if known and not known.report.has_failed:
            if by_rebase:
                return await self._tries.merge(sight, cars, yields=False, needs_checks=False, tries_rebase=True)
            return known.report
        needs_checks = NextTry([*cars]).needs_checks
        report = await self._tries.merge(sight, cars, yields=False, needs_checks=needs_checks, tries_rebase=by_rebase)
        if self._record.knowledge.scope == sight.scope and not report.has_failed:
            self._record.knowledge.learn(cars, report)
            self._save()
        return report

    def _has_work(self) -> bool:
        sight = self._sight
        if sight is None or self._is_sight_stale or self._is_resting:
            return False
        return not self.train.is_current or self._reproofs.next_car(sight, self._record.knowledge) is not None

    def _seconds_until_quiet(self) -> float:
        quiet = self._settings.config.train.quiet_seconds
        if self._setbacks:
            quiet = max(quiet, min(max(quiet, 1) * 2.0 ** min(self._setbacks, 12), LONGEST_PAUSE_SECONDS))
        return self._moved_at + quiet - trio.current_time()

    async def _work(self, *, is_asked: bool) -> None:
        """Finish the train or, if that is current, prove one change alone."""
        self._is_wanted = False
        try:
            sight = await self.look() if is_asked and self._is_sight_stale else self._sight
            assert sight
            if not self.train.is_current:
                await self._finish_train(sight)
            elif not is_asked and (car := self._reproofs.next_car(sight, self._record.knowledge)):
                report = await self._tries.merge(sight, [car], yields=True)
                self._setbacks = 0
                if sight == self._sight:  # a look may have come between the errand's end and this
                    self._record.knowledge.learn([car], report)
                    self._take_stock(sight)
        except TryCancelledError:
            self._moved_at = trio.current_time()
            self._is_wanted = self._is_wanted or is_asked
        except BreviError as error:
            self._setbacks += 1
            self._report(error)

    async def _finish_train(self, sight: Sight) -> None:
        """Try what the planner asks for, until it has the train of this sight."""
        knowledge = self._record.knowledge
        self._is_planning = True
        try:
            while isinstance(step := plan(sight.cars, knowledge), NextTry):
                report = await self._tries.merge(sight, step.cars, yields=True, needs_checks=step.needs_checks)
                knowledge.learn(step.cars, report)
                latest = self._record.knowledge  # a look replaces it, and may drop what this pass still needs
                if latest is not knowledge and latest.scope == sight.scope:
                    latest.learn(step.cars, report)
                self._save()
        finally:
            self._is_planning = False
        self._setbacks = 0
        self._is_wanted = False
        self._record.knowledge.suspects = step.suspects
        self._unasked_work = trio.CancelScope()  # the look below must not cancel itself
        self._publish(**_fields_of(sight, step), is_current=False)
        # A proof takes long, so the answer is current only if nothing has moved meanwhile.
        self._take_stock(await self.look())
        self._endings += 1
        self._changed.notify()

    def _take_stock(self, sight: Sight) -> None:
        """Publish all that follows from what is known, with no further try."""
        knowledge = self._record.knowledge
        self._reproofs.show(sight, knowledge)
        planned = plan(sight.cars, knowledge)
        if isinstance(planned, Planned) and not self._is_sight_stale:
            self._publish(**_fields_of(sight, planned), is_current=True, problem=None)
        else:
            self._publish(is_current=False, problem=None)
        self._save()

    async def _look_or_report(self) -> Sight | None:
        try:
            return await self.look()
        except BreviError as error:
            self._is_blind = True
            self._report(error)
            return None

    def _report(self, error: BreviError) -> None:
        """Show why the train cannot be brought up to date."""
        if str(error) != self.train.problem:
            log.warning("Cannot prove the train of %s. %s", self.key, error)
        self._moved_at = trio.current_time()
        self._endings += 1
        self._is_wanted = False
        self._publish(is_current=False, problem=str(error))

    def _publish(self, **fields: object) -> None:
        """Change the train, and tell the reactions if that is news."""
        before = self.train
        train = before.model_copy(update=fields)
        if (train.commit, train.base, train.held) != (before.commit, before.base, before.held):
            train.proven_at = timestamp() if train.base else None
        if train != before:
            self._record.train = train
            self._save()
            self._reactions.tell(train)
        self._changed.notify()

    def _save(self) -> None:
        self._store.put(TRAINS, self.key, self._record)


def _fields_of(sight: Sight, planned: Planned) -> dict[str, object]:
    """What a finished plan makes of a `Train`."""
    report = planned.report
    return {
        "base": sight.base,
        "commit": report.commit if report else None,
        "ready": [car.run for car in planned.ready],
        "heads": {car.run: car.head for car in planned.ready},
        "trees": {step.run: step.tree for step in report.steps} if report else {},
        "held": planned.held,
        "note": NO_TEST_RAN if report and report.status == "unverified" else None,
    }
