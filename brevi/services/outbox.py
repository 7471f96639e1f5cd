"""Writes to outside services.

An entry is staged in the transaction of its cause, and holds no payload: it says only "bring this run's pull
request (or ticket) up to date". So a later change supersedes an earlier one, and a repeat is harmless.
"""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from math import inf

import trio

from brevi.integrations.http import CredentialError, TryLaterError
from brevi.rules.backoff import backoff
from brevi.services.accounts.account import Account
from brevi.store.store import Store
from brevi.store.tables.outbox import OUTBOX, OutboxEntry, load_outbox
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

FAULT_SECONDS = 600
LONGEST_BACKOFF_SECONDS = 300


class _Backlog:
    """One kind's entries, oldest first."""

    def __init__(self) -> None:
        self.versions: dict[str, int] = {}  # by run: how often it was asked for
        self.resting: dict[str, float] = {}  # by run: when to try again
        self.failures: dict[str, int] = {}
        self.changed = Wakeup()


class Outbox:
    """The runs whose state has yet to reach an outside service, and the loops that send them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._backlogs: defaultdict[str, _Backlog] = defaultdict(_Backlog)
        for entry in load_outbox(store):
            self._backlogs[entry.kind].versions[entry.run_id] = 0

    def put(self, kind: str, run_id: str) -> None:
        """Ask for this kind of write for the run. Asking again before it is done adds no second write."""
        backlog = self._backlogs[kind]
        entry = OutboxEntry(kind, run_id)
        if run_id not in backlog.versions:
            self._store.put(OUTBOX, entry.key, entry)
        backlog.versions[run_id] = backlog.versions.get(run_id, 0) + 1
        backlog.changed.notify()

    def kinds(self) -> list[str]:
        return [*self._backlogs]

    def owed(self, kind: str) -> dict[str, int]:
        """One kind's entries and their versions, oldest first. For a writer that sends many at once."""
        return dict(self._backlogs[kind].versions)

    async def until_owed(self, kind: str) -> None:
        backlog = self._backlogs[kind]
        await backlog.changed.until(lambda: backlog.versions)

    def settle(self, kind: str, done: Mapping[str, int]) -> None:
        """Drop the entries that were carried out at these versions. One that was asked for again since then stays."""
        versions = self._backlogs[kind].versions
        for run_id, version in done.items():
            if versions.get(run_id) == version:
                del versions[run_id]
                self._store.put(OUTBOX, OutboxEntry(kind, run_id).key, None)

    async def send_forever(self, kind: str, account: Account, write: Callable[[str], Awaitable[None]]) -> None:
        """Carry out one kind's writes, one at a time. `write` takes a run's id, and deals with any refusal itself."""
        backlog = self._backlogs[kind]
        while True:
            run_id = await self._next(backlog)
            await account.changed.until(lambda: account.is_worth_trying)
            version = backlog.versions[run_id]
            try:
                with account.in_use():
                    await write(run_id)
            except CredentialError:
                await trio.sleep(1)
            except TryLaterError as error:
                await self._back_off(backlog, run_id, error)
            except Exception:
                log.exception("Could not send run %s to %s; trying again in %d s.", run_id, kind, FAULT_SECONDS)
                backlog.resting[run_id] = trio.current_time() + FAULT_SECONDS
            else:
                backlog.failures.pop(run_id, None)
                self.settle(kind, {run_id: version})

    async def _next(self, backlog: _Backlog) -> str:
        """Wait for the oldest run that is not resting after a failure."""
        while True:
            now = trio.current_time()
            backlog.resting = {run_id: until for run_id, until in backlog.resting.items() if until > now}
            for run_id in backlog.versions:
                if run_id not in backlog.resting:
                    return run_id
            with trio.move_on_at(min(backlog.resting.values(), default=inf)):
                await backlog.changed.take()

    async def _back_off(self, backlog: _Backlog, run_id: str, error: TryLaterError) -> None:
        """Pause after a passing fault: the whole kind for a rate limit, and otherwise mostly this run."""
        if error.rate_limited:
            await trio.sleep(error.delay)
            return
        # The fault may be this entry's alone, so the others get their turn meanwhile.
        earlier_failures = backlog.failures.get(run_id, 0)
        backlog.failures[run_id] = earlier_failures + 1
        backlog.resting[run_id] = trio.current_time() + backoff(2, earlier_failures, LONGEST_BACKOFF_SECONDS)
        await trio.sleep(backoff(1, earlier_failures, error.delay))
