"""A nursery for tasks that only serve the block that opened it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def open_background() -> AsyncIterator[trio.Nursery]:
    """Its tasks are cancelled when the block ends. A lone exception comes out as itself, so callers can catch it."""
    lone: BaseException
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        _, failures = group.split(trio.Cancelled)
        if failures is None or len(failures.exceptions) > 1:
            raise
        lone = failures.exceptions[0]
    raise lone  # outside the handler, so that the group does not become its context
