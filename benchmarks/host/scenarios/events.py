"""Floods and streams of events: how fast they are stored, delivered and read back."""

import time
from time import perf_counter

import trio

from benchmarks.host.dashboard import Dashboard, connect_dashboard
from benchmarks.host.figures import Figures, percentiles, summarise, timed
from benchmarks.host.reports import Lease, event_numbers, frames_of
from benchmarks.host.server import Server, running_host, until
from benchmarks.host.sizes import Sizes
from benchmarks.host.worker import SLOTS, Worker, busy_workers, leases_of

WORKERS = 8
RUNS = WORKERS * SLOTS
STEADY_EVENTS_PER_SECOND = 2000
SLOW_BYTES_PER_SECOND = 4 * 2**20

# The frames that each worker is to send.
Load = dict[Worker, list[bytes]]


def whole_runs(workers: list[Worker], events: int, batch: int) -> Load:
    """The load that takes each of the workers' runs through this many events to its end."""
    return {
        worker: frames_of([lease.whole_run(events) for lease in worker.leases.values()], batch) for worker in workers
    }


async def deliver(load: Load) -> float:
    """Send the load. Returns the seconds until the host had acknowledged the end of every run."""
    leases = leases_of([*load])
    began = perf_counter()
    async with trio.open_nursery() as nursery:
        for worker, frames in load.items():
            nursery.start_soon(worker.pour, frames)
    for lease in leases:
        await lease.completed.wait()
    return max(lease.completed_at for lease in leases) - began


async def stored_numbers(host: Server, lease: Lease) -> list[int]:
    return event_numbers(await host.http.request("GET", f"/api/runs/{lease.run_id}/events"))


async def audit(host: Server, leases: list[Lease], events: int) -> Figures:
    """How many of each run's events its log lacks, and how many it has twice."""
    logs = [await stored_numbers(host, lease) for lease in leases]
    return {
        "lost": sum(events - len(set(log)) for log in logs),
        "duplicated": sum(len(log) - len(set(log)) for log in logs),
    }


async def ingest(sizes: Sizes, dashboards: int) -> Figures:
    """32 runs report as fast as the host takes it, while this many dashboards follow them all."""
    async with running_host(RUNS) as host:
        readers = [await connect_dashboard(host, sizes.batch) for _ in range(dashboards)]
        return await _flood(host, sizes, readers)


async def slow_dashboards(sizes: Sizes) -> Figures:
    """The same flood, with one dashboard that reads slowly and one that has stopped. Compare it with none."""

    async def read_slowly(message: bytes) -> None:
        await trio.sleep(len(message) / SLOW_BYTES_PER_SECOND)

    async def stop_reading(_message: bytes) -> None:
        await trio.sleep_forever()

    async with running_host(RUNS) as host:
        await connect_dashboard(host, sizes.batch, read_slowly)
        await connect_dashboard(host, sizes.batch, stop_reading)
        return await _flood(host, sizes, [])


async def _flood(host: Server, sizes: Sizes, readers: list[Dashboard]) -> Figures:
    """Send the events, and wait until each of the readers has them all."""
    each = sizes.events // RUNS
    total = each * RUNS
    workers = await busy_workers(host, WORKERS)
    leases = leases_of(workers)
    load = whole_runs(workers, each, sizes.batch)
    host_cpu = host.cpu_seconds()
    driver_cpu = time.process_time()
    began = perf_counter()
    seconds = await deliver(load)
    await until(lambda: all(reader.events >= total or not reader.socket.is_open for reader in readers))
    figures = {
        "events_per_s": total / seconds,
        "delivered_per_s": total / (perf_counter() - began),
        "host_cpu_us_per_event": (host.cpu_seconds() - host_cpu) / total * 1e6,
        "driver_cpu_us_per_event": (time.process_time() - driver_cpu) / total * 1e6,
        "peak_rss_mib": host.peak_memory_mib(),
        "dashboard_missed": sum(total - reader.events for reader in readers),
    }
    return figures | await audit(host, leases, each)


async def latency(sizes: Sizes) -> Figures:
    """From a worker's single event to a dashboard, at a steady rate. The first sixth warms the host up."""
    total = int(STEADY_EVENTS_PER_SECOND * sizes.seconds / 5)
    sent_at = []
    received_at = {}

    async def note_arrival(message: bytes) -> None:
        now = perf_counter()
        for number in event_numbers(message):
            received_at[number] = now

    async with running_host(1) as host:
        [worker] = await busy_workers(host, 1, slots=1)
        await connect_dashboard(host, sizes.batch, note_arrival)
        start, *events, _completion = whole_runs([worker], total, batch=1)[worker]
        await worker.socket.send_frames(start)
        cpu = host.cpu_seconds()
        began = trio.current_time()
        for number, event in enumerate(events):
            await trio.sleep_until(began + number / STEADY_EVENTS_PER_SECOND)
            sent_at.append(perf_counter())
            await worker.socket.send_frames(event)
        await until(lambda: len(received_at) == total)
        delays = [received_at[number] - sent_at[number] for number in range(total // 6, total)]
        return percentiles("live", delays) | {"host_cpu_us_per_event": (host.cpu_seconds() - cpu) / total * 1e6}


async def long_run(sizes: Sizes) -> Figures:
    """One run with all the events, read whole from a host that has just started."""
    async with running_host(1) as host:
        workers = await busy_workers(host, 1, slots=1)
        [lease] = leases_of(workers)
        seconds = await deliver(whole_runs(workers, sizes.events, sizes.batch))
        host.linear.issues.clear()
        reads = []
        for _ in range(sizes.repeats):
            await host.stop()
            await host.start()
            await trio.sleep(1)
            milliseconds, _ = await timed(host.http.request("GET", f"/api/runs/{lease.run_id}/events"))
            reads.append({"get_events_ms": milliseconds, "peak_rss_mib": host.peak_memory_mib()})
        return {"events_per_s": sizes.events / seconds} | summarise(reads) | await audit(host, [lease], sizes.events)
