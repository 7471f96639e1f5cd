"""Signing in through any OpenID Connect provider. Its description and keys are read afresh for each sign-in."""

from typing import Any
from urllib.parse import urlsplit

import httpx
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ValidationError

from brevi.integrations.identity import ANSWER_SECONDS, Handshake, Identity, IdentityProvider, OAuthApp
from brevi.protocol.base import explain
from brevi.protocol.errors import ForbiddenError, UnavailableError
from brevi.protocol.settings.config import TeamConfig

DISCOVERY_PATH = "/.well-known/openid-configuration"
CLOCK_LEEWAY_SECONDS = 120
# Only those that need the provider's private key.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"]


class _Description(BaseModel):
    """What brevi needs of a provider's discovery document."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class OidcProvider(IdentityProvider):
    """The provider in `team.oidcIssuer`, for the length of one request."""

    def __init__(self, team: TeamConfig, client: httpx.AsyncClient) -> None:
        self.title = team.oidc_name or urlsplit(team.oidc_issuer).hostname or ""
        self._team = team
        self._client = client
        self._description: _Description | None = None

    async def app(self) -> OAuthApp:
        team = self._team
        description = await self._describe()
        scopes = ["openid", "profile", "email", *team.oidc_scopes]
        if "groups" in description.scopes_supported:  # some refuse a scope that they do not know
            scopes.append("groups")
        takes_basic = "client_secret_basic" in description.token_endpoint_auth_methods_supported
        return OAuthApp(
            client_id=team.oidc_client_id,
            client_secret=team.oidc_client_secret,
            authorize_url=description.authorization_endpoint,
            token_url=description.token_endpoint,
            scopes=tuple(dict.fromkeys(scopes)),
            auth_method="client_secret_basic" if takes_basic else "client_secret_post",
        )

    async def read_identity(self, grant: dict[str, Any], handshake: Handshake) -> Identity:
        description = await self._describe()
        claims = await self._verified_claims(description, grant, handshake.nonce)
        # A provider may keep everything but the id out of the ID token, and give it only here.
        if description.userinfo_endpoint:
            more = await self._get(description.userinfo_endpoint, token=str(grant.get("access_token")))
            claims = more | claims if more.get("sub") == claims["sub"] else claims
        email = str(claims.get("email") or "")
        groups = claims.get(self._team.oidc_groups_claim) or []
        return Identity(
            issuer=description.issuer,
            subject=str(claims["sub"]),
            username=str(claims.get("preferred_username") or email or claims.get("name") or claims["sub"]),
            email=email if email and claims.get("email_verified") in (True, "true") else None,
            groups=tuple(map(str, groups if isinstance(groups, list) else [groups])),
        )

    async def _verified_claims(self, description: _Description, grant: dict[str, Any], nonce: str) -> dict[str, Any]:
        """The claims of the grant's ID token, if the provider signed it for this host and this sign-in."""
        keys: Any = await self._get(description.jwks_uri)
        client_id = self._team.oidc_client_id
        registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        required: Any = {"iss": {"values": [description.issuer]}, "aud": {"values": [client_id]}}
        known = {"nonce": nonce, "client_id": client_id, "access_token": grant.get("access_token")}
        try:
            token = jwt.decode(str(grant.get("id_token")), KeySet.import_key_set(keys), registry=registry)
            CodeIDToken(token.claims, token.header, required, known).validate(leeway=CLOCK_LEEWAY_SECONDS)
        except (JoseError, ValueError, KeyError) as error:
            raise ForbiddenError(f"The answer of {self.title} is not valid ({error}); tell an admin.") from error
        return token.claims

    async def _describe(self) -> _Description:
        if self._description:
            return self._description
        issuer = self._team.oidc_issuer.removesuffix(DISCOVERY_PATH)
        try:
            description = _Description.model_validate(await self._get(issuer + DISCOVERY_PATH))
        except ValidationError as error:
            raise UnavailableError(
                f"{issuer} is no OpenID provider ({explain(error)}); see team.oidcIssuer."
            ) from error
        if description.issuer.rstrip("/") != issuer:
            raise UnavailableError(f"{issuer} calls itself {description.issuer[:200]}; set team.oidcIssuer to that.")
        self._description = description
        return description

    async def _get(self, url: str, token: str | None = None) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = await self._client.get(url, headers=headers, timeout=ANSWER_SECONDS)
            return dict(response.raise_for_status().json())
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
            raise self.unavailable(error) from error
