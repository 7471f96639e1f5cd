"""Tokens and cost by day, machine, repository, model and person, booked as they are reported."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cache
from itertools import groupby

import trio

from brevi.protocol.management.usage import (
    BudgetStanding,
    MachineUsage,
    ModelUsage,
    PersonUsage,
    RepoUsage,
    UsageDay,
    UsageResponse,
)
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import CostEntry, Run, Usage
from brevi.rules.costs import add_usage, by_model, revised
from brevi.services.money.budgets import Budgets
from brevi.services.people.owners import Owners, Spender
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.money import UsageKey, days_of_usage, set_usage, spend_by_day, usage_by_model, usage_of
from brevi.system.calendar import Calendar

MAX_DAYS = 3660


class Ledger:
    """The book of tokens and cost behind the usage page."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        worker_names: Callable[[], Mapping[str, str]],
        budgets: Budgets,
        owners: Owners,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._settings = settings
        self._worker_names = worker_names  # by id
        self._budgets = budgets
        self._owners = owners
        self._calendar = calendar
        self._settled_before = ""  # a date. The days before it gain no more rows
        self._settled: dict[tuple[str, str], Usage] = {}  # what they add up to

    def book(
        self, run: Run, owner: Owner | None, worker_id: str, before: Sequence[CostEntry], after: Sequence[CostEntry]
    ) -> None:
        """Book the difference between two of a worker's running totals for a run, as spent by `owner`."""
        old = by_model(before)
        new = by_model(after)
        nothing = Usage()
        whose = owner.to_json().decode() if owner else ""
        for model in old.keys() | new.keys():
            if old.get(model) != new.get(model):
                key = UsageKey(str(self._calendar.today()), worker_id, run.ticket.repo or "", *model, whose)
                total = revised(usage_of(self._store, key), old.get(model, nothing), new.get(model, nothing))
                set_usage(self._store, key, total)

    async def report(self, days: int) -> UsageResponse:
        """The usage of the last `days` days, by machine and by day."""
        await self._store.caught_up()
        first = self._calendar.today() - timedelta(days=min(days, MAX_DAYS) - 1)
        names = self._worker_names()
        spender_of = cache(self._spender_of)
        machines: dict[str, list[UsageDay]] = {each: [] for each in names}
        for rows in days_of_usage(self._store, str(first)):
            for (day, machine), own_rows in groupby(rows, lambda row: (row[0].day, row[0].worker_id)):
                machines.setdefault(machine, []).append(_day(day, [*own_rows], spender_of))
            await trio.lowlevel.checkpoint()
        budget = self._settings.config.budget
        return UsageResponse(
            machines=[
                MachineUsage(id=each, name=names.get(each, f"{each} (gone)"), days=own_days)
                for each, own_days in machines.items()
            ],
            collected_at=self._calendar.stamp(),
            budget=BudgetStanding(
                today=str(self._calendar.today()),
                daily_usd=budget.daily_usd,
                ticket_usd=budget.ticket_usd,
                spent_today_usd=self._budgets.spent_today(),
            ),
            counted_usd=spend_by_day(self._store, str(first)),
        )

    def totals(self) -> dict[tuple[str, str], Usage]:
        """All committed usage, by provider and model. The days before yesterday are added up only once a day."""
        yesterday = str(self._calendar.today() - timedelta(days=1))  # whose last rows may still be on their way
        if self._settled_before != yesterday:
            self._settled = usage_by_model(self._store, before=yesterday)
            self._settled_before = yesterday
        recent = usage_by_model(self._store, since=yesterday)
        return self._settled | {
            model: Usage(**add_usage([self._settled.get(model, Usage()), usage])) for model, usage in recent.items()
        }

    def _spender_of(self, stored_owner: str) -> Spender:
        return self._owners.spender(Owner.model_validate_json(stored_owner) if stored_owner else None)


def _day(day: str, rows: list[tuple[UsageKey, Usage]], spender_of: Callable[[str], Spender]) -> UsageDay:
    """One machine's day, added up in all, by model, by repository and by person."""
    models: defaultdict[tuple[str, str], list[Usage]] = defaultdict(list)
    repos: defaultdict[str, list[Usage]] = defaultdict(list)
    people: defaultdict[Spender, list[Usage]] = defaultdict(list)
    for key, usage in rows:
        models[key.provider, key.model].append(usage)
        repos[key.repo].append(usage)
        people[spender_of(key.owner)].append(usage)
    return UsageDay(
        **add_usage([usage for _, usage in rows]),
        date=day,
        models=[ModelUsage(**add_usage(parts), provider=key[0], model=key[1]) for key, parts in models.items()],
        repos=[RepoUsage(**add_usage(parts), repo=repo) for repo, parts in repos.items()],
        people=[
            PersonUsage(**add_usage(parts), person=who.name, person_id=who.person_id) for who, parts in people.items()
        ],
    )
