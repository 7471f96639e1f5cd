"""The lines that a change adds to and removes from some of its files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from brevi_worker.git import history
from brevi_worker.git.repository import Repository

MAX_FILES = 1000  # they go on a command line
MAX_DIFF_BYTES = 4 * 2**20
MAX_LINE_CHARS = 500

_NEW_START = re.compile(r"-[0-9,]+ \+([0-9]+)")


@dataclass
class Edit:
    path: str
    is_deleted: bool = False
    is_binary: bool = False
    added: list[tuple[int, str]] = field(default_factory=list)  # each with its line number
    removed: list[str] = field(default_factory=list)

    @property
    def is_written(self) -> bool:
        return bool(self.added) or (self.is_binary and not self.is_deleted)


async def read_edits(
    repo: Repository, base: str, head: str, paths: Sequence[str], mask: Callable[[bytes], bytes]
) -> list[Edit]:
    """`mask` is applied before any line is cut. A renamed file has its new path, and only the lines that differ."""
    if not paths:
        return []
    diff = await history.patch(repo, base, head, most_bytes=MAX_DIFF_BYTES, context=0, paths=paths[:MAX_FILES])
    whole_lines = mask(b"\n" + diff[: diff.rfind(b"\n")])
    _, *files = whole_lines.decode(errors="replace").split("\ndiff --git ")
    return [_parse(text) for text in files]


def _parse(text: str) -> Edit:
    header, *hunks = text.split("\n@@ ")
    names, *details = header.split("\n")
    renamed = next((line.removeprefix("rename to ") for line in details if line.startswith("rename to ")), None)
    # Without a rename both names are the same, and so the second half of the line is one of them.
    edit = Edit(_unquote(renamed) if renamed else _unquote(names[len(names) // 2 + 1 :]).removeprefix("b/"))
    edit.is_deleted = any(line.startswith("deleted file") for line in details)
    edit.is_binary = any(line.startswith("Binary files") for line in details)
    for hunk in hunks:
        place, *lines = hunk.split("\n")
        added = (line[1:MAX_LINE_CHARS] for line in lines if line.startswith("+"))
        edit.added += enumerate(added, int(start[1]) if (start := _NEW_START.match(place)) else 1)
        edit.removed += (line[1:MAX_LINE_CHARS] for line in lines if line.startswith("-"))
    return edit


def _unquote(name: str) -> str:
    """Git writes an unusual name as a C string."""
    if not name.startswith('"'):
        return name
    one_per_byte = name[1:-1].encode().decode("unicode_escape", errors="replace")
    return one_per_byte.encode("latin-1", errors="replace").decode(errors="replace")
