"""What the vendors' OAuth flows share."""

from collections.abc import Mapping

import httpx
from pydantic import BaseModel, Field

from brevi.integrations.http import Call, Fault, Patience, Service, Vendor, number_header, object_of, status_line
from brevi.protocol.errors import InvalidError

RATE_LIMIT_SECONDS = 60
_DEAD_GRANT_ERRORS = ("invalid_grant", "bad_refresh_token")
_SECRET_FIELDS = ("client_secret", "code", "code_verifier", "device_code", "refresh_token")


class Grant(BaseModel):
    """Store it before using it: the refresh token that it replaces is already spent."""

    access_token: str = Field(min_length=1, repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_in: int | None = None  # seconds; unset for a token that does not expire


class OAuthEndpoint:
    """The vendor itself when the operator has their own OAuth app, else the relay named by connect.apiBase."""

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
