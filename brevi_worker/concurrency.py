"""Running steps side by side, with a failure that comes out as itself rather than in a group."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import trio

from brevi.system.groups import ungrouped

A = TypeVar("A")
B = TypeVar("B")


@asynccontextmanager
async def open_background() -> AsyncIterator[trio.Nursery]:
    """Open a nursery for tasks that only serve the block, and are cancelled when it ends."""
    with ungrouped():
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()


async def together(first: Callable[[], Awaitable[A]], second: Callable[[], Awaitable[B]]) -> tuple[A, B]:
    """Run two independent steps at once, and return both results. A failure of one cancels the other."""
    results: list[B] = []

    async def run_second() -> None:
        results.append(await second())

    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run_second)
            result = await first()
    return result, results[0]
