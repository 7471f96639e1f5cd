"""Changing settings, and connecting accounts."""

from typing import Annotated, Any, Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.config import Argument
from brevi.protocol.health import ConnectorStatus

RedactedConfig = dict[str, Any]


class SettingsUpdate(Shape):
    patch: dict[str, Any] = Field(repr=False)


class SettingsUpdated(Shape):
    config: RedactedConfig
    applied: Literal["live", "restart"]


class ConnectorInfo(Shape):
    """A service that the host can connect, as GET /api/connectors lists it."""

    name: str
    title: str  # in lower case, it is also accepted as its name
    is_set_up: bool
    request_key: str | None = None  # its field in PUT /api/settings/credentials. Storage has none, and takes no key
    key_prompt: str | None = None  # what a person is asked to paste
    discovery_variables: list[str] = Field(default_factory=list)  # those that a ConnectRequest should bring
    has_callback: bool = False  # its sign-in returns to a port of this machine
    place: str | None = None  # the bucket, for storage


class CredentialResult(Shape):
    ok: bool
    detail: str


class CredentialsUpdated(Shape):
    results: dict[str, CredentialResult]
    config: RedactedConfig


class ConnectRequest(Shape):
    environment: dict[str, Argument] | None = Field(default=None, repr=False)  # to discover in, instead of the host's
    port: Annotated[int, Field(ge=1, le=65535)] | None = None  # for a redirect flow, instead of the host's


class Connected(Shape):
    status: Literal["connected"] = "connected"
    provider: str
    detail: str
    config: RedactedConfig


class DevicePrompt(Shape):
    status: Literal["device"] = "device"
    provider: str
    user_code: str
    verification_uri: str
    interval: int
    expires_in: int


class Redirect(Shape):
    status: Literal["redirect"] = "redirect"
    provider: str
    url: str


class Manual(Shape):
    status: Literal["manual"] = "manual"
    provider: str
    reason: str


ConnectResponse = Connected | DevicePrompt | Redirect | Manual


class SignInProgress(Shape):
    status: Literal["pending", "connected", "error"]
    detail: str | None = None
    config: RedactedConfig | None = None


class ModelStatus(ConnectorStatus):
    source: str | None = None  # of a login that is borrowed from a CLI


class R2Status(Shape):
    installed: bool
    logged_in: bool
    account: str | None = None
    bucket: str
    public_base_url: str
    ready: bool
    error: str | None = None  # why wrangler could not say


class R2ConnectResponse(Shape):
    status: Literal["connected", "login-started", "unavailable", "provision-failed"]
    detail: str | None = None
    reason: str | None = None
    r2: R2Status | None = None
