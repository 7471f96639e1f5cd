"""The rules that every shape under /api/v1 follows."""

import hashlib
from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class V1Shape(BaseModel):
    """The base of /api/v1's shapes, in snake_case. An unknown field is refused, or a misspelt one would be lost."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Answer(V1Shape):
    """A shape that the host sends. A client ignores the fields that a newer host has added."""

    model_config = ConfigDict(extra="ignore")


class Entity(Answer):
    """An answer that `view` and `fields` can narrow down, as far as its id."""

    COMPACT: ClassVar[tuple[str, ...] | None] = None  # None when the whole of it is small
    SHOWN_ONCE: ClassVar[tuple[str, ...]] = ()  # never stored, not even for a replay

    id: str

    def audit_subject(self) -> str:
        """How the audit names it."""
        return self.id

    def etag(self) -> str:
        return digest(self.model_dump_json().encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
