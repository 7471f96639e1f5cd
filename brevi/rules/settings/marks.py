"""Which settings are secret, and which a connector saves: both read off the marks on the fields of `Config`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from brevi.protocol.settings.config import Config, SavedBy, Secret
from brevi.rules.settings.names import Document, is_shape

ANY_KEY = "*"  # in a path, a name that the user chooses, such as a repository's


@dataclass(frozen=True)
class MarkedSetting:
    """A field of config.json that carries a mark."""

    path: tuple[str, ...]
    secret: Secret | None
    connector: str | None  # the one that saves it, if a person may not

    def covers(self, path: Sequence[str]) -> bool:
        """Whether `path` names this setting, or something inside it."""
        steps = zip(self.path, path, strict=False)
        return len(path) >= len(self.path) and all(own in (ANY_KEY, given) for own, given in steps)

    def sections_in(self, document: Document) -> list[Document]:
        """The parts of a whole or partial config.json that hold this setting."""
        sections = [document]
        for step in self.path[:-1]:
            children = (child for section in sections for key, child in section.items() if step in (ANY_KEY, key))
            sections = [child for child in children if isinstance(child, dict)]
        return [section for section in sections if self.key in section]

    @property
    def key(self) -> str:
        return self.path[-1]


@cache
def marked_settings() -> list[MarkedSetting]:
    return list(_marked_in(Config, ()))


def secret_settings() -> list[MarkedSetting]:
    return [setting for setting in marked_settings() if setting.secret]


def saved_by(connector: str) -> list[MarkedSetting]:
    """The settings that make up one connector's credential, in the order of their fields."""
    return [setting for setting in marked_settings() if setting.connector == connector]


def is_credential(path: Sequence[str]) -> bool:
    """Whether only a connector may save this setting, once its service has accepted it."""
    return any(setting.connector and setting.covers(path) for setting in marked_settings())


def is_write_only(path: Sequence[str]) -> bool:
    """Whether this is a secret that a person sets like any setting, but is never shown again."""
    return any(not setting.connector and setting.covers(path) for setting in secret_settings())


def _marked_in(shape: type[BaseModel], parents: tuple[str, ...]) -> Iterator[MarkedSetting]:
    for name, field in shape.model_fields.items():
        path = (*parents, to_camel(name))
        secret = next((mark for mark in field.metadata if isinstance(mark, Secret)), None)
        connector = next((mark.connector for mark in field.metadata if isinstance(mark, SavedBy)), None)
        if secret or connector:
            yield MarkedSetting(path, secret, connector)
        else:
            yield from _marked_below(field.annotation, path)


def _marked_below(annotation: Any, path: tuple[str, ...]) -> Iterator[MarkedSetting]:
    """Look inside a section, a table of sections, or each member of a union."""
    if is_shape(annotation):
        yield from _marked_in(annotation, path)
    elif get_origin(annotation) is dict:
        yield from _marked_below(get_args(annotation)[1], (*path, ANY_KEY))
    else:
        for member in get_args(annotation):
            yield from _marked_below(member, path)
