"""The seam between the host and an outside service: its settings, secrets, sign-in, health and webhook check.

    Connector
    ├─ CredentialConnector         brevi keeps a credential for it in config.json
    │  ├─ ModelConnector           a model API's key or subscription, which only workers spend
    │  └─ TokenConnector           an account that the host itself calls. It may be any of these too:
    │     ├─ TrackerConnector          it has tickets
    │     ├─ ForgeConnector            it has repositories and pull requests
    │     ├─ NamedForgeConnector       it is both, and an entry of `forges`; see named_forge.py
    │     ├─ DeviceFlowConnector       a person signs in by typing a code
    │     └─ RedirectFlowConnector     a person signs in by following a link
    └─ StorageConnector            a public place for evidence

A connector knows its vendor and holds no state that matters: when to refresh, what a failure means for the account's
status, and what to save are decided once for all of them, in `brevi.services.accounts`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import httpx

from brevi.integrations.discovery import Environment, Found
from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.forges.interface import Forge
from brevi.integrations.hooks import HookRequest
from brevi.integrations.http import CredentialError, Patience, TokenSource
from brevi.integrations.oauth import DeviceFlow, Grant, RedirectFlow
from brevi.integrations.tracker import Tracker
from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError
from brevi.protocol.management.connect import R2ConnectResponse, R2Status, SetupField
from brevi.protocol.settings.config import AgentCredentials, Config
from brevi.protocol.work.runs import Ticket
from brevi.protocol.worker.dispatch import GitAccess
from brevi.rules.settings.marks import saved_by
from brevi.rules.settings.names import Document

T = TypeVar("T")


class ConnectorHost(Protocol):
    """What the host lends to each connector."""

    @property
    def home(self) -> Path: ...

    @property
    def config(self) -> Config:
        """The settings in force. Read it for each use, since they change while the host runs."""

    @property
    def client(self) -> httpx.AsyncClient: ...

    def save(self, patch: Document) -> None:
        """Merge a patch into config.json."""

    def token_origin(self, name: str) -> str | None:
        """The URL that the token of a forge, or of Jira, was given for. None if there is no token."""


class Connector(ABC):
    """One outside service."""

    name: str  # in routes, in `SavedBy` marks, and as a ticket's source
    title: str  # for people. In lower case, it is also accepted as its name

    def __init__(self, host: ConnectorHost) -> None:
        self.host = host

    @property
    @abstractmethod
    def is_set_up(self) -> bool:
        """Whether the settings hold what it needs. This asks nobody."""


class CredentialConnector(Connector):
    """A service whose credential is in the settings that are marked `SavedBy` this connector."""

    vendor: str  # who judges the credential, as in "OpenAI rejected this credential"
    request_key: str  # its field in PUT /api/settings/credentials
    key_prompt = "API key"  # what a person is asked to paste
    discovery_variables: tuple[str, ...] = ()  # all of an environment that it may see when it looks for a credential

    @property
    def is_set_up(self) -> bool:
        return bool(self.credential)

    @property
    @abstractmethod
    def credential(self) -> str:
        """The saved key, token or login. Empty if there is none."""

    def patch_holding(self, values: dict[str, str]) -> Document:
        """A patch that saves these values in its section, and leaves nothing of the credential that was there."""
        settings = saved_by(self.name)
        patch: Document = {setting.key: "" for setting in settings} | values
        for section in reversed(settings[0].path[:-1]):
            patch = {section: patch}
        return patch


@dataclass(frozen=True)
class Subscription:
    """A provider's plan whose terms limit its use, so that brevi takes it only from a person who has read them."""

    notice: str
    token_key: str  # the setting that holds its token
    choice_key: str  # the one that says "chosen"


class ModelConnector(CredentialConnector):
    """The login to one model API. Its folder also has a `discovery.py`; see `brevi.integrations.discovery`."""

    provider: str  # the name of its folder, and of the `Provider` that proxies its calls on a worker
    login_places: tuple[str, ...]  # the discovery variables that lead to its CLI's login, and are no secret
    subscription: Subscription | None = None  # its `discovery.py` then also has `find_subscription`

    @property
    def source(self) -> str | None:
        """Where the saved credential leads, for people, if not to the provider's API."""
        return None

    @property
    def why_unused(self) -> str | None:
        """One sentence on why no run may use the saved credential, if that is so."""
        return None

    @property
    def credential(self) -> str:
        return self.credential_in(self.host.config.agent)

    def credential_in(self, credentials: AgentCredentials) -> str:
        """This provider's key or login among `credentials`. Empty if there is none."""
        values = credentials.model_dump()
        return next((values[each.key] for each in saved_by(self.name) if each.secret and values[each.key]), "")

    @abstractmethod
    def read_pasted(self, key: str) -> Found:
        """Put what a person pasted into the setting where it belongs. Raises InvalidError for a `subscription`."""

    @abstractmethod
    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        """Ask the provider whether it knows the credential, with a free call. False if it offers no way to.

        CredentialError means that it is bad. Any other ServiceError means that it could not be checked.
        """


class TokenSettings(Protocol):
    """What the section of every token connector has, besides the token."""

    refresh_token: str
    token_expires_at: str


@dataclass
class NeverRenewed:
    """The `TokenSettings` of a token that a person made by hand."""

    refresh_token: str = ""
    token_expires_at: str = ""


@dataclass(frozen=True)
class FoundToken:
    """A token that another program on this machine holds."""

    token: str = field(repr=False)
    source: str  # for people


class TokenConnector(CredentialConnector):
    """An account that the host calls. Its methods take the token from `tokens`, which renews it when it must."""

    token_key: str  # the token's setting, in its section
    choices_name: str  # what `choices` lists: GET /api/{name}/{choices_name}

    @property
    @abstractmethod
    def settings(self) -> TokenSettings:
        """Its section of the settings in force."""

    @property
    def section(self) -> str:
        """The path of its settings in config.json, for people."""
        return self.name

    @property
    def why_unused(self) -> str | None:
        """Why a token that is in the settings does not count as its `credential`."""
        return None

    @property
    def setup_fields(self) -> list[SetupField]:
        """The settings that a person is asked for before the token."""
        return []

    @property
    @abstractmethod
    def api_root(self) -> str:
        """What the URL of each of its API calls starts with."""

    @property
    @abstractmethod
    def token_advice(self) -> str:
        """One sentence on where a person gets a token to paste."""

    @abstractmethod
    async def owner(self, token: str, patience: Patience) -> str:
        """Check a token, and return the name of whose it is. Raises as `ModelConnector.check` does."""

    @abstractmethod
    async def choices(self, tokens: TokenSource) -> Sequence[Shape]:
        """What the account can see that a settings form chooses from, such as its repositories."""

    @abstractmethod
    def check_webhook(self, delivery: HookRequest) -> None:
        """Raise ForbiddenError unless the service itself sent this."""

    async def diagnose(self, patience: Patience) -> str | None:
        """For `brevi doctor`: try its settings, and say what works or raise BreviError. None if it tries nothing."""
        return None

    def discover(self, environment: Environment) -> FoundToken | None:
        """Look for a token on this machine; it may block. None if there is nowhere to look.

        Having looked in vain, it raises an InvalidError that says where.
        """
        return None

    async def refresh(self, refresh_token: str) -> Grant:
        """Trade a refresh token for the next grant. Raises CredentialError when the grant is dead."""
        raise CredentialError(f"The {self.title} token cannot be renewed; connect it again")


class DeviceFlowConnector(TokenConnector):
    """A service with OAuth's device flow."""

    @abstractmethod
    def oauth(self) -> DeviceFlow: ...

    async def refresh(self, refresh_token: str) -> Grant:
        return await self.oauth().refresh(refresh_token)


class RedirectFlowConnector(TokenConnector):
    """A service that sends the browser back to /api/connect/{name}/callback."""

    @abstractmethod
    def oauth(self) -> RedirectFlow: ...

    async def refresh(self, refresh_token: str) -> Grant:
        return await self.oauth().refresh(refresh_token)


class TrackerConnector(TokenConnector):
    """A service that has tickets."""

    @property
    def is_watched(self) -> bool:
        """Whether the settings ask for any of its tickets."""
        return True

    @abstractmethod
    def tracker(self, tokens: TokenSource) -> Tracker:
        """Its tracker: the same one for as long as the settings that it depends on stand."""

    @staticmethod
    def fixes_line(ticket: Ticket) -> str:
        """The words by which a pull request closes one of its tickets."""
        return f"Fixes {ticket.identifier}"


class ForgeConnector(TokenConnector):
    """A service that has repositories and pull requests. It must claim no remote or URL of another site."""

    pulls_per_poll: int  # how many one `Forge.poll` may take. With more, the host polls as much less often

    @abstractmethod
    def repo_at(self, remote: str) -> str | None:
        """The repository that a `remote` setting names, as its `Forge` spells it. None if it is not on this forge."""

    @abstractmethod
    def pull_at(self, url: str) -> tuple[str, int] | None:
        """The remote and the number in a pull request's URL. None if that is not one of this forge's."""

    @abstractmethod
    def pull_url(self, remote: str, number: int) -> str:
        """The reverse of `pull_at`."""

    @abstractmethod
    def git_access(self, remote: str) -> GitAccess:
        """What a worker needs to fetch from one of its repositories, and to push there. This asks nobody."""

    @abstractmethod
    def forge(self, tokens: TokenSource) -> Forge:
        """Its pull requests, under the settings in force."""

    def identity_provider(self) -> ForgeIdentityProvider | None:
        """How people sign in with it. None until the settings have a client id and a secret for that."""
        return None


class StorageError(BreviError):
    """The storage could not be set up or written to."""


class StorageConnector(Connector):
    """A public place for a run's screenshots and recordings. Its own tool keeps the login."""

    @property
    @abstractmethod
    def place(self) -> str:
        """The name of the bucket or the like, for people."""

    @abstractmethod
    async def status(self) -> R2Status:
        """Ask its tool how it stands, which may take seconds."""

    @abstractmethod
    async def connect(self) -> R2ConnectResponse:
        """Set it up, or start the login that must come first. Safe to repeat."""

    @abstractmethod
    async def log_in_when_asked(self) -> None:
        """Carry out the logins that `connect` starts. It runs for as long as the host does."""

    @abstractmethod
    async def upload(self, key: str, file: Path, content_type: str) -> str:
        """Publish a file under a URL-safe key, and return its address. Raises StorageError."""


class Kept(Generic[T]):
    """Holds a client or a tracker, which remembers ETags and rate limits, until what it was built from changes."""

    def __init__(self) -> None:
        self._kept: tuple[Any, T] | None = None

    @property
    def last(self) -> T | None:
        """What was built last, whether or not it still stands."""
        return self._kept[1] if self._kept else None

    def get(self, inputs: object, build: Callable[[], T]) -> T:
        if self._kept is None or self._kept[0] != inputs:
            self._kept = (inputs, build())
        return self._kept[1]
