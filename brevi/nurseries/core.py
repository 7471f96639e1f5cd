"""The branches that every host runs, whatever its doors."""

import logging
from collections.abc import Awaitable, Callable

import trio

from brevi.services.wiring import Services

log = logging.getLogger(__name__)

RESTART_SECONDS = 10


def start_core(nursery: trio.Nursery, services: Services) -> None:
    """A fault in one of these ends the host: it would otherwise stay up and silently do nothing."""
    nursery.start_soon(services.leases.watch_forever, name="leases")
    nursery.start_soon(services.dispatcher.dispatch_forever, name="dispatcher")
    nursery.start_soon(services.broadcast.send_snapshots_forever, name="snapshots")


def start_restarting(nursery: trio.Nursery, name: str, branch: Callable[[], Awaitable[None]]) -> None:
    """A fault in this branch is logged, and starts it afresh."""

    async def run() -> None:
        while True:
            try:
                return await branch()
            except Exception:
                log.exception("The %s failed; starting it again in %d s.", name, RESTART_SECONDS)
            await trio.sleep(RESTART_SECONDS)

    nursery.start_soon(run, name=name)
