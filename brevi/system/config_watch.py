"""Taking up hand edits of config.json."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from brevi.protocol.errors import InvalidError

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5


async def watch_config(path: Path, reload: Callable[[], object]) -> None:
    """Call `reload` whenever the file has changed.

    It polls, because a stat sees through links and mounts, and is not woken by each commit to the database beside it.
    """
    loaded = None
    previous = _version(path)
    while True:
        await trio.sleep(CHECK_SECONDS)
        current = _version(path)
        # Editors save in steps, so only a version that stood still for one check is read.
        if current == previous != loaded:
            loaded = current
            try:
                reload()
            except InvalidError as error:
                log.warning("%s The running settings are unchanged.", error)
        previous = current


def _version(path: Path) -> tuple[int, ...]:
    """What differs between two versions of the file, or () if it is missing."""
    with suppress(OSError):
        status = path.stat()
        return (status.st_ino, status.st_size, status.st_mtime_ns)
    return ()
