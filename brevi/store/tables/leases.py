"""The `leases` table. An ended lease stays, so that a worker which missed the news can still be told."""

from dataclasses import dataclass

from brevi.store.store import Store, Table

COMPLETED = "completed"


@dataclass(slots=True)
class LeaseRow:
    """The stored part of a lease. Its `watermark` is the number of the last frame that was applied."""

    id: str
    run_id: str
    worker_id: str
    issued_at: str
    watermark: int = 0
    ending: str | None = None  # COMPLETED, or why the lease was lost


LEASES = Table[LeaseRow](
    upsert="REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?)",
    to_row=lambda row: (row.id, row.run_id, row.worker_id, row.issued_at, row.watermark, row.ending),
)


def load_lease(store: Store, lease_id: str) -> LeaseRow | None:
    if staged := store.staged(LEASES, lease_id):
        return staged
    rows = store.query("SELECT * FROM leases WHERE id = ?", lease_id)
    return LeaseRow(*rows[0]) if rows else None


def live_leases(store: Store) -> list[LeaseRow]:
    return [LeaseRow(*row) for row in store.query("SELECT * FROM leases WHERE ending IS NULL")]
