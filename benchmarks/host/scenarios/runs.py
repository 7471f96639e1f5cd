"""Many short runs: what one costs from its request to its end, and what a history of them costs."""

import json
import time
from collections import defaultdict
from time import perf_counter

import trio

from benchmarks.host.dashboard import connect_dashboard
from benchmarks.host.figures import Figures, percentiles, summarise, timed
from benchmarks.host.reports import Lease, frames_of
from benchmarks.host.scenarios.events import WORKERS
from benchmarks.host.server import Server, running_host
from benchmarks.host.sizes import Sizes
from benchmarks.host.worker import Worker, connect_workers

EVENTS_PER_RUN = 5
CLIENTS = 16


class QuickFleet:
    """Workers that finish each run as soon as it is dispatched, and the clients that queue the runs."""

    def __init__(self, host: Server) -> None:
        self._host = host
        self._ticket_ids = [issue.id for issue in host.linear.issues]
        self._leases: dict[str, Lease] = {}  # by run, until `_ended` takes it
        self._dispatched = defaultdict[str, trio.Event](trio.Event)

    async def drain(self) -> float:
        """Join the host, and finish the runs that are queued. Returns the runs a second."""
        run_ids = [run["id"] for run in await self._host.http.get("/api/runs")]
        began = perf_counter()
        await connect_workers(self._host, WORKERS, work=self._finish)
        return await self._rate(run_ids, began)

    async def turn_over(self) -> float:
        """Queue each ticket again, from several clients at once, and finish it. Returns the runs a second."""
        run_ids = []

        async def queue_all(ticket_ids: list[str]) -> None:
            for ticket_id in ticket_ids:
                run_ids.append(await self._queue(ticket_id))

        began = perf_counter()
        async with trio.open_nursery() as nursery:
            for first in range(CLIENTS):
                nursery.start_soon(queue_all, self._ticket_ids[first::CLIENTS])
        return await self._rate(run_ids, began)

    async def dispatch_delays(self, count: int) -> list[float]:
        """The seconds from a request to its dispatch, for one run at a time."""
        delays = []
        for ticket_id in self._ticket_ids[:count]:
            await trio.sleep(0.005)
            began = perf_counter()
            lease = await self._ended(await self._queue(ticket_id))
            delays.append(lease.dispatched_at - began)
        return delays

    async def _finish(self, worker: Worker, lease: Lease) -> None:
        self._leases[lease.run_id] = lease
        self._dispatched[lease.run_id].set()
        await worker.socket.send_frames(b"".join(frames_of([lease.whole_run(EVENTS_PER_RUN)], batch=1)))

    async def _queue(self, ticket_id: str) -> str:
        run = await self._host.http.post(f"/api/tickets/{ticket_id}/run")
        return str(run["id"])

    async def _ended(self, run_id: str) -> Lease:
        await self._dispatched[run_id].wait()
        del self._dispatched[run_id]
        lease = self._leases.pop(run_id)
        await lease.completed.wait()
        return lease

    async def _rate(self, run_ids: list[str], began: float) -> float:
        leases = [await self._ended(run_id) for run_id in run_ids]
        return len(leases) / (max(lease.completed_at for lease in leases) - began)


async def dispatch(sizes: Sizes) -> Figures:
    """Finish a queue, time single dispatches, and then queue and finish every ticket once more."""
    async with running_host(sizes.tickets) as host:
        fleet = QuickFleet(host)
        figures = {"drain_runs_per_s": await fleet.drain()}
        figures |= percentiles("dispatch", await fleet.dispatch_delays(300))
        host_cpu = host.cpu_seconds()
        driver_cpu = time.process_time()
        return figures | {
            "turnover_runs_per_s": await fleet.turn_over(),
            "host_cpu_ms_per_run": (host.cpu_seconds() - host_cpu) / sizes.tickets * 1000,
            "driver_cpu_ms_per_run": (time.process_time() - driver_cpu) / sizes.tickets * 1000,
            "peak_rss_mib": host.peak_memory_mib(),
        }


async def history(sizes: Sizes) -> Figures:
    """Grow a history through the protocol, and then restart the host and read it."""
    async with running_host(sizes.tickets) as host:
        fleet = QuickFleet(host)
        rate = await fleet.drain()
        for _ in range(sizes.history // sizes.tickets - 1):
            rate = await fleet.turn_over()
        figures = {"last_1000_runs_per_s": rate} | percentiles("dispatch", await fleet.dispatch_delays(100))
        host.linear.issues.clear()
        return figures | summarise([await _restart_and_read(host, sizes) for _ in range(sizes.repeats)])


async def _restart_and_read(host: Server, sizes: Sizes) -> Figures:
    await host.stop()
    restart_seconds = await host.start()
    await trio.sleep(2)  # for the work that follows a start
    memory = host.memory_mib()
    list_ms, listing = await timed(host.http.request("GET", "/api/runs"))
    hello_ms, dashboard = await timed(connect_dashboard(host, sizes.batch))
    return {
        "restart_ms": restart_seconds * 1000,
        "rss_mib": memory,
        "list_runs_ms": list_ms,
        "hello_ms": hello_ms,
        "hello_kib": dashboard.hello_bytes / 1024,
        "runs_listed": len(json.loads(listing)),
    }
