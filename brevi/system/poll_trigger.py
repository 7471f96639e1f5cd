"""Cutting a poller's sleep short."""

from math import inf

import trio

from brevi.system.wakeup import Wakeup

BURST = 20
GAP_SECONDS = 5


class PollTrigger:
    """However often it is rung, there are at most BURST polls at once, and then one every GAP_SECONDS."""

    def __init__(self) -> None:
        self._is_rung = False
        self._is_hurried = False
        self._clear_at = -inf
        self._changed = Wakeup()

    def ring(self) -> None:
        self._is_rung = True
        self._changed.notify()

    def hurry(self) -> None:
        """For what the operator did, which needs no pacing."""
        self._is_hurried = True
        self.ring()

    async def wait(self, deadline: float, *, cost: int = 1) -> None:
        """`cost` is how many polls the next one counts for."""
        with trio.move_on_at(deadline):
            await self._changed.until(lambda: self._is_rung)
            with trio.move_on_at(self._clear_at - (BURST - 1) * GAP_SECONDS):
                await self._changed.until(lambda: self._is_hurried)
            if not self._is_hurried:
                self._clear_at = max(self._clear_at, trio.current_time()) + cost * GAP_SECONDS
        self._is_rung = False
        self._is_hurried = False
