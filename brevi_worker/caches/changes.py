"""Which paths differ between the commit that an entry was made from and the one that it is to serve."""

import os
from dataclasses import dataclass

from brevi_worker.git.mirror import Mirror


@dataclass(frozen=True)
class Changes:
    """The paths that differ between two commits."""

    paths: list[str]  # files and folders
    added_or_removed: list[str]  # some of those


async def changes_between(mirror: Mirror, old: str, new: str) -> Changes | None:
    """None if the mirror no longer has the old commit."""
    if old == new:
        return Changes([], [])
    done = await mirror.git("diff-tree", "-r", "-t", "-z", "--no-renames", "--name-status", old, new, ok=(0, 128))
    if done.code:
        return None
    words = os.fsdecode(done.stdout).split("\0")[:-1]
    rows = list(zip(words[::2], words[1::2], strict=True))
    return Changes([path for _, path in rows], [path for status, path in rows if status != "M"])
