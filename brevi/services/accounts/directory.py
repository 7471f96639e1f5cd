"""Every connector of this host, and the account that goes with each."""

from functools import cached_property
from pathlib import Path

import httpx

from brevi.integrations.connector import (
    ForgeConnector,
    ModelConnector,
    StorageConnector,
    TokenConnector,
    TrackerConnector,
)
from brevi.integrations.registry import CONNECTORS
from brevi.integrations.tracker import Tracker
from brevi.protocol.config import Config
from brevi.protocol.health import ConnectorStatus
from brevi.rules.settings.names import Document
from brevi.services.accounts.account import Account
from brevi.services.accounts.forges import Forges, ForgeSite
from brevi.services.accounts.model_logins import ModelLogins
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.settings import Settings
from brevi.system.reactions import Reactions


class Accounts:
    """Where other services find an account, a tracker or a forge. It is also each connector's `ConnectorHost`."""

    def __init__(self, home: Path, settings: Settings, broadcast: Broadcast) -> None:
        self.home = home
        self.reactions = Reactions[[]]()  # an account's status changed, or the commits' author was looked up
        self._settings = settings
        connectors = [build(self) for build in CONNECTORS]
        self.connectors = {connector.name: connector for connector in connectors}
        self.by_name = {
            connector.name: Account(connector, settings, broadcast, self.reactions.tell)
            for connector in connectors
            if isinstance(connector, TokenConnector)
        }
        self._trackers = {each.name: each for each in connectors if isinstance(each, TrackerConnector)}
        self.trackers = {name: self.by_name[name] for name in self._trackers}
        self.forges = Forges(
            ForgeSite(each, self.by_name[each.name], self.reactions.tell)
            for each in connectors
            if isinstance(each, ForgeConnector)
        )
        self.models = ModelLogins(home, settings, [each for each in connectors if isinstance(each, ModelConnector)])
        [self.storage] = [each for each in connectors if isinstance(each, StorageConnector)]

    @property
    def config(self) -> Config:
        return self._settings.config

    @cached_property
    def client(self) -> httpx.AsyncClient:
        """The one HTTP client, made on first use, since loading the trusted certificates is slow."""
        return httpx.AsyncClient()

    def save(self, patch: Document) -> None:
        self._settings.save(patch)

    def see_settings(self) -> None:
        for account in self.by_name.values():
            account.see_settings()

    def statuses(self) -> dict[str, ConnectorStatus]:
        """How each credential stands, by its connector's name."""
        return {name: account.status for name, account in self.by_name.items()} | self.models.statuses()

    def tracker(self, name: str) -> Tracker:
        """The tracker of that name, under the present settings. Call it inside its account's `in_use`."""
        return self._trackers[name].tracker(self.trackers[name])

    def is_watched(self, tracker_name: str) -> bool:
        """Whether that tracker is connected, and the settings ask for any of its tickets."""
        connector = self._trackers[tracker_name]
        return connector.is_set_up and connector.is_watched
