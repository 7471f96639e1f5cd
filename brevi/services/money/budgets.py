"""The ticket's budget and the day's.

Whatever can call a model holds a reservation, which is a slice of both. What was spent and what is reserved never add
up to more than a cap, except by the requests that were in flight when a reservation ran out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from brevi.protocol.work.runs import CostEntry, Run
from brevi.rules.costs import counted_usd
from brevi.rules.scheduling.allowances import TERMINAL_USD, room, slice_usd
from brevi.services.money.reserved import ReservedTotals
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.money import (
    PRESUMPTIONS,
    RESERVATIONS,
    PresumptionRow,
    ReservationRow,
    add_spend,
    load_presumption,
    load_reservations,
    spend_of,
)
from brevi.system.calendar import Calendar
from brevi.system.reactions import Reactions

BudgetName = Literal["budget", "daily-budget"]


class SpendingCap(NamedTuple):
    """What a worker may spend in all under one lease or terminal, and the budget that stops that from growing."""

    usd: float | None = None
    ends: BudgetName | None = None


@dataclass(eq=False, slots=True)
class Reservation:
    """The share of the budgets that one lease or terminal holds."""

    row: ReservationRow
    allowance: SpendingCap  # as committed, and so what its worker may be told
    tell: Callable[[], None] | None = None  # passes a new allowance on; a reservation without it gets no top-ups
    ends: BudgetName | None = None
    is_stored: bool = False

    @property
    def unspent(self) -> float:
        return max(round((self.row.allowance or 0) - self.row.spent, 6), 0)


class Budgets:
    """Counts spending against the caps, and reserves and tops up a slice for whatever can call a model."""

    def __init__(self, store: Store, settings: Settings, count_slots: Callable[[], int], calendar: Calendar) -> None:
        self.reactions = Reactions[[]]()  # what is left of the day's budget has changed
        self._store = store
        self._settings = settings
        self._count_slots = count_slots  # of the connected workers, busy or free
        self._calendar = calendar
        self._reservations: dict[str, Reservation] = {}
        self._reserved = ReservedTotals()
        for row in load_reservations(store):
            reservation = Reservation(row, SpendingCap(row.allowance), is_stored=True)
            self._reservations[row.id] = reservation
            self._reserved.count(row.id, row.ticket_id, reservation.unspent)
        self._short: dict[Reservation, None] = {}  # those that got less than a whole slice, longest waiting first
        self._spent_by_day: dict[date, float] = {}  # today's, until it changes: starting one run asks four times

    def spent_today(self) -> float:
        today = self._calendar.today()
        if today not in self._spent_by_day:
            self._spent_by_day = {today: self.spent_in(today)}
        return self._spent_by_day[today]

    def spent_in(self, day: date) -> float:
        return spend_of(self._store, f"day {day}")

    def spent_on(self, ticket_id: str) -> float:
        return spend_of(self._store, f"ticket {ticket_id}")

    def left_today(self) -> float:
        """What is not yet spent of the day's budget. It is infinite when there is no cap."""
        return room(self._settings.config.budget.daily_usd, self.spent_today())

    def free_today(self) -> float:
        """What is neither spent nor reserved of the day's budget."""
        return max(round(self.left_today() - self._reserved.total, 6), 0)

    def refusal(self) -> str | None:
        """Why no run can start now."""
        cap = self._settings.config.budget.daily_usd
        if not cap or self.free_today():
            return None
        if self.left_today():
            return "The rest of today's budget is reserved for the agents that are running."
        return f"Today's budget of ${cap:,.2f} is spent; wait for midnight, or raise budget.dailyUsd."

    def open(self, holder_id: str, run: Run, *, has_credential: bool, tell: Callable[[], None] | None) -> Reservation:
        """Reserve a first slice for a lease or a terminal. The caller tells the worker, once that is committed."""
        row = ReservationRow(holder_id, run.ticket.budget_id, has_credential, counted_usd(run.costs))
        reservation = Reservation(row, SpendingCap(), tell)
        self._reservations[holder_id] = reservation
        if self._refill(reservation):
            self._save(reservation)
            reservation.allowance = SpendingCap(row.allowance, reservation.ends)
        return reservation

    def adopt(self, holder_id: str, run: Run, tell: Callable[[], None]) -> Reservation:
        """The reservation of a lease that outlived its host."""
        reservation = self._reservations.get(holder_id) or self.open(holder_id, run, has_credential=True, tell=tell)
        reservation.tell = tell
        return reservation

    def finish_restoring(self) -> None:
        """Close the reservations that no lease has adopted, whose holders were lost with the last host."""
        for reservation in [each for each in self._reservations.values() if each.tell is None]:
            self._drop(reservation, may_have_spent=True)
        self.review_all()

    def count(self, reservation: Reservation, spent_usd: float | None, costs: Sequence[CostEntry] | None) -> None:
        """Take in a worker's running total; or, from one that keeps none, its run's costs."""
        row = reservation.row
        row.is_metered |= spent_usd is not None
        if costs and not row.is_metered:
            spent_usd = counted_usd(costs) - row.earlier_costs
        if spent_usd and spent_usd > row.spent:
            self._charge(row, spent_usd - row.spent)
            row.spent = spent_usd
            self._save(reservation)

    def review(self, reservation: Reservation) -> bool:
        """Top the reservation up if it runs low. Returns whether its worker will be told something."""
        was_told = self._top_up(reservation)
        self._share_out()
        return was_told

    def review_all(self) -> None:
        for reservation in [*self._reservations.values()]:
            self._top_up(reservation)
        self._share_out()

    def close(self, reservation: Reservation, *, may_have_spent: bool) -> float:
        """Free the reservation. Returns what was charged for spending that its worker never got to report."""
        presumed = self._drop(reservation, may_have_spent=may_have_spent)
        if reservation.is_stored:
            self._share_out()
        return presumed

    def correct(self, lease_id: str, spent_usd: float) -> float:
        """Count what a lost lease really spent, in place of what was presumed. Returns by how much the count rose."""
        row = load_presumption(self._store, lease_id)
        if row is None or row.is_corrected:
            return 0
        difference = round(max(spent_usd - row.reported, 0) - row.presumed, 6)
        self._add_spend(row.day, row.ticket_id, difference)
        row.is_corrected = True
        self._store.put(PRESUMPTIONS, lease_id, row)
        self.review_all()
        return difference

    def _drop(self, reservation: Reservation, *, may_have_spent: bool) -> float:
        row = reservation.row
        presumed = 0.0
        if may_have_spent and row.has_credential:
            presumed = reservation.unspent
            self._charge(row, presumed)
            presumption = PresumptionRow(row.id, row.ticket_id, str(self._calendar.today()), row.spent, presumed)
            self._store.put(PRESUMPTIONS, row.id, presumption)
        del self._reservations[reservation.row.id]
        self._reserved.count(row.id, row.ticket_id, 0)
        self._short.pop(reservation, None)
        if reservation.is_stored:
            self._store.put(RESERVATIONS, reservation.row.id, None)
        return presumed

    def _share_out(self) -> None:
        """Offer whatever has come free to the reservations that are short."""
        for reservation in [*self._short]:
            self._top_up(reservation)
        self.reactions.tell()

    def _top_up(self, reservation: Reservation) -> bool:
        """Refill the reservation, and tell its worker once that is on disk. Returns whether anything changed."""
        tell = reservation.tell
        if tell is None or not self._refill(reservation):
            return False
        allowance = SpendingCap(reservation.row.allowance, reservation.ends)

        def announce() -> None:
            reservation.allowance = allowance
            tell()

        self._save(reservation)
        self._store.after_commit(announce)
        return True

    def _refill(self, reservation: Reservation) -> bool:
        """Reserve more once half of a slice is spent. Returns whether the allowance changed."""
        row = reservation.row
        budget = self._settings.config.budget
        before = (row.allowance, reservation.ends)
        is_short = False
        if not (budget.ticket_usd or budget.daily_usd):
            row.allowance = None
            reservation.ends = None
        else:
            wanted = self._wanted(reservation)
            if reservation.unspent < wanted / 2 or reservation.ends or row.allowance is None:
                granted = self._reserve(reservation, wanted)
                is_short = granted < wanted and reservation.tell is not None
        if is_short:
            self._short[reservation] = None
        else:
            self._short.pop(reservation, None)
        return (row.allowance, reservation.ends) != before

    def _wanted(self, reservation: Reservation) -> float:
        """The size of a whole slice for this holder. A terminal's is larger, since it gets only one."""
        if reservation.tell is None:
            return min(TERMINAL_USD, self.free_today() / 2)
        return slice_usd(self._settings.config.budget, self.spent_today(), self._count_slots())

    def _reserve(self, reservation: Reservation, wanted: float) -> float:
        """Bring what it holds up to `wanted`, or as near as the budgets go. Returns what it then holds."""
        row = reservation.row
        held = reservation.unspent
        others = (other for other in self._reservations.values() if other is not reservation and other.unspent)
        siblings = self._reserved.for_ticket(row.ticket_id) - held
        ticket_left = room(self._settings.config.budget.ticket_usd, self.spent_on(row.ticket_id))
        day_left = self.left_today()
        day_free = round(day_left - (self._reserved.total - held), 6)
        granted = max(min(wanted, round(ticket_left - siblings, 6), day_free), held)
        if granted > held or row.allowance is None:
            row.allowance = round(row.spent + granted, 6)
        reservation.ends = None
        if granted >= ticket_left:
            reservation.ends = "budget"
        # Another run may yet give some back. A terminal may stay open for days, so it is not waited for.
        elif granted >= day_free and not (day_left > granted and any(other.tell for other in others)):
            reservation.ends = "daily-budget"
        return granted

    def _charge(self, row: ReservationRow, usd: float) -> None:
        self._add_spend(str(self._calendar.today()), row.ticket_id, usd)

    def _add_spend(self, day: str, ticket_id: str, usd: float) -> None:
        add_spend(self._store, f"day {day}", usd)
        add_spend(self._store, f"ticket {ticket_id}", usd)
        self._spent_by_day.clear()

    def _save(self, reservation: Reservation) -> None:
        """Stage a reservation whose allowance or spending has changed."""
        self._reserved.count(reservation.row.id, reservation.row.ticket_id, reservation.unspent)
        reservation.is_stored = True
        self._store.put(RESERVATIONS, reservation.row.id, reservation.row)
