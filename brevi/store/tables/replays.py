"""The `replays` table: the first answer to each write that carried an Idempotency-Key."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class StoredAnswer(NamedTuple):
    """The first answer to a write, with a hash by which a repeat of its request is known."""

    key: str
    request_hash: str
    etag: str
    body: bytes
    expires_at: str


_REPLAYS = Table[StoredAnswer](
    upsert="REPLACE INTO replays VALUES (?, ?, ?, ?, ?)",
    delete="DELETE FROM replays WHERE expires_at <= ?",
    to_row=lambda replay: replay,
)


def load_replay(store: Store, key: str, now: str) -> StoredAnswer | None:
    rows = store.query("SELECT * FROM replays WHERE key = ? AND expires_at > ?", key, now)
    return store.staged(_REPLAYS, key) or (StoredAnswer(*rows[0]) if rows else None)


def save_replay(store: Store, replay: StoredAnswer, now: str) -> None:
    """Stage the answer, and the deletion of those that have expired."""
    store.put(_REPLAYS, replay.key, replay)
    store.put(_REPLAYS, now, None)
