"""The `mergings` table: for each repository, the last request to merge its train."""

from brevi.protocol.management.merging import Merging
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body

MERGINGS = Table[Merging](
    upsert="REPLACE INTO mergings VALUES (?, CAST(? AS TEXT))",
    to_row=lambda merging: (merging.repo, merging.to_json()),
)


def load_mergings(store: Store) -> list[Merging]:
    rows = store.query("SELECT repo, body FROM mergings")
    return [merging for repo, body in rows if (merging := read_body(Merging, body, f"request to merge {repo}"))]


def save_merging(store: Store, merging: Merging) -> None:
    """Stage a copy, since the store's thread reads it while the work goes on."""
    store.put(MERGINGS, merging.repo, merging.model_copy(deep=True))
