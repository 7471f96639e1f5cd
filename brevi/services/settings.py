"""The settings in force. config.json is their source of truth."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brevi.protocol.config import Config
from brevi.protocol.errors import BreviError, UnavailableError
from brevi.rules.config_view import redacted, unknown_keys
from brevi.rules.merge_patch import merged
from brevi.services.broadcast import Broadcast
from brevi.system.config_file import parse_config, read_config_document
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

Document = dict[str, Any]


class Settings:
    def __init__(self, home: Path, broadcast: Broadcast) -> None:
        self.on_change: list[Callable[[], None]] = []
        self._home = home
        self._broadcast = broadcast
        self._unsaved: Document = {}
        self._warnings: set[str] = set()
        self._document = read_config_document(home)
        self.config = self._parse(self._document)

    def to_json(self) -> bytes:
        return to_json(redacted(self.config))

    def read(self) -> Document:
        """The file as it is now, unknown keys included. Raises InvalidError."""
        return dict(merged(read_config_document(self._home), self._unsaved))

    def reload(self) -> None:
        """Take up a hand edit. Raises InvalidError, and then changes nothing."""
        self._adopt(self.read())

    def write(self, document: Document) -> None:
        """Validate, replace the file, and only then apply."""
        parse_config(document, self._home)
        path = (self._home / "config.json").resolve()  # it may be a link into someone's dotfiles
        try:
            replace_file(
                path, json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
            )
        except OSError as error:
            raise UnavailableError(f"Cannot write {path} ({error.strerror}); nothing was changed.") from error
        self._unsaved = {}
        self._adopt(document)

    def keep(self, patch: Document) -> None:
        """For a rotated token, which exists nowhere else: it applies even while the file cannot be written."""
        self._unsaved = merged(self._unsaved, patch)
        self._adopt(merged(self._document, patch))
        if problem := self.save_unsaved():
            log.error("A renewed token is held in memory only. %s", problem)

    def save_unsaved(self) -> str | None:
        """The problem, if there still is one."""
        try:
            if self._unsaved:
                self.write(self.read())
        except BreviError as error:
            return str(error)
        return None

    def _parse(self, document: Document) -> Config:
        config = parse_config(document, self._home)
        warnings = set(unknown_keys(document, config))
        for warning in sorted(warnings - self._warnings):
            log.warning("config.json: %s", warning)
        self._warnings = warnings
        return config

    def _adopt(self, document: Document) -> None:
        config, self._document = self._parse(document), document
        if config != self.config:
            self.config = config
            self._broadcast.send(lambda: b'{"type":"config","config":%b}' % self.to_json())
            for callback in self.on_change:
                callback()
