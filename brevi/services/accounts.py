"""The clients for Linear and GitHub. Each remembers ETags and rate limits, so it lasts while its settings do."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import httpx
import trio

from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.oauth import GithubOAuth
from brevi.integrations.github.pulls import GithubPulls
from brevi.integrations.github.tracker import GithubTracker
from brevi.integrations.http import ServiceError
from brevi.integrations.linear.api import LinearApi
from brevi.integrations.linear.oauth import LinearOAuth
from brevi.integrations.linear.tracker import LinearTracker
from brevi.integrations.tracker import Tracker
from brevi.protocol.dispatch import Author
from brevi.protocol.errors import InvalidError
from brevi.rules.remotes import is_github
from brevi.services.broadcast import Broadcast
from brevi.services.logins import NAMES, Login, Provider
from brevi.services.settings import Settings

T = TypeVar("T")

LOOKUP_SECONDS = 10


class Accounts:
    def __init__(self, settings: Settings, broadcast: Broadcast) -> None:
        self.linear = Login("linear", settings, broadcast, lambda token: self.linear_oauth().refresh(token))
        self.github = Login("github", settings, broadcast, lambda token: self.github_oauth().refresh(token))
        self.github_author: Author | None = None
        self.on_change = self.github.on_change
        self._looked_up_with = ""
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

    async def learn_github_user_forever(self) -> None:
        """Commits are the connected user's, on a host where git has no identity."""
        while True:
            await self.github.changed.until(lambda: self.github.is_worth_trying)
            token = self.github.token
            with trio.move_on_after(LOOKUP_SECONDS), suppress(ServiceError), self.github.in_use():
                viewer = await self.github_api().viewer()
                self.github_author = Author(name=viewer.name, email=viewer.email)
            self._looked_up_with = token
            for callback in self.on_change:
                callback()
            with trio.move_on_after(3600 if self.github_author and not self.github.status.error else 60):
                await self.github.changed.until(partial(self._has_other_github_token, token))

    def github_problem(self, *, needs_author: bool) -> str | None:
        """Why a run on a GitHub repository cannot start now."""
        is_looking = needs_author and self.github.token and not self._looked_up_with
        return self.github.problem or ("Asking GitHub whose commits these will be." if is_looking else None)

    def _has_other_github_token(self, token: str) -> bool:
        return self.github.token != token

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
