"""Serves the one port inside a sandbox: model calls by path, everything else as an HTTP proxy."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress

import h11
import trio

from brevi_worker.sandbox.egress_proxy import EgressProxy
from brevi_worker.sandbox.model_proxy import ModelProxy
from brevi_worker.sandbox.peer import Peer, RefusedError
from brevi_worker.sandbox.spec import Egress, SandboxSpec
from brevi_worker.sandbox.upstream import NETWORK_ERRORS, Upstream

MAX_CONNECTIONS = 128  # more wait in the listener's backlog
HEAD_SECONDS = 60
LINGER_SECONDS = 1


async def serve_port(
    listener: trio.socket.SocketType, spec: SandboxSpec, private_hosts: Sequence[str], upstream: Upstream
) -> None:
    egress = EgressProxy(spec.egress or Egress(), private_hosts, upstream)
    models = ModelProxy(spec.models, upstream)
    slots = trio.Semaphore(MAX_CONNECTIONS)

    async def serve(connection: trio.socket.SocketType) -> None:
        try:
            with connection, suppress(*NETWORK_ERRORS):
                await _serve_connection(Peer(trio.SocketStream(connection), h11.SERVER), egress, models)
        except Exception:
            logging.getLogger(__name__).exception("A connection from a sandbox failed")
        finally:
            slots.release()

    async with trio.open_nursery() as nursery:
        while True:
            await slots.acquire()
            try:
                connection, _ = await listener.accept()
            except OSError:  # out of descriptors for now
                slots.release()
                await trio.sleep(0.1)
            else:
                nursery.start_soon(serve, connection)


async def _serve_connection(client: Peer, egress: EgressProxy, models: ModelProxy) -> None:
    try:
        while (request := await _next_request(client)) is not None:
            if request.method == b"CONNECT":
                return await egress.tunnel(client, request)
            await (models if request.target.startswith(b"/") else egress).forward(client, request)
            if client.state.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return None
            client.state.start_next_cycle()
    except RefusedError as refusal:
        await _refuse(client, refusal)


async def _next_request(client: Peer) -> h11.Request | None:
    with trio.move_on_after(HEAD_SECONDS):
        try:
            event = await client.receive()
        except h11.RemoteProtocolError as error:
            raise RefusedError(
                error.error_status_hint, "The request is not valid HTTP, or its head is too long."
            ) from error
        return event if isinstance(event, h11.Request) else None
    return None


async def _refuse(client: Peer, refusal: RefusedError) -> None:
    """In the shape of a provider's error, which the agent CLIs know how to show."""
    body = json.dumps({"type": "error", "error": {"type": "brevi_proxy", "message": f"brevi: {refusal}"}}) + "\n"
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await client.respond(refusal.status, headers, body.encode())
    # Closing with part of the request unread would reset the connection and lose this answer.
    with trio.move_on_after(LINGER_SECONDS):
        while await client.stream.receive_some():
            pass
