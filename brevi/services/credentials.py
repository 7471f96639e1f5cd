"""Checking a credential with its provider, and only then saving it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import trio

from brevi.integrations.discovery import Found
from brevi.integrations.github.api import GithubApi
from brevi.integrations.http import CredentialError, Patience, ServiceError, fixed_token
from brevi.integrations.linear.api import LinearApi
from brevi.integrations.model_keys import check_model_key
from brevi.integrations.oauth import Grant
from brevi.protocol.config import MASK, AgentCredentials
from brevi.protocol.connect import CredentialResult, CredentialsUpdate, CredentialsUpdated
from brevi.protocol.errors import BreviError
from brevi.rules.providers import SLOTS, ModelProvider, Provider
from brevi.services import logins
from brevi.services.accounts import Accounts
from brevi.services.borrowed_logins import BorrowedLogins
from brevi.services.settings import Settings

PATIENCE = Patience(timeout=10, tries=2, longest_wait=0)  # a person is waiting
NAME_SECONDS = 3
MAX_KEY_CHARS = 8192
SUBSCRIPTION_PREFIX = "sk-ant-oat"  # what `claude setup-token` prints
VENDORS = {"linear": "Linear", "github": "GitHub", "anthropic": "Anthropic", "codex": "OpenAI", "grok": "xAI"}


class RejectedError(BreviError):
    """The credential is bad."""


class UncheckedError(BreviError):
    """The provider gave no verdict, so the credential may well be good."""


class Credentials:
    def __init__(self, settings: Settings, accounts: Accounts, borrowed: BorrowedLogins) -> None:
        self._settings = settings
        self._accounts = accounts
        self._borrowed = borrowed

    async def update(self, request: CredentialsUpdate) -> CredentialsUpdated:
        given, results = request.model_dump(exclude_none=True), dict[str, CredentialResult]()

        async def apply(provider: Provider, key: str) -> None:
            try:
                results[provider] = CredentialResult(ok=True, detail=await self._paste(provider, key))
            except BreviError as error:
                results[provider] = CredentialResult(ok=False, detail=str(error))

        async with trio.open_nursery() as nursery:
            for provider, slot in SLOTS.items():
                if slot.request_key in given:
                    nursery.start_soon(apply, provider, given[slot.request_key])
        return CredentialsUpdated(results=results, config=self._settings.shown())

    async def take_token(self, provider: logins.Provider, token: str) -> str:
        """Returns what to tell the person. Raises RejectedError or UncheckedError."""
        _check_form(token)
        with _verdict(provider):
            name = await self._owner(provider, token)
        slot, login = SLOTS[provider], self._accounts.login(provider)
        if login.token == token and login.status.state != "connected":
            self._settings.save(slot.holding({}))  # a paused login resumes only when its token changes
        self._settings.save(slot.holding({slot.keys[0]: token}))
        return f"Connected as {name}"

    async def take_grant(self, provider: logins.Provider, grant: Grant) -> str:
        """The provider has just issued it and will not again, so it is kept before anything else can fail."""
        self._settings.keep(logins.grant_patch(provider, grant))
        with trio.move_on_after(NAME_SECONDS):
            try:
                return f"Connected as {await self._owner(provider, grant.access_token)}"
            except ServiceError:
                pass
        return "Connected"

    async def take_model_credential(self, provider: ModelProvider, found: Found, environment: Mapping[str, str]) -> str:
        values = found.credentials.model_dump(exclude_unset=True)
        for name, value in values.items():
            if name.endswith(("Key", "Token")):
                _check_form(value)
        urls = {name: url for name, url in self._settings.config.agent.model_dump().items() if name.endswith("Url")}
        with _verdict(provider):
            checked = await check_model_key(self._accounts.client, AgentCredentials(**urls | values), PATIENCE)
        self._borrowed.save(provider, found, environment)
        return f"Connected with {found.source}" + ("" if checked else f" (not checked with {VENDORS[provider]})")

    async def _paste(self, provider: Provider, key: str) -> str:
        slot = SLOTS[provider]
        if not key:
            self._settings.save(slot.holding({}))
            return "Disconnected"
        if provider == "linear" or provider == "github":
            return await self.take_token(provider, key)
        is_subscription = provider == "anthropic" and key.startswith(SUBSCRIPTION_PREFIX)
        name, what = (slot.keys[1], "a subscription token") if is_subscription else (slot.keys[0], "an API key")
        return await self.take_model_credential(provider, Found(AgentCredentials.model_validate({name: key}), what), {})

    async def _owner(self, provider: logins.Provider, token: str) -> str:
        client, config = self._accounts.client, self._settings.config
        if provider == "linear":
            return (await LinearApi(client, config.linear, fixed_token(token), PATIENCE).viewer()).name
        return (await GithubApi(client, config.github, fixed_token(token), PATIENCE).viewer()).login


def _check_form(key: str) -> None:
    if key == MASK:
        raise RejectedError(f"{MASK} only stands for the saved credential; give the real one")
    if len(key) > MAX_KEY_CHARS:
        raise RejectedError(f"This is over {MAX_KEY_CHARS} characters, so it is no key; copy it again")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise RejectedError("This credential holds a space or a stray character; copy it again")


@contextmanager
def _verdict(provider: Provider) -> Iterator[None]:
    try:
        yield
    except CredentialError as error:
        # The provider's own words are left out: some quote a part of the key.
        raise RejectedError(f"{VENDORS[provider]} rejected this credential") from error
    except ServiceError as error:
        raise UncheckedError(f"Could not check this credential, so it was not saved. {error}") from error
