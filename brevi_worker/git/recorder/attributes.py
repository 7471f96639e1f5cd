"""What `.gitattributes` tells git to do to a file on its way into a commit, or out of one."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from brevi_worker.git.recorder.files import is_binary, is_large, read_start
from brevi_worker.git.recorder.git import SCRATCH, join_fields, run_git, split_fields

_NAMES = ("filter", "working-tree-encoding", "ident", "text", "eol", "crlf")
_OFF = ("unspecified", "unset", "")


class Conversion(NamedTuple):
    """What the attributes of one path ask for."""

    filter: str | None
    rewrites_text: bool  # an encoding, or `$Id$`
    changes_line_ends: bool

    def may_alter(self, path: str) -> bool:
        """Whether the file could be stored as other bytes than it has. A filter is not considered."""
        if self.rewrites_text:
            return True
        if not self.changes_line_ends or (is_large(path) and is_binary(path)):
            return False
        return b"\r\n" in read_start(path)


def conversions_in(index: Path, paths: Collection[str]) -> dict[str, Conversion]:
    """Each path's conversion, by the attributes that `index` holds."""
    return _check(paths, index, "--cached")


def conversions_now(paths: Collection[str]) -> dict[str, Conversion]:
    """Each path's conversion, by the attributes in the working tree. A deleted `.gitattributes` no longer counts."""
    return _check(paths, SCRATCH / "no-index")


def _check(paths: Collection[str], index: Path, *options: str) -> dict[str, Conversion]:
    if not paths:
        return {}
    done = run_git("check-attr", "-z", "--stdin", *options, *_NAMES, stdin=join_fields(paths), index=index)
    values = split_fields(done.stdout)[2::3]  # each comes after its path and its name
    conversions = {}
    for number, path in enumerate(paths):
        own = values[number * len(_NAMES) : (number + 1) * len(_NAMES)]
        given = {name: value for name, value in zip(_NAMES, own, strict=True) if value not in _OFF}
        conversions[path] = Conversion(
            filter=given.get("filter"),
            rewrites_text="working-tree-encoding" in given or "ident" in given,
            changes_line_ends="text" in given or "eol" in given or "crlf" in given,
        )
    return conversions
