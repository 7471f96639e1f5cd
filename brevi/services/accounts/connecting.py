"""One-click Connect: look on this machine, then try the browser, and last ask for a pasted key."""

import os

import trio

from brevi.integrations.connector import (
    Connector,
    CredentialConnector,
    DeviceFlowConnector,
    ForgeConnector,
    ModelConnector,
    RedirectFlowConnector,
    StorageConnector,
    TokenConnector,
    TrackerConnector,
)
from brevi.integrations.discovery import Environment, Found, discover_each, is_one_of
from brevi.integrations.forges.app import AppConnector
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.http import ServiceError
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.management.connect import (
    Connected,
    ConnectorInfo,
    ConnectorRole,
    ConnectRequest,
    ConnectResponse,
    Manual,
    SignInProgress,
)
from brevi.protocol.settings.config import AgentCredentials
from brevi.services.accounts.app_setup import AppSetup
from brevi.services.accounts.credentials import Credentials, RejectedError, UncheckedError
from brevi.services.accounts.directory import Accounts
from brevi.services.accounts.model_logins import home_in
from brevi.services.accounts.sign_ins import DeviceSignIn, RedirectSignIn
from brevi.services.settings import Settings

_ROLES: dict[ConnectorRole, type] = {
    "model": ModelConnector,
    "forge": ForgeConnector,
    "tracker": TrackerConnector,
    "storage": StorageConnector,
}


class Connecting:
    """Leads a person through connecting a service. Of its steps, the first that works wins."""

    def __init__(self, settings: Settings, accounts: Accounts) -> None:
        self.credentials = Credentials(settings, accounts)
        self.sign_ins: dict[str, DeviceSignIn | RedirectSignIn] = {}  # by connector
        self.app_setups: dict[str, AppSetup] = {}
        for name, connector in accounts.connectors.items():
            if isinstance(connector, AppConnector):
                self.app_setups[name] = AppSetup(connector, accounts.by_name[name], settings, self.credentials)
            if isinstance(connector, DeviceFlowConnector):
                self.sign_ins[name] = DeviceSignIn(connector, self.credentials)
            elif isinstance(connector, RedirectFlowConnector):
                self.sign_ins[name] = RedirectSignIn(connector, self.credentials)
        self._settings = settings
        self._accounts = accounts

    def offered(self) -> list[ConnectorInfo]:
        """What can be connected, and what a client needs to know to do so."""
        return [_describe(connector) for connector in self._accounts.connectors.values()]

    async def start(self, name: str, request: ConnectRequest, own_port: int | None) -> ConnectResponse:
        """Go as far as is possible without the person, and say what they must do next, if anything.

        `own_port` is where their browser finds this host on loopback. None if they are on another machine.
        """
        connector = self._named(name)
        given = os.environ if request.environment is None else request.environment
        environment = {name: value for name, value in given.items() if is_one_of(name, connector.discovery_variables)}
        if request.accepted_notice is not None or request.subscription_token:
            return await self._choose_subscription(connector, request, environment)
        if isinstance(connector, ModelConnector):
            return await self._connect_model(connector, environment)
        assert isinstance(connector, TokenConnector)
        return await self._connect_account(connector, environment, request.port or own_port)

    async def poll(self, name: str) -> SignInProgress:
        """How that connector's newest sign-in in the browser stands."""
        progress = await self.sign_ins[name].poll()
        config = self._settings.shown() if progress.status == "connected" else None
        return progress.model_copy(update={"config": config})

    def _named(self, name: str) -> CredentialConnector:
        for connector in self._accounts.connectors.values():
            if isinstance(connector, CredentialConnector) and name.lower() in (connector.name, connector.title.lower()):
                return connector
        *names, last = self._accounts.connectors
        raise NotFoundError(f"There is no such provider; use one of {', '.join(names)} or {last}.")

    async def _connect_account(
        self, connector: TokenConnector, environment: Environment, port: int | None
    ) -> ConnectResponse:
        tried: list[str] = []
        found = None
        try:
            found = await trio.to_thread.run_sync(connector.discover, environment, abandon_on_cancel=True)
        except InvalidError as error:
            tried.append(str(error))
        if found:
            try:
                detail = await self.credentials.take_token(connector, found.token)
                return self._connected(connector, f"{detail}, with {found.source}")
            except (RejectedError, UncheckedError) as error:
                tried.append(_sentence(f"{found.source}: {error}"))
        sign_in = self.sign_ins.get(connector.name)
        if sign_in and sign_in.is_available:
            try:
                if isinstance(sign_in, DeviceSignIn):
                    return await sign_in.start()
                if port:
                    return sign_in.start(port)
                tried.append(f"{connector.title} sends a browser back only to the host's own machine.")
            except ServiceError as error:
                tried.append(_sentence(str(error)))
        elif sign_in:
            tried.append(f"Signing in through the browser needs connect.{connector.name}ClientId or connect.apiBase.")
        return Manual(provider=connector.name, reason=" ".join([*tried, connector.token_advice]))

    async def _choose_subscription(
        self, connector: Connector, request: ConnectRequest, environment: Environment
    ) -> ConnectResponse:
        """The only way in for a subscription that has a notice: the pasted one, the saved one, or one that is found."""
        if not (isinstance(connector, ModelConnector) and connector.subscription):
            raise InvalidError(f"{connector.title} has no subscription to choose; connect it without one.")
        if request.accepted_notice != connector.subscription.notice:
            raise InvalidError("Show the person the connector's subscriptionNotice, and send it as acceptedNotice.")
        if request.subscription_token:
            pasted = AgentCredentials.model_validate({connector.subscription.token_key: request.subscription_token})
            found = Found(pasted, "a subscription token")
            try:
                detail = await self.credentials.take_model_credential(connector, found, {})
            except (RejectedError, UncheckedError) as error:
                return Manual(provider=connector.name, reason=_sentence(str(error)))
            return self._connected(connector, detail)
        if self._accounts.models.choose_saved_subscription(connector.name):
            return self._connected(connector, "Connected with the saved subscription")
        return await self._connect_model(connector, environment, subscription=True)

    async def _connect_model(
        self, connector: ModelConnector, environment: Environment, *, subscription: bool = False
    ) -> ConnectResponse:
        candidates = discover_each(connector.provider, environment, home_in(environment), subscription=subscription)
        tried: list[str] = []

        def next_candidate() -> Found | None:
            try:
                return next(candidates, None)
            except InvalidError as error:
                if not tried:  # "found nothing" would contradict a key that was found and rejected
                    tried.append(str(error))
                return None

        while found := await trio.to_thread.run_sync(next_candidate, abandon_on_cancel=True):
            try:
                detail = await self.credentials.take_model_credential(connector, found, environment)
                return self._connected(connector, detail)
            except (RejectedError, UncheckedError) as error:
                tried.append(_sentence(f"{found.source}: {error}"))
                if isinstance(error, UncheckedError):  # an outage must not choose another account to bill
                    break
        return Manual(provider=connector.name, reason=" ".join(tried))

    def _connected(self, connector: Connector, detail: str) -> Connected:
        return Connected(provider=connector.name, detail=detail, config=self._settings.shown())


def _describe(connector: Connector) -> ConnectorInfo:
    info = ConnectorInfo(name=connector.name, title=connector.title, is_set_up=connector.is_set_up)
    info.roles = [role for role, kind in _ROLES.items() if isinstance(connector, kind)]
    if isinstance(connector, NamedForgeConnector):
        info.kind = connector.kind
        info.url = connector.url
    if isinstance(connector, TokenConnector):
        info.setup_fields = connector.setup_fields
    if isinstance(connector, AppConnector):
        info.has_apps = True
        info.app_id = connector.app_id or None
        info.has_personal_token = connector.personal().is_set_up
    if isinstance(connector, StorageConnector):
        info.place = connector.place
    if isinstance(connector, CredentialConnector):
        info.request_key = connector.request_key
        info.key_prompt = connector.key_prompt
        info.discovery_variables = list(connector.discovery_variables)
        info.has_callback = isinstance(connector, RedirectFlowConnector)
    if isinstance(connector, ModelConnector) and connector.subscription:
        info.subscription_notice = connector.subscription.notice
    return info


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."
