"""The `memories` table: one row for each repository."""

import logging

from pydantic import ValidationError

from brevi.protocol.base import Shape, explain
from brevi.rules.memories import Memory
from brevi.store.store import Store, Table

log = logging.getLogger(__name__)


class _Body(Shape):
    memories: list[Memory]


_MEMORIES = Table[tuple[str, list[Memory]]](
    upsert="REPLACE INTO memories VALUES (?, CAST(? AS TEXT))",
    delete="DELETE FROM memories WHERE remote = ?",
    to_row=lambda pair: (pair[0], _Body(memories=pair[1]).to_json()),
)


def load_memories(store: Store) -> dict[str, list[Memory]]:
    loaded = {}
    for remote, body in store.query("SELECT * FROM memories"):
        try:
            loaded[remote] = _Body.model_validate_json(body).memories
        except ValidationError as error:
            log.error("The memories of %s are damaged (%s), and are left out.", remote, explain(error))
    return loaded


def save_memories(store: Store, remote: str, memories: list[Memory]) -> None:
    store.put(_MEMORIES, remote, (remote, memories) if memories else None)
