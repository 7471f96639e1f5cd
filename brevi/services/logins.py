"""One outside account's token: keeping it fresh, and saying how the connection stands."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from math import inf
from typing import Literal

import trio

from brevi.integrations.http import CredentialError, RefusedError, ServiceError, TryLaterError
from brevi.integrations.oauth import Grant
from brevi.protocol.config import GithubConfig, LinearConfig
from brevi.protocol.errors import InvalidError
from brevi.protocol.health import ConnectorStatus
from brevi.services.broadcast import Broadcast
from brevi.services.settings import Document, Settings
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

Provider = Literal["linear", "github"]

PROVIDERS: tuple[Provider, ...] = ("linear", "github")
NAMES = {"linear": "Linear", "github": "GitHub"}
TOKEN_KEYS = {"linear": "apiKey", "github": "token"}
REFRESH_AHEAD_SECONDS = 600
CHECK_SECONDS = 30  # short, because Trio's clock stands still while the machine sleeps
REFRESH_SECONDS = 45


def grant_patch(provider: Provider, grant: Grant) -> Document:
    """What to store in config.json."""
    expires_at = timestamp(seconds_ahead=grant.expires_in) if grant.expires_in else ""
    fields = {TOKEN_KEYS[provider]: grant.access_token, "refreshToken": grant.refresh_token or ""}
    return {provider: fields | {"tokenExpiresAt": expires_at}}


class Login:
    """A TokenSource for the integrations."""

    def __init__(
        self, provider: Provider, settings: Settings, broadcast: Broadcast, refresh: Callable[[str], Awaitable[Grant]]
    ) -> None:
        self.provider: Provider = provider
        self.on_change: list[Callable[[], None]] = []
        self.changed = Wakeup()
        self._settings = settings
        self._broadcast = broadcast
        self._refresh = refresh
        self._one_refresh = trio.Lock()
        self._refresh_error: TryLaterError | None = None
        self._refresh_again_at = -inf
        self._known_token = self.token
        self.status = ConnectorStatus(state="connected" if self.token else "disconnected")
        settings.on_change.append(self._see_settings)

    @property
    def token(self) -> str:
        section = self._section
        return section.api_key if isinstance(section, LinearConfig) else section.token

    @property
    def is_worth_trying(self) -> bool:
        return self.status.state in ("connected", "refresh-failing")

    @property
    def problem(self) -> str | None:
        """Why the saved token cannot be handed to a run now."""
        if self.status.state in ("auth-error", "refresh-failing"):
            return self.status.error
        return f"Renewing the {NAMES[self.provider]} token." if self._must_refresh_within(0) else None

    async def __call__(self, rejected: str | None = None) -> str:
        if rejected or self._must_refresh_within(0):
            await self._renew(instead_of=rejected or self.token)
        return self.token

    async def keep_fresh(self) -> None:
        while True:
            self._settings.save_unsaved()
            if self.is_worth_trying and (self._must_refresh_within(REFRESH_AHEAD_SECONDS) or self._refresh_error):
                with suppress(ServiceError):
                    await self._renew(instead_of=self.token)
            await trio.sleep(CHECK_SECONDS)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around calls to the service: how they end is the connector's status."""
        token = self.token
        try:
            yield
        except CredentialError as error:
            if token and self.token == token:
                self._set(ConnectorStatus(state="auth-error", error=str(error)))
            raise
        except TryLaterError as error:
            if self.status.state == "connected":
                self._set(ConnectorStatus(state="connected", error=str(error)))
            raise
        if self.status.state == "connected":
            self._set(ConnectorStatus(state="connected"))

    @property
    def _section(self) -> LinearConfig | GithubConfig:
        config = self._settings.config
        return config.linear if self.provider == "linear" else config.github

    def _must_refresh_within(self, seconds: float) -> bool:
        section = self._section
        with suppress(ValueError, TypeError):
            left = datetime.fromisoformat(section.token_expires_at) - datetime.now(UTC)
            return bool(self.token and section.refresh_token) and left.total_seconds() <= seconds
        return False

    async def _renew(self, instead_of: str) -> None:
        """However many ask at once, the first refreshes and the rest find it done."""
        async with self._one_refresh:
            refresh_token = self._section.refresh_token
            if self.token != instead_of or not refresh_token:
                return
            if self.status.state == "auth-error":
                raise CredentialError(self.status.error)
            if self._refresh_error and trio.current_time() < self._refresh_again_at:
                raise self._refresh_error
            # Shielded: the answer holds the only copy of the next refresh token.
            with trio.move_on_after(REFRESH_SECONDS, shield=True):
                grant = await self._ask(refresh_token, instead_of)
                if self.token == instead_of:  # unless the operator connected anew meanwhile
                    grant.refresh_token = grant.refresh_token or refresh_token
                    self._settings.keep(grant_patch(self.provider, grant))
                return
            raise TryLaterError(f"{NAMES[self.provider]} did not renew the token in time")

    async def _ask(self, refresh_token: str, token: str) -> Grant:
        try:
            return await self._refresh(refresh_token)
        except TryLaterError as error:
            if self.token == token:
                self._refresh_error, self._refresh_again_at = error, trio.current_time() + error.delay
                self._set(ConnectorStatus(state="refresh-failing", error=str(error)))
            raise
        except (CredentialError, RefusedError, InvalidError) as error:
            if self.token == token:
                self._set(ConnectorStatus(state="auth-error", error=str(error)))
            raise CredentialError(str(error)) from error

    def _see_settings(self) -> None:
        if self.token != self._known_token:
            self._known_token, self._refresh_error = self.token, None
            self._set(ConnectorStatus(state="connected" if self.token else "disconnected"))
        self.changed.notify()

    def _set(self, status: ConnectorStatus) -> None:
        if status == self.status:
            return
        if status.error and (status.state != self.status.state or not self.status.error):
            log.warning("%s", status.error)
        self.status, name = status, self.provider.encode()
        self._broadcast.send(lambda: b'{"type":"%b-status","%bStatus":%b}' % (name, name, status.to_json()))
        self.changed.notify()
        for callback in self.on_change:
            callback()
