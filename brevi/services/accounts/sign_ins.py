"""The sign-ins that pass through a browser: OAuth's device flow and its redirect flow."""

from dataclasses import dataclass

import trio

from brevi.integrations.connector import DeviceFlowConnector, RedirectFlowConnector
from brevi.integrations.http import ServiceError, TryLaterError
from brevi.integrations.oauth import Authorization, DeviceCode, DeviceFlow, Pending, RedirectFlow
from brevi.protocol.management.connect import DevicePrompt, Redirect, SignInProgress
from brevi.services.accounts.credentials import Credentials

STATE_SECONDS = 600
MAX_OPEN_STATES = 16
EXCHANGE_SECONDS = 10  # the browser shows no launch token, so its connection is not kept for long
MAX_ERROR_CHARS = 200


def _failed(detail: str) -> SignInProgress:
    return SignInProgress(status="error", detail=detail)


@dataclass
class _Device:
    """A device flow that is under way."""

    oauth: DeviceFlow
    code: DeviceCode
    expires_at: float
    ask_at: float
    outcome: SignInProgress | None = None


class DeviceSignIn:
    """One connector's sign-in by a typed code. A new one replaces the one before."""

    def __init__(self, connector: DeviceFlowConnector, credentials: Credentials) -> None:
        self._connector = connector
        self._credentials = credentials
        self._device: _Device | None = None
        self._one_poll = trio.Lock()

    @property
    def is_available(self) -> bool:
        return self._connector.oauth().available

    async def start(self) -> DevicePrompt:
        oauth = self._connector.oauth()
        code = await oauth.start()
        now = trio.current_time()
        self._device = _Device(oauth, code, now + code.expires_in, now + code.interval)
        return DevicePrompt(provider=self._connector.name, **code.model_dump(exclude={"device_code"}))

    async def poll(self) -> SignInProgress:
        """How the sign-in stands. The service is asked no more often than it allows, however often this is called."""
        async with self._one_poll:
            if not (device := self._device):
                return _failed(f"No {self._connector.title} sign-in is under way; connect again.")
            if not device.outcome and trio.current_time() >= device.expires_at:
                device.outcome = _failed("The code has expired; connect again.")
            if not device.outcome and trio.current_time() >= device.ask_at:
                device.outcome = await self._ask(device)
            return device.outcome or SignInProgress(status="pending")

    async def _ask(self, device: _Device) -> SignInProgress | None:
        """Ask the service once. None while the person has not answered."""
        try:
            answer = await device.oauth.poll(device.code)
        except TryLaterError as error:
            answer = Pending(max(device.code.interval, int(error.delay)))
        except ServiceError as error:
            return _failed(f"{str(error).rstrip('.')}; connect again.")
        if isinstance(answer, Pending):
            device.ask_at = trio.current_time() + answer.interval
            return None
        return SignInProgress(status="connected", detail=await self._credentials.take_grant(self._connector, answer))


@dataclass
class _Visit:
    """A link that was handed out, from which the browser may yet come back."""

    oauth: RedirectFlow
    authorization: Authorization
    expires_at: float
    outcome: SignInProgress | None = None


class RedirectSignIn:
    """One connector's sign-ins by a link. Several may be open, and each works once."""

    def __init__(self, connector: RedirectFlowConnector, credentials: Credentials) -> None:
        self._connector = connector
        self._credentials = credentials
        self._open: dict[str, _Visit] = {}  # by state, oldest first
        self._latest: _Visit | None = None

    @property
    def is_available(self) -> bool:
        return self._connector.oauth().available

    def start(self, port: int) -> Redirect:
        oauth = self._connector.oauth()
        authorization = oauth.authorize(port)
        self._latest = _Visit(oauth, authorization, trio.current_time() + STATE_SECONDS)
        self._open[authorization.state] = self._latest
        if len(self._open) > MAX_OPEN_STATES:
            del self._open[next(iter(self._open))]
        return Redirect(provider=self._connector.name, url=authorization.url)

    async def poll(self) -> SignInProgress:
        """How the newest sign-in stands."""
        if not (visit := self._latest):
            return _failed(f"No {self._connector.title} sign-in is under way; connect again.")
        if not visit.outcome and trio.current_time() >= visit.expires_at + EXCHANGE_SECONDS:
            return _failed(f"{self._connector.title} did not send the browser back within 10 minutes; connect again.")
        return visit.outcome or SignInProgress(status="pending")

    async def finish(self, state: str, code: str, error: str) -> SignInProgress:
        """Take the browser's return. Anyone can call this, so without a live state it does and repeats nothing."""
        visit = self._open.pop(state, None)
        if not visit or trio.current_time() >= visit.expires_at:
            return _failed("This link has expired or was already used; connect again.")
        try:
            visit.outcome = await self._exchange(visit, code, error)
        finally:
            visit.outcome = visit.outcome or _failed("The browser left before the sign-in ended; connect again.")
        return visit.outcome

    async def _exchange(self, visit: _Visit, code: str, refusal: str) -> SignInProgress:
        if refusal or not code:
            reason = refusal[:MAX_ERROR_CHARS] or "no code"
            return _failed(f"{self._connector.title} did not grant access ({reason}); connect again.")
        try:
            with trio.fail_after(EXCHANGE_SECONDS):
                grant = await visit.oauth.exchange(visit.authorization, code)
        except trio.TooSlowError:
            return _failed(f"{self._connector.title} did not answer within {EXCHANGE_SECONDS} s; connect again.")
        except ServiceError as error:
            return _failed(str(error))
        return SignInProgress(status="connected", detail=await self._credentials.take_grant(self._connector, grant))
