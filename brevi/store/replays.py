"""The `replays` table: the first answer to each write that carried an Idempotency-Key."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class Replay(NamedTuple):
    key: str
    request_hash: str
    etag: str
    body: bytes
    expires_at: str


_REPLAYS = Table[Replay](
    upsert="REPLACE INTO replays VALUES (?, ?, ?, ?, ?)",
    delete="DELETE FROM replays WHERE expires_at <= ?",
    to_row=lambda replay: replay,
)


def load_replay(store: Store, key: str, now: str) -> Replay | None:
    rows = store.query("SELECT * FROM replays WHERE key = ? AND expires_at > ?", key, now)
    return store.staged(_REPLAYS, key) or (Replay(*rows[0]) if rows else None)


def save_replay(store: Store, replay: Replay, now: str) -> None:
    """Also clears out the expired ones."""
    store.put(_REPLAYS, replay.key, replay)
    store.put(_REPLAYS, now, None)
