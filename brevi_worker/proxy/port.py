"""Serves the one port inside a sandbox: model calls by path, everything else as an HTTP proxy."""

import json
import logging
from collections.abc import Sequence
from contextlib import aclosing, suppress

import h11
import trio

from brevi_worker.proxy.egress_proxy import ESTABLISHED, EgressProxy, destination, split_url
from brevi_worker.proxy.model_proxy import ModelProxy
from brevi_worker.proxy.peer import Peer, RequestRefusedError
from brevi_worker.proxy.upstream import NETWORK_ERRORS, Upstream
from brevi_worker.registries.reads import find_read
from brevi_worker.registries.registry import Origin, Registry
from brevi_worker.sandbox.spec import Egress, SandboxSpec

MAX_CONNECTIONS = 128  # more wait in the listener's backlog
HEAD_SECONDS = 60
LINGER_SECONDS = 1


async def serve_port(
    listener: trio.socket.SocketType,
    spec: SandboxSpec,
    private_hosts: Sequence[str],
    upstream: Upstream,
    registries: Sequence[Registry] = (),
) -> None:
    router = _Router(spec, private_hosts, upstream, registries)
    slots = trio.Semaphore(MAX_CONNECTIONS)

    async def serve(connection: trio.socket.SocketType) -> None:
        try:
            with connection, suppress(*NETWORK_ERRORS):
                await router.serve(Peer(trio.SocketStream(connection), h11.SERVER))
        except Exception:
            logging.getLogger(__name__).exception("A connection from a sandbox failed")
        finally:
            slots.release()

    async with aclosing(router), trio.open_nursery() as nursery:
        while True:
            await slots.acquire()
            try:
                connection, _ = await listener.accept()
            except OSError:  # out of descriptors for now
                slots.release()
                await trio.sleep(0.1)
            else:
                nursery.start_soon(serve, connection)


class _Router:
    """Gives each request to the proxy that it is for."""

    def __init__(
        self, spec: SandboxSpec, private_hosts: Sequence[str], upstream: Upstream, registries: Sequence[Registry]
    ) -> None:
        egress = spec.egress or Egress()
        self._egress = EgressProxy(egress, private_hosts, upstream)
        self._models = ModelProxy(spec.models, upstream)
        self._registries = registries
        self._registry_origins = {registry.origin_inside[1:]: registry.origin_inside for registry in registries}
        self._reader = None
        if registries:
            from brevi_worker.registries.proxy import RegistryProxy

            self._reader = RegistryProxy(egress, upstream)

    async def aclose(self) -> None:
        if self._reader:
            with trio.move_on_after(LINGER_SECONDS, shield=True):
                await self._reader.aclose()

    async def serve(self, client: Peer, within: Origin | None = None) -> None:
        """Answer one connection. `within` is the registry that it is a tunnel to, if it is one."""
        try:
            while (request := await _next_request(client)) is not None:
                target = request.target.decode()
                if within:
                    await self._forward(client, request, within, target)
                elif request.method == b"CONNECT":
                    return await self._tunnel(client, *destination(target, 443))
                elif target.startswith("/"):
                    await self._models.forward(client, request)
                else:
                    await self._forward(client, request, *split_url(target))
                if client.state.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    return None
                client.state.start_next_cycle()
        except RequestRefusedError as refusal:
            await _refuse(client, refusal)

    async def _forward(self, client: Peer, request: h11.Request, origin: Origin, target: str) -> None:
        read = find_read(self._registries, origin, request.method.decode(), target)
        if read and self._reader:
            await self._reader.answer(client, request, target, read)
        else:
            await self._egress.forward(client, request, origin, target)

    async def _tunnel(self, client: Peer, host: str, port: int) -> None:
        """A tunnel to a registry ends here, so that each request in it can be judged."""
        while await client.receive_body() is not None:
            pass
        origin = self._registry_origins.get((host, port))
        if origin is None:
            await self._egress.tunnel(client, host, port)
            return
        await client.send(ESTABLISHED)
        stream = client.stream
        if origin.scheme == "https":
            from brevi_worker.registries.certificates import own_authority

            context = own_authority().server_context(host)
            stream = trio.SSLStream(stream, context, server_side=True, https_compatible=True)
        await self.serve(Peer(stream, h11.SERVER), within=origin)


async def _next_request(client: Peer) -> h11.Request | None:
    with trio.move_on_after(HEAD_SECONDS):
        try:
            event = await client.receive()
        except h11.RemoteProtocolError as error:
            raise RequestRefusedError(
                error.error_status_hint, "The request is not valid HTTP, or its head is too long."
            ) from error
        return event if isinstance(event, h11.Request) else None
    return None


async def _refuse(client: Peer, refusal: RequestRefusedError) -> None:
    """In the shape of a provider's error, which the agent CLIs know how to show."""
    body = json.dumps({"type": "error", "error": {"type": "brevi_proxy", "message": f"brevi: {refusal}"}}) + "\n"
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await client.respond(refusal.status, headers, body.encode())
    # Closing with part of the request unread would reset the connection and lose this answer.
    with trio.move_on_after(LINGER_SECONDS):
        while await client.stream.receive_some():
            pass
