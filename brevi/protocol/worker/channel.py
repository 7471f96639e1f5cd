"""A connection that carries whole messages: a WebSocket, or a simulated one."""

from collections.abc import Iterable
from typing import Protocol


class ChannelClosedError(Exception):
    """The other side has gone."""


class Channel(Protocol):
    """A connection that sends and receives whole JSON messages."""

    async def send(self, message: bytes) -> None:
        """Send one JSON text. Raises ChannelClosedError."""

    async def receive(self) -> str:
        """Wait for one message. Raises ChannelClosedError."""


class InboundChannel(Channel, Protocol):
    """A channel that the host has accepted."""

    @property
    def address(self) -> str: ...

    @property
    def heard_at(self) -> float:
        """When bytes last came, by Trio's clock. A large message on a slow line is not silence."""

    async def send_all(self, messages: Iterable[bytes]) -> None:
        """Send the messages in one write."""

    async def send_in_parts(self, parts: Iterable[bytes]) -> None:
        """Send one message, without ever holding all of it. No other may be sent meanwhile."""

    async def receive_all(self) -> Iterable[str]:
        """Every message that has arrived, and at least one."""

    def trust(self) -> None:
        """Let the peer send large messages, now that it has shown a credential."""
