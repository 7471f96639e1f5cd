"""Signing in with a Gitea or a Forgejo, through one of its OAuth2 applications."""

import httpx

from brevi.integrations.forges.identity import ForgeIdentityProvider, ForgeProfile
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.forge import GiteaForge
from brevi.integrations.http import TokenSource
from brevi.integrations.identity import OAuthApp
from brevi.protocol.base import Shape

AUTHORIZE_PATH = "/login/oauth/authorize"
TOKEN_PATH = "/login/oauth/access_token"
# Gitea keeps the scopes of a person's first consent, so a change here makes everyone revoke theirs by hand.
SCOPES = ("write:repository", "write:issue", "read:user", "read:organization")


class _Email(Shape):
    """One of the account's addresses."""

    email: str
    primary: bool
    verified: bool


class _Organization(Shape):
    """An organisation."""

    name: str


class _Team(Shape):
    """A team that the account is in."""

    name: str
    organization: _Organization


class GiteaIdentityProvider(ForgeIdentityProvider):
    """Its groups are organisations, and teams as `org/team`."""

    def __init__(self, connector: NamedForgeConnector, client: httpx.AsyncClient, registration: OAuthApp) -> None:
        super().__init__(connector.title, connector.api_root, registration)
        self._connector = connector
        self._client = client

    async def profile(self, tokens: TokenSource) -> ForgeProfile:
        api = self._api(tokens)
        user = await api.viewer()
        emails = await self.unless_refused("emails", api.get(list[_Email], "/user/emails"))  # which has no pages
        organizations = await self.unless_refused("organisations", api.get_all(list[_Organization], "/user/orgs"))
        teams = await self.unless_refused("teams", api.get_all(list[_Team], "/user/teams"))
        verified = [each.email for each in sorted(emails, key=lambda each: not each.primary) if each.verified]
        groups = [organization.name for organization in organizations]
        groups += [f"{team.organization.name}/{team.name}" for team in teams]
        return ForgeProfile(user.id, user.login, verified, groups)

    def forge(self, tokens: TokenSource) -> GiteaForge:
        return GiteaForge(self._connector, self._api(tokens))

    def _api(self, tokens: TokenSource) -> GiteaApi:
        return GiteaApi(self._client, self.title, self._connector.url, tokens)
