"""Changing settings, and connecting accounts."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.management.health import ConnectorStatus
from brevi.protocol.settings.config import Argument, Trimmed

RedactedConfig = dict[str, Any]
ConnectorRole = Literal["model", "forge", "tracker", "storage"]


class SettingsUpdate(Shape):
    """A person's change to the settings, as a JSON merge patch."""

    patch: dict[str, Any] = Field(repr=False)
    seen: dict[str, Any] | None = Field(default=None, repr=False)  # what the patch replaces, as it was shown


class NewRepo(Shape):
    """A repository to add, as a person typed it."""

    remote: Annotated[Argument, StringConstraints(min_length=1, max_length=4000)]
    name: Trimmed = ""  # left empty, it comes from the remote


class RepoAdded(Shape):
    """The key of a new repository, and the settings that have it."""

    key: str
    config: RedactedConfig


class SettingsUpdated(Shape):
    """The settings after a change, and whether it needs a restart."""

    config: RedactedConfig
    applied: Literal["live", "restart"]


class SetupField(Shape):
    """A setting in a connector's section that must be given before its key can be checked."""

    key: str
    label: str
    example: str
    option: Literal["url", "email", "project"]  # the one of `brevi connect` that gives it
    is_list: bool = False


class ConnectorInfo(Shape):
    """A service that the host can connect, as GET /api/connectors lists it."""

    name: str
    title: str  # in lower case, it is also accepted as its name
    is_set_up: bool
    roles: list[ConnectorRole] = Field(default_factory=empty_list)
    kind: str | None = None  # of an entry of `forges`, as is the URL
    url: str | None = None
    request_key: str | None = None  # its field in PUT /api/settings/credentials. Storage has none, and takes no key
    key_prompt: str | None = None  # what a person is asked to paste
    discovery_variables: list[str] = Field(
        default_factory=empty_list
    )  # those that a ConnectRequest should bring; * is any text
    subscription_notice: str | None = None  # what a person must be shown before they choose its subscription
    setup_fields: list[SetupField] = Field(default_factory=empty_list)
    has_callback: bool = False  # its sign-in returns to a port of this machine
    has_apps: bool = False  # brevi can be an App there; see /api/connect/{name}/app
    app_id: str | None = None  # of the App that it is
    has_personal_token: bool = False  # beside that App
    place: str | None = None  # the bucket, for storage


class CredentialResult(Shape):
    """What became of one pasted key."""

    ok: bool
    detail: str


class CredentialsUpdated(Shape):
    """What became of each pasted key, by connector, and the settings after."""

    results: dict[str, CredentialResult]
    config: RedactedConfig


class ConnectRequest(Shape):
    """The start of connecting a service."""

    environment: dict[str, Argument] | None = Field(default=None, repr=False)  # to discover in, instead of the host's
    port: Annotated[int, Field(ge=1, le=65535)] | None = None  # for a redirect flow, instead of the host's
    accepted_notice: str | None = None  # its `subscription_notice`, once the person has read that and chosen
    subscription_token: Trimmed = Field(default="", repr=False)  # with that, one that they pasted


class AppRequest(Shape):
    """The start of creating an App."""

    # That is to own it. With none, the person who creates it does.
    organization: Annotated[Trimmed, StringConstraints(pattern=r"^[A-Za-z0-9_-]{0,100}$")] = ""


class ExistingApp(Shape):
    """An App that a person has made by hand."""

    app_id: Annotated[Trimmed, StringConstraints(pattern=r"^[A-Za-z0-9.]{1,40}$"), Field(coerce_numbers_to_str=True)]
    private_key: Annotated[Trimmed, StringConstraints(max_length=16_384)] = Field(repr=False)


class Connected(Shape):
    """A credential was found, checked and saved."""

    status: Literal["connected"] = "connected"
    provider: str
    detail: str
    config: RedactedConfig


class DevicePrompt(Shape):
    """The person must type this code at that address."""

    status: Literal["device"] = "device"
    provider: str
    user_code: str
    verification_uri: str
    interval: int
    expires_in: int


class Redirect(Shape):
    """The person must open this link."""

    status: Literal["redirect"] = "redirect"
    provider: str
    url: str


class Manual(Shape):
    """The person must paste a key."""

    status: Literal["manual"] = "manual"
    provider: str
    reason: str


ConnectResponse = Connected | DevicePrompt | Redirect | Manual


class SignInProgress(Shape):
    """How a sign-in in the browser stands."""

    status: Literal["pending", "connected", "error"]
    detail: str | None = None
    config: RedactedConfig | None = None


class ModelStatus(ConnectorStatus):
    """How the login to a model provider stands."""

    source: str | None = None  # of a login that is borrowed from a CLI, or the cloud in use


class R2Status(Shape):
    """How wrangler and the bucket stand."""

    installed: bool
    logged_in: bool
    account: str | None = None
    bucket: str
    public_base_url: str
    ready: bool
    error: str | None = None  # why wrangler could not say


class R2ConnectResponse(Shape):
    """How far the set-up of the bucket got."""

    status: Literal["connected", "login-started", "unavailable", "provision-failed"]
    detail: str | None = None
    reason: str | None = None
    r2: R2Status | None = None
