"""Reading a repository's YAML within bounds. Every scalar stays a string, so the version 3.10 is not 3.1."""

import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from brevi.rules.stacks.folder import Table, items, table

_MAX_CHARACTERS = 64 * 2**10
_MAX_EXPANDED_CHARACTERS = 512 * 2**10
_MAX_DEPTH = 40  # each character costs the parser a step for each bracket that is open


class _TooLargeError(Exception):
    """A YAML document that is too large or too deep to be read."""


def parse_yaml(text: str) -> Table:
    """A file that is broken, too deep or too large, also once its aliases are followed, reads as empty."""
    if not text or len(text) > _MAX_CHARACTERS:
        return {}
    reader = YAML(typ="base", pure=True)
    reader.max_depth = _MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an anchor that is defined twice
            document = reader.load(text)
        return table(_Expander().expand(document))
    except (YAMLError, ValueError, TypeError, AssertionError, OverflowError, RecursionError, _TooLargeError):
        return {}


class _Expander:
    """Copies a document, with its aliases followed and its `<<` keys merged."""

    def __init__(self) -> None:
        self._room = _MAX_EXPANDED_CHARACTERS

    def expand(self, value: Any) -> Any:
        self._room -= len(value) + 4 if isinstance(value, str) else 4
        if self._room < 0:
            raise _TooLargeError
        if isinstance(value, list):
            return [self.expand(item) for item in value]
        if not isinstance(value, dict):
            return value
        own = {self.expand(key): self.expand(item) for key, item in value.items() if isinstance(key, str)}
        merged: Table = {}
        for inherited in reversed(items(own.pop("<<", None))):
            merged.update(table(inherited))
        return merged | own
