"""Waking tasks when something changes."""

from collections.abc import Callable

import trio


class Wakeup:
    def __init__(self) -> None:
        self._waiters = trio.lowlevel.ParkingLot()
        self._raised = False

    def notify(self) -> None:
        self._raised = True
        if self._waiters:
            self._waiters.unpark_all()

    async def take(self) -> None:
        """For the one consumer: wait for a notification since its last take."""
        await self.until(lambda: self._raised)
        self._raised = False

    async def until(self, condition: Callable[[], object]) -> None:
        if condition():
            await trio.lowlevel.checkpoint()
        while not condition():
            await self._waiters.park()
