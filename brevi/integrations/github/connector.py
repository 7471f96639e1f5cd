"""Connecting GitHub, or GitHub Enterprise. The rest of this folder is imported when first used."""

import re
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from brevi.integrations.connector import (
    ConnectorHost,
    DeviceFlowConnector,
    ForgeConnector,
    FoundToken,
    Kept,
    NeverRenewed,
    TokenSettings,
    TrackerConnector,
)
from brevi.integrations.discovery import Environment, output_of
from brevi.integrations.forges.app import AppConnector, AppForm, AppKey, AppProfile
from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.forges.interface import Forge
from brevi.integrations.hooks import HookRequest, check_signature
from brevi.integrations.http import Patience, TokenSource, fixed_token
from brevi.integrations.oauth import DeviceFlow
from brevi.integrations.tracker import Tracker
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.pulls import GithubRepo
from brevi.protocol.settings.config import GithubConfig
from brevi.protocol.work.runs import Ticket
from brevi.protocol.worker.dispatch import GitAccess
from brevi.rules.remotes import is_owner_and_name
from brevi.rules.settings.names import Document

if TYPE_CHECKING:
    from brevi.integrations.github.api import GithubApi
    from brevi.integrations.github.app import GithubApp

_PULL_URL = re.compile(r"https?://(?P<site>[^/]+)/(?P<remote>[\w.-]+/[\w.-]+)/pull/(?P<number>\d{1,10})/?", re.ASCII)
_GH_PLACES = ("HOME", "PATH", "GH_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class GithubConnector(TrackerConnector, AppConnector, DeviceFlowConnector):
    """GitHub, as the forge of each `owner/name` repository and the tracker of those with `issues: true`."""

    name = "github"
    title = "GitHub"
    vendor = "GitHub"
    request_key = "githubToken"
    token_key = "token"
    key_prompt = "token"
    choices_name = "repos"
    pulls_per_poll = 49  # with three connections each, the most that GitHub rounds to one point of its quota
    discovery_variables = (*_GH_PLACES, *_GH_TOKENS)

    def __init__(self, host: ConnectorHost) -> None:
        super().__init__(host)
        self._kept_api = Kept["GithubApi"]()
        self._kept_app = Kept["GithubApp"]()
        self._kept_tracker = Kept[Tracker]()

    @property
    def settings(self) -> TokenSettings:
        return NeverRenewed() if self.app_id else self._config

    @property
    def credential(self) -> str:
        return self._config.app_private_key if self.app_id else self._config.token

    @property
    def app_id(self) -> str:
        return self._config.app_id if self._config.app_private_key else ""

    @property
    def app(self) -> "GithubApp | None":
        if not self.app_id:
            return None
        from brevi.integrations.github.app import GithubApp

        config = self._config
        key = AppKey(config.app_id, config.app_private_key)
        inputs = (config.api_url, config.web_url, key)
        return self._kept_app.get(inputs, lambda: GithubApp(self.host.client, config, key))

    @property
    def api_root(self) -> str:
        # GitHub Enterprise Server keeps GraphQL at /api/graphql, beside REST at /api/v3.
        return self._config.api_url.removesuffix("/v3")

    @property
    def token_advice(self) -> str:
        return f"Create a token with the scopes repo and workflow at {self._config.web_url}/settings/tokens."

    @property
    def is_watched(self) -> bool:
        return any(repo.issues for repo in self.host.config.repos.values())

    def discover(self, environment: Environment) -> FoundToken:
        """`gh`'s token for this host alone, so that a github.com token is never offered to an Enterprise server."""
        hostname = self._site
        try:
            token = output_of(["gh", "auth", "token", f"--hostname={hostname}"], environment)
        except FileNotFoundError as error:
            raise InvalidError("The `gh` command is not installed.") from error
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InvalidError("`gh auth token` did not run to its end.") from error
        if not token:
            raise InvalidError(f"`gh` is not logged in to {hostname}.")
        return FoundToken(token, "`gh`'s login")

    def oauth(self) -> DeviceFlow:
        from brevi.integrations.github.oauth import GithubOAuth

        return GithubOAuth(self.host.client, self._config, self.host.config.connect)

    def personal(self) -> ForgeConnector:
        return _PersonalConnector(self.host)

    def app_with(self, key: AppKey, patience: Patience) -> "GithubApp":
        from brevi.integrations.github.app import GithubApp, read_private_key

        read_private_key(key.private_key)
        return GithubApp(self.host.client, self._config, key, patience)

    def patch_holding_app(self, key: AppKey | None) -> Document:
        key = key or AppKey("", "")
        return {"github": {"appId": key.app_id, "appPrivateKey": key.private_key}}

    def app_form(self, *, organization: str, return_url: str, state: str) -> AppForm:
        from brevi.integrations.github.app_manifest import manifest_form

        return manifest_form(self.host.config, organization=organization, return_url=return_url, state=state)

    async def create_app(self, code: str, patience: Patience) -> tuple[AppKey, AppProfile]:
        from brevi.integrations.github.app_manifest import create_app

        return await create_app(self.host.client, self._config, code, patience)

    async def owner(self, token: str, patience: Patience) -> str:
        from brevi.integrations.github.api import GithubApi

        if self.app and token == self.credential:
            return (await self.app.profile()).name
        viewer = await GithubApi(self.host.client, self._config, fixed_token(token), patience).viewer()
        return viewer.login

    async def choices(self, tokens: TokenSource) -> Sequence[GithubRepo]:
        return await self._api(tokens).repos()

    def check_webhook(self, delivery: HookRequest) -> None:
        """Check its signature. GitHub signs no time. A replay is harmless, since it only wakes the pollers."""
        secret = self._config.webhook_secret
        check_signature(delivery, section=self.name, secret=secret, header="X-Hub-Signature-256", prefix="sha256=")

    def repo_at(self, remote: str) -> str | None:
        """Only the `owner/name` form is GitHub's. A URL is a plain git remote, even on the same site."""
        return remote.removesuffix(".git") if is_owner_and_name(remote) else None

    def pull_at(self, url: str) -> tuple[str, int] | None:
        match = _PULL_URL.fullmatch(url)
        if match is None or match["site"].lower() != self._site.lower():
            return None
        return match["remote"], int(match["number"])

    def pull_url(self, remote: str, number: int) -> str:
        return f"{self._config.web_url}/{remote}/pull/{number}"

    def git_access(self, remote: str) -> GitAccess:
        return GitAccess(web_url=self._config.web_url, token="" if self.app_id else self._config.token)

    def forge(self, tokens: TokenSource) -> Forge:
        from brevi.integrations.github.forge import GithubForge

        if app := self.app:
            from brevi.integrations.github.app_forge import AppForge

            return AppForge(self._api(tokens), app)
        return GithubForge(self._api(tokens))

    def identity_provider(self) -> ForgeIdentityProvider | None:
        if not (self._config.sign_in_client_id and self._config.sign_in_client_secret):
            return None
        from brevi.integrations.github.identity import GithubIdentityProvider

        return GithubIdentityProvider(self.host.client, self._config)

    def tracker(self, tokens: TokenSource) -> Tracker:
        from brevi.integrations.github.tracker import GithubTracker

        api = self._api(tokens)
        config = self.host.config
        label = config.trigger.label
        remotes = {
            key: repo.remote for key, repo in config.repos.items() if repo.issues and is_owner_and_name(repo.remote)
        }
        return self._kept_tracker.get((api, label, remotes), lambda: GithubTracker(api, label=label, remotes=remotes))

    @staticmethod
    def fixes_line(ticket: Ticket) -> str:
        number = ticket.id.rpartition(":")[2]
        return f"Fixes #{number}"

    @property
    def _config(self) -> GithubConfig:
        return self.host.config.github

    @property
    def _site(self) -> str:
        """The host name of its pages, with any port."""
        return urlsplit(self._config.web_url).netloc.rpartition("@")[2]

    def _api(self, tokens: TokenSource) -> "GithubApi":
        from brevi.integrations.github.api import GithubApi

        if app := self.app:
            from brevi.integrations.github.app_api import AppApi

            return self._kept_api.get((app, self._config.token), lambda: AppApi(self.host.client, self._config, app))
        inputs = (self._config.api_url, self._config.web_url, tokens)
        return self._kept_api.get(inputs, lambda: GithubApi(self.host.client, self._config, tokens))


class _PersonalConnector(GithubConnector):
    """The operator's own token, while an App does brevi's work."""

    @property
    def app_id(self) -> str:
        return ""

    @property
    def credential(self) -> str:
        return self._config.token if super().app_id else ""
