"""Built-in tasks, and the order that `brevi run` places."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from brevi.protocol.base import CommitId, Shape
from brevi.protocol.config import AgentCredentials, Argument, OneOrMany, Recipe

MAX_DESCRIPTION_CHARS = 2_000_000

TaskStatus = Literal["todo", "in_progress", "in_review", "blocked", "done", "cancelled"]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Description = Annotated[str, StringConstraints(max_length=MAX_DESCRIPTION_CHARS)]
Priority = Annotated[int, Field(ge=0, le=4)]
Names = Annotated[list[Annotated[str, StringConstraints(max_length=200)]], Field(max_length=100)]


class V1Shape(BaseModel):
    """snake_case, as everything under /api/v1 is."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class NewTask(V1Shape):
    title: Title
    description: Description = ""
    repo: str | None = None  # a key of `repos`; may be left out when there is only one
    priority: Priority = 0
    labels: Names = Field(default_factory=list)
    base: str | None = None
    verify: OneOrMany | None = None
    blocked_by: Names = Field(default_factory=list)


class TaskPatch(V1Shape):
    title: Title | None = None
    description: Description | None = None
    priority: Priority | None = None
    labels: Names | None = None
    blocked_by: Names | None = None
    status: TaskStatus | None = None


class Task(NewTask):
    id: str  # "T-" and six characters
    status: TaskStatus
    run_id: str | None = None
    created_at: str
    updated_at: str


class Checkout(Shape):
    """The operator's own repository, as `brevi run` found it."""

    path: Argument  # the absolute top of the working tree
    commit: CommitId
    branch: str | None = None  # unset when HEAD is detached
    recipe: Recipe = Field(default_factory=Recipe)  # the working tree's brevi.toml
    github_remote: str | None = None  # owner/name: deliver a pull request there instead of a local branch


class RunOrder(Shape):
    """What the operator chose for one run. It wins over config.json, and stays with the run for retries."""

    checkout: Checkout | None = None
    recipe: Recipe = Field(default_factory=Recipe)
    agent: str | None = None
    agent_args: list[Argument] | None = None
    base: str | None = None
    plan_first: bool = False

    @property
    def is_empty(self) -> bool:
        return self == RunOrder()


class RetryRequest(Shape):
    credentials: AgentCredentials | None = None  # discovered for this run alone, and never written to disk


class RunRequest(RetryRequest):
    title: Title
    description: Description = ""
    order: RunOrder
