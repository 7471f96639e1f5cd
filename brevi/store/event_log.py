"""A run's events.jsonl. The database holds its committed length; bytes past that do not count.

The database also holds the log's last few lines until they are filed. So a commit of small reports from many runs
needs one sync, and not one more for each run.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

BLOCK_BYTES = 2**20
MAX_TAIL_BYTES = 8 * 2**10


@dataclass(slots=True)
class Log:
    size: int = 0  # in bytes, with the tail
    lines: int = 0
    tail: bytes = b""

    @property
    def filed_size(self) -> int:
        return self.size - len(self.tail)


def write_at(path: Path, offset: int, blocks: list[bytes]) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_DSYNC
    if offset == 0:
        path.parent.mkdir(parents=True, exist_ok=True)
    content = memoryview(b"".join(blocks))
    descriptor = os.open(path, flags, 0o600)
    try:
        while content:
            written = os.pwrite(descriptor, content, offset)
            content, offset = content[written:], offset + written
    finally:
        os.close(descriptor)


def reconcile(path: Path, committed: Log) -> Log:
    """Cut off what a crash left uncommitted. The result is shorter than `committed` only for a damaged file."""
    kept, size = committed, 0
    with suppress(FileNotFoundError):
        size = path.stat().st_size
    if size < committed.filed_size:
        kept = Log(tail=committed.tail)
        for block in chain(_blocks(path, size), [committed.tail]):
            kept.size, kept.lines = kept.size + len(block), kept.lines + block.count(b"\n")
    if size != kept.filed_size:
        os.truncate(path, kept.filed_size)
    return kept


def read_lines(path: Path, log: Log, *, skip: int, count: int) -> Iterator[bytes]:
    """Blocks of whole lines: at most `count` lines after the first `skip`."""
    blocks = chain(_blocks(path, log.filed_size), [log.tail] if log.tail else [])
    if not skip and count >= log.lines:
        yield from blocks
        return
    for block in blocks if count > 0 else ():
        lines = block.count(b"\n")
        if skip >= lines:
            skip -= lines
            continue
        if skip or count < lines:
            block = b"\n".join([*block.split(b"\n")[skip : min(skip + count, lines)], b""])
        yield block
        count, skip = count - (lines - skip), 0
        if count <= 0:
            return


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        while block := file.read(min(BLOCK_BYTES, size)):
            if not block.endswith(b"\n"):
                block += file.readline(size - len(block))
            size -= len(block)
            if whole := block[: block.rfind(b"\n") + 1]:
                yield whole
