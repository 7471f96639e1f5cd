"""How the worker itself reaches the outside: directly, or through the proxy that its environment names."""

import base64
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote, urlsplit

import h11
import trio

from brevi.rules.addresses import skips_proxy
from brevi.system.groups import first_error
from brevi_worker.concurrency import open_background
from brevi_worker.proxy.names import Names
from brevi_worker.proxy.peer import Headers, Peer, RequestRefusedError

NEXT_ADDRESS_SECONDS = 0.25
NETWORK_ERRORS = (OSError, trio.BrokenResourceError, h11.ProtocolError)


class TunnelRefusedError(RequestRefusedError):
    """The worker's own proxy opened no tunnel. `answer` is the status that it gave."""

    def __init__(self, host: str, answer: int) -> None:
        super().__init__(502, f"The worker's upstream proxy answered {answer} for {host}.")
        self.answer = answer


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy that the worker must go through."""

    host: str
    port: int
    tls: bool
    headers: Headers = field(repr=False)


class Upstream:
    """Opens the worker's own connections, with the proxy and the certificates that its environment names."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self.names = Names()

    def proxy_for(self, scheme: str, host: str, port: int) -> Proxy | None:
        url = self._setting(f"{scheme}_proxy") or self._setting("all_proxy")
        if not url or skips_proxy(host, port, self._setting("no_proxy")):
            return None
        return _parse_proxy(url, f"{scheme.upper()}_PROXY")

    async def open_proxy(self, proxy: Proxy) -> trio.abc.Stream:
        stream = await open_first(await self.names.addresses_of(proxy.host), proxy.port)
        return await self.start_tls(stream, proxy.host) if proxy.tls else stream

    async def open_tunnel(self, proxy: Proxy, host: str, port: int) -> tuple[trio.abc.Stream, bytes]:
        """A stream to the host through the proxy, and what the host has already sent."""
        peer = Peer(await self.open_proxy(proxy), h11.CLIENT)
        target = authority(host, port).encode()
        try:
            request = h11.Request(method="CONNECT", target=target, headers=[(b"host", target), *proxy.headers])
            await peer.send(request, h11.EndOfMessage())
            status = (await peer.receive_response()).status_code
            if status >= 300:
                raise TunnelRefusedError(host, status)
        except BaseException:
            await trio.aclose_forcefully(peer.stream)
            raise
        return peer.stream, peer.state.trailing_data[0]

    async def start_tls(self, stream: trio.abc.Stream, host: str) -> trio.abc.Stream:
        secured = trio.SSLStream(stream, self._tls_context, server_hostname=host, https_compatible=True)
        try:
            await secured.do_handshake()
        except BaseException:
            await trio.aclose_forcefully(stream)
            raise
        return secured

    def new_tls_context(self) -> ssl.SSLContext:
        """One that trusts what the worker trusts."""
        return ssl.create_default_context(cafile=self._environ.get("SSL_CERT_FILE") or None)

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return self.new_tls_context()

    def _setting(self, name: str) -> str:
        return self._environ.get(name) or self._environ.get(name.upper(), "")


async def open_first(addresses: Sequence[str], port: int) -> trio.abc.Stream:
    """Connect to one of exactly these IP addresses. One that is slow to answer does not hold up the next."""
    opened: list[trio.SocketStream] = []
    errors: list[OSError] = []

    async def attempt(address: str, failed: trio.Event) -> None:
        try:
            opened.append(await trio.open_tcp_stream(address, port))
            nursery.cancel_scope.cancel()
        except OSError as error:
            errors.append(error)
            failed.set()

    try:
        async with open_background() as nursery:
            failures = [trio.Event() for _ in addresses]
            for address, failed in zip(addresses, failures, strict=True):
                nursery.start_soon(attempt, address, failed)
                with trio.move_on_after(NEXT_ADDRESS_SECONDS):
                    await failed.wait()
            for failed in failures:
                await failed.wait()
        if not opened:
            raise errors[0]
        return opened.pop()
    finally:
        for unused in opened:
            unused.socket.close()


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def describe(error: BaseException) -> str:
    """Why a connection failed, in a few words."""
    error = first_error(error)
    while error.__cause__ is not None:
        error = first_error(error.__cause__)
    return getattr(error, "strerror", None) or str(error) or "timed out"


def _parse_proxy(url: str, variable: str) -> Proxy:
    unusable = RequestRefusedError(502, f"The worker's {variable} is not an http(s) proxy URL; correct it.")
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise unusable from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise unusable
    login = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode())
    headers = [(b"proxy-authorization", b"Basic " + login)] if parts.username else []
    return Proxy(parts.hostname, port, parts.scheme == "https", headers)
