"""Built-in tasks, and the order that `brevi run` places."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from brevi.protocol.base import CommitId, Shape, empty_list
from brevi.protocol.settings.config import AgentCredentials, Argument, Recipe
from brevi.protocol.v1.entity import Entity, V1Shape
from brevi.protocol.work.errands import Errand
from brevi.protocol.work.runs import MAX_CANDIDATES

MAX_DESCRIPTION_CHARS = 2_000_000

TaskStatus = Literal["todo", "in_progress", "in_review", "blocked", "done", "cancelled"]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Description = Annotated[str, StringConstraints(max_length=MAX_DESCRIPTION_CHARS)]
Priority = Annotated[int, Field(ge=0, le=4, description="1 is urgent and 4 is low; 0 is none, and runs last.")]
Name = Annotated[str, StringConstraints(max_length=200)]
Names = Annotated[list[Name], Field(max_length=100)]
BranchName = Annotated[str, StringConstraints(max_length=255, pattern=r"^[^-\x00-\x20][^\x00-\x20]*$")]
_Commands = Annotated[list[Annotated[Argument, Field(max_length=10_000)]], Field(max_length=100)]
Commands = Annotated[
    _Commands,
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=_Commands | str),
]


class _TaskFields(V1Shape):
    """The fields of a task that its author chooses."""

    title: Title
    description: Description = ""
    repo: str | None = Field(default=None, description="A key of `repos`; may be left out when there is only one.")
    priority: Priority = 0
    labels: Names = Field(default_factory=empty_list)
    base: BranchName | None = Field(default=None, description="Start from this branch instead of the default one.")
    verify: Commands | None = Field(default=None, description="These checks replace the repository's.")
    blocked_by: Names = Field(default_factory=empty_list, description="Tasks that must be done or cancelled first.")


class NewTask(_TaskFields):
    """A task to add."""

    status: Literal["todo", "blocked"] = Field(default="todo", description="`blocked` keeps it out of the queue.")


class TaskPatch(V1Shape):
    """Changes to a task. Null clears `base` and `verify`, and leaves any other field alone."""

    title: Title | None = None
    description: Description | None = None
    repo: str | None = None
    priority: Priority | None = None
    labels: Names | None = None
    base: BranchName | None = None
    verify: Commands | None = None
    blocked_by: Names | None = None
    status: TaskStatus | None = None

    def changes_to(self, task: "Task") -> dict[str, Any]:
        """The fields that the patch would give new values, with those values."""
        given = self.model_dump(exclude_unset=True).items()
        said = {name: value for name, value in given if value is not None or name in ("base", "verify")}
        return {name: value for name, value in said.items() if value != getattr(task, name)}


class Task(_TaskFields, Entity):
    """A piece of work in brevi's own tracker."""

    COMPACT = ("id", "title", "status", "repo", "priority", "run_id", "version")

    id: str  # "T-" and six characters
    status: TaskStatus
    run_id: str | None = Field(default=None, description="Its newest run.")
    split_run_id: str | None = Field(default=None, description="Of a sub-task: the run whose plan it is a part of.")
    version: int = Field(default=0, description="Rises with each change. In quotes, it is the ETag.")
    created_by: str | None = Field(
        default=None, description="The id of the token or the person; null for the operator."
    )
    created_at: str
    updated_at: str

    def etag(self) -> str:
        return str(self.version)


class Checkout(Shape):
    """The operator's own repository, as `brevi run` found it."""

    path: Argument  # the absolute top of the working tree
    commit: CommitId
    branch: str | None = None  # unset when HEAD is detached
    recipe: Recipe = Field(default_factory=Recipe)  # the working tree's brevi.toml
    search_path: Argument | None = None  # the terminal's PATH, whose tools the run gets
    # A repository on a forge: deliver a pull request there instead of a local branch.
    forge_remote: str | None = Field(default=None, alias="githubRemote")


class RunOrder(Shape):
    """What the operator chose for one run. It wins over config.json, and stays with the run for retries."""

    checkout: Checkout | None = None
    recipe: Recipe = Field(default_factory=Recipe)
    agent: str | None = None
    agent_args: list[Argument] | None = None
    model: Argument | None = None
    base: str | None = None
    plan_first: bool = False
    race: int | None = Field(default=None, ge=1, le=MAX_CANDIDATES)
    errand: Errand | None = None

    @property
    def is_empty(self) -> bool:
        return not self.model_fields_set or not self.model_dump(exclude_defaults=True)


class RetryRequest(Shape):
    """A request to take a run up again."""

    credentials: AgentCredentials | None = None  # discovered for this run alone, and never written to disk


class RunRequest(RetryRequest):
    """What `brevi run` asks for: a task, and how to run it."""

    title: Title
    description: Description = ""
    order: RunOrder
