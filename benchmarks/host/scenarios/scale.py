"""One large host: a full fleet at an agent's pace, a long history, many dashboards, and callers of the API."""

import random
import time
from time import perf_counter

import trio

from benchmarks.host.callers import Callers
from benchmarks.host.dashboard import Dashboard
from benchmarks.host.figures import Figures, timed
from benchmarks.host.reports import Lease
from benchmarks.host.seeding import seed
from benchmarks.host.server import Server, new_host, until
from benchmarks.host.sizes import Sizes
from benchmarks.host.websocket import frame_of
from benchmarks.host.worker import SLOTS, Worker, connect_workers, leases_of

TURN_SECONDS = 10  # between an agent's calls of its model
EVENTS_PER_TURN = 3  # its words, its use of a tool, and the result
TURNS_PER_RUN = 30
TURN_USD = 0.03
FILING_CLIENTS = 16


class SteadyFleet:
    """Workers whose agents take a turn now and then. For each run that ends, a new task is filed."""

    def __init__(self, callers: Callers) -> None:
        self.workers: list[Worker] = []
        self.runs_ended = 0
        self.is_working = trio.Event()
        self._is_stopped = False
        self._callers = callers
        self._chance = random.Random(0)

    def stop(self) -> None:
        """Leave the runs where they are."""
        self._is_stopped = True

    def any_run_id(self) -> str:
        while True:
            if leases := leases_of([self._chance.choice(self.workers)]):
                return self._chance.choice(leases).run_id

    async def work(self, worker: Worker, lease: Lease) -> None:
        """Play one run. Those that fill the fleet at first are somewhere in their course, so they end one by one."""
        turns = TURNS_PER_RUN if self.is_working.is_set() else self._chance.randint(1, TURNS_PER_RUN)
        await _report(worker, lease.start())
        await self.is_working.wait()
        await trio.sleep(self._chance.uniform(0, TURN_SECONDS))
        for turn in range(1, turns + 1):
            if turn > 1:
                await trio.sleep(TURN_SECONDS)
            if self._is_stopped:
                return
            await _report(worker, lease.patch(_spending(turn)))
            for _ in range(EVENTS_PER_TURN):
                await _report(worker, lease.event())
        await _report(worker, lease.completion())
        await lease.completed.wait()
        self.runs_ended += 1
        if not self._is_stopped:
            await self._callers.add_task()


async def _report(worker: Worker, report: bytes) -> None:
    await worker.socket.send_frames(frame_of(report))


def _spending(turns: int) -> dict[str, object]:
    """The patch that a worker sends after each call of the model."""
    usd = round(turns * TURN_USD, 6)
    usage = {"inputTokens": 400 * turns, "outputTokens": 300 * turns, "cacheReadTokens": 20_000 * turns, "costUsd": usd}
    entry = {"id": "implement", "label": "Implementation", "provider": "claude", "model": "claude-sonnet-5"}
    return {"costs": [entry | usage], "spentUsd": usd}


async def scale(sizes: Sizes, *, has_queue: bool) -> Figures:
    """Fill every slot, time the API under the steady load, and then restart the host under the whole fleet."""
    running = sizes.workers * SLOTS
    async with new_host() as host:
        host.configure(budget={"dailyUsd": 100_000})
        await seed(host.home, sizes)
        await host.start()
        callers = Callers(host, await host.agent_client(), sizes.finished)
        fleet = SteadyFleet(callers)
        fleet.workers = await connect_workers(host, sizes.workers, work=fleet.work)
        began = perf_counter()
        await _file_tasks(callers, running + (sizes.queued if has_queue else 0))
        await until(lambda: len(leases_of(fleet.workers)) == running)
        figures = {"filling_s": perf_counter() - began}
        dashboards = [Dashboard(host) for _ in range(sizes.dashboards)]
        for number, dashboard in enumerate(dashboards):
            milliseconds, _ = await timed(dashboard.connect_as_browser())
            figures["dashboard_start_ms"] = milliseconds
            if number % 2:  # half of them have a run's page open
                await dashboard.follow(fleet.any_run_id())
        fleet.is_working.set()
        figures |= await _watch(host, sizes, callers, fleet, dashboards)
        fleet.stop()
        return figures | await _restart(host, fleet.workers, dashboards)


async def _file_tasks(callers: Callers, count: int) -> None:
    tasks = iter(range(count))

    async def file_some() -> None:
        for _ in tasks:
            await callers.add_task()

    async with trio.open_nursery() as nursery:
        for _ in range(FILING_CLIENTS):
            nursery.start_soon(file_some)


async def _watch(
    host: Server, sizes: Sizes, callers: Callers, fleet: SteadyFleet, dashboards: list[Dashboard]
) -> Figures:
    """The figures of the steady load."""
    host_cpu = host.cpu_seconds()
    driver_cpu = time.process_time()
    bytes_before = dashboards[0].later_bytes
    began = perf_counter()
    await callers.read_for(sizes.seconds, fleet.any_run_id)
    seconds = perf_counter() - began
    sockets = [worker.socket for worker in fleet.workers] + [dashboard.socket for dashboard in dashboards]
    return callers.figures() | {
        "runs_at_once": len(leases_of(fleet.workers)),
        "runs_ended": fleet.runs_ended,
        "host_cpu_percent": (host.cpu_seconds() - host_cpu) / seconds * 100,
        "driver_cpu_percent": (time.process_time() - driver_cpu) / seconds * 100,
        "dashboard_kib_per_s": (dashboards[0].later_bytes - bytes_before) / seconds / 1024,
        "peak_rss_mib": host.peak_memory_mib(),
        "dropped": sum(not socket.is_open for socket in sockets),
    }


async def _restart(host: Server, workers: list[Worker], dashboards: list[Dashboard]) -> Figures:
    """How long a restart takes, and then the return of every worker and dashboard at once."""
    await trio.sleep(0.5)  # for the requests that are on their way
    await host.stop()
    restart_seconds = await host.start()
    began = perf_counter()
    async with trio.open_nursery() as nursery:
        for worker in workers:
            nursery.start_soon(worker.connect)
        for dashboard in dashboards:
            nursery.start_soon(dashboard.connect_as_browser)
    return {
        "restart_ms": restart_seconds * 1000,
        "return_ms": (perf_counter() - began) * 1000,
        "return_peak_rss_mib": host.peak_memory_mib(),
    }
