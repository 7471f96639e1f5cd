"""A ticket's files, kept on disk from the poll that fetched them until a dispatch needs them."""

import hashlib
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import DEFERRED
from brevi.protocol.worker.dispatch import TicketFile
from brevi.store.store import Store

_FILES = TypeAdapter(list[TicketFile], config=DEFERRED)


def save_files(store: Store, ticket_id: str, files: list[TicketFile]) -> None:
    content = _FILES.dump_json(files)
    store.put_file(_path(store, ticket_id), lambda: content, len(content))


def load_files(store: Store, ticket_id: str) -> list[TicketFile]:
    try:
        return _FILES.validate_json(_path(store, ticket_id).read_bytes())
    except (OSError, ValidationError):
        return []  # a cache: the ticket's text still links to them


def _path(store: Store, ticket_id: str) -> Path:
    return store.home / "images" / f"{hashlib.sha256(ticket_id.encode()).hexdigest()[:32]}.json"
