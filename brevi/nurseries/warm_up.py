"""What the host's process puts off until it has begun to answer."""

import gc

import trio

from brevi.nurseries.branches import HEAD_START_SECONDS
from brevi.protocol.management.fleet import Enrolment, FleetResponse, WorkerView
from brevi.protocol.management.live import HelloMessage

DELAY_SECONDS = 0.9 * HEAD_START_SECONDS  # so that the background work reuses the memory that is freed
PAUSE_SECONDS = 0.05


async def warm_up() -> None:
    """Collect start-up's garbage, and build the shapes that a first dashboard would wait for."""
    await trio.sleep(DELAY_SECONDS)
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    for shape in (Enrolment, WorkerView, FleetResponse, HelloMessage):
        await trio.sleep(PAUSE_SECONDS)
        shape.model_rebuild()
