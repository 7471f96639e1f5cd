"""People's own tokens for the forges that they have signed in with.

They are kept in a file of their own and in no backup, since the database's copies would outlive a person's removal.
"""

import logging
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from pydantic import Field, TypeAdapter, ValidationError

from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.http import CredentialError, TokenSource
from brevi.integrations.oauth import Grant
from brevi.protocol.base import DEFERRED, FrozenShape
from brevi.protocol.errors import ForbiddenError
from brevi.services.people.directory import People
from brevi.system.calendar import Calendar
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

RENEW_AHEAD_SECONDS = 60


class _Token(FrozenShape):
    """One person's token, with the two addresses that alone may be sent it."""

    person_id: str
    issuer: str
    token_url: str
    redirect_url: str  # of the sign-in, which a renewal names again
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_at: str | None = None


_TOKENS_FILE = TypeAdapter(list[_Token], config=DEFERRED)  # all of forge-tokens.json


class ForgeTokens:
    """Keeps, renews and deletes people's tokens. A person has at most one for each forge."""

    def __init__(self, home: Path, people: People, calendar: Calendar) -> None:
        self._file = home / "forge-tokens.json"
        self._people = people
        self._calendar = calendar
        self._one_renewal = defaultdict[str, trio.Lock](trio.Lock)  # by person
        self._tokens: list[_Token] = []
        with suppress(FileNotFoundError, ValidationError):  # then everyone links their account again
            stored = self._file.read_bytes()
            self._tokens = _TOKENS_FILE.validate_json(stored)
        self.see_people()

    def source(self, person_id: str, provider: ForgeIdentityProvider) -> TokenSource | None:
        """Where calls get the person's token for this forge. None if they have none."""
        return partial(self._fresh, person_id, provider) if self._find(person_id, provider) else None

    def keep(self, person_id: str, provider: ForgeIdentityProvider, grant: Grant, redirect_url: str) -> None:
        """Make this the person's token for that forge."""
        token = _Token(
            person_id=person_id,
            issuer=provider.issuer,
            token_url=provider.registration.token_url,
            redirect_url=redirect_url,
            access_token=grant.access_token,
            refresh_token=grant.refresh_token,
            expires_at=self._calendar.stamp(grant.expires_in) if grant.expires_in else None,
        )
        others = [each for each in self._tokens if (each.person_id, each.issuer) != (person_id, provider.issuer)]
        self._save([*others, token])

    def forget(self, person_id: str, provider: ForgeIdentityProvider | None = None) -> None:
        """Delete the person's token for that forge, or else all of theirs."""
        doomed = [each for each in self._tokens if each.person_id == person_id]
        if provider:
            doomed = [each for each in doomed if each.issuer == provider.issuer]
        self._save([each for each in self._tokens if each not in doomed])

    def see_people(self, _person_id: str = "") -> None:
        """Delete the tokens of everyone who has been removed."""
        self._save([each for each in self._tokens if self._people.get(each.person_id)])

    def _find(self, person_id: str, provider: ForgeIdentityProvider) -> _Token | None:
        wanted = (person_id, provider.issuer, provider.registration.token_url)
        return next((each for each in self._tokens if (each.person_id, each.issuer, each.token_url) == wanted), None)

    async def _fresh(self, person_id: str, provider: ForgeIdentityProvider, rejected: str | None = None) -> str:
        """The person's token, renewed first if it is about to expire or was `rejected`. Empty if there is none."""
        async with self._one_renewal[person_id]:
            token = self._find(person_id, provider)
            if token and token.refresh_token and (token.access_token == rejected or self._is_expiring(token)):
                # The answer holds the only copy of the next refresh token. The request has a time limit of its own.
                with trio.CancelScope(shield=True):
                    await self._renew(token, token.refresh_token, provider)
                token = self._find(person_id, provider)
        return token.access_token if token else ""

    async def _renew(self, token: _Token, refresh_token: str, provider: ForgeIdentityProvider) -> None:
        try:
            grant = await provider.renew(refresh_token, token.redirect_url)
        except ForbiddenError as error:
            raise CredentialError(str(error)) from None
        if token in self._tokens:  # unless its person was removed, or linked anew, meanwhile
            grant.refresh_token = grant.refresh_token or refresh_token
            self.keep(token.person_id, provider, grant, token.redirect_url)

    def _is_expiring(self, token: _Token) -> bool:
        return token.expires_at is not None and self._calendar.seconds_until(token.expires_at) < RENEW_AHEAD_SECONDS

    def _save(self, tokens: list[_Token]) -> None:
        if tokens == self._tokens:
            return
        self._tokens = tokens
        try:
            replace_file(self._file, _TOKENS_FILE.dump_json(tokens))
        except OSError as error:
            log.error("Cannot write %s (%s); people's forge tokens last until the host stops.", self._file, error)
