"""A task's life."""

from typing import NamedTuple

from brevi.protocol.v1.tasks import TaskStatus
from brevi.protocol.work.runs import RunStatus


class TaskState(NamedTuple):
    """The rules of one status of a task."""

    moves: tuple[TaskStatus, ...]  # where a person or an agent may put it
    follows: tuple[RunStatus, ...] = ()  # the statuses of its run that bring it here
    can_land: bool = False  # it becomes `done` once its change is in the base
    is_closed: bool = False


# Nobody moves a task to `in_progress` or `in_review`: those say what its run did.
STATES: dict[TaskStatus, TaskState] = {
    "todo": TaskState(("blocked", "done", "cancelled"), follows=("queued",)),
    "in_progress": TaskState(("blocked", "cancelled"), follows=("preparing", "running", "finalizing", "waiting")),
    "in_review": TaskState(("todo", "blocked", "done", "cancelled"), follows=("completed",), can_land=True),
    "blocked": TaskState(("todo", "done", "cancelled"), follows=("failed", "cancelled"), can_land=True),
    "done": TaskState(("todo",), is_closed=True),
    "cancelled": TaskState(("todo",), is_closed=True),
}


def after_run(status: TaskStatus, run_status: RunStatus, *, has_begun_anew: bool) -> TaskStatus:
    """A task's status once its run has moved.

    What a person blocked or closed stays so while its run winds down. A new run, or a retry, takes the task along.
    """
    is_set_aside = status == "blocked" or STATES[status].is_closed
    if is_set_aside and not has_begun_anew:
        return status
    return next(name for name, state in STATES.items() if run_status in state.follows)
