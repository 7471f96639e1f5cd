"""File locks, which a killed worker cannot leave held. Whoever holds one alone may delete its file."""

import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import trio

POLL_SECONDS = 0.02


@contextlib.asynccontextmanager
async def hold(path: Path, *, shared: bool = False) -> AsyncIterator[None]:
    """Wait for a lock, and hold it for the length of the block."""
    while True:
        with hold_if_free(path, shared=shared) as is_held:
            if is_held:
                yield
                return
        await trio.sleep(POLL_SECONDS)


@contextlib.contextmanager
def hold_if_free(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Hold a lock for the length of the block if that needs no waiting. Yields whether it is held."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            is_held = False
        else:
            is_held = os.fstat(file.fileno()).st_nlink > 0
        yield is_held
