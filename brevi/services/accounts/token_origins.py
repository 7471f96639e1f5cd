"""Which URL each token was given for, so that editing `forges.<name>.url` or `jira.site` sends it nowhere else.

This is kept beside config.json, which a person may edit while no host runs, and which may be read-only.
"""

import hashlib
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import DEFERRED, Shape
from brevi.system.files import replace_file

log = logging.getLogger(__name__)


class _Origin(Shape):
    """A token, by its digest, and the URL that it first stood beside."""

    sha256: str
    url: str


_ORIGINS_FILE = TypeAdapter(dict[str, _Origin], config=DEFERRED)  # by their connectors' names


class TokenOrigins:
    """Remembers each token's first URL for as long as the token stays in the settings."""

    def __init__(self, home: Path) -> None:
        self._file = home / "token-origins.json"
        self._origins: dict[str, _Origin] = {}
        with suppress(FileNotFoundError, ValidationError):
            stored = self._file.read_bytes()
            self._origins = _ORIGINS_FILE.validate_json(stored)

    def of(self, name: str) -> str | None:
        """None if that connector has no token."""
        origin = self._origins.get(name)
        return origin.url if origin else None

    def origin_of(self, name: str, url: str, token: str) -> str:
        """What `of` would say once settings with this URL and token are taken up."""
        return self._origin_for(name, url, token).url

    def see(self, site_tokens: Mapping[str, tuple[str, str]]) -> None:
        """Take up the settings in force. A token that is new there belongs to the URL beside it."""
        origins = {name: self._origin_for(name, url, token) for name, (url, token) in site_tokens.items() if token}
        if origins == self._origins:
            return
        self._origins = origins
        try:
            replace_file(self._file, _ORIGINS_FILE.dump_json(origins))
        except OSError as error:
            log.warning("Cannot write %s (%s); change no forge's url while the host is stopped.", self._file, error)

    def _origin_for(self, name: str, url: str, token: str) -> _Origin:
        digest = hashlib.sha256(token.encode()).hexdigest()
        known = self._origins.get(name)
        return known if known and known.url and known.sha256 == digest else _Origin(sha256=digest, url=url)
