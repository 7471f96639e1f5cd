"""Signing in with a GitLab, through one of its applications."""

import httpx

from brevi.integrations.forges.identity import ForgeIdentityProvider, ForgeProfile
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitlab.api import GitlabApi
from brevi.integrations.gitlab.forge import GitlabForge
from brevi.integrations.gitlab.shapes import User
from brevi.integrations.http import TokenSource
from brevi.integrations.identity import OAuthApp
from brevi.protocol.base import Shape

# Without a least role, the list also has the groups above one's own, and for an administrator every group.
OWN_GROUPS = {"min_access_level": 10, "all_available": False}


class _Email(Shape):
    """One of the account's addresses."""

    email: str = ""
    confirmed_at: str | None = None


class _Viewer(User, _Email):
    """The account, with its primary address."""


class _Group(Shape):
    """A group in which the account is at least a Guest."""

    full_path: str


class GitlabIdentityProvider(ForgeIdentityProvider):
    """Its groups are full paths, such as `acme/platform`."""

    def __init__(self, connector: NamedForgeConnector, client: httpx.AsyncClient, registration: OAuthApp) -> None:
        super().__init__(connector.title, connector.api_root, registration)
        self._connector = connector
        self._client = client

    async def profile(self, tokens: TokenSource) -> ForgeProfile:
        api = self._api(tokens)
        user = await api.get(_Viewer, "/user")
        emails = await self.unless_refused("emails", api.get_all(list[_Email], "/user/emails"))
        groups = await self.unless_refused("groups", api.get_all(list[_Group], "/groups", OWN_GROUPS))
        verified = dict.fromkeys(each.email for each in (user, *emails) if each.email and each.confirmed_at)
        return ForgeProfile(user.id, user.username, [*verified], [group.full_path for group in groups])

    def forge(self, tokens: TokenSource) -> GitlabForge:
        return GitlabForge(self._connector, self._api(tokens))

    def _api(self, tokens: TokenSource) -> GitlabApi:
        return GitlabApi(self._client, self.title, self._connector.url, tokens)
