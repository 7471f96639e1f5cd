"""Keeping the log of a pull request."""

from collections.abc import Iterable

from brevi.protocol.pull_log import PullLog, Round
from brevi.protocol.runs import Run


def note_progress(log: PullLog, run: Run, follow_up: Round | None) -> None:
    commit = run.result and run.result.commit
    # A follow-up that changed nothing reports the head that it found, which may be a person's.
    if commit and commit not in log.heads[-1:] and not (follow_up and follow_up.head == commit):
        log.heads.append(commit)
    if log.is_first_pass_green is None and not follow_up and run.proof and run.proof.status != "unverified":
        log.is_first_pass_green = run.proof.status == "green"


def note_head(log: PullLog, head: str, *, is_red: bool) -> None:
    """What GitHub shows while no run is at work on the pull request."""
    if log.heads and head not in log.heads:
        log.was_edited = True
    if is_red and log.is_first_pass_green and not log.follow_ups and is_ours(log, head):
        log.is_first_pass_green = False


def note_round(log: PullLog, started: Round) -> None:
    log.follow_ups = started.number
    log.tried += [trial(cause, started.head) for cause in started.causes if cause != "reviews"]
    log.taken_remarks = joined(log.taken_remarks, started.remark_ids)


def is_ours(log: PullLog, head: str) -> bool:
    return head in log.heads[-1:]


def trial(cause: str, head: str) -> str:
    return f"{cause} {head}"


def joined(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return [*dict.fromkeys([*first, *second])]
