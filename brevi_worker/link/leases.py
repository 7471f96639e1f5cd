"""The leases that this worker holds. They outlive any one connection."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import trio

from brevi.protocol.worker.dispatch import Dispatch, RunLease
from brevi.protocol.worker.frames import MAX_PROBLEM_CHARS, Receipt, RunComplete
from brevi.system.clock import timestamp
from brevi.system.logs import log_context
from brevi_worker.contract import Executor
from brevi_worker.link.lease import HeldLease, LinkState
from brevi_worker.link.receipts import Receipts
from brevi_worker.link.spool import MAX_SPOOLED_BYTES, Spool

log = logging.getLogger(__name__)

RunBlocking = Callable[[Callable[[], None]], Awaitable[None]]


class HeldLeases:
    """Starts each dispatched run in a slot, and keeps its lease until the host is done with it."""

    def __init__(
        self,
        nursery: trio.Nursery,
        directory: Path,
        executor: Executor,
        concurrency: int,
        *,
        run_blocking: RunBlocking = trio.to_thread.run_sync,
        spool_capacity: int = MAX_SPOOLED_BYTES,
        find_problem: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`find_problem` says why this worker can take no work. It is asked often, so it must be quick."""
        self.link = LinkState()
        self.held: dict[str, HeldLease] = {}
        self.receipts = Receipts(directory.with_name("receipts"))
        self._find_problem = find_problem
        self._nursery = nursery
        self._directory = directory
        self._executor = executor
        self._run_blocking = run_blocking
        self._spool_capacity = spool_capacity
        self._slots = trio.CapacityLimiter(concurrency)
        self._run_locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._executing = 0
        self._is_stopping = False
        self._recover()

    @property
    def concurrency(self) -> int:
        return int(self._slots.total_tokens)

    def resize(self, concurrency: int) -> None:
        """Change the number of slots. Runs that have started go on, however few those become."""
        if concurrency != self.concurrency:
            self._slots.total_tokens = concurrency
            self.link.ask_for_heartbeat()

    def claims(self) -> list[RunLease]:
        """The leases to name to the host. Abandoned ones are released first."""
        for lease in [lease for lease in self.held.values() if lease.is_abandoned]:
            self.release(lease.spool.lease_id)
        return [RunLease(id=key, run_id=lease.spool.run_id, issued_at=timestamp()) for key, lease in self.held.items()]

    def problem(self) -> str | None:
        problem = self._find_problem()
        return problem[:MAX_PROBLEM_CHARS] if problem else None

    def due_receipts(self) -> list[Receipt]:
        """The receipts to send with the `claims` that were just made."""
        return self.receipts.due(self.held)

    def accept(self, dispatch: Dispatch) -> str | None:
        """Start the run, or say why not."""
        terms = dispatch.lease
        if self._is_stopping or self.link.is_leaving:
            return "it is shutting down"
        if terms.id in self.held:
            return None
        if self.problem():
            self.link.ask_for_heartbeat()  # which says what it is
            return "it can take no work for now"
        for earlier in [key for key, lease in self.held.items() if lease.spool.run_id == terms.run_id]:
            self.lose(earlier)
        try:
            self.receipts.open(terms.id)
            spool = Spool(self._directory / terms.id, terms.id, terms.run_id, self._spool_capacity)
        except OSError as error:
            self.receipts.forget(terms.id)
            return f"it cannot write to its disk: {error.strerror}"
        lease = HeldLease(spool, self.link, dispatch)
        self.held[terms.id] = lease
        lease.extend(terms.ttl_ms or 0)
        self._executing += 1
        with log_context(run_id=terms.run_id):
            self._nursery.start_soon(self._hold, lease, dispatch, name=f"lease {terms.id}")
        return None

    def cancel(self, lease_id: str) -> None:
        if lease := self.held.get(lease_id):
            lease.is_cancelled = True
            lease.scope.cancel()

    def lose(self, lease_id: str) -> None:
        """Release a lease that the host has ended, and tell the host what it spent once its run has stopped."""
        lease = self.held[lease_id]
        if lease.spool.is_complete or not lease.is_running:
            self._finish_receipt(lease)
            self.link.ask_for_heartbeat()
        self.release(lease_id)

    def release(self, lease_id: str) -> None:
        """Stop a lease's run and delete its spool, since the host is done with it one way or the other."""
        if lease := self.held.pop(lease_id, None):
            lease.is_released = True
            lease.scope.cancel()
            lease.spool.close(delete=True)

    async def drain(self) -> None:
        """Wait until every run has ended and the host has each result, since this worker's disk may not outlive it."""
        self.link.ask_for_heartbeat()
        await self.link.news.until(
            lambda: not (self._executing or any(lease.spool.is_complete for lease in self.held.values()))
        )

    async def hand_back(self, seconds: float) -> None:
        """Stop every run, then give the host this long to learn that it may place them elsewhere."""
        self._is_stopping = True
        link = self.link
        for lease in self.held.values():
            lease.scope.cancel()
            self._update_receipt(lease)  # already, in case this process is killed for taking too long
        await link.news.until(lambda: not self._executing)
        with trio.move_on_after(seconds):
            await link.news.until(lambda: not (self.held and link.is_connected))
            released_at = trio.current_time()
            link.ask_for_heartbeat()
            await link.news.until(lambda: link.asked_at >= released_at or not link.is_connected)

    def close(self) -> None:
        """Let go of every lease. What is still unacknowledged stays on disk for the next process."""
        while self.held:
            _, lease = self.held.popitem()
            lease.is_released = True
            lease.spool.close(delete=False)

    def _recover(self) -> None:
        """Take up the spools that an earlier process left."""
        self._directory.mkdir(exist_ok=True)
        for path in sorted(self._directory.iterdir()):
            spool = None if path.name.startswith(".") else Spool.recover(path)
            if spool:
                self.held[spool.lease_id] = HeldLease(spool, self.link, None)
            else:
                path.unlink()

    def _update_receipt(self, lease: HeldLease) -> None:
        """Note what a lease that may still be running would have cost if this process were killed now."""
        if lease.controls:
            is_clean = self._is_stopping and not lease.has_failed_to_write
            spent_usd = lease.controls.allowance.at_stake_usd
            self.receipts.update(Receipt(lease_id=lease.spool.lease_id, spent_usd=spent_usd, is_clean=is_clean))

    def _finish_receipt(self, lease: HeldLease) -> None:
        """Note what a stopped lease has spent. One of an earlier process has its receipt already."""
        if lease.controls:
            is_clean = not lease.has_failed_to_write
            spent_usd = lease.controls.allowance.spent_usd
            self.receipts.finish(Receipt(lease_id=lease.spool.lease_id, spent_usd=spent_usd, is_clean=is_clean))

    async def _hold(self, lease: HeldLease, dispatch: Dispatch) -> None:
        run_id = dispatch.lease.run_id
        completion = None
        log.info("%s: started", dispatch.run.ticket.identifier)
        # An earlier lease on this run may still be unwinding in the same workspace.
        with lease.scope:
            async with self._run_locks.setdefault(run_id, trio.Lock()), self._slots:
                completion = await self._execute(dispatch, lease)
        if completion is None and lease.is_cancelled:
            completion = RunComplete(outcome="cancelled")
        if self.problem():
            self.link.ask_for_heartbeat()  # it goes ahead of the last report, which frees the slot
        if completion:
            lease.complete(completion)
        if not lease.spool.is_complete:
            self._finish_receipt(lease)
        if completion:
            log.info("%s: %s", dispatch.run.ticket.identifier, _describe(completion))
            with suppress(OSError):
                await self._run_blocking(lease.spool.sync)
        elif not lease.is_released:
            log.warning("Stopped run %s before its end; its workspace is kept.", run_id)
            with suppress(OSError):
                lease.spool.close_gap()
        lease.is_running = False
        self._executing -= 1
        if not lease.spool.is_complete:
            self.link.ask_for_heartbeat()
        self.link.news.notify()

    async def _execute(self, dispatch: Dispatch, lease: HeldLease) -> RunComplete:
        assert lease.controls is not None
        allowance = lease.controls.allowance
        allowance.record = partial(self._update_receipt, lease)
        allowance.sync_record = partial(self._run_blocking, partial(self.receipts.sync, dispatch.lease.id))
        try:
            return await self._executor.execute(dispatch, lease, lease.controls)
        except Exception as error:
            log.exception("Run %s met a fault in the worker", dispatch.lease.run_id)
            message = f"The worker met a fault of its own ({type(error).__name__}); its log has the details."
            return RunComplete(outcome="failed", error_code="internal", error=message)


def _describe(completion: RunComplete) -> str:
    """How an attempt ended, for the log. Only the host knows whether a stopped run fails, waits or moves."""
    return f"stopped ({completion.error_code})" if completion.error_code else completion.outcome
