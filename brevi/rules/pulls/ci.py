"""Which of CI's failures are a change's own, and which part of a job's log tells why."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brevi.protocol.management.pulls import PullCheck

RED = ("failure", "error", "timed_out")  # a cancelled check says nothing about the change
PENDING = ("queued", "in_progress", "pending", "waiting", "requested")
PROOF_CHECK = "brevi/proof"  # the status that brevi posts. Branch rules name it, so it never changes
PATIENCE_SECONDS = 600  # for the other checks, so that one round gets all the failures
MAX_EXCERPT_CHARS = 8000
MAX_LINE_CHARS = 400

_ALARM = re.compile(r"\b(?:\w{0,40}(?:Error|Exception)|error|ERROR|FAIL(?:ED|URE)?|panic(?:ked)?|Traceback|not ok)\b")


class CiCheck(PullCheck):
    """One run of one check on a commit. RED and PENDING list the statuses that count as such."""

    report: str = ""  # what it says of itself
    forge_id: str | None = None  # by which the forge finds its log. A check that is run again gets a new one
    source: str = ""  # tells apart different checks of one name, such as jobs of two workflows


@dataclass(frozen=True)
class CommitChecks:
    """What the account can see of a commit's checks."""

    runs: Sequence[CiCheck]  # oldest first. A check that ran more than once may be here more than once
    unread: str = ""  # which checks the account may not read, and how to mend that

    @property
    def newest(self) -> list[CiCheck]:
        """The runs that count: the last one of each check."""
        return [*{(check.source, check.name): check for check in self.runs}.values()]

    @property
    def of_ci(self) -> list[CiCheck]:
        """The newest runs, less brevi's own status, which tells autopilot nothing that it does not know."""
        return [check for check in self.newest if check.name != PROOF_CHECK]


@dataclass(frozen=True)
class CheckFailure:
    """What the forge knows of why one check failed, besides the check's own report."""

    check: CiCheck
    job: str = ""  # its full name, if it is a job of the forge's own CI
    step: str = ""  # the one that failed
    log: str = ""  # the part that tells why, `shortened`
    log_problem: str = ""  # why the log could not be read
    is_machines_fault: bool = False  # the forge itself puts it down to the runner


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
