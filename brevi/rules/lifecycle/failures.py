"""Whose fault each kind of failure is. The class decides what the host does next, and nothing else does."""

from typing import Literal

from brevi.protocol.work.runs import ErrorCode

# `change`: the run fails, and says nothing about any other.
# `repository`: the run fails, and a few in a row hold the repository's queue.
# `worker`: the run moves to another worker.
# `passing`: the run waits, and goes on by itself.
FailureClass = Literal["change", "repository", "worker", "passing"]

CLASS_OF: dict[ErrorCode, FailureClass] = {
    "agent": "change",
    "budget": "change",
    "conflict": "change",
    "disk": "change",
    "no-changes": "change",
    "red": "change",
    "secret": "change",
    "stall": "change",
    "timeout": "change",
    "git": "repository",
    "pull-request": "repository",
    "recipe": "repository",
    "red-on-base": "repository",
    "setup": "repository",
    "internal": "worker",
    "interrupted": "worker",
    "sandbox": "worker",
    "daily-budget": "passing",
    "login": "passing",
    "no-credit": "passing",
    "outage": "passing",
    "usage-limit": "passing",
}


def class_of(code: ErrorCode | None) -> FailureClass | None:
    return CLASS_OF[code] if code else None
