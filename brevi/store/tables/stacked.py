"""The `stacked` table: the tickets whose branch may have another's commits, each with its newest run."""

from brevi.store.store import Store, Table

STACKED = Table[tuple[str, str]](
    upsert="REPLACE INTO stacked VALUES (?, ?)",
    delete="DELETE FROM stacked WHERE ticket_id = ?",
    to_row=lambda entry: entry,
)


def load_stacked(store: Store) -> dict[str, str]:
    return dict(store.query("SELECT ticket_id, run_id FROM stacked"))
