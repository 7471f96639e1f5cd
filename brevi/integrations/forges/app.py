"""The seam for a forge on which brevi can be an App: an identity of its own, which issues short-lived tokens.

While an App is set, its private key is the connector's `credential`, and the connector's forge and tracker act as the
App whatever `tokens` they are given. The operator's own token then belongs to a second connector, `personal`.
"""

import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.http import Patience
from brevi.protocol.worker.dispatch import Author
from brevi.rules.settings.names import Document
from brevi.system.clock import timestamp


class ShortLivedToken:
    """A token that expires after `seconds`."""

    def __init__(self, value: str, seconds: float) -> None:
        self.value = value
        self.expires_at = timestamp(seconds_ahead=seconds)
        self._seconds = seconds
        self._issued_by_trio = trio.current_time()
        self._issued_by_wall = time.time()

    @property
    def share_left(self) -> float:
        """Of its life, from 1 down. Trio's clock stands still while the machine sleeps, and the wall's may be set."""
        age = max(trio.current_time() - self._issued_by_trio, time.time() - self._issued_by_wall)
        return 1 - age / self._seconds


@dataclass(frozen=True)
class AppKey:
    """All that it takes to act as an App."""

    app_id: str
    private_key: str = field(repr=False)


class AppProfile(NamedTuple):
    """What the forge says of an App."""

    name: str
    install_url: str
    is_installed: bool  # anywhere


class AppForm(NamedTuple):
    """What a browser must post to the forge for a person to create an App."""

    action: str
    fields: Mapping[str, str]


class ForgeApp(Protocol):
    """One App. Every method may raise a ServiceError."""

    @property
    def author(self) -> Author | None:
        """How commits are credited to it. That is known once it has issued a git token."""

    async def profile(self) -> AppProfile:
        """Ask about it, which also checks its key."""

    async def git_token(self, remote: str, *, may_push: bool) -> ShortLivedToken:
        """A new token that lets git reach this one repository, and allows no more than that takes."""


class AppConnector(ForgeConnector):
    """A forge that has Apps."""

    @property
    @abstractmethod
    def app_id(self) -> str:
        """That of the App in the settings. Empty if there is none."""

    @property
    @abstractmethod
    def app(self) -> ForgeApp | None:
        """The App in the settings: the same one for as long as they stand."""

    @abstractmethod
    def personal(self) -> ForgeConnector:
        """A connector of the operator's own token. It has no credential unless an App is set beside that."""

    @abstractmethod
    def app_with(self, key: AppKey, patience: Patience) -> ForgeApp:
        """An App that is not saved yet. Raises InvalidError if that is no private key."""

    @abstractmethod
    def patch_holding_app(self, key: AppKey | None) -> Document:
        """A patch that saves this App, or forgets the saved one, and leaves the operator's token alone."""

    @abstractmethod
    def app_form(self, *, organization: str, return_url: str, state: str) -> AppForm:
        """The form that creates an App. The forge then sends the browser to `return_url`, with `state` and a `code`."""

    @abstractmethod
    async def create_app(self, code: str, patience: Patience) -> tuple[AppKey, AppProfile]:
        """Trade that code for the new App. The forge tells its key only this once."""


def app_of(connector: ForgeConnector) -> ForgeApp | None:
    """The App as which brevi acts on that forge, if any."""
    return connector.app if isinstance(connector, AppConnector) else None
