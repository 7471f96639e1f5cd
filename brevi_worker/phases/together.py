"""Two independent steps at once."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from brevi.protocol.errors import BreviError

A = TypeVar("A")
B = TypeVar("B")


async def together(first: Callable[[], Awaitable[A]], second: Callable[[], Awaitable[B]]) -> tuple[A, B]:
    """A failure of one cancels the other, and comes out as itself rather than in a group."""
    results: list[B] = []

    async def run_second() -> None:
        results.append(await second())

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run_second)
            result = await first()
        return result, results[0]
    except BaseExceptionGroup as group:
        failures = [error for error in group.exceptions if not isinstance(error, trio.Cancelled)]
        if not failures or not all(isinstance(error, BreviError | OSError) for error in failures):
            raise
    raise failures[0]
