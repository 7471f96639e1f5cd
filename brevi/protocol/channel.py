"""A connection that carries whole messages: a WebSocket, or a simulated one."""

from collections.abc import Iterable
from typing import Protocol


class ChannelClosedError(Exception):
    pass


class Channel(Protocol):
    async def send(self, message: bytes) -> None:
        """Send one JSON text. Raises ChannelClosedError."""

    async def receive(self) -> str:
        """Raises ChannelClosedError."""


class InboundChannel(Channel, Protocol):
    @property
    def address(self) -> str: ...

    @property
    def heard_at(self) -> float:
        """When bytes last came, by Trio's clock. A large message on a slow line is not silence."""

    async def send_all(self, messages: Iterable[bytes]) -> None:
        """In one write."""

    async def receive_all(self) -> Iterable[str]:
        """Every message that has arrived, and at least one."""

    def trust(self) -> None:
        """The peer has shown a credential, and may now send large messages."""
