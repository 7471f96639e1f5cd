"""A three-way merge that moves the agent's edits from the text it found to the text that it should have found.

`git merge-file` is not used because it calls edits of neighbouring lines a conflict.
"""

import io
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from brevi_worker.git.recorder.git import SCRATCH, GitFailedError, run_git

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Hunk(NamedTuple):
    """`lines` take the place of the found text's lines from `start` up to `end`."""

    start: int
    end: int
    lines: list[bytes]


class Merged(NamedTuple):
    """The merged text, and whether both sides had changed the same lines."""

    text: bytes
    overlaps: bool


def carry_edits(*, found: bytes, edited: bytes, onto: bytes) -> Merged:
    """`onto` with the edits that made `edited` of `found`. Where both differ from `found`, `edited` wins."""
    edits = _diff(found, edited)
    ends = [edit.end for edit in edits]
    kept = []
    overlaps = False
    for hunk in _line_by_line(_diff(found, onto)):
        later_edits = (edits[number] for number in range(bisect_left(ends, hunk.start), len(edits)))
        rivals = [edit for edit in _up_to(hunk.end, later_edits) if _collide(hunk, edit)]
        if not rivals:
            kept.append(hunk)
        elif not any(_repeats(edit, hunk) for edit in rivals):
            overlaps = True
    return Merged(_apply(sorted([*kept, *edits], key=lambda hunk: (hunk.start, hunk.end)), found), overlaps)


def _up_to(line: int, hunks: Iterator[Hunk]) -> Iterator[Hunk]:
    return takewhile(lambda hunk: hunk.start <= line, hunks)


def _collide(hunk: Hunk, edit: Hunk) -> bool:
    if hunk.start == hunk.end and _repeats(edit, hunk):
        return True  # the agent put the same lines back itself
    return edit.start < hunk.end and hunk.start < edit.end


def _repeats(edit: Hunk, hunk: Hunk) -> bool:
    """Whether the agent's edit does all that `hunk` does, as after it restores a file with git."""
    if hunk.start < edit.start or edit.end < hunk.end:
        return False
    if not hunk.lines:
        return not edit.lines
    return b"".join([b"\n", *hunk.lines]) in b"".join([b"\n", *edit.lines])  # whole lines only


def _line_by_line(hunks: list[Hunk]) -> Iterator[Hunk]:
    """A hunk that rewrites lines one for one is split, so that an edit of one leaves the others free."""
    for hunk in hunks:
        if hunk.end - hunk.start == len(hunk.lines):
            yield from (Hunk(number, number + 1, [line]) for number, line in enumerate(hunk.lines, hunk.start))
        else:
            yield hunk


def _apply(hunks: list[Hunk], text: bytes) -> bytes:
    old = _lines(text)
    new: list[bytes] = []
    position = 0
    for hunk in hunks:
        new += old[position : hunk.start] + hunk.lines
        position = hunk.end
    new += old[position:]
    # A line that was last in one text, and had no line break there, need not be last now.
    return b"".join([*(line.removesuffix(b"\n") + b"\n" for line in new[:-1]), *new[-1:]])


def _diff(old: bytes, new: bytes) -> list[Hunk]:
    (SCRATCH / "old").write_bytes(old)
    (SCRATCH / "new").write_bytes(new)
    # Another tree keeps the repository's attributes away from these two files.
    done = run_git("diff", "--no-index", "--text", "--unified=0", "old", "new", tree=SCRATCH, check=False)
    if done.returncode not in (0, 1):
        raise GitFailedError(done.stderr.decode(errors="replace"))
    new_lines = _lines(new)
    hunks = []
    for header in _HUNK_HEADER.finditer(done.stdout):
        start, end = _span(header[1], header[2])
        hunks.append(Hunk(start, end, new_lines[slice(*_span(header[3], header[4]))]))
    return hunks


def _span(first: bytes, count: bytes | None) -> tuple[int, int]:
    """A diff counts from 1, and names an empty range by the line before it."""
    length = int(count or 1)
    start = int(first) - 1 if length else int(first)
    return start, start + length


def _lines(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()  # unlike `splitlines`, it leaves a lone CR alone, as git does
