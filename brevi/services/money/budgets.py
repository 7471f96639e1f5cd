"""The ticket's budget and the day's.

Whatever can call a model holds a purse: a reserved slice of both. What was spent and what is reserved never add up to
more than a cap, except by the requests that were in flight when a purse ran out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from brevi.protocol.runs import CostEntry, Run
from brevi.rules.costs import counted_usd
from brevi.rules.scheduling.allowances import TERMINAL_USD, room, slice_usd
from brevi.services.settings import Settings
from brevi.store.money import PURSES, PurseRow, add_spend, load_purses, spend_of
from brevi.store.store import Store
from brevi.system.calendar import Calendar
from brevi.system.reactions import Reactions

Budget = Literal["budget", "daily-budget"]


class Allowance(NamedTuple):
    usd: float | None = None
    ends: Budget | None = None


@dataclass(eq=False, slots=True)
class Purse:
    row: PurseRow
    allowance: Allowance  # as committed, and so what its worker may be told
    tell: Callable[[], None] | None = None  # passes a new allowance on; a purse without it gets no top-ups
    ends: Budget | None = None
    is_stored: bool = False

    @property
    def unspent(self) -> float:
        return max(round((self.row.allowance or 0) - self.row.spent, 6), 0)


class Budgets:
    def __init__(self, store: Store, settings: Settings, count_slots: Callable[[], int], calendar: Calendar) -> None:
        self.reactions = Reactions[[]]()  # what is left of the day's budget has changed
        self._store = store
        self._settings = settings
        self._count_slots = count_slots  # of the connected workers, busy or free
        self._calendar = calendar
        self._purses = {row.id: Purse(row, Allowance(row.allowance), is_stored=True) for row in load_purses(store)}
        self._short: dict[Purse, None] = {}  # those that got less than a whole slice, longest waiting first

    def spent_today(self) -> float:
        return spend_of(self._store, f"day {self._calendar.today()}")

    def spent_on(self, ticket_id: str) -> float:
        return spend_of(self._store, f"ticket {ticket_id}")

    def left_today(self) -> float:
        return room(self._settings.config.budget.daily_usd, self.spent_today())

    def free_today(self) -> float:
        """Neither spent nor reserved."""
        return max(round(self.left_today() - sum(purse.unspent for purse in self._purses.values()), 6), 0)

    def refusal(self) -> str | None:
        """Why no run can start now."""
        cap = self._settings.config.budget.daily_usd
        if not cap or self.free_today():
            return None
        if self.left_today():
            return "The rest of today's budget is reserved for the agents that are running."
        return f"Today's budget of ${cap:,.2f} is spent; wait for midnight, or raise budget.dailyUsd."

    def open(self, holder_id: str, run: Run, *, has_credential: bool, tell: Callable[[], None] | None) -> Purse:
        """The caller tells the worker, once what is staged has been committed."""
        row = PurseRow(holder_id, run.ticket.id, has_credential, counted_usd(run.costs))
        purse = Purse(row, Allowance(), tell)
        self._purses[holder_id] = purse
        if self._refill(purse):
            self._save(purse)
            purse.allowance = Allowance(row.allowance, purse.ends)
        return purse

    def adopt(self, holder_id: str, run: Run, tell: Callable[[], None]) -> Purse:
        """The purse of a lease that outlived its host."""
        purse = self._purses.get(holder_id) or self.open(holder_id, run, has_credential=True, tell=tell)
        purse.tell = tell
        return purse

    def finish_restoring(self) -> None:
        """A purse that no lease has adopted lost its holder with the last host."""
        for purse in [each for each in self._purses.values() if each.tell is None]:
            self._drop(purse, may_have_spent=True)
        self.review_all()

    def count(self, purse: Purse, spent_usd: float | None, costs: Sequence[CostEntry] | None) -> None:
        """Take in a worker's running total; or, from one that keeps none, its run's costs."""
        row = purse.row
        row.is_metered |= spent_usd is not None
        if costs and not row.is_metered:
            spent_usd = counted_usd(costs) - row.earlier_costs
        if spent_usd and spent_usd > row.spent:
            self._charge(row, spent_usd - row.spent)
            row.spent = spent_usd
            self._save(purse)

    def review(self, purse: Purse) -> bool:
        """After a count: top it up, if it runs low. True if its worker will be told something."""
        was_told = self._top_up(purse)
        self._share_out()
        return was_told

    def review_all(self) -> None:
        for purse in [*self._purses.values()]:
            self._top_up(purse)
        self._share_out()

    def close(self, purse: Purse, *, may_have_spent: bool) -> float:
        """Returns what was charged for spending that its worker never got to report."""
        presumed = self._drop(purse, may_have_spent=may_have_spent)
        if purse.is_stored:
            self._share_out()
        return presumed

    def _drop(self, purse: Purse, *, may_have_spent: bool) -> float:
        presumed = purse.unspent if may_have_spent and purse.row.has_credential else 0
        if presumed:
            self._charge(purse.row, presumed)
        del self._purses[purse.row.id]
        self._short.pop(purse, None)
        if purse.is_stored:
            self._store.put(PURSES, purse.row.id, None)
        return presumed

    def _share_out(self) -> None:
        for purse in [*self._short]:
            self._top_up(purse)
        self.reactions.tell()

    def _top_up(self, purse: Purse) -> bool:
        tell = purse.tell
        if tell is None or not self._refill(purse):
            return False
        allowance = Allowance(purse.row.allowance, purse.ends)

        def announce() -> None:
            purse.allowance = allowance
            tell()

        self._save(purse)
        self._store.after_commit(announce)
        return True

    def _refill(self, purse: Purse) -> bool:
        """True if its allowance changed."""
        row = purse.row
        budget = self._settings.config.budget
        before = (row.allowance, purse.ends)
        is_short = False
        if not (budget.ticket_usd or budget.daily_usd):
            row.allowance = None
            purse.ends = None
        elif purse.unspent < (wanted := self._wanted(purse)) / 2 or purse.ends or row.allowance is None:
            is_short = self._reserve(purse, wanted) < wanted and purse.tell is not None
        if is_short:
            self._short[purse] = None
        else:
            self._short.pop(purse, None)
        return (row.allowance, purse.ends) != before

    def _wanted(self, purse: Purse) -> float:
        if purse.tell is None:
            return min(TERMINAL_USD, self.free_today() / 2)
        return slice_usd(self._settings.config.budget, self.spent_today(), self._count_slots())

    def _reserve(self, purse: Purse, wanted: float) -> float:
        """Bring what it holds up to `wanted`, or as near as the budgets go. Returns what it then holds."""
        row = purse.row
        held = purse.unspent
        others = [other for other in self._purses.values() if other is not purse and other.unspent]
        siblings = sum(other.unspent for other in others if other.row.ticket_id == row.ticket_id)
        ticket_left = room(self._settings.config.budget.ticket_usd, self.spent_on(row.ticket_id))
        day_left = self.left_today()
        day_free = round(day_left - sum(other.unspent for other in others), 6)
        granted = max(min(wanted, round(ticket_left - siblings, 6), day_free), held)
        if granted > held or row.allowance is None:
            row.allowance = round(row.spent + granted, 6)
        purse.ends = None
        if granted >= ticket_left:
            purse.ends = "budget"
        # Another run may yet give some back. A terminal may stay open for days, so it is not waited for.
        elif granted >= day_free and not (day_left > granted and any(other.tell for other in others)):
            purse.ends = "daily-budget"
        return granted

    def _charge(self, row: PurseRow, usd: float) -> None:
        add_spend(self._store, f"day {self._calendar.today()}", usd)
        add_spend(self._store, f"ticket {row.ticket_id}", usd)

    def _save(self, purse: Purse) -> None:
        purse.is_stored = True
        self._store.put(PURSES, purse.row.id, purse.row)
