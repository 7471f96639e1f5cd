"""The settings in force. config.json is their source of truth."""

import json
import logging
from pathlib import Path

from brevi.integrations.registry import check_forges
from brevi.protocol.errors import BreviError, InvalidError, UnavailableError
from brevi.protocol.management.connect import SettingsUpdated
from brevi.protocol.management.live import ConfigMessage
from brevi.protocol.settings.config import Config
from brevi.rules.settings.merge_patch import merged
from brevi.rules.settings.names import Document, with_proper_names
from brevi.rules.settings.patch import needs_restart, patched, require_as_seen, touches_listeners
from brevi.rules.settings.secrets import fingerprints_of
from brevi.rules.settings.view import for_everyone, redacted, unknown_keys
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.listener_checks import check_listeners
from brevi.system.config_file import MAX_CONFIG_BYTES, parse_config, read_config_document
from brevi.system.files import replace_file
from brevi.system.reactions import Reactions
from brevi.system.space import is_disk_full, what_can_go

log = logging.getLogger(__name__)


class Settings:
    """Reads, validates and writes config.json, and tells the other services when the result has changed."""

    def __init__(self, home: Path, broadcast: Broadcast) -> None:
        self.reactions = Reactions[[]]()
        self.file_reactions = Reactions[[str | None]]()  # with why the file cannot be used, or None once it can
        self._home = home
        self._broadcast = broadcast
        self._unsaved: Document = {}  # in force, but not yet in the file
        self._warnings: set[str] = set()
        self._document = self.read()
        self.config = self._parse(self._document)
        self.fingerprints = fingerprints_of(self.config)  # of its secrets; every dispatch needs them
        self._at_start = self.config

    def shown(self, *, is_admin: bool = True) -> Document:
        """The settings with their secrets masked. All but admins get only those that explain what runs do."""
        if not is_admin:
            return redacted(for_everyone(self.config))
        return redacted(self.config)

    def read(self) -> Document:
        """The file as it is now, unknown keys included. Raises InvalidError."""
        return dict(merged(with_proper_names(read_config_document(self._home)), self._unsaved))

    def reload(self) -> None:
        """Take up a hand edit. Raises InvalidError, and then changes nothing."""
        try:
            self._adopt(self.read())
        except InvalidError as error:
            self.file_reactions.tell(None)  # an earlier fault may be another
            self.file_reactions.tell(f"{error} The running settings are unchanged.")
            raise

    def update(self, patch: Document, seen: Document | None = None) -> SettingsUpdated:
        """Make a person's change. It goes onto the file, so that a hand edit made a moment ago survives.

        `seen` has the values that they were shown for what they change. If one differs by now, it is a ConflictError.
        """
        document = self.read()
        changed = patched(document, patch)
        if seen and changed != document:  # the same change, sent again, overwrites nothing
            require_as_seen(redacted(parse_config(document, self._home)), seen)
        config = parse_config(changed, self._home)
        restart = needs_restart(patch, self._at_start, config)
        if touches_listeners(patch):  # even a value put back as it was may clash with one that has moved since
            check_listeners(config, self._at_start)
        self.write(changed)
        return SettingsUpdated(config=self.shown(), applied="restart" if restart else "live")

    def save(self, patch: Document) -> None:
        """Make a change of brevi's own, which may hold credentials."""
        self.write(merged(self.read(), patch))

    def write(self, document: Document) -> None:
        """Validate, replace the file, and only then apply."""
        check_forges(parse_config(document, self._home))
        path = (self._home / "config.json").resolve()  # it may be a link into someone's dotfiles
        content = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        if len(content) > MAX_CONFIG_BYTES:
            raise InvalidError(f"{path} would be over {MAX_CONFIG_BYTES // 2**20} MiB; nothing was changed.")
        try:
            replace_file(path, content)
        except OSError as error:
            advice = f" {what_can_go(self._home)}" if is_disk_full(error) else ""
            raise UnavailableError(f"Cannot write {path} ({error.strerror}); nothing was changed.{advice}") from error
        self._unsaved = {}
        self._adopt(document)

    def keep(self, patch: Document) -> None:
        """Apply a patch even if the file cannot be written. For a rotated token, which exists nowhere else."""
        self._unsaved = merged(self._unsaved, patch)
        self._adopt(merged(self._document, patch))
        if problem := self.save_unsaved():
            log.error("A renewed token is held in memory only. %s", problem)

    def save_unsaved(self) -> str | None:
        """Try again to write settings held only in memory. Returns why that failed, or None."""
        try:
            if self._unsaved:
                self.write(self.read())
        except BreviError as error:
            return str(error)
        return None

    def _parse(self, document: Document) -> Config:
        """Validate a document, and warn once of each key that is no setting."""
        config = parse_config(document, self._home)
        check_forges(config)
        warnings = set(unknown_keys(document, config))
        for warning in sorted(warnings - self._warnings):
            log.warning("config.json: %s", warning)
        self._warnings = warnings
        return config

    def _adopt(self, document: Document) -> None:
        """Put a document in force."""
        config = self._parse(document)
        self._document = document
        self.file_reactions.tell(None)
        if config != self.config:
            self.config = config
            self.fingerprints = fingerprints_of(config)
            self._broadcast.send(lambda: ConfigMessage(config=self.shown()), to=lambda board: board.is_admin)
            self._broadcast.send(
                lambda: ConfigMessage(config=self.shown(is_admin=False)), to=lambda board: not board.is_admin
            )
            self.reactions.tell()
