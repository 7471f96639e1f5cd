"""Every connector of this host, and the account that goes with each."""

from functools import cached_property
from pathlib import Path

import httpx

from brevi.integrations.connector import (
    Connector,
    ForgeConnector,
    ModelConnector,
    StorageConnector,
    TokenConnector,
    TrackerConnector,
)
from brevi.integrations.forges.app import AppConnector
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.http import CredentialError
from brevi.integrations.registry import CONNECTORS, FORGE_KINDS
from brevi.integrations.tracker import Tracker
from brevi.protocol.management.health import ConnectorStatus
from brevi.protocol.settings.config import Config
from brevi.rules.settings.names import Document
from brevi.services.accounts.account import Account
from brevi.services.accounts.forges import Forges, ForgeSite
from brevi.services.accounts.model_logins import ModelLogins
from brevi.services.accounts.token_origins import TokenOrigins
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.settings import Settings
from brevi.system.reactions import Reactions


class Accounts:
    """Where other services find an account, a tracker or a forge. It is also each connector's `ConnectorHost`."""

    def __init__(self, home: Path, settings: Settings, broadcast: Broadcast) -> None:
        self.home = home
        self.reactions = Reactions[[]]()  # an account's status changed, or the commits' author was looked up
        self.token_reactions = Reactions[[]]()  # a worker's short-lived token is new, or is due to be
        self._settings = settings
        self._broadcast = broadcast
        self._origins = TokenOrigins(home)
        self._origins.see(settings.config.site_tokens)
        # These are replaced when `forges` changes, and never edited, so a loop over one may wait.
        self.connectors: dict[str, Connector] = {}
        self.by_name: dict[str, Account] = {}
        self.trackers: dict[str, Account] = {}
        self.forges = Forges()
        connectors = [build(self) for build in CONNECTORS]
        self._built_in = connectors
        self._named: dict[str, NamedForgeConnector] = {}
        self._follow_forges()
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

    def token_origin(self, name: str) -> str | None:
        return self._origins.of(name)

    def see_settings(self) -> None:
        self._origins.see(self.config.site_tokens)
        before = self.by_name
        kept = {name for name, connector in self._named.items() if connector.is_current}
        if not kept == self._named.keys() == self.config.forges.keys():
            self._follow_forges()
        for account in before.values():  # one whose forge has gone finds that it has no token
            account.see_settings()
        for site in self.forges.sites:
            if site.personal:
                site.personal.see_settings()
        for name, account in self.by_name.items():
            if account is not before.get(name):
                account.announce()

    def statuses(self) -> dict[str, ConnectorStatus]:
        """How each credential stands, by its connector's name."""
        return {name: account.status for name, account in self.by_name.items()} | self.models.statuses()

    def tracker(self, name: str) -> Tracker:
        """The tracker of that name, under the present settings. Call it inside its account's `in_use`."""
        connector = self.connectors.get(name)
        if not isinstance(connector, TrackerConnector):
            raise CredentialError(f"config.json no longer has forges.{name}; add it again")
        return connector.tracker(self.trackers[name])

    def is_watched(self, tracker_name: str) -> bool:
        """Whether that tracker is connected, and the settings ask for any of its tickets."""
        connector = self.connectors.get(tracker_name)
        return isinstance(connector, TrackerConnector) and connector.is_set_up and connector.is_watched

    def _follow_forges(self) -> None:
        """Have a connector for each entry of `forges`, and an account for each connector. Those that stand are kept."""
        kept = {name: connector for name, connector in self._named.items() if connector.is_current}
        self._named = {
            name: kept.get(name) or FORGE_KINDS[forge.kind](self, name) for name, forge in self.config.forges.items()
        }
        connectors = [*self._built_in, *self._named.values()]
        self.connectors = {each.name: each for each in connectors}
        self.by_name = {each.name: self._account_of(each) for each in connectors if isinstance(each, TokenConnector)}
        self.trackers = {
            each.name: self.by_name[each.name] for each in connectors if isinstance(each, TrackerConnector)
        }
        self.forges.replace([self._site_of(each) for each in connectors if isinstance(each, ForgeConnector)])

    def _account_of(self, connector: TokenConnector) -> Account:
        known = self.by_name.get(connector.name)
        if known and known.connector is connector:
            return known
        return Account(connector, self._settings, self._broadcast, self.reactions.tell)

    def _site_of(self, connector: ForgeConnector) -> ForgeSite:
        known = next((site for site in self.forges.sites if site.connector is connector), None)
        if known:
            return known
        personal = None
        if isinstance(connector, AppConnector):
            # Dashboards show the App's status under this name, so this one's is broadcast to nobody.
            personal = Account(connector.personal(), self._settings, Broadcast(), self.reactions.tell)
        account = self.by_name[connector.name]
        return ForgeSite(connector, account, personal, self.reactions.tell, self.token_reactions.tell)
