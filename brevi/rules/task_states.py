"""A task's life."""

from brevi.protocol.runs import RunStatus
from brevi.protocol.tasks import TaskStatus

CLOSED: frozenset[TaskStatus] = frozenset({"done", "cancelled"})

# The moves a person may make. `in_progress` and `in_review` follow from the run alone.
MOVES: dict[TaskStatus, tuple[TaskStatus, ...]] = {
    "todo": ("blocked", "done", "cancelled"),
    "in_progress": ("blocked", "done", "cancelled"),
    "in_review": ("todo", "blocked", "done", "cancelled"),
    "blocked": ("todo", "done", "cancelled"),
    "done": ("todo",),
    "cancelled": ("todo",),
}

AFTER_RUN: dict[RunStatus, TaskStatus] = {
    "queued": "todo",
    "preparing": "in_progress",
    "running": "in_progress",
    "finalizing": "in_progress",
    "waiting": "in_progress",
    "completed": "in_review",
    "failed": "blocked",
    "cancelled": "blocked",
}
