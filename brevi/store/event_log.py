"""A run's events.jsonl. The database holds its committed length; bytes past that do not count.

The database also holds the log's last few lines until they are filed. So a commit of small reports from many runs
needs one sync, and not one more for each run.
"""

import os
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from brevi.system.files import is_fault_of_path

BLOCK_BYTES = 2**20
SEARCH_BYTES = 32 * 2**10
MAX_TAIL_BYTES = 8 * 2**10


@dataclass(slots=True)
class LogExtent:
    """How long a run's log is, and those of its last lines that are not yet in its file."""

    size: int = 0  # in bytes, with the tail
    lines: int = 0
    tail: bytes = b""

    @property
    def filed_size(self) -> int:
        return self.size - len(self.tail)


class Place(NamedTuple):
    """The start of a line in a log."""

    lines: int  # before it
    offset: int


_START = Place(0, 0)


def write_at(path: Path, offset: int, blocks: list[bytes]) -> None:
    """Write the blocks at this offset of the file, and sync them. It is safe to repeat."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_DSYNC
    content = memoryview(b"".join(blocks))
    try:
        descriptor = os.open(path, flags, 0o600)
    except FileNotFoundError:  # the run is new, or someone has deleted its folder
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, flags, 0o600)
    try:
        while content:
            written = os.pwrite(descriptor, content, offset)
            content = content[written:]
            offset = offset + written
    finally:
        os.close(descriptor)


def reconcile(path: Path, committed: LogExtent) -> LogExtent:
    """Cut off what a crash left uncommitted. The result is shorter than `committed` only for a damaged file."""
    with _unless_unusable():
        return _cut_to_agree(path, committed)
    return committed


@contextmanager
def _unless_unusable() -> Iterator[None]:
    """Leave the block if the file is missing or out of reach. The lines in the database are still of use."""
    try:
        yield
    except OSError as error:
        if not is_fault_of_path(error):
            raise


def _cut_to_agree(path: Path, committed: LogExtent) -> LogExtent:
    kept = committed
    size = 0
    with suppress(FileNotFoundError):
        size = path.stat().st_size
    if size < committed.filed_size:
        kept = LogExtent(tail=committed.tail)
        for block in chain(_blocks(path, 0, size), [committed.tail]):
            kept.size = kept.size + len(block)
            kept.lines = kept.lines + block.count(b"\n")
    if size != kept.filed_size:
        os.truncate(path, kept.filed_size)
    return kept


def read_lines(
    path: Path, log: LogExtent, *, skip: int, count: int, bookmarks: list[Place] | None = None
) -> Iterator[bytes]:
    """Blocks of whole lines: at most `count` lines after the first `skip`.

    `bookmarks` are the places in this file where earlier reads began, in order. This read may add its own.
    """
    if count <= 0:
        return
    start = _find_start(path, log, skip, [] if bookmarks is None else bookmarks)
    filed = _blocks(path, start.offset, log.filed_size, 2 * SEARCH_BYTES)  # a page needs far less than a whole block
    blocks = chain(filed, [log.tail] if log.tail else [])
    skip -= start.lines
    if not skip and start.lines + count >= log.lines:
        yield from blocks
        return
    for block in blocks:
        lines = block.count(b"\n")
        if skip >= lines:
            skip -= lines
            continue
        if skip or count < lines:
            block = b"\n".join([*block.split(b"\n")[skip : min(skip + count, lines)], b""])
        yield block
        count -= lines - skip
        skip = 0
        if count <= 0:
            return


def read_from(path: Path, log: LogExtent, offset: int) -> bytes:
    """One block of whole lines from this offset. It is empty at the log's end, and where its file is damaged."""
    if offset >= log.filed_size:
        return log.tail[offset - log.filed_size :]
    return next(_blocks(path, offset, log.filed_size), b"")


def _find_start(path: Path, log: LogExtent, skip: int, bookmarks: list[Place]) -> Place:
    """A place at the line after `skip`, or shortly before it.

    It is looked for from the nearest place that is known: the file's start, its end or a bookmark. So following a run,
    and paging through one in either direction, cost the same at any length.
    """
    end = Place(log.lines - log.tail.count(b"\n"), log.filed_size)
    if not skip:
        return _START
    with _unless_unusable(), path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < end.offset:  # damaged, so its lines may not be where they were
            return _START
        if skip >= end.lines:
            return end
        known = [_START, *bookmarks[: bisect_left(bookmarks, end)], end]
        following = bisect_right(known, skip, key=lambda place: place.lines)
        earlier = known[following - 1]
        later = known[following]
        if skip - earlier.lines <= later.lines - skip:
            found = _search_forwards(file, earlier, later, skip)
        else:
            found = _search_backwards(file, earlier, later, skip)
        if found.offset - earlier.offset > SEARCH_BYTES:
            insort(bookmarks, found)
        return found
    return _START


def _search_forwards(file: BinaryIO, earlier: Place, later: Place, skip: int) -> Place:
    """The last place, of one in each part of the file, that has at most `skip` lines before it."""
    found = earlier
    file.seek(earlier.offset)
    for start in range(earlier.offset, later.offset, SEARCH_BYTES):
        part = file.read(SEARCH_BYTES)
        lines = found.lines + part.count(b"\n")
        if lines > skip:
            break
        if lines > found.lines:
            found = Place(lines, start + part.rindex(b"\n") + 1)
    return found


def _search_backwards(file: BinaryIO, earlier: Place, later: Place, skip: int) -> Place:
    """The same, from the other side."""
    ended_before = later.lines  # how many lines end before the part that has been searched
    for end in range(later.offset, earlier.offset, -SEARCH_BYTES):
        start = file.seek(max(end - SEARCH_BYTES, earlier.offset))
        part = file.read(end - start)
        ended_before -= part.count(b"\n")
        if ended_before < skip:
            return Place(ended_before + 1, start + part.index(b"\n") + 1)
    return earlier


def _blocks(path: Path, start: int, end: int, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The file's whole lines between two offsets, in blocks that grow from about `block_bytes` to BLOCK_BYTES."""
    size = end - start
    with _unless_unusable(), path.open("rb") as file:
        file.seek(start)
        while block := file.read(min(block_bytes, size)):
            block_bytes = min(2 * block_bytes, BLOCK_BYTES)
            if not block.endswith(b"\n"):
                block += file.readline(size - len(block))
            size -= len(block)
            if whole := block[: block.rfind(b"\n") + 1]:
                yield whole
