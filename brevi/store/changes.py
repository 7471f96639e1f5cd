"""Change files: every transaction since an automatic copy, so that going back to the copy loses nothing.

A file is a series of records, each a length, a checksum and one transaction's statements as MessagePack. The files are
not synced, so a commit does not wait for them; a power cut may take their last half minute.
"""

import errno
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from brevi.store.statements import Row, Statements

_HEAD = struct.Struct("<II")


class BrokenRecordError(Exception):
    """A change file is cut short or damaged from here on."""


def write_record(path: Path, offset: int, statements: Statements) -> int:
    """Write one transaction at `offset`, and return its length. Safe to repeat."""
    try:
        body = msgspec.msgpack.encode(statements)
    except (UnicodeError, OverflowError):
        body = msgspec.msgpack.encode({sql: [*filter(_is_storable, rows)] for sql, rows in statements.items()})
    head = _HEAD.pack(len(body), zlib.crc32(body))
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        written = os.pwritev(descriptor, [head, body], offset)
    finally:
        os.close(descriptor)
    if written < len(head) + len(body):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
    return written


def read_records(path: Path) -> Iterator[Statements]:
    """A file's transactions, oldest first. Raises BrokenRecordError at the first that is not whole."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while head := file.read(_HEAD.size):
            length, checksum = _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))
            body = file.read(min(length, size))
            if not body or zlib.crc32(body) != checksum:
                raise BrokenRecordError
            yield msgspec.msgpack.decode(body)


def _is_storable(row: Row) -> bool:
    """False for text that is not Unicode and for a number of over 64 bits, which SQLite refuses too."""
    try:
        msgspec.msgpack.encode(row)
    except (UnicodeError, OverflowError):
        return False
    return True
