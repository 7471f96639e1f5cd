"""Passes a sandbox's model calls to the provider, with the real credential in place of the placeholder."""

import hmac
from collections.abc import Sequence
from contextlib import ExitStack
from urllib.parse import urlsplit

import h11
import trio

from brevi.rules.addresses import refused_kind
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.peer import Headers, Peer, RequestRefusedError, end_to_end
from brevi_worker.proxy.providers.provider import Login
from brevi_worker.proxy.routes import ModelRoute
from brevi_worker.proxy.upstream import NETWORK_ERRORS, Upstream, describe
from brevi_worker.redactor import Redactor

CONNECT_SECONDS = 30
MAX_ERROR_BYTES = 256 * 2**10

_NOT_SENT = (b"host", b"authorization", b"x-api-key", b"chatgpt-account-id", b"cookie", b"accept-encoding")
_NOT_RETURNED = (b"set-cookie", b"content-length", b"transfer-encoding")


class ModelProxy:
    """Answers one sandbox's model calls. Bodies stream both ways, so none is held in memory."""

    def __init__(self, routes: Sequence[ModelRoute], upstream: Upstream) -> None:
        self._routes = routes
        self._upstream = upstream

    async def forward(self, client: Peer, request: h11.Request) -> None:
        route, target = self._match(request)
        await route.watcher.admit()
        login = route.login()
        try:
            server = Peer(await self._connect(login), h11.CLIENT)
        except (*NETWORK_ERRORS, trio.TooSlowError, UnicodeError) as error:
            raise _unreachable(login, error) from error
        meter = Meter(route.provider)
        try:
            with ExitStack() as bill:
                try:
                    await _send_request(login, target, request, client, server, meter)
                    # From here the provider works, whatever becomes of us.
                    if target.partition("?")[0] in route.provider.billed_paths:
                        bill.callback(_charge, route, meter)
                    response = await server.receive_response()
                except NETWORK_ERRORS as error:
                    raise _unreachable(login, error) from error
                if response.status_code < 300:
                    await _stream_reply(route, response, server, client, meter, bill)
                else:
                    bill.pop_all()
                    await _return_refusal(route, login, response, server, client)
        finally:
            await trio.aclose_forcefully(server.stream)

    def _match(self, request: h11.Request) -> tuple[ModelRoute, str]:
        """The route that a request is for, and its target below that provider's base URL."""
        name, _, rest = request.target.decode().removeprefix("/").partition("/")
        target = f"/{rest}"
        for route in self._routes:
            provider = route.provider
            is_inference = target.partition("?")[0] in (*provider.billed_paths, *provider.free_paths)
            if provider.name == name and is_inference and request.method == b"POST":
                if not _holds_placeholder(request, route):
                    raise RequestRefusedError(401, f"Use the key in {route.variable} for model calls.")
                return route, target
        raise RequestRefusedError(403, "Only a connected provider's inference paths are open to the sandbox.")

    async def _connect(self, login: Login) -> trio.abc.Stream:
        """The base URL is the operator's own setting, so the address rules do not apply to it."""
        url = urlsplit(login.base_url)
        host = url.hostname or ""
        port = url.port or (443 if url.scheme == "https" else 80)
        proxy = None if _is_this_machine(host) else self._upstream.proxy_for(url.scheme, host, port)
        with trio.fail_after(CONNECT_SECONDS):
            if proxy is None:
                stream: trio.abc.Stream = await trio.open_tcp_stream(host, port)
            else:
                stream, _ = await self._upstream.open_tunnel(proxy, host, port)
            return await self._upstream.start_tls(stream, host) if url.scheme == "https" else stream


async def _send_request(
    login: Login, target: str, request: h11.Request, client: Peer, server: Peer, meter: Meter
) -> None:
    url = urlsplit(login.base_url)
    own = [(name.encode(), value.encode(errors="replace")) for name, value in login.headers.items()]
    headers: Headers = [
        (b"host", url.netloc.rpartition("@")[2].encode()),
        *end_to_end(request.headers, without=[*_NOT_SENT, *dict(own)]),
        (b"accept-encoding", b"identity"),  # the meter reads the reply
        *own,
    ]
    try:
        head = h11.Request(method="POST", target=url.path + target, headers=headers)
    except h11.LocalProtocolError:  # its text would quote the credential
        raise RequestRefusedError(
            401, "The saved credential holds characters that no key has; connect again."
        ) from None
    await server.send(head)
    while (chunk := await client.receive_body()) is not None:
        meter.feed_request(chunk)
        await server.send(h11.Data(data=chunk))
    await server.send(h11.EndOfMessage())


async def _stream_reply(
    route: ModelRoute, response: h11.Response, server: Peer, client: Peer, meter: Meter, bill: ExitStack
) -> None:
    """The bill is closed before the agent sees the end, so that its next call meets the new total."""
    route.last_refusal = None
    headers = end_to_end(response.headers, without=_NOT_RETURNED)
    await client.send(h11.Response(status_code=response.status_code, headers=headers))
    while (chunk := await server.receive_body()) is not None:
        route.watcher.note_reply()
        meter.feed(chunk)
        if meter.has_ended:
            bill.close()
        await client.send(h11.Data(data=chunk))
    bill.close()
    await client.send(h11.EndOfMessage())


def _charge(route: ModelRoute, meter: Meter) -> None:
    meter.end_record()
    route.watcher.note_call(route.provider, meter)


async def _return_refusal(route: ModelRoute, login: Login, response: h11.Response, server: Peer, client: Peer) -> None:
    """An error may quote the credential that it refuses, so it is masked on its way in."""
    body = b""
    while len(body) < MAX_ERROR_BYTES and (chunk := await server.receive_body()) is not None:
        body += chunk
    redact = Redactor([login.secret]).redact_bytes
    headers = {name: redact(value) for name, value in end_to_end(response.headers, without=_NOT_RETURNED)}
    body = redact(body)
    route.last_refusal = route.provider.read_refusal(response.status_code, headers, body)
    if route.last_refusal.cause == "login":
        headers[b"x-should-retry"] = b"false"  # or Claude Code tries a dead login for three minutes
    await client.respond(response.status_code, list(headers.items()), body)


def _holds_placeholder(request: h11.Request, route: ModelRoute) -> bool:
    offered = (value for name, value in request.headers if name in (b"x-api-key", b"authorization"))
    return any(hmac.compare_digest(value.removeprefix(b"Bearer "), route.placeholder.encode()) for value in offered)


def _is_this_machine(host: str) -> bool:
    try:
        return host == "localhost" or refused_kind(host) == "loopback"
    except ValueError:
        return False


def _unreachable(login: Login, error: BaseException) -> RequestRefusedError:
    return RequestRefusedError(502, f"The worker cannot reach {urlsplit(login.base_url).hostname} ({describe(error)}).")
