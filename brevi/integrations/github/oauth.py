"""Signing in to GitHub: the device flow, and refreshing the tokens that expire."""

import httpx

from brevi.integrations.http import Patience, object_of
from brevi.integrations.oauth import DeviceCode, Grant, OAuthEndpoint, Pending
from brevi.protocol.settings.config import ConnectConfig, GithubConfig

SCOPES = "repo workflow"
SLOW_DOWN_SECONDS = 5


class GithubOAuth:
    """GitHub's `DeviceFlow`."""

    def __init__(
        self, client: httpx.AsyncClient, config: GithubConfig, connect: ConnectConfig, patience: Patience | None = None
    ) -> None:
        self._endpoint = OAuthEndpoint(
            client, "GitHub", client_id=connect.github_client_id, relay_url=connect.api_base, patience=patience
        )
        self.available = self._endpoint.available
        self._code_url = httpx.URL(f"{config.web_url}/login/device/code")
        self._token_url = httpx.URL(f"{config.web_url}/login/oauth/access_token")

    async def start(self) -> DeviceCode:
        if self._endpoint.is_direct:
            response = await self._endpoint.post_to_vendor(self._code_url, {"scope": SCOPES}, repeatable=True)
        else:
            response = await self._endpoint.post_to_relay("/oauth/github/device/code", {}, repeatable=True)
        return self._endpoint.service.parse(DeviceCode, response)

    async def poll(self, code: DeviceCode) -> Grant | Pending:
        """Ask once, and lengthen `code.interval` when told to. A denied or expired code raises RefusedError."""
        grant_type = "urn:ietf:params:oauth:grant-type:device_code"
        response = await self._ask_for_token(grant_type, "/oauth/github/device/token", device_code=code.device_code)
        match object_of(response):
            case {"error": "slow_down", "interval": int(interval)}:
                code.interval = interval
            case {"error": "slow_down"}:
                code.interval += SLOW_DOWN_SECONDS
            case {"error": "authorization_pending"}:
                pass
            case _:
                return self._endpoint.service.parse(Grant, response)
        return Pending(code.interval)

    async def refresh(self, refresh_token: str) -> Grant:
        """Trade a refresh token, which ends both old tokens. Raises CredentialError when the grant is dead."""
        response = await self._ask_for_token("refresh_token", "/oauth/github/refresh", refresh_token=refresh_token)
        return self._endpoint.service.parse(Grant, response)

    async def _ask_for_token(self, grant_type: str, relay_path: str, **fields: str) -> httpx.Response:
        if not self._endpoint.is_direct:
            return await self._endpoint.post_to_relay(relay_path, fields, repeatable=False)
        form = {"grant_type": grant_type, **fields}
        return await self._endpoint.post_to_vendor(self._token_url, form, repeatable=False)
