"""The settings in force."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brevi.protocol.config import Config
from brevi.rules.config_view import redacted, unknown_keys
from brevi.services.broadcast import Broadcast
from brevi.system.config_file import parse_config, read_config_document

log = logging.getLogger(__name__)


class Settings:
    def __init__(self, home: Path, broadcast: Broadcast) -> None:
        self.on_change: list[Callable[[], None]] = []
        self._home = home
        self._broadcast = broadcast
        self.config = self._parse(read_config_document(home))

    def to_json(self) -> bytes:
        return to_json(redacted(self.config))

    def reload(self) -> None:
        """Take up a hand edit. Raises InvalidError, and then changes nothing."""
        self._adopt(self._parse(read_config_document(self._home)))

    def _parse(self, document: dict[str, Any]) -> Config:
        config = parse_config(document, self._home)
        for warning in unknown_keys(document, config):
            log.warning("config.json: %s", warning)
        return config

    def _adopt(self, config: Config) -> None:
        if config != self.config:
            self.config = config
            self._broadcast.send(lambda: b'{"type":"config","config":%b}' % self.to_json())
            for callback in self.on_change:
                callback()
