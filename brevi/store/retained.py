"""The `retained` table: finished runs whose workspace a worker still keeps."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class Retained(NamedTuple):
    run_id: str
    worker_id: str
    until: str


RETAINED = Table[Retained](
    upsert="REPLACE INTO retained VALUES (?, ?, ?)",
    delete="DELETE FROM retained WHERE run_id = ?",
    to_row=lambda retained: retained,
)


def retained_before(store: Store, moment: str) -> list[Retained]:
    return [Retained(*row) for row in store.query("SELECT * FROM retained WHERE until <= ?", moment)]
