"""Giving brevi an App on a forge: a new one, which a person creates in the browser, or one that exists."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from math import inf

import trio

from brevi.integrations.forges.app import AppConnector, AppForm, AppKey, AppProfile
from brevi.integrations.http import CredentialError, RefusedError, ServiceError, TryLaterError
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.connect import SignInProgress
from brevi.services.accounts.account import Account
from brevi.services.accounts.credentials import PATIENCE, Credentials
from brevi.services.settings import Settings

CREATION_SECONDS = 3600  # as long as GitHub allows
INSTALL_POLL_SECONDS = 2


@dataclass
class _Creation:
    """An App that a person has set out to create, and then to install."""

    state: str  # the secret in its links
    form: AppForm
    expires_at: float
    created: AppProfile | None = None
    ask_at: float = -inf
    outcome: SignInProgress | None = None


class AppSetup:
    """The only way in for one forge's App. A new creation replaces the one before."""

    def __init__(self, connector: AppConnector, account: Account, settings: Settings, credentials: Credentials) -> None:
        self.connector = connector
        self._account = account
        self._settings = settings
        self._credentials = credentials
        self._creation: _Creation | None = None
        self._one_return = trio.Lock()

    def start(self, organization: str, return_url: str) -> str:
        """Begin a creation, and return the secret by which a browser takes part in it."""
        state = secrets.token_urlsafe(32)
        form = self.connector.app_form(organization=organization, return_url=return_url, state=state)
        self._creation = _Creation(state, form, trio.current_time() + CREATION_SECONDS)
        return state

    def form(self, state: str) -> AppForm:
        """What the browser must post. Anyone can call this, and `finish`: without a live state, both only raise."""
        return self._open_creation(state).form

    async def finish(self, state: str, code: str) -> AppProfile:
        """Take the browser's return, and save the new App. After a passing fault, the same link works again."""
        async with self._one_return:
            creation = self._open_creation(state)
            try:
                # Shielded, and kept even if config.json cannot be written: the answer holds the only copy of the key.
                with trio.CancelScope(shield=True):
                    key, profile = await self.connector.create_app(code, PATIENCE)
            except TryLaterError as error:
                raise TryLaterError(f"{error}; reload this page") from None
            except (RefusedError, CredentialError) as error:
                creation.outcome = SignInProgress(status="error", detail=f"{error}; start again.")
                raise InvalidError(creation.outcome.detail) from None
            self._settings.keep(self.connector.patch_holding_app(key))
            creation.created = profile
            return profile

    async def poll(self) -> SignInProgress:
        """How the newest creation stands. It is pending until the App is installed somewhere."""
        creation = self._creation
        if creation and creation.created and not creation.outcome and creation.ask_at <= trio.current_time():
            creation.ask_at = trio.current_time() + INSTALL_POLL_SECONDS
            creation.outcome = await self._once_installed()
        if creation and creation.outcome:
            return creation.outcome
        advice = _advice_to_install(creation.created) if creation and creation.created else None
        if creation is None or creation.expires_at <= trio.current_time():
            return SignInProgress(status="error", detail=advice or "No App was created in time; start again.")
        return SignInProgress(status="pending", detail=advice)

    async def take(self, key: AppKey) -> str:
        """Check and save an App that exists, and return what to tell the person."""
        try:
            profile = await self.connector.app_with(key, PATIENCE).profile()
        except CredentialError:
            raise InvalidError(f"{self.connector.vendor} knows no App with this id and this key; check both.") from None
        except ServiceError as error:
            raise InvalidError(f"Could not check this App, so it was not saved. {error}") from None
        if self._account.status.state == "auth-error":  # a paused account resumes only when its credential changes
            self._settings.save(self.connector.patch_holding_app(None))
        self._settings.save(self.connector.patch_holding_app(key))
        return await self._connected(profile) if profile.is_installed else _advice_to_install(profile)

    def forget(self) -> str:
        self._settings.save(self.connector.patch_holding_app(None))
        now = "brevi now acts with your token" if self.connector.is_set_up else "Disconnected"
        return f"{now}. The App stays on {self.connector.vendor} until you delete it."

    async def _once_installed(self) -> SignInProgress | None:
        app = self.connector.app
        if app is None:
            return SignInProgress(status="error", detail="The App was disconnected meanwhile.")
        with suppress(ServiceError):
            profile = await app.profile()
            if profile.is_installed:
                return SignInProgress(status="connected", detail=await self._connected(profile))
        return None

    async def _connected(self, profile: AppProfile) -> str:
        return await self._credentials.with_warnings(self.connector, f"Connected as the App {profile.name}")

    def _open_creation(self, state: str) -> _Creation:
        creation = self._creation
        is_its_own = creation is not None and secrets.compare_digest(creation.state.encode(), state.encode())
        if not (creation and is_its_own) or creation.created or creation.expires_at <= trio.current_time():
            raise InvalidError("This link has expired or was already used; start again.")
        return creation


def _advice_to_install(profile: AppProfile) -> str:
    return f"The App {profile.name} is saved. Install it on your repositories at {profile.install_url}"
