"""One outside account's token: keeping it fresh, and saying how the connection stands."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from math import inf

import trio

from brevi.integrations.connector import TokenConnector
from brevi.integrations.http import CredentialError, Patience, RefusedError, ServiceError, TryLaterError
from brevi.integrations.oauth import Grant
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.health import ConnectorStatus
from brevi.protocol.management.live import ConnectorStatusMessage
from brevi.rules.backoff import backoff
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.settings import Settings
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

REFRESH_AHEAD_SECONDS = 600
CHECK_SECONDS = 30  # short, because Trio's clock stands still while the machine sleeps
REFRESH_SECONDS = 45
LONGEST_PROBE_SECONDS = 900  # between tries of a rejected token


class Account:
    """The host's account at one service. Calling it gives a good token, so it is the connector's `TokenSource`."""

    def __init__(
        self, connector: TokenConnector, settings: Settings, broadcast: Broadcast, after_status: Callable[[], None]
    ) -> None:
        self.connector = connector
        self.changed = Wakeup()  # at each change of its status, or of the settings
        self._settings = settings
        self._broadcast = broadcast
        self._after_status = after_status
        self._one_refresh = trio.Lock()
        self._refresh_error: TryLaterError | None = None
        self._refresh_again_at = -inf
        self._failed_probes = 0
        self._probe_at = -inf
        self._known_token = self.token
        self.status = self._untried_status()

    @property
    def token(self) -> str:
        return self.connector.credential

    @property
    def is_worth_trying(self) -> bool:
        """Whether there is a token that the service has not rejected."""
        return self.status.state in ("connected", "refresh-failing")

    @property
    def problem(self) -> str | None:
        """Why the saved token cannot be handed to a run now."""
        if self.status.state in ("auth-error", "refresh-failing"):
            return self.status.error
        return f"Renewing the {self.connector.title} token." if self._must_refresh_within(0) else None

    @property
    def advice_to_connect(self) -> str:
        connector = self.connector
        return connector.why_unused or f"{connector.title} is not connected; run `brevi connect {connector.name}`."

    async def __call__(self, rejected: str | None = None) -> str:
        if rejected or self._must_refresh_within(0):
            await self._renew(instead_of=rejected or self.token)
        return self.token

    def require(self) -> "Account":
        """Return this account, or raise InvalidError if it is not connected."""
        if not self.token:
            raise InvalidError(self.advice_to_connect)
        return self

    def keep_grant(self, grant: Grant) -> None:
        """Make a grant the account's credential, even if config.json cannot be written now."""
        values = {
            self.connector.token_key: grant.access_token,
            "refreshToken": grant.refresh_token or "",
            "tokenExpiresAt": timestamp(seconds_ahead=grant.expires_in) if grant.expires_in else "",
        }
        self._settings.keep(self.connector.patch_holding(values))

    async def keep_fresh(self) -> None:
        """Renew the token ahead of its expiry, and try a rejected one now and then, for as long as the host runs."""
        while True:
            self._settings.save_unsaved()
            if self.is_worth_trying and (self._must_refresh_within(REFRESH_AHEAD_SECONDS) or self._refresh_error):
                with suppress(ServiceError):
                    await self._renew(instead_of=self.token)
            # A rejected renewal is final, and a token that is about to expire cannot mend it.
            elif self.status.state == "auth-error" and not self._must_refresh_within(REFRESH_AHEAD_SECONDS):
                await self._probe_if_due()
            await trio.sleep(CHECK_SECONDS)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Wrap calls to the service in this: how they end becomes the account's status."""
        token = self.token
        try:
            yield
        except CredentialError as error:
            if token and self.token == token:
                self._set(ConnectorStatus(state="auth-error", error=str(error)))
            raise
        except TryLaterError as error:
            if error.concerns_account and self.status.state == "connected":
                self._set(ConnectorStatus(state="connected", error=str(error)))
            raise
        if self.status.state == "connected":
            self._failed_probes = 0
            self._set(ConnectorStatus(state="connected"))

    async def _probe_if_due(self) -> None:
        """Services reject good tokens during their own incidents, so a rejected one is tried ever more rarely."""
        if trio.current_time() < self._probe_at:
            return
        token = self.token
        self._probe_at = trio.current_time() + backoff(CHECK_SECONDS, self._failed_probes, LONGEST_PROBE_SECONDS)
        self._failed_probes += 1
        with suppress(ServiceError):
            await self.connector.owner(token, Patience(tries=1))
            if self.token == token:
                log.info("%s accepts its token again.", self.connector.title)
                self._set(ConnectorStatus(state="connected"))

    def _must_refresh_within(self, seconds: float) -> bool:
        section = self.connector.settings
        with suppress(ValueError, TypeError):
            left = datetime.fromisoformat(section.token_expires_at) - datetime.now(UTC)
            return bool(self.token and section.refresh_token) and left.total_seconds() <= seconds
        return False

    async def _renew(self, instead_of: str) -> None:
        """Replace that token. However many ask at once, the first refreshes and the rest find it done."""
        async with self._one_refresh:
            refresh_token = self.connector.settings.refresh_token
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
                    self.keep_grant(grant)
                return
            raise TryLaterError(f"{self.connector.title} did not renew the token in time")

    async def _ask(self, refresh_token: str, token: str) -> Grant:
        """Ask for the next grant. A failure becomes the status, unless `token` was replaced meanwhile."""
        try:
            return await self.connector.refresh(refresh_token)
        except TryLaterError as error:
            if self.token == token:
                self._refresh_error = error
                self._refresh_again_at = trio.current_time() + error.delay
                self._set(ConnectorStatus(state="refresh-failing", error=str(error)))
            raise
        except (CredentialError, RefusedError, InvalidError) as error:
            if self.token == token:
                self._set(ConnectorStatus(state="auth-error", error=str(error)))
            raise CredentialError(str(error)) from error

    def see_settings(self) -> None:
        """Take up a change of the settings. A new token starts with a clean record."""
        if self.token != self._known_token or not self.token:
            self._known_token = self.token
            self._refresh_error = None
            self._set(self._untried_status())
        self.changed.notify()

    def announce(self) -> None:
        """Tell the dashboards its status."""
        status = self.status
        self._broadcast.send(lambda: ConnectorStatusMessage.of(self.connector.name, status))

    def _untried_status(self) -> ConnectorStatus:
        if self.token:
            return ConnectorStatus(state="connected")
        return ConnectorStatus(state="disconnected", error=self.connector.why_unused)

    def _set(self, status: ConnectorStatus) -> None:
        if status == self.status:
            return
        if status.error and (status.state != self.status.state or not self.status.error):
            log.warning("%s", status.error)
        elif self.status.error and not status.error and self.status.state == status.state:
            log.info("%s answers again.", self.connector.title)
        self.status = status
        self.announce()
        self.changed.notify()
        self._after_status()
