"""A ticket that its plan splits into sub-tasks: what is proposed, how each stands, and what each is told."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from brevi.protocol.base import FrozenShape, Shape, empty_list

MAX_SUB_TASKS = 10
MAX_TITLE_CHARS = 120
MAX_DESCRIPTION_CHARS = 1000

# Control characters, and those that take no room or turn text around. A person approves only what they can see.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef]")


def _visible(text: str) -> str:
    if _UNSEEN.search(text):
        raise ValueError("must have no control or invisible characters")
    return text.strip()


def _one_line(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return " ".join(text.split())


_Visible = Annotated[str, AfterValidator(_visible)]


class SubTask(FrozenShape):
    """One part of a plan, as its agent proposes it. It has no say in checks, base, agent or model."""

    model_config = ConfigDict(extra="forbid")

    title: Annotated[_Visible, Field(max_length=MAX_TITLE_CHARS), AfterValidator(_one_line)]
    description: Annotated[_Visible, Field(max_length=MAX_DESCRIPTION_CHARS)] = ""
    repo: Annotated[str, StringConstraints(max_length=200)]  # a key of `repos`
    after: list[int] = Field(
        default_factory=empty_list, max_length=MAX_SUB_TASKS
    )  # the numbers, from 1, of earlier ones


# `held`: for those that it comes after. `asking`: a person, for an answer or an approval.
# `stopped`: its run was cancelled, or its pull request closed. `dropped`: a person cancelled the task, so the ticket
# does without it. `cancelled`: with the ticket's run, whose retry takes it up again.
SubTaskState = Literal["held", "working", "asking", "failed", "stopped", "review", "done", "dropped", "cancelled"]


class ChecklistItem(FrozenShape):
    """How one approved sub-task stands. It has the same place in the checklist as in the plan."""

    task_id: str
    title: str
    repo: str
    state: SubTaskState
    remark: str  # the state in brevi's own few words, such as "Waits for 1"
    run_id: str | None = None
    pr_url: str | None = None


class PartOf(FrozenShape):
    """The ticket that a sub-task is a part of, with the run whose plan split it."""

    run_id: str
    ticket_id: str
    identifier: str


class EarlierChange(Shape):
    """The change of a sub-task that another depends on."""

    number: int
    file: str  # its diff, among the ticket's files
    branch: str | None = None
    commit: str


class WholeTicket(Shape):
    """What a sub-task's agent is told of the ticket that it is a part of."""

    identifier: str
    title: str
    description: str
    remarks: list[str] = Field(default_factory=empty_list)  # the ticket's comments, and its run's steering
    plan: str
    sub_tasks: list[SubTask]
    number: int  # of this sub-task, from 1
    changes: list[EarlierChange] = Field(default_factory=empty_list)
