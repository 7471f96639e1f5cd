"""Checking a credential with its service, and only then saving it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import trio

from brevi.integrations.connector import CredentialConnector, ForgeConnector, ModelConnector, TokenConnector
from brevi.integrations.discovery import Environment, Found
from brevi.integrations.forges.preflight import report_on
from brevi.integrations.http import CredentialError, Patience, ServiceError
from brevi.integrations.oauth import Grant
from brevi.protocol.errors import BreviError
from brevi.protocol.management.connect import CredentialResult, CredentialsUpdated
from brevi.protocol.settings.config import MASK, AgentCredentials
from brevi.rules.settings.marks import is_credential, saved_by
from brevi.services.accounts.directory import Accounts
from brevi.services.settings import Settings

PATIENCE = Patience(timeout=10, tries=2, longest_wait=0)  # a person is waiting
NAME_SECONDS = 3
MAX_KEY_CHARS = 8192


class RejectedError(BreviError):
    """The credential is bad."""


class UncheckedError(BreviError):
    """The service gave no verdict, so the credential may well be good."""


class Credentials:
    """The only way in for a new credential. Each `take_` returns what to tell the person."""

    def __init__(self, settings: Settings, accounts: Accounts) -> None:
        self._settings = settings
        self._accounts = accounts

    async def update(self, pasted: Mapping[str, str]) -> CredentialsUpdated:
        """Take keys by their connectors' `request_key`, each on its own. An empty one disconnects."""
        results: dict[str, CredentialResult] = {}

        async def apply(connector: CredentialConnector) -> None:
            try:
                detail = await self._take_pasted(connector, pasted[connector.request_key])
                results[connector.name] = CredentialResult(ok=True, detail=detail)
            except BreviError as error:
                results[connector.name] = CredentialResult(ok=False, detail=str(error))

        async with trio.open_nursery() as nursery:
            for connector in self._accounts.connectors.values():
                if isinstance(connector, CredentialConnector) and connector.request_key in pasted:
                    nursery.start_soon(apply, connector)
        return CredentialsUpdated(results=results, config=self._settings.shown())

    async def take_token(self, connector: TokenConnector, token: str) -> str:
        """Check and save an account's token. Raises RejectedError or UncheckedError."""
        _check_form(token)
        with _verdict(connector):
            owner = await connector.owner(token, PATIENCE)
        if self._accounts.connectors.get(connector.name) is not connector:
            raise UncheckedError(f"{connector.section} changed while the token was checked; connect again")
        account = self._accounts.by_name[connector.name]
        # A paused account resumes, and a forge's token follows its URL, only when the saved token changes.
        if connector.why_unused or (account.token == token and account.status.state != "connected"):
            self._settings.save(connector.patch_holding({}))
        self._settings.save(connector.patch_holding({connector.token_key: token}))
        return await self.with_warnings(connector, f"Connected as {owner}")

    async def take_grant(self, connector: TokenConnector, grant: Grant) -> str:
        """Save what a sign-in yielded. It will not be issued again, so it is kept before anything else can fail."""
        self._accounts.by_name[connector.name].keep_grant(grant)
        connected = "Connected"
        with trio.move_on_after(NAME_SECONDS), suppress(ServiceError):
            connected = f"Connected as {await connector.owner(grant.access_token, PATIENCE)}"
        return await self.with_warnings(connector, connected)

    async def take_model_credential(self, connector: ModelConnector, found: Found, environment: Environment) -> str:
        """Check and save a model credential that was found in `environment`. Raises as `take_token` does."""
        values = found.credentials.model_dump(exclude_unset=True)
        for setting in saved_by(connector.name):
            if setting.key in values and not (setting.secret and setting.secret.is_login_file):
                _check_form(values[setting.key])
        # It is checked at the saved address, unless it brings its own, and with no saved credential beside it.
        saved = self._settings.config.agent.model_dump()
        addresses = {key: value for key, value in saved.items() if not is_credential(("agent", key))}
        with _verdict(connector):
            is_checked = await connector.check(AgentCredentials.model_validate(addresses | values), PATIENCE)
        self._accounts.models.save(connector.name, found, environment)
        caveat = "" if is_checked else f" (not checked with {found.vendor or connector.vendor})"
        return f"Connected with {found.source}{caveat}"

    async def with_warnings(self, connector: TokenConnector, connected: str) -> str:
        """These words, followed by whatever a forge says that its new token lacks or its repositories demand."""
        account = self._accounts.by_name.get(connector.name)
        if not (account and isinstance(connector, ForgeConnector)):
            return connected
        report = await report_on(connector, account)
        warnings = [*report.obstacles, *report.limits]
        return " ".join([f"{connected}.", *warnings]) if warnings else connected

    async def _take_pasted(self, connector: CredentialConnector, key: str) -> str:
        if not key:
            self._settings.save(connector.patch_holding({}))
            return "The token is forgotten, and the App stays" if connector.is_set_up else "Disconnected"
        key = key.strip()
        if not key:
            raise RejectedError("This is only spaces, so the saved credential stays; copy the key again")
        if isinstance(connector, ModelConnector):
            return await self.take_model_credential(connector, connector.read_pasted(key), {})
        assert isinstance(connector, TokenConnector)
        return await self.take_token(connector, key)


def _check_form(key: str) -> None:
    """Refuse what cannot be a key, before it goes into a header."""
    if key == MASK:
        raise RejectedError(f"{MASK} only stands for the saved credential; give the real one")
    if len(key) > MAX_KEY_CHARS:
        raise RejectedError(f"This is over {MAX_KEY_CHARS} characters, so it is no key; copy it again")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise RejectedError("This credential holds a space or a stray character; copy it again")


@contextmanager
def _verdict(connector: CredentialConnector) -> Iterator[None]:
    """Turn the failure of a check into RejectedError or UncheckedError."""
    try:
        yield
    except CredentialError as error:
        # The service's own words are left out: some quote a part of the key.
        raise RejectedError(f"{connector.vendor} rejected this credential") from error
    except ServiceError as error:
        raise UncheckedError(f"Could not check this credential, so it was not saved. {error}") from error
