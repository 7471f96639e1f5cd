"""Waking tasks when something changes."""

from collections.abc import Callable

import trio


class Wakeup:
    """A signal that something has changed. Unlike a trio.Event it can be raised again and again."""

    def __init__(self) -> None:
        self._waiters = trio.lowlevel.ParkingLot()
        self._raised = False

    def notify(self) -> None:
        self._raised = True
        if self._waiters:
            self._waiters.unpark_all()

    async def take(self) -> None:
        """Wait for a notification since the last take. Only one task may use this."""
        await self.until(lambda: self._raised)
        self._raised = False

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until `condition` holds, testing it now and at each notification."""
        if condition():
            await trio.lowlevel.checkpoint()
        while not condition():
            await self._waiters.park()
