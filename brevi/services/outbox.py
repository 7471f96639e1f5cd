"""Writes to outside services.

An errand is staged in the transaction of its cause, and holds no payload: it says only "bring this run's pull
request (or ticket) up to date". So a later change supersedes an earlier one, and a repeat is harmless.
"""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from math import inf

import trio

from brevi.integrations.http import CredentialError, TryLaterError
from brevi.rules.backoff import backoff
from brevi.services.accounts.account import Account
from brevi.store.outbox import OUTBOX, Errand, load_errands
from brevi.store.store import Store
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

FAULT_SECONDS = 600
LONGEST_BACKOFF_SECONDS = 300


class _Line:
    """One kind's errands, oldest first."""

    def __init__(self) -> None:
        self.versions: dict[str, int] = {}  # by run: how often it was asked for
        self.resting: dict[str, float] = {}  # by run: when to try again
        self.failures: dict[str, int] = {}
        self.changed = Wakeup()


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)
        for errand in load_errands(store):
            self._lines[errand.kind].versions[errand.run_id] = 0

    def put(self, kind: str, run_id: str) -> None:
        line = self._lines[kind]
        errand = Errand(kind, run_id)
        if run_id not in line.versions:
            self._store.put(OUTBOX, errand.key, errand)
        line.versions[run_id] = line.versions.get(run_id, 0) + 1
        line.changed.notify()

    async def send_forever(self, kind: str, account: Account, write: Callable[[str], Awaitable[None]]) -> None:
        """`write` takes a run's id, and deals with any refusal itself."""
        line = self._lines[kind]
        while True:
            run_id = await self._next(line)
            await account.changed.until(lambda: account.is_worth_trying)
            version = line.versions[run_id]
            try:
                with account.in_use():
                    await write(run_id)
            except CredentialError:
                await trio.sleep(1)
            except TryLaterError as error:
                await self._back_off(line, run_id, error)
            except Exception:
                log.exception("Could not send run %s to %s; trying again in %d s.", run_id, kind, FAULT_SECONDS)
                line.resting[run_id] = trio.current_time() + FAULT_SECONDS
            else:
                line.failures.pop(run_id, None)
                if line.versions[run_id] == version:
                    del line.versions[run_id]
                    self._store.put(OUTBOX, Errand(kind, run_id).key, None)

    async def _next(self, line: _Line) -> str:
        while True:
            now = trio.current_time()
            line.resting = {run_id: until for run_id, until in line.resting.items() if until > now}
            for run_id in line.versions:
                if run_id not in line.resting:
                    return run_id
            with trio.move_on_at(min(line.resting.values(), default=inf)):
                await line.changed.take()

    async def _back_off(self, line: _Line, run_id: str, error: TryLaterError) -> None:
        if error.rate_limited:
            await trio.sleep(error.delay)
            return
        # The fault may be this errand's alone, so the others get their turn meanwhile.
        earlier_failures = line.failures.get(run_id, 0)
        line.failures[run_id] = earlier_failures + 1
        line.resting[run_id] = trio.current_time() + backoff(2, earlier_failures, LONGEST_BACKOFF_SECONDS)
        await trio.sleep(backoff(1, earlier_failures, error.delay))
