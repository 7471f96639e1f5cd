"""One signed POST to a subscriber, at an address that the egress rules allow."""

import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import trio
from standardwebhooks.webhooks import Webhook

from brevi import __version__
from brevi.protocol.errors import InvalidError, UnavailableError
from brevi.protocol.v1.problems import ProblemError
from brevi.rules.addresses import is_listed, refused_kind

ANSWER_SECONDS = 15
CONNECT_SECONDS = 5


def new_transport() -> httpx.AsyncHTTPTransport:
    """Unlike a client, it knows no redirects, proxies or cookies, which would lead past the check of addresses."""
    # It dials by address, so a kept connection could serve another name than its certificate was checked for.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.AsyncHTTPTransport(verify=ssl.create_default_context(), limits=limits)


async def allowed_addresses(url: str, private_hosts: Iterable[str]) -> list[str]:
    """Empty if the name does not resolve just now."""
    try:
        target = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InvalidError(f"url: {error}") from error
    host = target.raw_host.decode().removesuffix(".")
    port = target.port or (443 if target.scheme == "https" else 80)
    addresses = []
    with suppress(socket.gaierror, UnicodeError), trio.move_on_after(CONNECT_SECONDS):
        found = await trio.socket.getaddrinfo(target.raw_host, port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
    kind = next(filter(None, map(refused_kind, addresses)), None)
    if kind and not is_listed(host, port, private_hosts):
        fix = "the operator can allow it in `sandbox.privateHosts`"
        raise ProblemError("private_address", f"{host} has an address in the {kind} range; {fix}.")
    return addresses


def signed_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "content-type": "application/json",
        "user-agent": f"brevi/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body.decode()),
    }


async def post(
    transport: httpx.AsyncHTTPTransport, url: str, private_hosts: Iterable[str], headers: dict[str, str], body: bytes
) -> int:
    """The answer's status. It dials the addresses that were checked, so a second look-up cannot swap them."""
    target = httpx.URL(url)
    reason = "its name does not resolve"
    headers = headers | {"host": target.netloc.decode()}
    extensions = {"sni_hostname": target.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}}
    with trio.move_on_after(ANSWER_SECONDS) as patience:
        for address in await allowed_addresses(url, private_hosts):
            pinned = target.copy_with(host=address)
            request = httpx.Request("POST", pinned, headers=headers, content=body, extensions=extensions)
            try:
                answer = await transport.handle_async_request(request)
                await answer.aclose()
                return answer.status_code
            except httpx.HTTPError as error:
                # Never the peer's own words, which would let a subscriber read a service that does not speak HTTP.
                is_unreached = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                reason = _why_unreached(error) if is_unreached else "the answer was not HTTP"
                if not is_unreached:
                    break
    if patience.cancelled_caught:
        reason = f"no answer in {ANSWER_SECONDS} s"
    raise UnavailableError(f"Cannot deliver to {target.raw_host.decode()} ({reason}).")


def _why_unreached(error: BaseException) -> str:
    """Under Trio, a failed handshake has its reason only further down the chain."""
    cause = error.__cause__ or error.__context__
    return str(error) or (_why_unreached(cause) if cause else "no connection")
