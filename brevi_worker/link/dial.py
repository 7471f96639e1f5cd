"""Opening the WebSocket to the host."""

import hashlib
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import SplitResult, urlsplit

import trio
from trio_websocket import ConnectionClosed, HandshakeError, WebSocketConnection, wrap_client_stream

from brevi.protocol.errors import InvalidError
from brevi.protocol.worker.channel import Channel, ChannelClosedError
from brevi.protocol.worker.frames import MAX_MESSAGE_BYTES
from brevi_worker.link.credentials import WorkerCredentials

CONNECT_SECONDS = 15
SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}


def host_url(typed: str) -> str:
    """The host's address in one form, however it was typed."""
    try:
        parts = urlsplit(typed.strip() if "://" in typed else f"https://{typed.strip()}")
        if parts.hostname and parts.port != 0 and parts.scheme in SCHEMES:
            return f"{SCHEMES[parts.scheme]}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/ws/worker')}"
    except ValueError:
        pass
    raise InvalidError(f"--host {typed!r} is not an address; use the one that `brevi worker pair` prints.")


@asynccontextmanager
async def dial(credentials: WorkerCredentials) -> AsyncIterator[Channel]:
    """Connect to the host for the length of the block. Raises ChannelClosedError if trying again may help."""
    url = urlsplit(credentials.host)
    opening = trio.CancelScope(relative_deadline=CONNECT_SECONDS)
    try:
        with opening:
            async with await _connect(url, credentials) as stream, trio.open_nursery() as nursery:
                socket = await wrap_client_stream(
                    nursery,
                    stream,
                    url.netloc,
                    f"{url.path}/ws/worker",
                    max_message_size=MAX_MESSAGE_BYTES,
                    message_queue_size=256,
                    receive_buffer_size=2**16,
                )
                opening.deadline = float("inf")
                yield _WebSocketChannel(socket)
                nursery.cancel_scope.cancel()
    except* (HandshakeError, trio.BrokenResourceError, trio.ClosedResourceError) as failure:
        raise ChannelClosedError("it broke off, or does not answer as a brevi host at this address") from failure
    if opening.cancelled_caught:
        raise ChannelClosedError(f"no answer within {CONNECT_SECONDS} s")


async def _connect(
    url: SplitResult, credentials: WorkerCredentials
) -> trio.SocketStream | trio.SSLStream[trio.SocketStream]:
    name = url.hostname or ""
    pin = credentials.fingerprint
    if url.scheme == "http" and pin and name not in ("127.0.0.1", "::1", "localhost"):
        raise InvalidError("This host uses TLS; give --host with https://, as `brevi worker pair` prints it.")
    try:
        plain = await trio.open_tcp_stream(name, url.port or (443 if url.scheme == "https" else 80))
    except OSError as error:
        raise ChannelClosedError(str(error.__cause__ or error)) from error
    if url.scheme == "http":
        return plain
    stream = trio.SSLStream(plain, _tls_context(pinned=bool(pin)), server_hostname=name, https_compatible=True)
    try:
        await _handshake(stream, pin, is_enrolling=credentials.is_enrolling)
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return stream


def _tls_context(*, pinned: bool) -> ssl.SSLContext:
    if not pinned:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # the pin is checked instead
    return context


async def _handshake(stream: trio.SSLStream[trio.SocketStream], pin: str | None, *, is_enrolling: bool) -> None:
    # Someone is watching an enrolment. Later, a wrong certificate may be a network's login page, and pass.
    refusal = InvalidError if is_enrolling else ChannelClosedError
    try:
        await stream.do_handshake()
    except trio.BrokenResourceError as error:
        cause = error.__cause__
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "use the name it was made for, or add its authority to SSL_CERT_FILE"
            raise refusal(f"The host's certificate is not trusted ({cause.verify_message}); {advice}.") from error
        raise ChannelClosedError("TLS failed; is that the fleet listener's port?") from error
    if pin and hashlib.sha256(stream.getpeercert(binary_form=True) or b"").hexdigest() != pin:
        raise refusal("The host's certificate is not the one named at pairing; check the address, or pair again.")


class _WebSocketChannel:
    """A WebSocket as the `Channel` that the link speaks through."""

    def __init__(self, socket: WebSocketConnection) -> None:
        self._socket = socket

    async def send(self, message: bytes) -> None:
        try:
            await self._socket.send_message(message.decode())
        except ConnectionClosed as error:
            raise ChannelClosedError from error

    async def receive(self) -> str:
        try:
            return str(await self._socket.get_message())
        except ConnectionClosed as error:
            raise ChannelClosedError from error
