"""A large fleet with nothing to do."""

import trio

from benchmarks.host.figures import Figures
from benchmarks.host.server import running_host
from benchmarks.host.sizes import Sizes
from benchmarks.host.worker import connect_workers


async def idle_fleet(sizes: Sizes) -> Figures:
    """What the heartbeats cost. `sizes.seconds` should be a whole number of their periods."""
    async with running_host(0) as host:
        workers = await connect_workers(host, sizes.workers)
        cpu = host.cpu_seconds()
        await trio.sleep(sizes.seconds)
        return {
            "idle_cpu_percent": (host.cpu_seconds() - cpu) / sizes.seconds * 100,
            "rss_mib": host.memory_mib(),
            "dropped": sum(not worker.socket.is_open for worker in workers),
        }
