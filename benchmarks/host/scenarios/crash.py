"""A host that is killed in the middle of a flood must keep all that it has acknowledged."""

import signal

import trio

from benchmarks.host.dashboard import connect_dashboard
from benchmarks.host.figures import Figures
from benchmarks.host.reports import frames_of
from benchmarks.host.scenarios.events import RUNS, WORKERS, audit, deliver, stored_numbers
from benchmarks.host.server import running_host, until
from benchmarks.host.sizes import Sizes
from benchmarks.host.worker import Worker, busy_workers, leases_of

SECONDS_PER_REPORT = 0.002
REPLAY_SECONDS = 12


async def crash(sizes: Sizes) -> Figures:
    """Kill the host a third of the way in, start it again, and send only what it had not acknowledged."""
    each = sizes.events // 4 // RUNS
    async with running_host(RUNS) as host:
        workers = await busy_workers(host, WORKERS)
        leases = leases_of(workers)
        reports = {lease: lease.whole_run(each) for lease in leases}
        dashboard = await connect_dashboard(host, sizes.batch)
        async with trio.open_nursery() as nursery:
            for worker in workers:
                all_but_the_ends = [reports[lease][:-1] for lease in worker.leases.values()]
                nursery.start_soon(_trickle, worker, frames_of(all_but_the_ends, sizes.batch), sizes.batch)
                nursery.start_soon(worker.beat, 0.05)  # each heartbeat draws acks
            await until(lambda: dashboard.events >= each * RUNS // 3)
            await host.stop(signal.SIGKILL)
        promised = {lease: lease.acked or 0 for lease in leases}

        await host.start()
        acked_but_lost = 0
        for lease in leases:
            acked_events = set(range(promised[lease] - 1))
            acked_but_lost += len(acked_events.difference(await stored_numbers(host, lease)))
            lease.acked = None
        for worker in workers:
            await worker.connect()
        await until(lambda: all(lease.acked is not None for lease in leases))
        taken_back = sum(max(promised[lease] - (lease.acked or 0), 0) for lease in leases)

        rest = {lease: reports[lease][max(promised[lease], lease.acked or 0) :] for lease in leases}
        load = {worker: frames_of(map(rest.__getitem__, worker.leases.values()), sizes.batch) for worker in workers}
        with trio.move_on_after(REPLAY_SECONDS):
            await deliver(load)
        figures: Figures = {
            "acked_before_kill": sum(promised.values()),
            "acked_but_lost": acked_but_lost,
            "acks_taken_back": taken_back,
            "runs_stuck": len(leases_of(workers)),
        }
        return figures | await audit(host, leases, each)


async def _trickle(worker: Worker, frames: list[bytes], batch: int) -> None:
    for frame in frames:
        if not worker.socket.is_open:
            return
        await worker.socket.send_frames(frame)
        await trio.sleep(SECONDS_PER_REPORT * batch)
