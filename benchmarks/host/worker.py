"""A played worker: it speaks the protocol, and runs nothing."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from time import perf_counter

import trio

from benchmarks.host.reports import STAMP, Lease
from benchmarks.host.server import Server, until
from benchmarks.host.websocket import WebSocket
from tests.sockets import register_frame

SLOTS = 4
WRITE_BYTES = 2**15


class Worker:
    """Accepts every dispatch and sends heartbeats. `work` is started for each lease, if there is one."""

    socket: WebSocket

    def __init__(
        self, host: Server, slots: int = SLOTS, work: Callable[["Worker", Lease], Awaitable[None]] | None = None
    ) -> None:
        self.leases: dict[str, Lease] = {}
        self._host = host
        self._slots = slots
        self._work = work
        self._auth: dict[str, str] = {}

    async def connect(self) -> None:
        """Enrol; or, after a restart of the host, come back and claim the leases."""
        host = self._host
        if not self._auth:
            pairing = await host.http.post("/api/workers/pair")
            self._auth = {"kind": "pairing", "token": pairing["token"]}
        self.socket = await host.open_socket("/ws/worker")
        claims = [lease.terms for lease in self.leases.values()]
        await self.socket.send(register_frame(self._auth, leases=claims, slots=self._slots, agents=["claude"]))
        messages = self.socket.messages()
        answer = json.loads(await anext(messages))
        if answer["type"] != "registered":
            raise ConnectionError(f"The host refused a worker: {answer}")
        if "credential" in answer:
            self._auth = {"kind": "credential", "workerId": answer["workerId"], "secret": answer["credential"]}
        host.nursery.start_soon(self._listen, messages)
        host.nursery.start_soon(self.beat, answer["heartbeatIntervalMs"] / 1000)

    async def beat(self, seconds: float) -> None:
        """Send a heartbeat this often, until the present connection ends."""
        socket = self.socket
        while socket.is_open:
            await trio.sleep(seconds)
            await socket.send({"type": "heartbeat", "ts": STAMP, "leaseIds": [*self.leases]})

    async def pour(self, frames: list[bytes]) -> None:
        """Send the frames as fast as the host takes them."""
        at_once = max(WRITE_BYTES // len(frames[0]), 1)
        for start in range(0, len(frames), at_once):
            await self.socket.send_frames(b"".join(frames[start : start + at_once]))

    async def _listen(self, messages: AsyncIterator[bytes]) -> None:
        async for text in messages:
            match json.loads(text):
                case {"type": "dispatch", "lease": terms}:
                    lease = Lease(terms)
                    self.leases[terms["id"]] = lease
                    self._host.nursery.start_soon(self._accept, lease)
                case {"type": "lease-ack", "leaseId": lease_id, "seq": seq} if lease_id in self.leases:
                    self.leases[lease_id].acked = seq
                case {"type": "run-complete-ack", "leaseId": lease_id} if lease_id in self.leases:
                    lease = self.leases.pop(lease_id)
                    lease.completed_at = perf_counter()
                    lease.completed.set()

    async def _accept(self, lease: Lease) -> None:
        await self.socket.send({"type": "dispatch-accepted", "leaseId": lease.terms["id"], "runId": lease.run_id})
        if self._work:
            await self._work(self, lease)


def leases_of(workers: list[Worker]) -> list[Lease]:
    return [lease for worker in workers for lease in worker.leases.values()]


async def connect_workers(
    host: Server, count: int, slots: int = SLOTS, work: Callable[[Worker, Lease], Awaitable[None]] | None = None
) -> list[Worker]:
    workers = [Worker(host, slots, work) for _ in range(count)]
    for worker in workers:
        await worker.connect()
    return workers


async def busy_workers(host: Server, count: int, slots: int = SLOTS) -> list[Worker]:
    """Workers whose every slot has a lease, of which they have reported nothing yet."""
    workers = await connect_workers(host, count, slots)
    await until(lambda: len(leases_of(workers)) == count * slots)
    return workers
