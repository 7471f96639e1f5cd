"""A GitHub App: proving to be it, finding where it is installed, and trading that for tokens that last an hour.

An App is installed once for each owner, and a token is good within one installation. Nothing here is stored: a host
that restarts asks again.
"""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote, urlsplit

import httpx
import trio
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from brevi.integrations.forges.app import AppKey, AppProfile, ShortLivedToken
from brevi.integrations.github.api import HEADERS, NotInstalledError, no_reply_address, repo_path
from brevi.integrations.github.app_permissions import git_permissions
from brevi.integrations.github.faults import find_fault, server_time
from brevi.integrations.github.rest import RestApp, RestId, RestInstallation, RestInstallationToken
from brevi.integrations.http import (
    Call,
    CredentialError,
    Fault,
    Patience,
    RefusedError,
    Service,
    Vendor,
    fixed_token,
)
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import GithubConfig
from brevi.protocol.worker.dispatch import Author

# GitHub takes a JWT that was issued in its past, and that expires within ten minutes.
JWT_BACKDATE_SECONDS = 60
JWT_SECONDS = 540
INSTALLED_SECONDS = 3600  # for how long it is believed that a repository has the App, and that it has not
NOT_INSTALLED_SECONDS = 30
SHORTEST_TOKEN_SECONDS = 60
RENEW_AT_SHARE = 0.1  # of the life of a token that the host itself uses


def read_private_key(pem: str) -> RSAKey:
    """Raises InvalidError, which quotes nothing of the text."""
    with suppress(ValueError, TypeError, JoseError):
        key = RSAKey.import_key(pem)
        if key.is_private:
            return key
    raise InvalidError("That is not an App's private key; give the whole .pem file that GitHub made.")


class GithubApp:
    """GitHub's `ForgeApp`."""

    def __init__(
        self, client: httpx.AsyncClient, config: GithubConfig, key: AppKey, patience: Patience | None = None
    ) -> None:
        self.author: Author | None = None
        self._config = config
        self._key = key
        self._service = Service(client, Vendor("GitHub", self._find_fault, headers=HEADERS), self._sign, patience)
        self._clock_behind = 0.0  # by how much ours is behind GitHub's
        self._described: RestApp | None = None
        self._installations: dict[str, tuple[RestInstallation | None, float]] = {}  # by remote, with an expiry
        self._tokens: dict[int, ShortLivedToken] = {}  # the host's own, by installation
        self._one_token = trio.Lock()

    async def profile(self) -> AppProfile:
        self._described = None
        app = await self._describe()
        return AppProfile(app.name, app.install_url, is_installed=bool(await self.installations()))

    async def login(self) -> str:
        """The name of its account, under which it comments."""
        return f"{(await self._describe()).slug}[bot]"

    async def installations(self) -> list[RestInstallation]:
        """Those that are not suspended."""
        pages = await self._service.pages(self._url("/app/installations"))
        found = [each for page in pages for each in self._service.parse(list[RestInstallation], page)]
        return [each for each in found if not each.suspended_at]

    async def installation_on(self, remote: str, *, afresh: bool = False) -> RestInstallation:
        """The installation that has this repository. Raises NotInstalledError."""
        known, expiry = self._installations.get(remote, (None, None))
        found = known
        if afresh or expiry is None or expiry <= trio.current_time():
            found = await self._look_for_installation(remote)
            is_usable = found is not None and not found.suspended_at
            seconds = INSTALLED_SECONDS if is_usable else NOT_INSTALLED_SECONDS
            self._installations[remote] = (found, trio.current_time() + seconds)
            if found and found != known:  # a token has only the permissions and repositories of its own time
                self._tokens.pop(found.id, None)
        if found is None:
            raise NotInstalledError(await self._advice_to_install(remote))
        if found.suspended_at:
            raise NotInstalledError(f"The GitHub App is suspended on {remote}; unsuspend it at {found.html_url}.")
        return found

    async def token_on(self, remote: str, rejected: str | None = None) -> str:
        """The `TokenSource` of the host's own calls about this repository."""
        installation = await self.installation_on(remote, afresh=bool(rejected))
        try:
            return await self.token_of(installation, rejected)
        except RefusedError:  # it may have been removed, suspended or installed anew since it was found
            return await self.token_of(await self.installation_on(remote, afresh=True), rejected)

    async def token_of(self, installation: RestInstallation, rejected: str | None = None) -> str:
        """The host's own token for all of an installation. However many ask at once, one is issued."""
        async with self._one_token:
            token = self._tokens.get(installation.id)
            if token is None or token.value == rejected or token.share_left < RENEW_AT_SHARE:
                token = await self._issue(installation, {})
                self._tokens[installation.id] = token
            return token.value

    async def git_token(self, remote: str, *, may_push: bool) -> ShortLivedToken:
        installation = await self.installation_on(remote, afresh=True)
        installed = self._service.with_tokens(lambda rejected=None: self.token_on(remote, rejected))
        # By its id, since the settings may have a name that it no longer has.
        repo = installed.parse(RestId, await installed.send(Call("GET", self._url(repo_path(remote)))))
        await self._learn_author(installed)
        permissions = git_permissions(installation.permissions, may_push=may_push)
        return await self._issue(installation, {"repository_ids": [repo.id], "permissions": permissions})

    async def find_author(self) -> Author:
        """Its account's name and address. Until it is installed somewhere, the address lacks the account's id."""
        if self.author is None and (installations := await self.installations()):
            await self._learn_author(self._service.with_tokens(fixed_token(await self.token_of(installations[0]))))
        return self.author or self._author_at(await self.login(), None)

    async def _learn_author(self, installed: Service) -> None:
        """Look up the id of its account, which is not the App's id. An Enterprise server tells that to no stranger."""
        if self.author:
            return
        login = await self.login()
        user_id = None
        with suppress(RefusedError):
            answer = await installed.send(Call("GET", self._url(f"/users/{quote(login)}")))
            user_id = installed.parse(RestId, answer).id
        self.author = self._author_at(login, user_id)

    def _author_at(self, login: str, user_id: int | None) -> Author:
        return Author(name=login, email=no_reply_address(login, user_id, urlsplit(self._config.web_url).hostname or ""))

    async def _describe(self) -> RestApp:
        if self._described is None:
            self._described = self._service.parse(RestApp, await self._service.send(Call("GET", self._url("/app"))))
        return self._described

    async def _look_for_installation(self, remote: str) -> RestInstallation | None:
        try:
            answer = await self._service.send(Call("GET", self._url(f"{repo_path(remote)}/installation")))
        except RefusedError as error:
            if error.vendor_status != 404:
                raise
            return None
        return self._service.parse(RestInstallation, answer)

    async def _advice_to_install(self, remote: str) -> str:
        app = await self._describe()
        advice = f"The GitHub App {app.name} is not installed on {remote}; install it there at {app.install_url}."
        owner = app.owner.login if app.owner else None
        if owner and owner.lower() != remote.partition("/")[0].lower():
            advice += f" It belongs to {owner}, so it must be public for that; see Advanced in its settings."
        return advice

    async def _issue(self, installation: RestInstallation, limits: dict[str, object]) -> ShortLivedToken:
        """A new token. One whose answer was lost harms nobody, so the request may be repeated."""
        answer = await self._service.send(
            Call("POST", self._url(f"/app/installations/{installation.id}/access_tokens"), limits)
        )
        issued = self._service.parse(RestInstallationToken, answer)
        seconds = issued.expires_at.timestamp() - server_time(answer)
        return ShortLivedToken(issued.token, max(seconds, SHORTEST_TOKEN_SECONDS))

    def _url(self, path: str) -> httpx.URL:
        return httpx.URL(self._config.api_url + path)

    @cached_property
    def _private_key(self) -> RSAKey:
        try:
            return read_private_key(self._key.private_key)
        except InvalidError:
            raise CredentialError("github.appPrivateKey is no private key; run `brevi connect github --app`.") from None

    async def _sign(self, rejected: str | None = None) -> str:
        """The `TokenSource` of the calls that are the App's own. A client ID may stand for its id."""
        now = int(time.time() + self._clock_behind)
        app_id = self._key.app_id
        issuer = int(app_id) if app_id.isdecimal() else app_id
        claims = {"iss": issuer, "iat": now - JWT_BACKDATE_SECONDS, "exp": now + JWT_SECONDS}
        return jwt.encode({"alg": "RS256"}, claims, self._private_key)

    def _find_fault(self, response: httpx.Response) -> Fault | None:
        """Also note GitHub's time, so that a JWT that was rejected for our clock is right on the second try."""
        self._clock_behind = server_time(response) - time.time()
        fault = find_fault(response)
        if fault and fault.status == 404 and "integration not found" in fault.message.lower():  # the App is deleted
            return replace(fault, status=401)
        return fault
