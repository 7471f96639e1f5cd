"""Fitting a checkout's index for use in a sandbox.

git trusts an index entry only while the file has the owner that the entry records. In a sandbox every file has
another owner than outside, so git would read each one again. No git command rewrites an owner without doing just that.
"""

import hashlib
import os
import struct
from pathlib import Path

# See gitformat-index(5).
_HEADER = struct.Struct(">4sII")  # signature, version, number of entries
_OWNER = struct.Struct(">II")  # user, group
_OWNER_OFFSET = 28
_STAT_BYTES = 40
_FLAGS_BYTES = 2


def set_index_owner(index: Path, *, like: str, owner: int) -> None:
    """Give this `owner` to each entry of an index that brevi's own git wrote.

    `like` is any object id of its repository.
    """
    id_bytes = len(like) // 2
    written = index.stat()
    content = bytearray(index.read_bytes())
    _, version, count = _HEADER.unpack_from(content)
    if version == 2:  # what git writes unless it is told otherwise; any other is still right, only slower
        start = _HEADER.size
        for _ in range(count):
            _OWNER.pack_into(content, start + _OWNER_OFFSET, owner, owner)
            name_end = content.index(0, start + _STAT_BYTES + id_bytes + _FLAGS_BYTES)
            start += (name_end - start) // 8 * 8 + 8  # NULs fill each entry up to a multiple of eight bytes
        content[-id_bytes:] = hashlib.new("sha256" if id_bytes == 32 else "sha1", content[:-id_bytes]).digest()
    index.write_bytes(content)
    # git distrusts the entries that are no older than the index itself, so a copy must keep this time too.
    os.utime(index, ns=(written.st_atime_ns, written.st_mtime_ns))
