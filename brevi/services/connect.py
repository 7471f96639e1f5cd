"""One-click Connect: each provider's steps, of which the first that works wins and the last is a pasted key."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import trio

from brevi.integrations.discovery import Found, discover_each, gh_token
from brevi.integrations.http import ServiceError
from brevi.protocol.connect import Connected, Connections, ConnectRequest, ConnectResponse, Manual, SignInProgress
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.rules.providers import DISCOVERY_VARIABLES, SLOTS, ModelProvider, provider_named
from brevi.services.accounts import Accounts
from brevi.services.borrowed_logins import CLIS, BorrowedLogins, home_in
from brevi.services.credentials import Credentials, RejectedError, UncheckedError
from brevi.services.settings import Settings
from brevi.services.sign_ins import GithubSignIn, LinearSignIn


class Connect:
    def __init__(self, home: Path, settings: Settings, accounts: Accounts) -> None:
        self.borrowed = BorrowedLogins(home, settings)
        self.credentials = Credentials(settings, accounts, self.borrowed)
        self.linear = LinearSignIn(accounts, self.credentials)
        self.github = GithubSignIn(accounts, self.credentials)
        self._settings = settings
        self._accounts = accounts

    def statuses(self) -> Connections:
        models = {provider: self.borrowed.status(provider) for provider in CLIS}
        return Connections(linear=self._accounts.linear.status, github=self._accounts.github.status, **models)

    async def start(self, name: str, request: ConnectRequest, own_port: int) -> ConnectResponse:
        if not (provider := provider_named(name)):
            raise NotFoundError(f"There is no such provider; use one of {', '.join(SLOTS)} or r2.")
        given = os.environ if request.environment is None else request.environment
        environment = {name: given[name] for name in DISCOVERY_VARIABLES[provider] if name in given}
        if provider == "linear":
            return self._linear(request.port or own_port)
        return await (self._github(environment) if provider == "github" else self._model(provider, environment))

    async def poll(self, sign_in: LinearSignIn | GithubSignIn) -> SignInProgress:
        progress = await sign_in.poll()
        config = self._settings.shown() if progress.status == "connected" else None
        return progress.model_copy(update={"config": config})

    def _linear(self, port: int) -> ConnectResponse:
        if self._accounts.linear_oauth().available:
            return self.linear.start(port)
        where = f"{self._settings.config.linear.web_url}/settings/account/security"
        return Manual(provider="linear", reason=f"{_no_app('linear')} Create a personal API key at {where}.")

    async def _github(self, environment: Mapping[str, str]) -> ConnectResponse:
        web_url = self._settings.config.github.web_url
        hostname = urlsplit(web_url).netloc.rpartition("@")[2]
        try:
            token = await trio.to_thread.run_sync(gh_token, hostname, environment, abandon_on_cancel=True)
            return self._connected("github", f"{await self.credentials.take_token('github', token)}, with `gh`'s login")
        except (RejectedError, UncheckedError) as error:
            tried = _sentence(f"`gh auth token`: {error}")
        except InvalidError as error:
            tried = str(error)
        then = _no_app("github")
        if self._accounts.github_oauth().available:
            try:
                return await self.github.start()
            except ServiceError as error:
                then = _sentence(str(error))
        fix = f"Create a token with the scopes repo and workflow at {web_url}/settings/tokens."
        return Manual(provider="github", reason=f"{tried} {then} {fix}")

    async def _model(self, provider: ModelProvider, environment: Mapping[str, str]) -> ConnectResponse:
        steps, tried = discover_each(CLIS[provider], environment, home_in(environment)), list[str]()

        def next_step() -> Found | None:
            try:
                return next(steps, None)
            except InvalidError as error:
                if not tried:  # "found nothing" would contradict a key that was found and rejected
                    tried.append(str(error))
                return None

        while found := await trio.to_thread.run_sync(next_step, abandon_on_cancel=True):
            try:
                return self._connected(
                    provider, await self.credentials.take_model_credential(provider, found, environment)
                )
            except (RejectedError, UncheckedError) as error:
                tried.append(_sentence(f"{found.source}: {error}"))
                if isinstance(error, UncheckedError):  # an outage must not choose another account to bill
                    break
        return Manual(provider=provider, reason=" ".join(tried))

    def _connected(self, provider: str, detail: str) -> Connected:
        return Connected(provider=provider, detail=detail, config=self._settings.shown())


def _no_app(provider: str) -> str:
    return f"Signing in through the browser needs connect.{provider}ClientId or connect.apiBase."


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."
