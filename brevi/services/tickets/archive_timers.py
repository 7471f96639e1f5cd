"""Archiving, which hides a finished run and deletes nothing of it."""

from collections import defaultdict
from contextlib import suppress

import trio

from brevi.integrations.http import ServiceError
from brevi.protocol.actors import HOST
from brevi.rules.lifecycle import events
from brevi.services.accounts.directory import Accounts
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.store.store import Store
from brevi.store.tables.runs import ShownRun, shown_runs
from brevi.system.clock import timestamp

SWEEP_SECONDS = 3600
MAX_ASKED_PER_SWEEP = 250  # of one tracker; the oldest runs come first


class ArchiveTimers:
    """Archives the runs that have been finished, merged or closed for as long as the settings say."""

    def __init__(self, store: Store, settings: Settings, accounts: Accounts, runs: Runs, tasks: Tasks) -> None:
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._tasks = tasks

    async def sweep_forever(self) -> None:
        while True:
            await self.sweep()
            await trio.sleep(SWEEP_SECONDS)

    async def sweep(self) -> None:
        days = self._settings.config.archive
        old = await self._older_than(days.after_days)
        await self._archive_all(old)
        old_if_merged = await self._older_than(days.merged_after_days)
        await self._archive_all([run for run in old_if_merged if run.is_merged])
        old_if_closed = await self._older_than(days.closed_ticket_after_days)
        await self._archive_all(await self._with_closed_ticket(old_if_closed))

    async def _older_than(self, days: float) -> list[ShownRun]:
        """The shown runs that finished more than this many days ago. 0 days means never, and gives none."""
        await self._store.caught_up()
        return shown_runs(self._store, timestamp(seconds_ahead=-min(days, 36_500) * 86_400)) if days else []

    async def _with_closed_ticket(self, candidates: list[ShownRun]) -> list[ShownRun]:
        """Those of the runs whose ticket is closed. A tracker that cannot be asked is left for the next sweep."""
        ids: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for run in candidates:
            ids[run.source][run.ticket_id] = None
        closed = set(filter(self._tasks.is_closed, ids["task"]))
        for provider, account in self._accounts.trackers.items():
            if ids[provider] and account.is_worth_trying:
                with suppress(ServiceError):
                    closed |= await self._accounts.tracker(provider).closed([*ids[provider]][:MAX_ASKED_PER_SWEEP])
        return [run for run in candidates if run.ticket_id in closed]

    async def _archive_all(self, due: list[ShownRun]) -> None:
        """Archive the runs, but for any that has run again or been brought back since it was listed."""
        for shown in due:
            state = self._runs.get_if_readable(shown.run_id)
            if state and state.run.finished_at == shown.finished_at and not state.notes.stays_shown:
                self._runs.apply(state.id, events.Archive(is_archived=True), HOST)
            await trio.lowlevel.checkpoint()
