"""The HTTP proxy that a sandbox uses for everything but model calls."""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress

import h11
import trio

from brevi.rules.addresses import is_listed, refused_kind, split_authority
from brevi_worker.proxy.peer import CHUNK_BYTES, Peer, RequestRefusedError, end_to_end, retry_after
from brevi_worker.proxy.traffic import NetworkFault
from brevi_worker.proxy.upstream import (
    NETWORK_ERRORS,
    Proxy,
    TunnelRefusedError,
    Upstream,
    authority,
    describe,
    open_first,
)
from brevi_worker.registries.registry import Origin
from brevi_worker.sandbox.spec import Egress

CONNECT_SECONDS = 30

_ABSOLUTE_URL = re.compile(r"http://([^/?#]*)(.*)", re.IGNORECASE)
ESTABLISHED = h11.Response(status_code=200, reason=b"Connection established", headers=[])


class EgressProxy:
    """An HTTP proxy that lets a sandbox reach the hosts that it is allowed, and no others."""

    def __init__(self, egress: Egress, private_hosts: Sequence[str], upstream: Upstream) -> None:
        self._egress = egress
        self._private_hosts = private_hosts
        self._upstream = upstream

    async def tunnel(self, client: Peer, host: str, port: int) -> None:
        """Answer a CONNECT."""
        server, greeting = await self._connect(host, port, self._upstream.proxy_for("https", host, port), tunnel=True)
        self._egress.traffic.note_tunnel(host)
        try:
            await client.send(ESTABLISHED)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_copy, client.state.trailing_data[0], client.stream, server, nursery.cancel_scope)
                nursery.start_soon(_copy, greeting, server, client.stream, nursery.cancel_scope)
        finally:
            await trio.aclose_forcefully(server)

    async def forward(self, client: Peer, request: h11.Request, origin: Origin, target: str) -> None:
        """Pass one request on. `origin` alone says where it goes, and the Host header is made to agree."""
        scheme, host, port = origin
        asked = f"{origin}{target}"
        is_secure = scheme == "https"
        proxy = self._upstream.proxy_for(scheme, host, port)
        headers = [
            (b"host", str(origin).partition("://")[2].encode()),
            *end_to_end(request.headers, without=[b"host"]),
            (b"connection", b"close"),
        ]
        if proxy and not is_secure:
            head = h11.Request(method=request.method, target=asked, headers=headers + proxy.headers)
        else:
            head = h11.Request(method=request.method, target=target, headers=headers)
        stream, _ = await self._connect(host, port, proxy, tunnel=is_secure)
        try:
            if is_secure:
                stream = await self._upstream.start_tls(stream, host)
            server = Peer(stream, h11.CLIENT)
            await _relay(head, client, server)
            response = await server.receive_response()
            self._egress.traffic.note_status(asked, host, response.status_code, retry_after(response.headers))
            answer = h11.Response(
                status_code=response.status_code, reason=response.reason, headers=end_to_end(response.headers)
            )
            await _relay(answer, server, client)
        except NETWORK_ERRORS as error:
            self._note_fault(asked, host, error)
            raise RequestRefusedError(502, f"The request to {host} failed ({describe(error)}).") from error
        finally:
            await trio.aclose_forcefully(stream)

    async def _connect(
        self, host: str, port: int, proxy: Proxy | None, *, tunnel: bool
    ) -> tuple[trio.abc.Stream, bytes]:
        # Before the look-up, because a DNS query can carry data out by itself.
        if not is_listed(host, port, self._egress.allowed):
            raise self._refuse(host, f"{host} is not an allowed host; add it to `network` in brevi.toml.")
        try:
            with trio.fail_after(CONNECT_SECONDS):
                addresses = await self._checked_addresses(host, port, may_be_unknown=proxy is not None)
                if proxy is None:
                    connection = await open_first(addresses, port), b""
                elif tunnel:
                    connection = await self._upstream.open_tunnel(proxy, host, port)
                else:
                    connection = await self._upstream.open_proxy(proxy), b""
        except (*NETWORK_ERRORS, trio.TooSlowError, UnicodeError) as error:
            self._note_fault(authority(host, port), host, error, is_unreachable=True)
            raise RequestRefusedError(502, f"Cannot reach {host} ({describe(error)}).") from error
        except TunnelRefusedError as error:
            self._egress.traffic.note_status(authority(host, port), host, error.answer, None, is_unreachable=True)
            raise
        self._egress.traffic.note_success(authority(host, port))
        self._egress.note_reached(host)
        return connection

    async def _checked_addresses(self, host: str, port: int, *, may_be_unknown: bool) -> list[str]:
        try:
            addresses = await self._upstream.names.addresses_of(host)
        except socket.gaierror:
            if may_be_unknown:  # behind a proxy, often only the proxy can look names up
                return []
            raise
        kind = next(filter(None, map(refused_kind, addresses)), None)
        if kind and not is_listed(host, port, self._private_hosts):
            fix = "to allow it, add it to `sandbox.privateHosts` in the worker's config.json"
            raise self._refuse(host, f"{host} has an address in the {kind} range; {fix}.")
        return addresses

    def _note_fault(self, asked: str, host: str, error: BaseException, *, is_unreachable: bool = False) -> None:
        fault = NetworkFault(host, f"cannot reach {host}: {describe(error)}", is_unreachable=is_unreachable)
        self._egress.traffic.note_fault(asked, fault)

    def _refuse(self, host: str, advice: str) -> RequestRefusedError:
        self._egress.note_refused(host, advice)
        return RequestRefusedError(403, advice)


def split_url(url: str) -> tuple[Origin, str]:
    """The origin of a plain request to the proxy, and its path with the query."""
    parts = _ABSOLUTE_URL.fullmatch(url)
    if parts is None:
        raise RequestRefusedError(400, "This proxy takes http:// URLs, and CONNECT for everything else.")
    return Origin("http", *destination(parts[1], 80)), "/" + parts[2].removeprefix("/")


def destination(address: str, default_port: int) -> tuple[str, int]:
    parts = split_authority(address)
    if parts is None or "*" in parts[0]:  # a host that was reached becomes a pattern later
        raise RequestRefusedError(400, "The request does not name a valid host and port.")
    return parts[0], parts[1] or default_port


async def _relay(head: h11.Request | h11.Response, source: Peer, target: Peer) -> None:
    await target.send(head)
    while (chunk := await source.receive_body()) is not None:
        await target.send(h11.Data(data=chunk))
    await target.send(h11.EndOfMessage())


async def _copy(first: bytes, source: trio.abc.Stream, target: trio.abc.Stream, tunnel: trio.CancelScope) -> None:
    with suppress(trio.BrokenResourceError):
        await target.send_all(first)
        while chunk := await source.receive_some(CHUNK_BYTES):
            await target.send_all(chunk)
        if isinstance(target, trio.abc.HalfCloseableStream):
            await target.send_eof()
            return
    tunnel.cancel()
