"""Archiving, which hides a finished run and deletes nothing of it."""

from collections import defaultdict
from contextlib import suppress

import trio

from brevi.integrations.http import ServiceError
from brevi.protocol.errors import ConflictError
from brevi.rules.run_states import FINISHED
from brevi.services.accounts import Accounts
from brevi.services.logins import PROVIDERS
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.tasks import Tasks
from brevi.store.runs import DamagedRunError, RunRecord, Shown, shown_runs
from brevi.store.store import Store
from brevi.system.clock import timestamp

SWEEP_SECONDS = 3600
MAX_ASKED_PER_SWEEP = 250  # of one tracker; the oldest runs come first


class Archive:
    def __init__(self, store: Store, settings: Settings, accounts: Accounts, runs: Runs, tasks: Tasks) -> None:
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._tasks = tasks

    def set_archived(self, record: RunRecord, archived: bool) -> None:
        run = record.run
        if run.status not in FINISHED:
            raise ConflictError(f"Run {run.id} is {run.status}; only a finished run can be archived or brought back.")
        run.archived_at = (run.archived_at or timestamp()) if archived else None
        record.brief.stays_shown = not archived  # the timers do not overrule a person
        self._runs.save(record)

    async def sweep_forever(self) -> None:
        while True:
            await self.sweep()
            await trio.sleep(SWEEP_SECONDS)

    async def sweep(self) -> None:
        days = self._settings.config.archive
        await self._archive_all(await self._older_than(days.after_days))
        await self._archive_all([run for run in await self._older_than(days.merged_after_days) if run.is_merged])
        await self._archive_all(await self._with_closed_ticket(await self._older_than(days.closed_ticket_after_days)))

    async def _older_than(self, days: float) -> list[Shown]:
        await self._store.caught_up()
        return shown_runs(self._store, timestamp(seconds_ahead=-min(days, 36_500) * 86_400)) if days else []

    async def _with_closed_ticket(self, candidates: list[Shown]) -> list[Shown]:
        ids: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for run in candidates:
            ids[run.source][run.ticket_id] = None
        closed = set(filter(self._tasks.is_closed, ids["task"]))
        for provider in PROVIDERS:
            if ids[provider] and self._accounts.login(provider).is_worth_trying:
                with suppress(ServiceError):
                    closed |= await self._accounts.tracker(provider).closed([*ids[provider]][:MAX_ASKED_PER_SWEEP])
        return [run for run in candidates if run.ticket_id in closed]

    async def _archive_all(self, due: list[Shown]) -> None:
        for shown in due:
            with suppress(DamagedRunError):
                record = self._runs.get(shown.run_id)
                if record.run.finished_at == shown.finished_at and not record.brief.stays_shown:
                    self.set_archived(record, True)
            await trio.lowlevel.checkpoint()
