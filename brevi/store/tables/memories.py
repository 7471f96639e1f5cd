"""The `memories` table: one row for each repository."""

from brevi.protocol.base import Shape
from brevi.rules.memories import Memory
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body


class _Body(Shape):
    """The JSON of one row."""

    memories: list[Memory]


_MEMORIES = Table[tuple[str, list[Memory]]](
    upsert="REPLACE INTO memories VALUES (?, CAST(? AS TEXT))",
    delete="DELETE FROM memories WHERE remote = ?",
    to_row=lambda pair: (pair[0], _Body(memories=pair[1]).to_json()),
)


def load_memories(store: Store) -> dict[str, list[Memory]]:
    loaded = {}
    for remote, body in store.query("SELECT * FROM memories"):
        if stored := read_body(_Body, body, f"list of memories of {remote}"):
            loaded[remote] = stored.memories
    return loaded


def save_memories(store: Store, remote: str, memories: list[Memory]) -> None:
    store.put(_MEMORIES, remote, (remote, memories) if memories else None)
