"""The logins that agents run on.

One may be borrowed from an agent's CLI. brevi then copies only the access token, and reads the next when it expires.
"""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from brevi.integrations.connector import ModelConnector
from brevi.integrations.discovery import Environment, Found, discover
from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError, UnavailableError
from brevi.protocol.management.connect import ModelStatus
from brevi.protocol.settings.config import AgentConfig
from brevi.rules.agents import adapter_for
from brevi.rules.scheduling.personal_plans import PERSONAL_PLANS
from brevi.rules.settings.names import Document
from brevi.services.settings import Settings
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
READ_AHEAD_SECONDS = 600


class Loan(Shape):
    """Where a borrowed login came from, and how long it lasts. Kept in borrowed.json."""

    source: str
    places: dict[str, str]  # the variables that lead to the login
    # When each token expires, by its digest. The loan stands only while config.json holds one of them.
    expiries: dict[str, float]


def home_in(environment: Environment) -> Path:
    """The user's home, where the CLIs keep their logins."""
    return Path(environment.get("HOME") or Path.home())


class ModelLogins:
    """Saves each model connector's credential, says how it stands, and renews a borrowed one from its CLI."""

    def __init__(self, home: Path, settings: Settings, connectors: Sequence[ModelConnector]) -> None:
        self._path = home / "borrowed.json"
        self._settings = settings
        self._connectors = {connector.name: connector for connector in connectors}
        self._loans: dict[str, Loan] = {}  # by connector
        self._warned: dict[str, str | None] = {}
        with suppress(FileNotFoundError, ValidationError):  # without it, a login just lasts until it expires
            self._loans = TypeAdapter(dict[str, Loan]).validate_json(self._path.read_bytes())

    def statuses(self) -> dict[str, ModelStatus]:
        return {name: self._status(connector) for name, connector in self._connectors.items()}

    def problem_for(self, agent: AgentConfig) -> str | None:
        """Why this agent's run must wait in the queue: its borrowed login has expired, so it could only be refused."""
        adapter = adapter_for(agent.command)
        for connector in self._connectors.values():
            if connector.name in self._loans and adapter and adapter.provider == connector.provider:
                is_on_loan = getattr(agent, PERSONAL_PLANS[connector.name].login)  # and not on a key beside it
                return self._status(connector).error if is_on_loan else None
        return None

    def save(self, name: str, found: Found, environment: Environment) -> None:
        """Make this the connector's credential. If it expires, remember where to look for the next.

        A subscription gets here only once it has been chosen, and the choice is saved with it.
        """
        connector = self._connectors[name]
        if found.expires_at is not None:
            # The loan is written first and names both tokens, so that a crash between the two writes does not end it.
            old_expiry = self._expiry(connector)
            expiries = {} if old_expiry is None else {_digest(self._login(connector)): old_expiry}
            expiries[_digest(connector.credential_in(found.credentials))] = found.expires_at
            places = {variable: environment[variable] for variable in connector.login_places if variable in environment}
            self._write(self._loans | {name: Loan(source=found.source, places=places, expiries=expiries)})
        values = found.credentials.model_dump(exclude_unset=True)
        if connector.subscription and connector.subscription.token_key in values:
            values[connector.subscription.choice_key] = "chosen"
        saved = self._settings.config.agent.model_dump()
        for key, value in values.items():
            if isinstance(value, dict):  # a patch would merge the earlier gateway's headers with these
                values[key] = dict.fromkeys(saved[key]) | value
        self._settings.save(connector.patch_holding(self._kept_beside(connector, values) | values))

    def choose_saved_subscription(self, name: str) -> bool:
        """Put to use a subscription that was saved without being chosen. False if there is none."""
        offer = self._connectors[name].subscription
        saved = self._settings.config.agent.model_dump()
        if not (offer and saved[offer.token_key] and not saved[offer.choice_key]):
            return False
        self._settings.save({"agent": {offer.choice_key: "chosen"}})
        return True

    async def keep_fresh(self) -> None:
        """Read each borrowed login again when it nears its end, for as long as the host runs."""
        while True:
            for connector in self._connectors.values():
                expiry = self._expiry(connector)
                if expiry is not None and expiry - time.time() < READ_AHEAD_SECONDS and not connector.why_unused:
                    await self._read_again(connector)
            await trio.sleep(CHECK_SECONDS)

    def _kept_beside(self, connector: ModelConnector, values: Document) -> Document:
        """What stays of the saved credential. A shared host keeps both its owner's subscription and everyone's key.

        A key that comes with another address or other headers is a gateway's, and no subscription must follow it there.
        """
        config = self._settings.config
        plan = PERSONAL_PLANS[connector.name]
        saved = config.agent.model_dump()
        pair = [to_camel(plan.key), to_camel(plan.login)]
        if connector.subscription:
            pair.append(connector.subscription.choice_key)
        changes_more = any(value != saved[key] for key, value in values.items() if key not in pair)
        return {key: saved[key] for key in pair} if config.is_shared and not changes_more else {}

    def _login(self, connector: ModelConnector) -> str:
        """The saved subscription, which alone can be borrowed. Empty if there is none."""
        return str(getattr(self._settings.config.agent, PERSONAL_PLANS[connector.name].login))

    def _status(self, connector: ModelConnector) -> ModelStatus:
        if not connector.is_set_up:
            return ModelStatus(state="disconnected")
        if connector.why_unused:
            return ModelStatus(state="auth-error", error=connector.why_unused)
        expiry = self._expiry(connector)
        if expiry is None:
            return ModelStatus(state="connected", source=connector.source)
        source = self._loans[connector.name].source
        if expiry > time.time():
            return ModelStatus(state="connected", source=source)
        cli = connector.title.lower()
        fix = f"open `{cli}` to renew it, or paste a key with `brevi connect {cli} --key`"
        error = f"The {connector.title} login in {source} has expired; {fix}."
        return ModelStatus(state="auth-error", source=source, error=error)

    async def _read_again(self, connector: ModelConnector) -> None:
        """Take the CLI's newer token, if it has one. A problem is logged once."""
        places = self._loans[connector.name].places
        token = self._login(connector)
        problem = None
        read = partial(discover, connector.provider, places, home_in(places), subscription=bool(connector.subscription))
        try:
            found = await trio.to_thread.run_sync(read, abandon_on_cancel=True)
            is_renewal = found.expires_at is not None and connector.credential_in(found.credentials) != token
            if is_renewal and self._login(connector) == token:  # unless the operator connected anew meanwhile
                self.save(connector.name, found, places)
        except BreviError as error:
            problem = str(error)
        if problem and problem != self._warned.get(connector.name):
            log.warning("%s", problem)
        self._warned[connector.name] = problem

    def _expiry(self, connector: ModelConnector) -> float | None:
        """When the saved credential ends, in epoch seconds. None unless it is a borrowed one."""
        loan = self._loans.get(connector.name)
        return loan.expiries.get(_digest(self._login(connector))) if loan else None

    def _write(self, loans: dict[str, Loan]) -> None:
        try:
            replace_file(self._path, TypeAdapter(dict[str, Loan]).dump_json(loans))
        except OSError as error:
            raise UnavailableError(f"Cannot write {self._path} ({error.strerror}); nothing was changed.") from error
        self._loans = loans


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
