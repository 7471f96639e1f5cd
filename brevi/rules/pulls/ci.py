"""Which of CI's failures are a change's own, and which part of a job's log tells why."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from brevi.protocol.pulls import PullCheck

RED = ("failure", "error", "timed_out")  # a cancelled check says nothing about the change
PENDING = ("queued", "in_progress", "pending", "waiting", "requested")
PATIENCE_SECONDS = 600  # for the other checks, so that one round gets all the failures
MAX_EXCERPT_CHARS = 8000
MAX_LINE_CHARS = 400

_ALARM = re.compile(r"\b(?:\w{0,40}(?:Error|Exception)|error|ERROR|FAIL(?:ED|URE)?|panic(?:ked)?|Traceback|not ok)\b")


class Blame(NamedTuple):
    """The checks whose failure is a change's own doing."""

    failed: set[str]  # on the head, and not on the base
    is_open: bool = False  # checks that are still running may change that


def blame(head: Sequence[PullCheck], base: Sequence[PullCheck], seconds_red: float) -> Blame:
    """Compare a head's checks with its base's. Nothing is blamed while some still run, up to PATIENCE_SECONDS."""
    failed = _named(head, RED) - _named(base, RED)
    is_running = _named(head, PENDING) or failed & _named(base, PENDING)
    return Blame(set(), is_open=True) if is_running and seconds_red < PATIENCE_SECONDS else Blame(failed)


def shortened(lines: Sequence[str]) -> str:
    """A log within MAX_EXCERPT_CHARS: the first line, the end, and the surroundings of the first errors."""
    lines = [line if len(line) <= MAX_LINE_CHARS else line[:MAX_LINE_CHARS] + "…" for line in lines]
    kept: set[int] = set()
    room = MAX_EXCERPT_CHARS

    def keep(numbers: Iterable[int], leaving: int) -> None:
        nonlocal room
        for number in numbers:
            if 0 <= number < len(lines) and number not in kept:
                if room - len(lines[number]) - 1 < leaving:
                    return
                room -= len(lines[number]) + 1
                kept.add(number)

    keep([0, *reversed(range(len(lines)))], MAX_EXCERPT_CHARS // 2)
    keep((near for at, line in enumerate(lines) if _ALARM.search(line) for near in range(at - 2, at + 6)), 0)
    keep(reversed(range(len(lines))), 0)
    return "\n".join(lines[at] if at == 0 or at - 1 in kept else f"[…]\n{lines[at]}" for at in sorted(kept))


def _named(checks: Sequence[PullCheck], statuses: Sequence[str]) -> set[str]:
    return {check.name for check in checks if check.status in statuses}
