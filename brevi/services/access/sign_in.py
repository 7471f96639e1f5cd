"""Signing a person in through a provider, from the click to the session."""

import hmac
import secrets

from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.identity import Handshake, Identity, IdentityProvider
from brevi.protocol.actors import Actor
from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError, ForbiddenError, NotFoundError
from brevi.protocol.management.people import Login, Person, SignInStart, SignInWay
from brevi.services.access.audit import Audit
from brevi.services.access.callers import Caller
from brevi.services.access.sessions import Sessions
from brevi.services.accounts.directory import Accounts
from brevi.services.people.directory import People, actor_of
from brevi.services.people.forge_tokens import ForgeTokens
from brevi.services.settings import Settings
from brevi.system.calendar import Calendar

CALLBACK_PATH = "/sign-in/callback"
OIDC = "oidc"
START_AGAIN = "This sign-in was not started in this browser, or took too long; start it again."


class PendingSignIn(Shape):
    """A sign-in that has left for its provider. The browser holds it, so a stranger's costs the host no memory."""

    request: SignInStart
    state: str
    nonce: str
    verifier: str
    person_id: str | None = None  # who asked to link an account


class TeamSignIn:
    """Sends a browser to a provider, and decides who it is when it comes back."""

    def __init__(
        self,
        settings: Settings,
        accounts: Accounts,
        people: People,
        forge_tokens: ForgeTokens,
        sessions: Sessions,
        audit: Audit,
        calendar: Calendar,
    ) -> None:
        self._settings = settings
        self._accounts = accounts
        self._people = people
        self._forge_tokens = forge_tokens
        self._sessions = sessions
        self._audit = audit
        self._calendar = calendar

    def ways(self) -> list[SignInWay]:
        return [SignInWay(name=name, title=provider.title) for name, provider in self._providers().items()]

    async def start(self, request: SignInStart, caller: Caller | None) -> tuple[str, PendingSignIn]:
        """The provider's address to visit, and what the browser must bring back."""
        if request.invitation:
            self._people.check_invitation(request.invitation)  # now, rather than after a visit to the provider
        pending = PendingSignIn(
            request=request,
            state=secrets.token_urlsafe(32),
            nonce=secrets.token_urlsafe(32),
            verifier=secrets.token_urlsafe(48),
            person_id=_signed_in(caller).id if request.purpose == "link" else None,
        )
        return await self._provider(request.way).authorization_url(self._handshake(pending)), pending

    async def finish(self, pending: PendingSignIn, *, state: str, code: str, caller: Caller | None) -> Person:
        """The person who has come back from the provider. Raises a BreviError for anyone else."""
        if not hmac.compare_digest(state.encode(), pending.state.encode()):
            raise ForbiddenError(START_AGAIN)
        request = pending.request
        provider = self._provider(request.way)
        handshake = self._handshake(pending)
        identity = await provider.identify(code, handshake)
        login = self._login(request.way, identity)
        account = f"{login.username} at {login.way}"
        try:
            person, action = self._person_with(login, pending, caller)
        except BreviError as error:
            self._audit.record(Actor(kind="stranger", name=account), "sign in", refusal=str(error))
            raise
        self._audit.record(actor_of(person), action, account)
        if isinstance(provider, ForgeIdentityProvider):
            self._forge_tokens.keep(person.id, provider, provider.tokens_in(identity.grant), handshake.redirect_url)
        return person

    def _person_with(self, login: Login, pending: PendingSignIn, caller: Caller | None) -> tuple[Person, str]:
        """Whose account this is from now on, and what the audit calls that."""
        if pending.request.purpose == "link":
            person = _signed_in(caller)
            if person.id != pending.person_id:
                raise ForbiddenError(START_AGAIN)
            return self._people.link(person, login), "link an account"
        if pending.request.invitation:
            person = self._people.accept(pending.request.invitation, login)
            # An admin can invite anyone anew, so the newcomer shares nothing with whoever had the name.
            self._forge_tokens.forget(person.id)
            self._sessions.end_all_of(person.id)
            return person, "accept an invitation"
        return self._people.admit(login), "sign in"

    def _providers(self) -> dict[str, IdentityProvider]:
        """Those that the settings turn on, by the name that also leads their groups' names."""
        team = self._settings.config.team
        providers: dict[str, IdentityProvider] = {}
        for site in self._accounts.forges.sites:
            if provider := site.connector.identity_provider():
                providers[site.name] = provider
        if team.oidc_issuer and team.oidc_client_id:
            from brevi.integrations.oidc import OidcProvider  # its libraries are large

            providers[OIDC] = OidcProvider(team, self._accounts.client)
        return providers

    def _provider(self, way: str) -> IdentityProvider:
        if provider := self._providers().get(way):
            return provider
        raise NotFoundError("This host has no such way to sign in; reload the page.")

    def _handshake(self, pending: PendingSignIn) -> Handshake:
        redirect_url = self._settings.config.team.url + CALLBACK_PATH
        return Handshake(redirect_url, pending.state, pending.nonce, pending.verifier)

    def _login(self, way: str, identity: Identity) -> Login:
        return Login(
            way=way,
            issuer=identity.issuer,
            subject=identity.subject,
            username=identity.username[:200],
            email=identity.email,
            other_emails=identity.other_emails,
            groups=tuple(f"{way}:{group}" for group in identity.groups),
            seen_at=self._calendar.stamp(),
        )


def _signed_in(caller: Caller | None) -> Person:
    if caller is None or caller.person is None or caller.session_id is None or caller.is_revoked:
        raise ForbiddenError("Sign in before you link another account.")
    return caller.person
