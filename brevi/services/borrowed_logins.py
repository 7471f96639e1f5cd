"""Logins that belong to an agent's CLI. brevi copies the access token, and reads the next when it expires."""

import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import trio
from pydantic import TypeAdapter, ValidationError

from brevi.integrations.discovery import Cli, Found, discover
from brevi.protocol.base import Shape
from brevi.protocol.config import AgentConfig, AgentCredentials
from brevi.protocol.connect import ModelStatus
from brevi.protocol.errors import BreviError, UnavailableError
from brevi.rules.agents import agent_kind
from brevi.rules.providers import LOGIN_PLACES, SLOTS, ModelProvider
from brevi.services.settings import Settings
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

CLIS: dict[ModelProvider, Cli] = {"anthropic": "claude", "codex": "codex", "grok": "grok"}
CHECK_SECONDS = 10
READ_AHEAD_SECONDS = 600


class Loan(Shape):
    source: str
    places: dict[str, str]  # the variables that lead to the login
    # When each token expires, by its digest. The loan stands only while config.json holds one of them.
    expiries: dict[str, float]


def home_in(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


class BorrowedLogins:
    def __init__(self, home: Path, settings: Settings) -> None:
        self._path = home / "borrowed.json"
        self._settings = settings
        self._loans: dict[ModelProvider, Loan] = {}
        self._warned: dict[ModelProvider, str] = {}
        with suppress(FileNotFoundError, ValidationError):  # without it, a login just lasts until it expires
            self._loans = TypeAdapter(dict[ModelProvider, Loan]).validate_json(self._path.read_bytes())

    def status(self, provider: ModelProvider) -> ModelStatus:
        if not self._saved(provider):
            return ModelStatus(state="disconnected")
        if (expiry := self._expiry(provider)) is None:
            return ModelStatus(state="connected")
        source = self._loans[provider].source
        if expiry > time.time():
            return ModelStatus(state="connected", source=source)
        fix = f"open `{CLIS[provider]}` to renew it, or paste a key with `brevi connect {CLIS[provider]} --key`"
        error = f"The {SLOTS[provider].title} login in {source} has expired; {fix}."
        return ModelStatus(state="auth-error", source=source, error=error)

    def gate(self, agent: AgentConfig) -> str | None:
        """Why a run must wait in the queue: it could only be refused, and renewing the login wakes the dispatcher."""
        provider = next((each for each in self._loans if CLIS[each] == agent_kind(agent.command)), None)
        return self.status(provider).error if provider else None

    def save(self, provider: ModelProvider, found: Found, environment: Mapping[str, str]) -> None:
        """The loan is written first and names both tokens, so that a crash between the two writes does not end it."""
        if found.expires_at is not None:
            expiries = {} if (old := self._expiry(provider)) is None else {_digest(self._saved(provider)): old}
            expiries[_digest(_token_in(found.credentials, provider))] = found.expires_at
            places = {name: environment[name] for name in LOGIN_PLACES if name in environment}
            self._write(self._loans | {provider: Loan(source=found.source, places=places, expiries=expiries)})
        self._settings.save(SLOTS[provider].holding(found.credentials.model_dump(exclude_unset=True)))

    async def keep_fresh(self) -> None:
        while True:
            for provider in list(self._loans):
                if (expiry := self._expiry(provider)) is not None and expiry - time.time() < READ_AHEAD_SECONDS:
                    await self._read_again(provider)
            await trio.sleep(CHECK_SECONDS)

    async def _read_again(self, provider: ModelProvider) -> None:
        places, token, problem = self._loans[provider].places, self._saved(provider), None
        try:
            found = await trio.to_thread.run_sync(
                discover, CLIS[provider], places, home_in(places), abandon_on_cancel=True
            )
            is_renewal = found.expires_at is not None and _token_in(found.credentials, provider) != token
            if is_renewal and self._saved(provider) == token:  # unless the operator connected anew meanwhile
                self.save(provider, found, places)
        except BreviError as error:
            problem = str(error)
        if problem and problem != self._warned.get(provider):
            log.warning("%s", problem)
        self._warned[provider] = problem or ""

    def _saved(self, provider: ModelProvider) -> str:
        return _token_in(self._settings.config.agent, provider)

    def _expiry(self, provider: ModelProvider) -> float | None:
        loan = self._loans.get(provider)
        return loan.expiries.get(_digest(self._saved(provider))) if loan else None

    def _write(self, loans: dict[ModelProvider, Loan]) -> None:
        try:
            replace_file(self._path, TypeAdapter(dict[ModelProvider, Loan]).dump_json(loans))
        except OSError as error:
            raise UnavailableError(f"Cannot write {self._path} ({error.strerror}); nothing was changed.") from error
        self._loans = loans


def _token_in(credentials: AgentCredentials, provider: ModelProvider) -> str:
    values = credentials.model_dump()
    return next((values[key] for key in SLOTS[provider].keys if values[key]), "")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
