"""Signing in with GitHub, through an OAuth app or a GitHub App's client."""

import httpx

from brevi.integrations.forges.identity import ForgeIdentityProvider, ForgeProfile
from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.forge import GithubForge
from brevi.integrations.github.rest import RestAnswer, RestProfile
from brevi.integrations.http import TokenSource
from brevi.integrations.identity import OAuthApp
from brevi.protocol.settings.config import GithubConfig

# Merging a change to a workflow takes `workflow`. An App ignores scopes, and has its own permissions.
SCOPES = ("repo", "workflow", "read:org", "user:email")


class _Email(RestAnswer):
    """One of the account's addresses."""

    email: str
    primary: bool
    verified: bool


class _Organization(RestAnswer):
    """An organisation."""

    login: str


class _Membership(RestAnswer):
    """The account's place in an organisation. It is `pending` until the invitation is accepted."""

    state: str
    organization: _Organization


class _Team(RestAnswer):
    """A team that the account is in."""

    slug: str
    organization: _Organization


class GithubIdentityProvider(ForgeIdentityProvider):
    """Its groups are organisations, and teams as `org/slug`."""

    def __init__(self, client: httpx.AsyncClient, config: GithubConfig) -> None:
        registration = OAuthApp(
            client_id=config.sign_in_client_id,
            client_secret=config.sign_in_client_secret,
            authorize_url=f"{config.web_url}/login/oauth/authorize",
            token_url=f"{config.web_url}/login/oauth/access_token",
            scopes=SCOPES,
            auth_method="client_secret_post",
        )
        super().__init__("GitHub", config.api_url, registration)
        self._client = client
        self._config = config

    async def profile(self, tokens: TokenSource) -> ForgeProfile:
        api = GithubApi(self._client, self._config, tokens)
        user = await api.get(RestProfile, "/user")
        emails = await self.unless_refused("emails", api.get_all(list[_Email], "/user/emails"))
        # An App's token gets an empty list from /user/orgs.
        places = await self.unless_refused("organisations", api.get_all(list[_Membership], "/user/memberships/orgs"))
        teams = await self.unless_refused("teams", api.get_all(list[_Team], "/user/teams"))
        verified = [each.email for each in sorted(emails, key=lambda each: not each.primary) if each.verified]
        groups = [place.organization.login for place in places if place.state == "active"]
        groups += [f"{team.organization.login}/{team.slug}" for team in teams]
        return ForgeProfile(user.id, user.login, verified, groups)

    def forge(self, tokens: TokenSource) -> GithubForge:
        return GithubForge(GithubApi(self._client, self._config, tokens))
