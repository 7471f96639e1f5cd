"""The `outbox` table: runs whose state has yet to reach an outside service."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class OutboxEntry(NamedTuple):
    """One write that is owed: its kind names the outside service, and the run is what it is about."""

    kind: str
    run_id: str

    @property
    def key(self) -> str:
        return f"{self.kind} {self.run_id}"


OUTBOX = Table[OutboxEntry](
    upsert="INSERT OR IGNORE INTO outbox (key) VALUES (?)",
    delete="DELETE FROM outbox WHERE key = ?",
    to_row=lambda entry: (entry.key,),
)


def load_outbox(store: Store) -> list[OutboxEntry]:
    return [OutboxEntry(*key.split(" ", 1)) for (key,) in store.query("SELECT key FROM outbox ORDER BY position")]
