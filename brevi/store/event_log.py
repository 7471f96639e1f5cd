"""A run's events.jsonl. The database holds its committed length; bytes past that do not count."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

BLOCK_BYTES = 2**20


@dataclass(slots=True)
class LogLength:
    bytes: int = 0
    lines: int = 0


def write_at(path: Path, offset: int, lines: list[bytes]) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_DSYNC
    if offset == 0:
        path.parent.mkdir(parents=True, exist_ok=True)
    content = memoryview(b"\n".join([*lines, b""]))
    descriptor = os.open(path, flags, 0o600)
    try:
        while content:
            written = os.pwrite(descriptor, content, offset)
            content, offset = content[written:], offset + written
    finally:
        os.close(descriptor)


def reconcile(path: Path, committed: LogLength) -> LogLength:
    """Cut off what a crash left uncommitted. The result is shorter than `committed` only for a damaged log."""
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return LogLength()
    kept = committed
    if size < committed.bytes:
        kept = LogLength()
        for block in _blocks(path, size):
            kept.bytes, kept.lines = kept.bytes + len(block), kept.lines + block.count(b"\n")
    if size != kept.bytes:
        os.truncate(path, kept.bytes)
    return kept


def read_lines(path: Path, size: int, *, skip: int, count: int) -> Iterator[bytes]:
    """Blocks of whole lines: at most `count` lines after the first `skip`, within the first `size` bytes."""
    for block in _blocks(path, size) if count > 0 else ():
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
