"""Connecting GitHub, or GitHub Enterprise."""

import re
import subprocess
from collections.abc import Sequence
from urllib.parse import urlsplit

from brevi.integrations.connector import (
    ConnectorHost,
    DeviceFlowConnector,
    ForgeConnector,
    FoundToken,
    Kept,
    TrackerConnector,
)
from brevi.integrations.discovery import Environment, output_of
from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.forge import GithubForge
from brevi.integrations.github.oauth import GithubOAuth
from brevi.integrations.github.tracker import GithubTracker
from brevi.integrations.hooks import HookRequest, check_signature
from brevi.integrations.http import Patience, TokenSource, fixed_token
from brevi.protocol.config import GithubConfig
from brevi.protocol.dispatch import GitAccess
from brevi.protocol.errors import InvalidError
from brevi.protocol.pulls import GithubRepo
from brevi.protocol.runs import Ticket
from brevi.rules.remotes import is_owner_and_name

_PULL_URL = re.compile(r"https?://(?P<site>[^/]+)/(?P<remote>[\w.-]+/[\w.-]+)/pull/(?P<number>\d{1,10})/?", re.ASCII)
_GH_PLACES = ("HOME", "PATH", "GH_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class GithubConnector(TrackerConnector, ForgeConnector, DeviceFlowConnector):
    """GitHub, as the forge of each `owner/name` repository and the tracker of those with `issues: true`."""

    name = "github"
    title = "GitHub"
    vendor = "GitHub"
    request_key = "githubToken"
    token_key = "token"
    key_prompt = "token"
    choices_name = "repos"
    pulls_per_poll = 50  # with two connections each, this costs one point of the quota
    discovery_variables = (*_GH_PLACES, *_GH_TOKENS)

    def __init__(self, host: ConnectorHost) -> None:
        super().__init__(host)
        self._kept_api = Kept[GithubApi]()
        self._kept_tracker = Kept[GithubTracker]()

    @property
    def settings(self) -> GithubConfig:
        return self.host.config.github

    @property
    def credential(self) -> str:
        return self.settings.token

    @property
    def api_root(self) -> str:
        # GitHub Enterprise Server keeps GraphQL at /api/graphql, beside REST at /api/v3.
        return self.settings.api_url.removesuffix("/v3")

    @property
    def token_advice(self) -> str:
        return f"Create a token with the scopes repo and workflow at {self.settings.web_url}/settings/tokens."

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

    def oauth(self) -> GithubOAuth:
        return GithubOAuth(self.host.client, self.settings, self.host.config.connect)

    async def owner(self, token: str, patience: Patience) -> str:
        viewer = await GithubApi(self.host.client, self.settings, fixed_token(token), patience).viewer()
        return viewer.login

    async def choices(self, tokens: TokenSource) -> Sequence[GithubRepo]:
        return await self._api(tokens).repos()

    def check_webhook(self, delivery: HookRequest) -> None:
        """Check its signature. GitHub signs no time. A replay is harmless, since it only wakes the pollers."""
        secret = self.settings.webhook_secret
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
        return f"{self.settings.web_url}/{remote}/pull/{number}"

    def git_access(self, remote: str) -> GitAccess:
        return GitAccess(web_url=self.settings.web_url, token=self.settings.token)

    def forge(self, tokens: TokenSource) -> GithubForge:
        return GithubForge(self._api(tokens))

    def tracker(self, tokens: TokenSource) -> GithubTracker:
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
    def _site(self) -> str:
        """The host name of its pages, with any port."""
        return urlsplit(self.settings.web_url).netloc.rpartition("@")[2]

    def _api(self, tokens: TokenSource) -> GithubApi:
        inputs = (self.settings.api_url, self.settings.web_url, tokens)
        return self._kept_api.get(inputs, lambda: GithubApi(self.host.client, self.settings, tokens))
