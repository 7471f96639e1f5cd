"""Passing a sandbox's reads on to a registry, with the credentials that the sandbox never sees."""

import re
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import h11
import httpx
import trio

from brevi.rules.addresses import refused_kind
from brevi_worker.proxy.names import Names
from brevi_worker.proxy.peer import Headers, Peer, RequestRefusedError, end_to_end, retry_after
from brevi_worker.proxy.traffic import NetworkFault
from brevi_worker.proxy.upstream import Upstream, authority, describe
from brevi_worker.redactor import Redactor
from brevi_worker.registries.reads import Read
from brevi_worker.registries.registry import FAILURE_OPENING, Origin, Registry
from brevi_worker.sandbox.spec import Egress

MAX_REDIRECTS = 5
MAX_PAGE_BYTES = 256 * 2**20  # an npm package with thousands of versions has a page of 100 MB
MIN_MASKED_LENGTH = 16  # a shorter password may be an ordinary word, and masking that would break the page

_TIMEOUT = httpx.Timeout(connect=30, read=300, write=30, pool=None).as_dict()
_LASTING = re.compile(r"certificate|link-local|^40[37] ")  # the last is a proxy that says no
# Any other header might change what the request means to the registry.
_ASKED = (b"accept", b"accept-encoding", b"user-agent", b"range", b"if-range", b"if-none-match", b"if-modified-since")
_ANSWERED = (
    *(b"content-type", b"content-length", b"content-encoding", b"content-range", b"accept-ranges"),
    *(b"etag", b"last-modified", b"cache-control", b"expires", b"date", b"age", b"vary", b"location", b"retry-after"),
)


class RegistryProxy:
    """Serves one sandbox. A registry is reached wherever it is, since the operator named it."""

    def __init__(self, egress: Egress, upstream: Upstream) -> None:
        self._egress = egress
        self._upstream = upstream
        self._transports: dict[tuple[Registry, Origin], httpx.AsyncHTTPTransport] = {}

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def answer(self, client: Peer, request: h11.Request, target: str, read: Read) -> None:
        while await client.receive_body() is not None:
            pass
        registry = read.registry
        try:
            async with self._fetch(request, target, read) as response:
                self._note_status(registry, target, response.status_code)
                pause = retry_after(response.headers.raw)
                self._egress.traffic.note_status(target, registry.origin.host, response.status_code, pause)
                if response.status_code >= 400:
                    await _send_error(client, request, registry, response.status_code)
                elif read.is_page:
                    await _send_page(client, request, registry, response)
                else:
                    await _send_file(client, response)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = f"{FAILURE_OPENING} {registry.url} cannot be reached ({_describe(error)})"
            self._egress.registry_failures[target] = problem
            if isinstance(error, httpx.TransportError) and not _LASTING.search(_describe(error)):
                host = registry.origin.host
                self._egress.traffic.note_fault(target, NetworkFault(host, f"cannot reach {host}: {_describe(error)}"))
            raise RequestRefusedError(502, f"{problem}.") from error

    @asynccontextmanager
    async def _fetch(self, request: h11.Request, target: str, read: Read) -> AsyncIterator[httpx.Response]:
        """A file's redirects are followed, as they lead to storage that the sandbox may not reach.

        A page's are not. That is how some registries hand a package that they lack over to the public one.
        """
        registry = read.registry
        url = httpx.URL(f"{registry.origin}{target}")
        asked = [(name, value) for name, value in request.headers if name in _ASKED]
        if read.is_page:
            asked = [(name, value) for name, value in asked if name not in (b"accept-encoding", b"range")]
            asked.append((b"accept-encoding", b"gzip"))
        # Where the worker has no credentials, those from a repository's `setupSecrets` still serve.
        authorization = registry.authorization.encode() or dict(request.headers).get(b"authorization")
        for _ in range(MAX_REDIRECTS + 1):
            origin = Origin.of(str(url))
            login = [(b"authorization", authorization)] if authorization and origin == registry.origin else []
            if origin != registry.origin:
                await _refuse_metadata_address(origin, self._upstream.names)
            outgoing = httpx.Request(
                request.method.decode(), url, headers=[*asked, *login], extensions={"timeout": _TIMEOUT}
            )
            async with aclosing(await self._transport(registry, origin).handle_async_request(outgoing)) as response:
                if read.is_page or not response.has_redirect_location:
                    yield response
                    return
            url = url.join(response.headers["location"])
        raise httpx.TooManyRedirects("too many redirects")

    def _transport(self, registry: Registry, origin: Origin) -> httpx.AsyncHTTPTransport:
        if (registry, origin) not in self._transports:
            via = None
            if proxy := self._upstream.proxy_for(*origin):
                address = f"{'https' if proxy.tls else 'http'}://{authority(proxy.host, proxy.port)}"
                via = httpx.Proxy(address, headers=proxy.headers)
            context = self._tls_context(registry, origin)
            self._transports[registry, origin] = httpx.AsyncHTTPTransport(verify=context, proxy=via, trust_env=False)
        return self._transports[registry, origin]

    def _tls_context(self, registry: Registry, origin: Origin) -> ssl.SSLContext:
        try:
            context = self._upstream.new_tls_context()
            if registry.ca_file:
                context.load_verify_locations(registry.ca_file)
            if registry.client_certificate and origin == registry.origin:
                context.load_cert_chain(registry.client_certificate)
        except OSError as error:
            raise httpx.ConnectError(f"its certificate files cannot be loaded: {describe(error)}") from None
        return context

    def _note_status(self, registry: Registry, target: str, status: int) -> None:
        """A try that succeeds makes up for an earlier one."""
        self._egress.registry_failures.pop(target, None)
        # A default registry may forbid one package, and an open bucket says 403 of all that it lacks.
        is_locked_out = status == 403 and bool(registry.authorization) and not registry.is_default
        if status >= 500 or status in (401, 429) or is_locked_out:
            self._egress.registry_failures[target] = f"{FAILURE_OPENING} {registry.url} answered {status}"


def _describe(error: Exception) -> str:
    """httpcore hands on the real error as an argument, and not as the cause."""
    arguments = (error.__cause__ or error).args
    return describe(arguments[0] if arguments and isinstance(arguments[0], Exception) else error)


async def _refuse_metadata_address(origin: Origin, names: Names) -> None:
    with suppress(socket.gaierror):  # behind a proxy, often only the proxy can look names up
        for address in await names.addresses_of(origin.host):
            if refused_kind(address) == "link-local":
                raise httpx.ConnectError(f"it redirects to {origin.host}, which is link-local")


async def _send_error(client: Peer, request: h11.Request, registry: Registry, status: int) -> None:
    """Not the registry's own words, which may quote the request with its credentials."""
    body = f"brevi: the registry {registry.url} answered {status}.\n".encode()
    await _send_whole(client, request, status, [(b"content-type", b"text/plain")], body)


async def _send_page(client: Peer, request: h11.Request, registry: Registry, response: httpx.Response) -> None:
    page = bytearray()
    async for chunk in response.aiter_bytes():
        page += chunk
        if len(page) > MAX_PAGE_BYTES:
            raise httpx.DecodingError("a package's page is too large")
    headers = end_to_end(_answered(response), without=[b"content-length", b"content-encoding"])
    headers = [(name, _for_sandbox(value, registry)) for name, value in headers]
    body = await trio.to_thread.run_sync(_for_sandbox, bytes(page), registry)
    await _send_whole(client, request, response.status_code, headers, body)


async def _send_whole(client: Peer, request: h11.Request, status: int, headers: Headers, body: bytes) -> None:
    if request.method == b"HEAD" or status in (204, 304):
        await client.send(h11.Response(status_code=status, headers=headers), h11.EndOfMessage())
    else:
        await client.respond(status, headers, body)


async def _send_file(client: Peer, response: httpx.Response) -> None:
    headers = end_to_end(_answered(response), without=[b"location"])
    await client.send(h11.Response(status_code=response.status_code, headers=headers))
    async for chunk in response.aiter_raw():
        await client.send(h11.Data(data=chunk))
    await client.send(h11.EndOfMessage())


def _answered(response: httpx.Response) -> Headers:
    return [(name, value) for name, value in response.headers.raw if name.lower() in _ANSWERED]


def _for_sandbox(text: bytes, registry: Registry) -> bytes:
    """Some registries write the credentials that they were given into their links, from where they reach lock files."""
    if registry.secret:
        host = re.escape(registry.origin.host.encode())
        text = re.sub(rb"""://[^/@\s"'<>]+@(?=""" + host + rb")", b"://", text)
    if len(registry.secret) >= MIN_MASKED_LENGTH:
        text = Redactor([registry.secret]).redact_bytes(text)
    if registry.origin != registry.origin_inside:
        text = text.replace(f"{registry.origin}/".encode(), f"{registry.origin_inside}/".encode())
    return text
