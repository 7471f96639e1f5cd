"""Which of CI's failures are a change's own, and which part of a job's log tells why."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

RED = ("failure", "error", "timed_out")  # a cancelled check says nothing about the change
PENDING = ("queued", "in_progress", "pending", "waiting", "requested")
PATIENCE_SECONDS = 600  # for the other checks, so that one round gets all the failures
MAX_EXCERPT_CHARS = 8000
MAX_LINE_CHARS = 400
MAX_STEP_BYTES = 4 * 2**20

_STEP_START = b"##[group]Run "
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;?]*[A-Za-z]|##\[(?:end)?group\]|[\0-\x08\x0b-\x1f]")
_ALARM = re.compile(r"\b(?:\w{0,40}(?:Error|Exception)|error|ERROR|FAIL(?:ED|URE)?|panic(?:ked)?|Traceback|not ok)\b")


class Reported(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def status(self) -> str: ...


class Blame(NamedTuple):
    failed: set[str]  # on the head, and not on the base
    is_open: bool = False  # checks that are still running may change that


def blame(head: Sequence[Reported], base: Sequence[Reported], seconds_red: float) -> Blame:
    failed = _named(head, RED) - _named(base, RED)
    is_running = _named(head, PENDING) or failed & _named(base, PENDING)
    return Blame(set(), is_open=True) if is_running and seconds_red < PATIENCE_SECONDS else Blame(failed)


def log_excerpt(log: bytes, step_started_at: str | None) -> str:
    """The failed step's part of a GitHub Actions log. An earlier step may have been allowed to fail."""
    since = (step_started_at or "")[: len("2000-01-01T00:00:00")].encode()
    errors = (match.start() for match in re.finditer(rb"##\[error\]", log))
    error = next((at for at in errors if log[_line_start(log, at) : at] >= since), len(log))
    start = _line_start(log, max(log.rfind(_STEP_START, 0, error), 0))
    ends = [at for mark in (_STEP_START, b"Post job cleanup.") if (at := log.find(mark, error)) >= 0]
    end = _line_start(log, min(ends)) if ends else len(log)
    lines = log[max(start, end - MAX_STEP_BYTES) : end].decode(errors="replace").splitlines()
    return shortened([text for line in lines if (text := _NOISE.sub("", line).rstrip())])


def shortened(lines: Sequence[str]) -> str:
    """Within MAX_EXCERPT_CHARS: the first line, the end, and the surroundings of the first errors."""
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


def _named(checks: Sequence[Reported], statuses: Sequence[str]) -> set[str]:
    return {check.name for check in checks if check.status in statuses}


def _line_start(log: bytes, at: int) -> int:
    return log.rfind(b"\n", 0, at) + 1
