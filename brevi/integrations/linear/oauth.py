"""Signing in to Linear: the OAuth redirect flow with PKCE."""

import base64
import hashlib
import secrets

import httpx

from brevi.integrations.http import Patience
from brevi.integrations.oauth import Authorization, Grant, OAuthEndpoint, callback_path
from brevi.protocol.settings.config import ConnectConfig, LinearConfig

SCOPES = "read,write"


class LinearOAuth:
    """Linear's `RedirectFlow`."""

    def __init__(
        self, client: httpx.AsyncClient, config: LinearConfig, connect: ConnectConfig, patience: Patience | None = None
    ) -> None:
        self._endpoint = OAuthEndpoint(
            client, "Linear", client_id=connect.linear_client_id, relay_url=connect.api_base, patience=patience
        )
        self.available = self._endpoint.available
        self._config = config
        self._connect = connect

    def authorize(self, port: int) -> Authorization:
        state = secrets.token_urlsafe(32)
        verifier = secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"state": state, "code_challenge": challenge, "code_challenge_method": "S256"}
        if self._endpoint.is_direct:
            url = httpx.URL(f"{self._config.web_url}/oauth/authorize")
            query |= {
                "client_id": self._connect.linear_client_id,
                "redirect_uri": callback_url(port),
                "response_type": "code",
                "scope": SCOPES,
            }
        else:
            url = self._endpoint.relay_url("/oauth/linear/authorize")
            query["port"] = str(port)
        return Authorization(str(url.copy_merge_params(query)), port, state, verifier)

    async def exchange(self, authorization: Authorization, code: str) -> Grant:
        proof = {"code": code, "code_verifier": authorization.verifier}
        if self._endpoint.is_direct:
            fields = {"grant_type": "authorization_code", "redirect_uri": callback_url(authorization.port), **proof}
            response = await self._post_to_linear(fields, repeatable=False)
        else:
            body = {"port": authorization.port, **proof}
            response = await self._endpoint.post_to_relay("/oauth/linear/token", body, repeatable=False)
        return self._endpoint.service.parse(Grant, response)

    async def refresh(self, refresh_token: str) -> Grant:
        """Raises CredentialError when the grant is dead. Linear lets a lost refresh be repeated for 30 minutes."""
        fields = {"refresh_token": refresh_token}
        if self._endpoint.is_direct:
            response = await self._post_to_linear({"grant_type": "refresh_token", **fields}, repeatable=True)
        else:
            response = await self._endpoint.post_to_relay("/oauth/linear/refresh", fields, repeatable=True)
        return self._endpoint.service.parse(Grant, response)

    async def _post_to_linear(self, fields: dict[str, str], *, repeatable: bool) -> httpx.Response:
        if self._connect.linear_client_secret:
            fields = fields | {"client_secret": self._connect.linear_client_secret}
        url = httpx.URL(self._config.api_url).join("oauth/token")
        return await self._endpoint.post_to_vendor(url, fields, repeatable=repeatable)


def callback_url(port: int) -> str:
    return f"http://localhost:{port}{callback_path('linear')}"
