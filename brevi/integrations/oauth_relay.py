"""The relay's side of OAuth: it adds a team's client id and secret to each request, and keeps nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from brevi.integrations.github import oauth as github
from brevi.integrations.http import Call, Patience, Service, ServiceError, Vendor, object_of
from brevi.integrations.linear import oauth as linear
from brevi.protocol.errors import NotFoundError
from brevi.protocol.settings.config import GithubConfig, LinearConfig

PATIENCE = Patience(timeout=10, tries=1)  # the client knows which requests may be repeated
DEAD_GRANT_ERRORS = ("invalid_grant", "bad_refresh_token")
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
DEVICE_FIELDS = ("device_code", "user_code", "verification_uri", "expires_in", "interval")
GRANT_FIELDS = ("access_token", "refresh_token", "expires_in")


@dataclass(frozen=True)
class RelaySettings:
    """The OAuth apps that a relay shares, and where their vendors are."""

    github_client_id: str
    linear_client_id: str
    linear_client_secret: str = field(repr=False)
    github: GithubConfig = field(default_factory=GithubConfig)
    linear: LinearConfig = field(default_factory=LinearConfig)


@dataclass(frozen=True)
class Relayed:
    """A vendor's answer, as it is passed back to the client."""

    status: int
    body: dict[str, Any] = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict)


class OAuthRelay:
    """Adds the apps' ids and secrets to a client's OAuth requests, and passes them to the vendor."""

    def __init__(self, client: httpx.AsyncClient, settings: RelaySettings) -> None:
        self._settings = settings
        self._github, self._linear = (
            Service(client, Vendor(name, lambda _: None, headers={"Accept": "application/json"}), None, PATIENCE)
            for name in ("GitHub", "Linear")
        )

    async def github_device_code(self) -> Relayed:
        return await self._ask_github("/login/device/code", {"scope": github.SCOPES}, DEVICE_FIELDS)

    async def github_device_token(self, device_code: str) -> Relayed:
        form = {"grant_type": DEVICE_GRANT, "device_code": device_code}
        return await self._ask_github("/login/oauth/access_token", form, GRANT_FIELDS)

    async def github_refresh(self, refresh_token: str) -> Relayed:
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        return await self._ask_github("/login/oauth/access_token", form, GRANT_FIELDS)

    def linear_authorize_url(self, state: str, port: int, challenge: str | None) -> str:
        query = {
            "client_id": _required(self._settings.linear_client_id, "LINEAR_CLIENT_ID"),
            "redirect_uri": linear.callback_url(port),
            "response_type": "code",
            "scope": linear.SCOPES,
            "state": state,
        }
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"} if challenge else {}
        return str(httpx.URL(f"{self._settings.linear.web_url}/oauth/authorize", params=query))

    async def linear_token(self, code: str, port: int, verifier: str | None) -> Relayed:
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": linear.callback_url(port)}
        return await self._ask_linear(form | ({"code_verifier": verifier} if verifier else {}))

    async def linear_refresh(self, refresh_token: str) -> Relayed:
        return await self._ask_linear({"grant_type": "refresh_token", "refresh_token": refresh_token})

    async def _ask_github(self, path: str, form: dict[str, str], wanted: tuple[str, ...]) -> Relayed:
        form = form | {"client_id": _required(self._settings.github_client_id, "GITHUB_CLIENT_ID")}
        return await _forward(self._github, httpx.URL(self._settings.github.web_url + path), form, wanted)

    async def _ask_linear(self, form: dict[str, str]) -> Relayed:
        form = form | {"client_id": _required(self._settings.linear_client_id, "LINEAR_CLIENT_ID")}
        if secret := self._settings.linear_client_secret:
            form["client_secret"] = secret
        return await _forward(
            self._linear, httpx.URL(self._settings.linear.api_url).join("oauth/token"), form, GRANT_FIELDS
        )


def _required(client_id: str, variable: str) -> str:
    if not client_id:
        raise NotFoundError(f"This relay was started without {variable}.")
    return client_id


async def _forward(service: Service, url: httpx.URL, form: Mapping[str, str], wanted: tuple[str, ...]) -> Relayed:
    """Only named fields come back, since an error's description may quote the request, and so the secret."""
    try:
        response = await service.send(Call("POST", url, form=form))
    except ServiceError as failure:
        return Relayed(502, {"error": str(failure)})
    body = object_of(response)
    error = body.get("error")
    code = error if isinstance(error, str) and error.isidentifier() else None
    if response.status_code == 429:
        headers = {"Retry-After": response.headers["retry-after"]} if "retry-after" in response.headers else {}
        return Relayed(429, {"error": f"{service.name}'s rate limit is used up"}, headers)
    if response.is_success and wanted[0] in body:
        return Relayed(200, {name: body[name] for name in wanted if name in body})
    # A 401 tells the client to sign in again. The vendor's own 401 may only mean that the relay's secret is wrong.
    if code in DEAD_GRANT_ERRORS:
        return Relayed(401, {"error": code})
    if code and response.is_success and form.get("grant_type") != "refresh_token":  # the device flow's own answers
        return Relayed(200, {name: body[name] for name in ("error", "interval") if name in body})
    return Relayed(502, {"error": f"{service.name} answered the relay with {code or f'HTTP {response.status_code}'}"})
