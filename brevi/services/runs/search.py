"""The full-text index of runs. It is filled in lulls and before a search, so no dispatch waits for it."""

import trio

from brevi.protocol.management.dashboard import RunFilter
from brevi.rules.lifecycle.change import Change
from brevi.rules.search_words import indexed_form, match_query
from brevi.services.runs.log_filing import lull
from brevi.services.runs.writer import Runs
from brevi.store.store import Store
from brevi.store.tables import run_search as stored
from brevi.store.tables.run_search import WORDS
from brevi.system.wakeup import Wakeup

RUNS_AT_ONCE = 100
REST_SECONDS = 10


class RunSearch:
    """Finds runs by any words of their ticket's title, description, identifier or repository, or by their id."""

    def __init__(self, store: Store, runs: Runs) -> None:
        self._store = store
        self._runs = runs
        self._indexed_through = stored.indexed_through(store)
        self._behind = Wakeup()

    async def find(self, kind: RunFilter, typed: str, before: int | None, limit: int) -> list[tuple[int, bytes]]:
        match = match_query(typed)
        while match and await self._store.caught_up() and self._index_some():
            pass
        return await stored.search_runs(self._store, kind, match, before, limit)

    def see_change(self, change: Change) -> None:
        if change.before is None:
            self._behind.notify()
        elif change.before.run.ticket is not change.after.run.ticket:
            position = stored.position_of(self._store, change.after.id)
            if position and position <= self._indexed_through:
                self._index(position, change.after.id)

    async def index_forever(self) -> None:
        while True:
            await trio.sleep(REST_SECONDS)
            await lull(self._store)
            while not self._store.problem and self._index_some():
                await lull(self._store)
            await self._behind.take()

    def _index_some(self) -> bool:
        """Stage the words of the next few runs. False if there are none."""
        batch = stored.runs_after(self._store, self._indexed_through, RUNS_AT_ONCE)
        for position, run_id in batch:
            self._index(position, run_id)
            self._indexed_through = position
        return bool(batch)

    def _index(self, position: int, run_id: str) -> None:
        if state := self._runs.get_if_readable(run_id):
            ticket = state.run.ticket
            texts = (run_id, ticket.identifier, ticket.repo, ticket.title, ticket.description)
            self._store.put(WORDS, run_id, (position, indexed_form("\n".join(filter(None, texts)))))
