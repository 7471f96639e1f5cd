"""The clients for Linear and GitHub. Each remembers ETags and rate limits, so it lasts while its settings do."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import httpx

from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.oauth import GithubOAuth
from brevi.integrations.github.pulls import GithubPulls
from brevi.integrations.github.tracker import GithubTracker
from brevi.integrations.linear.api import LinearApi
from brevi.integrations.linear.oauth import LinearOAuth
from brevi.integrations.linear.tracker import LinearTracker
from brevi.integrations.tracker import Tracker
from brevi.protocol.errors import InvalidError
from brevi.rules.remotes import is_github
from brevi.services.broadcast import Broadcast
from brevi.services.logins import NAMES, Login, Provider
from brevi.services.settings import Settings

T = TypeVar("T")


class Accounts:
    def __init__(self, settings: Settings, broadcast: Broadcast) -> None:
        self.linear = Login("linear", settings, broadcast, lambda token: self.linear_oauth().refresh(token))
        self.github = Login("github", settings, broadcast, lambda token: self.github_oauth().refresh(token))
        self._settings = settings
        self._kept: dict[str, tuple[object, Any]] = {}

    @cached_property
    def client(self) -> httpx.AsyncClient:
        """Made on first use, since loading the trusted certificates is slow."""
        return httpx.AsyncClient()

    def login(self, provider: Provider) -> Login:
        return self.linear if provider == "linear" else self.github

    def require(self, provider: Provider) -> Login:
        if not self.login(provider).token:
            raise InvalidError(f"{NAMES[provider]} is not connected; run `brevi connect {provider}`.")
        return self.login(provider)

    def linear_oauth(self) -> LinearOAuth:
        return LinearOAuth(self.client, self._settings.config.linear, self._settings.config.connect)

    def github_oauth(self) -> GithubOAuth:
        return GithubOAuth(self.client, self._settings.config.github, self._settings.config.connect)

    def linear_api(self) -> LinearApi:
        config = self._settings.config.linear
        urls = (config.api_url, config.uploads_url)
        return self._keep("linear", urls, lambda: LinearApi(self.client, config, self.linear))

    def github_api(self) -> GithubApi:
        config = self._settings.config.github
        urls = (config.api_url, config.web_url)
        return self._keep("github", urls, lambda: GithubApi(self.client, config, self.github))

    def pulls(self) -> GithubPulls:
        return GithubPulls(self.github_api())

    def tracker(self, provider: Provider) -> Tracker:
        config = self._settings.config
        label, teams = config.trigger.label, config.linear.team_keys
        if provider == "linear":
            linear = self.linear_api()
            # A new token may be another user's, to whom other tickets are assigned.
            choices = (linear, label, teams, self.linear.token)
            return self._keep("linear tracker", choices, lambda: LinearTracker(linear, label=label, team_keys=teams))
        github = self.github_api()
        remotes = {key: repo.remote for key, repo in config.repos.items() if repo.issues and is_github(repo.remote)}
        return self._keep(
            "github tracker", (github, label, remotes), lambda: GithubTracker(github, label=label, remotes=remotes)
        )

    def _keep(self, name: str, choices: object, build: Callable[[], T]) -> T:
        if name not in self._kept or self._kept[name][0] != choices:
            self._kept[name] = (choices, build())
        kept: T = self._kept[name][1]
        return kept
