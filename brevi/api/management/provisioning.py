"""/api/workers/provision and its kin. The work is the request's own: a client that leaves cancels it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import trio
from quart import Blueprint, Response, request
from quart.wrappers.response import ResponseBody
from quart_trio.wrappers import TrioResponse

from brevi.api.http import answer, read_body
from brevi.api.management.admission import needs
from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError
from brevi.protocol.management.provisioning import (
    Installation,
    Progress,
    Provisioned,
    ProvisionFailed,
    ProvisionRequest,
    SshTarget,
)
from brevi.services.fleet.provisioning import ProgressListener
from brevi.services.wiring import Services

ProvisioningJob = Callable[[ProgressListener], Awaitable[Provisioned]]

JSON_LINES = "application/x-ndjson"
MAX_WAITING_LINES = 4096


def provisioning_routes(services: Services) -> Blueprint:
    routes = Blueprint("provisioning", __name__)
    provisioning = services.provisioning

    @routes.post("/host-key")
    @needs("admin", to="read a machine's host key")
    async def host_key() -> Response:
        return answer(await provisioning.host_key(await read_body(SshTarget)))

    @routes.post("/provision")
    @needs("admin", to="install a worker")
    async def provision() -> Response:
        return await _answer_job(partial(provisioning.install, await read_body(ProvisionRequest)))

    @routes.post("/uninstall")
    @needs("admin", to="uninstall a worker")
    async def uninstall() -> Response:
        return await _answer_job(partial(provisioning.uninstall, await read_body(Installation)))

    return routes


async def _answer_job(job: ProvisioningJob) -> Response:
    """Do the job. A client that accepts JSON lines gets its progress as it goes, and any other only its outcome."""
    if JSON_LINES in request.accept_mimetypes.values():
        return TrioResponse(_ProgressBody(job), content_type=JSON_LINES)
    return answer(await job(lambda _: None))


class _ProgressBody(ResponseBody):
    """A response body that runs the job while its lines are sent. A generator could not hold the nursery."""

    def __init__(self, job: ProvisioningJob) -> None:
        self._job = job
        self._stack = AsyncExitStack()
        self._sender, self._receiver = trio.open_memory_channel[bytes](MAX_WAITING_LINES)

    async def __aenter__(self) -> AsyncIterator[bytes]:
        nursery = await self._stack.enter_async_context(trio.open_nursery())
        nursery.start_soon(self._work, name="provisioning")
        return self._receiver

    async def __aexit__(self, *raised: Any) -> None:
        await self._stack.__aexit__(*raised)

    async def _work(self) -> None:
        with self._sender:
            try:
                last: Shape = await self._job(self._offer)
            except BreviError as error:
                last = ProvisionFailed(error=str(error), status=error.status)
            await self._sender.send(last.to_json() + b"\n")

    def _offer(self, progress: Progress) -> None:
        with suppress(trio.WouldBlock):  # a reader that lags misses lines, but never the last
            self._sender.send_nowait(progress.to_json() + b"\n")
