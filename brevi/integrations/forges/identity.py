"""Signing in with a forge. The token that this yields also lets brevi act there as that person."""

import logging
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple, TypeVar

from brevi.integrations.forges.interface import Forge
from brevi.integrations.http import RefusedError, TokenSource, fixed_token
from brevi.integrations.identity import Handshake, Identity, IdentityProvider, OAuthApp

log = logging.getLogger(__name__)

T = TypeVar("T")


class ForgeProfile(NamedTuple):
    """What a forge says of the account whose token it is."""

    id: int
    username: str
    verified_emails: Sequence[str]  # the primary one first
    groups: Sequence[str]


class ForgeIdentityProvider(IdentityProvider):
    """One forge as a way to sign in, under the settings of the moment when its connector handed it out.

    Its `issuer` is the root of its API, which is where a person's token is sent. That also tells its accounts from
    those of the same server as an OpenID provider.
    """

    def __init__(self, title: str, issuer: str, registration: OAuthApp) -> None:
        self.title = title
        self.issuer = issuer
        self.registration = registration

    @abstractmethod
    async def profile(self, tokens: TokenSource) -> ForgeProfile: ...

    @abstractmethod
    def forge(self, tokens: TokenSource) -> Forge:
        """Its pull requests as one person sees them. It shares nothing with the connected account's."""

    async def app(self) -> OAuthApp:
        return self.registration

    async def read_identity(self, grant: dict[str, Any], handshake: Handshake) -> Identity:
        profile = await self.profile(fixed_token(str(grant.get("access_token") or "")))
        return Identity(
            issuer=self.issuer,
            subject=str(profile.id),
            username=profile.username,
            email=next(iter(profile.verified_emails), None),
            other_emails=tuple(profile.verified_emails[1:]),
            groups=tuple(dict.fromkeys(profile.groups)),
            grant=grant,
        )

    async def unless_refused(self, what: str, listing: Awaitable[list[T]]) -> list[T]:
        """The list, or an empty one if the app may not read it. An invited person can do without."""
        try:
            return await listing
        except RefusedError as error:
            log.warning("A sign-in goes on without the account's %s. %s", what, error)
            return []
