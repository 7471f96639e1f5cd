"""A ticket's images, kept on disk from the poll that fetched them until a dispatch needs them."""

import hashlib
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import DEFERRED
from brevi.protocol.dispatch import TicketImage
from brevi.store.store import Store

_IMAGES = TypeAdapter(list[TicketImage], config=DEFERRED)


def save_images(store: Store, ticket_id: str, images: list[TicketImage]) -> None:
    content = _IMAGES.dump_json(images)
    store.put_file(_path(store, ticket_id), lambda: content, len(content))


def load_images(store: Store, ticket_id: str) -> list[TicketImage]:
    try:
        return _IMAGES.validate_json(_path(store, ticket_id).read_bytes())
    except (OSError, ValidationError):
        return []  # a cache: the ticket's text still links to them


def _path(store: Store, ticket_id: str) -> Path:
    return store.home / "images" / f"{hashlib.sha256(ticket_id.encode()).hexdigest()[:32]}.json"
