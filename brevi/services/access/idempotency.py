"""Doing a write once, however often it is sent."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from brevi.protocol.v1.problems import ProblemError
from brevi.services.access.callers import Caller
from brevi.store.store import Store
from brevi.store.tables.replays import StoredAnswer, load_replay, save_replay
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

KEPT_SECONDS = 24 * 3600


class WriteResult(NamedTuple):
    """The answer to a write, and the form of it that is kept for a replay."""

    etag: str
    body: bytes
    body_to_keep: bytes  # without any secret that is shown once
    is_replay: bool = False


class Idempotency:
    """Keeps the first answer to each Idempotency-Key for a day, and gives it to every repeat."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: set[str] = set()
        self._ended = Wakeup()

    async def once(
        self, caller: Caller, key: str, request_hash: str, write: Callable[[], Awaitable[WriteResult]]
    ) -> WriteResult:
        """Do the write, unless the caller has used this key before: then return that answer.

        `write` must not wait after its change, which is what puts the key in the change's transaction. A refused write
        changes nothing, so it leaves its key unused.
        """
        key = f"{caller.id or 'operator'} {key}"
        while key in self._running:
            await self._ended.until(lambda: key not in self._running)
        if first := load_replay(self._store, key, timestamp()):
            if first.request_hash != request_hash:
                raise ProblemError("idempotency_key_reused", "This Idempotency-Key was used for a different request.")
            return WriteResult(first.etag, first.body, first.body, is_replay=True)
        self._running.add(key)
        try:
            written = await write()
            expires_at = timestamp(seconds_ahead=KEPT_SECONDS)
            save_replay(
                self._store,
                StoredAnswer(key, request_hash, written.etag, written.body_to_keep, expires_at),
                timestamp(),
            )
            return written
        finally:
            self._running.remove(key)
            self._ended.notify()
