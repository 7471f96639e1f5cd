"""The `spend`, `purses`, `presumptions` and `usage` tables. A row of `purses` is a reservation."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

from brevi.protocol.work.runs import Usage
from brevi.rules.costs import TOKEN_FIELDS
from brevi.store.store import Store, Table

_FIGURES = (*TOKEN_FIELDS, "cost_usd")


@dataclass(slots=True)
class ReservationRow:
    """The stored part of a reservation."""

    id: str  # of a lease or a terminal session
    ticket_id: str
    has_credential: bool
    earlier_costs: float  # what its run's costs counted for when it was opened
    spent: float = 0
    is_metered: bool = False  # its worker counts for itself
    allowance: float | None = None


@dataclass(slots=True)
class PresumptionRow:
    """What the budgets count for a lost lease, until its worker's receipt comes."""

    lease_id: str
    ticket_id: str
    day: str  # on which it was charged
    reported: float
    presumed: float  # on top of that
    is_corrected: bool = False


class UsageKey(NamedTuple):
    """What one row of `usage` adds up."""

    day: str
    worker_id: str
    repo: str
    provider: str
    model: str
    owner: str  # an `Owner` as JSON; empty for the operator


RESERVATIONS = Table[ReservationRow](
    upsert="REPLACE INTO purses VALUES (?, ?, ?, ?, ?, ?, ?)",
    delete="DELETE FROM purses WHERE id = ?",
    to_row=astuple,
)
PRESUMPTIONS = Table[PresumptionRow](upsert="REPLACE INTO presumptions VALUES (?, ?, ?, ?, ?, ?)", to_row=astuple)
_SPEND = Table[tuple[str, float]](upsert="REPLACE INTO spend VALUES (?, ?)", to_row=lambda pair: pair)
_USAGE = Table[tuple[UsageKey, Usage]](
    upsert="REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    to_row=lambda pair: (*pair[0], *(getattr(pair[1], name) for name in _FIGURES)),
)


def load_reservations(store: Store) -> list[ReservationRow]:
    return [ReservationRow(*row) for row in store.query("SELECT * FROM purses")]


def load_presumption(store: Store, lease_id: str) -> PresumptionRow | None:
    stored = (PresumptionRow(*row) for row in store.query("SELECT * FROM presumptions WHERE lease_id = ?", lease_id))
    return store.staged(PRESUMPTIONS, lease_id) or next(stored, None)


def spend_of(store: Store, account: str) -> float:
    """What an account has spent, with what is staged. An account is "day DATE" or "ticket ID"."""
    staged = store.staged(_SPEND, account)
    rows = [staged] if staged else store.query("SELECT * FROM spend WHERE account = ?", account)
    return rows[0][1] if rows else 0


def spend_by_day(store: Store, first_day: str) -> dict[str, float]:
    """What each day from this one on has spent, by its date, as committed."""
    rows = store.query("SELECT * FROM spend WHERE account BETWEEN ? AND 'day 9999'", f"day {first_day}")
    return {account.removeprefix("day "): usd for account, usd in rows}


def add_spend(store: Store, account: str, usd: float) -> None:
    store.put(_SPEND, account, (account, round(spend_of(store, account) + usd, 6)))


def usage_of(store: Store, key: UsageKey) -> Usage:
    if staged := store.staged(_USAGE, repr(key)):
        return staged[1]
    sql = "SELECT * FROM usage WHERE (day, worker_id, repo, provider, model, owner) = (?, ?, ?, ?, ?, ?)"
    return next((_split(row)[1] for row in store.query(sql, *key)), Usage())


def set_usage(store: Store, key: UsageKey, usage: Usage) -> None:
    store.put(_USAGE, repr(key), (key, usage))


def days_of_usage(store: Store, first_day: str) -> Iterator[list[tuple[UsageKey, Usage]]]:
    """The committed rows that count anything, from that day on: a list for each day, in the order of machines."""
    counts_anything = " OR ".join([*TOKEN_FIELDS, "cost_usd IS NOT NULL"])
    sql = f"SELECT * FROM usage WHERE day = ? AND ({counts_anything}) ORDER BY worker_id"
    [(day,)] = store.query("SELECT min(day) FROM usage WHERE day >= ?", first_day)
    while day:
        yield [_split(row) for row in store.query(sql, day)]
        [(day,)] = store.query("SELECT min(day) FROM usage WHERE day > ?", day)


def _split(row: tuple[str, ...]) -> tuple[UsageKey, Usage]:
    return UsageKey(*row[:6]), Usage.model_validate(dict(zip(_FIGURES, row[6:], strict=True)))


def usage_by_model(store: Store, *, since: str = "", before: str = "9999") -> dict[tuple[str, str], Usage]:
    """The committed usage of those days, added up by provider and model."""
    sums = ", ".join(f"sum({name})" for name in _FIGURES)
    sql = f"SELECT provider, model, {sums} FROM usage WHERE day >= ? AND day < ? GROUP BY provider, model"
    rows = store.query(sql, since, before)
    return {row[:2]: Usage.model_validate(dict(zip(_FIGURES, row[2:], strict=True))) for row in rows}
