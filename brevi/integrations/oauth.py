"""What the vendors' OAuth flows share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import httpx
from pydantic import BaseModel, Field

from brevi.integrations.http import Call, Fault, Patience, Service, Vendor, number_header, object_of, status_line
from brevi.protocol.errors import InvalidError

RATE_LIMIT_SECONDS = 60
_DEAD_GRANT_ERRORS = ("invalid_grant", "bad_refresh_token")
_SECRET_FIELDS = ("client_secret", "code", "code_verifier", "device_code", "refresh_token")


class Grant(BaseModel):
    """The tokens that a sign-in or a refresh yields.

    Store it before using it: the refresh token that it replaces is already spent.
    """

    access_token: str = Field(min_length=1, repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_in: int | None = None  # seconds; unset for a token that does not expire


class DeviceCode(BaseModel):
    """The start of a device flow: the code for a person to type, where, and the one to poll with."""

    device_code: str = Field(repr=False)
    user_code: str
    verification_uri: str
    interval: int = 5
    expires_in: int


@dataclass(frozen=True)
class Pending:
    """The person has not answered a device flow yet."""

    interval: int  # seconds to leave before each poll from now on


@dataclass(frozen=True)
class Authorization:
    """The start of a redirect flow. Send the browser to `url`, and keep this until a callback brings `state` back."""

    url: str
    port: int
    state: str
    verifier: str = field(repr=False)


class Flow(Protocol):
    """One vendor's OAuth, under the settings of the moment when it was made."""

    available: bool  # the settings name an OAuth app or a relay

    async def refresh(self, refresh_token: str) -> Grant:
        """Trade a refresh token for the next grant. Raises CredentialError when the grant is dead."""


class DeviceFlow(Flow, Protocol):
    """A sign-in in which a person types a code at the vendor's page."""

    async def start(self) -> DeviceCode: ...

    async def poll(self, code: DeviceCode) -> Grant | Pending:
        """Ask once whether the person has agreed. A denied or expired code raises RefusedError."""


class RedirectFlow(Flow, Protocol):
    """A sign-in in which the vendor sends the browser back to this machine with a code."""

    def authorize(self, port: int) -> Authorization: ...

    async def exchange(self, authorization: Authorization, code: str) -> Grant: ...


def callback_path(connector: str) -> str:
    """The route to which a redirect flow returns."""
    return f"/api/connect/{connector}/callback"


class OAuthEndpoint:
    """Where OAuth requests go: to the vendor if the operator has their own app, else to connect.apiBase's relay."""

    def __init__(
        self, client: httpx.AsyncClient, name: str, *, client_id: str, relay_url: str, patience: Patience | None
    ) -> None:
        self.service = Service(
            client, Vendor(name, _find_fault, headers={"Accept": "application/json"}), None, patience
        )
        self.available = bool(client_id or relay_url)
        self.is_direct = bool(client_id)
        self._client_id = client_id
        self._relay_url = relay_url

    def relay_url(self, path: str) -> httpx.URL:
        if not self._relay_url:
            setting = f"connect.{self.service.name.lower()}ClientId"
            raise InvalidError(f"Signing in to {self.service.name} needs {setting} or connect.apiBase; set one")
        return httpx.URL(self._relay_url + path)

    async def post_to_vendor(self, url: httpx.URL, fields: Mapping[str, str], *, repeatable: bool) -> httpx.Response:
        form = {"client_id": self._client_id, **fields}
        return await self.service.send(Call("POST", url, form=form, repeatable=repeatable, secrets=_secrets(fields)))

    async def post_to_relay(self, path: str, body: Mapping[str, object], *, repeatable: bool) -> httpx.Response:
        call = Call("POST", self.relay_url(path), body, repeatable=repeatable, secrets=_secrets(body))
        return await self.service.send(call)


def _secrets(fields: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(str(fields[name]) for name in _SECRET_FIELDS if name in fields)


def _find_fault(response: httpx.Response) -> Fault | None:
    """GitHub puts its errors in a 200. Those that only say "not yet" are the device flow's to read."""
    body = object_of(response)
    error = body.get("error")
    if response.is_success and error in (None, "authorization_pending", "slow_down"):
        return None
    message = ": ".join(str(part) for part in (error, body.get("error_description")) if part) or status_line(response)
    if response.status_code == 429:
        return Fault(429, message, wait=number_header(response, "retry-after") or RATE_LIMIT_SECONDS)
    if error in _DEAD_GRANT_ERRORS:
        return Fault(401, message)
    return Fault(400 if response.is_success else response.status_code, message)
