"""What a token or a person may see and change, beyond what its routes ask. The operator may do everything."""

from collections.abc import Mapping
from typing import Any

from brevi.protocol.errors import ForbiddenError, NotFoundError
from brevi.protocol.settings.commits import DEFAULT_BRANCH_PREFIX
from brevi.protocol.settings.config import Config
from brevi.protocol.v1.tasks import NewTask, Task, TaskPatch
from brevi.rules.lifecycle.state import RunState
from brevi.rules.scheduling.labels import choices_of, wants_plan
from brevi.services.access.callers import Caller
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks


class Permissions:
    """Looks things up on a caller's behalf, and refuses a change that is not theirs to make."""

    def __init__(self, settings: Settings, tasks: Tasks, runs: Runs) -> None:
        self._settings = settings
        self._tasks = tasks
        self._runs = runs

    def repos(self, caller: Caller) -> list[str] | None:
        """The repositories whose tasks, runs and events the caller sees. None for all, configured or not."""
        return None if caller.role else [*self._settings.config.repos]

    def task(self, caller: Caller, task_id: str) -> Task:
        """The task, if the caller may see it. One that they may not does not exist for them."""
        task = self._tasks.find(task_id)
        if task is None or not self._sees(caller, task.repo):
            raise NotFoundError(f"There is no task {task_id}; `brevi task list` shows them.")
        return task

    def run(self, caller: Caller, name: str) -> RunState:
        """The run with this name, if the caller may see it."""
        state = self._runs.find(name, self.repos(caller))
        if not self._sees(caller, state.run.ticket.repo):
            raise NotFoundError(f"There is no run {name}; `brevi runs` lists them.")
        return state

    def check_new_task(self, caller: Caller, request: NewTask) -> None:
        _check_overrides(
            caller, request.model_dump(include={"base", "verify"}, exclude_none=True), self._settings.config
        )
        _check_labels(caller, [], request.labels)

    def check_patch(self, caller: Caller, task: Task, patch: TaskPatch) -> None:
        self.check_task_control(caller, task)
        changes = patch.changes_to(task)
        # Moving a task takes its base and checks along, to a repository for which nobody chose them.
        carried = task.model_dump(include={"base", "verify"}, exclude_none=True) if "repo" in changes else {}
        _check_overrides(caller, carried | changes, self._settings.config)
        _check_labels(caller, task.labels, changes.get("labels", task.labels))

    def check_task_control(self, caller: Caller, task: Task) -> None:
        """Refuse a say in a task to whoever has none in its newest run, whose checkout the next one would keep."""
        if task.run_id and not caller.is_operator:
            self.check_control(caller, self._runs.get(task.run_id))

    def check_control(self, caller: Caller, state: RunState) -> None:
        """Refuse everyone else a say in a run in the operator's checkout, which has their network and login."""
        if state.notes.order.checkout and not caller.is_operator:
            raise ForbiddenError(f"The operator started {state.run.ticket.identifier} in a checkout of their own.")

    def _sees(self, caller: Caller, repo: str | None) -> bool:
        return caller.role is not None or repo in self._settings.config.repos


def _check_overrides(caller: Caller, fields: Mapping[str, Any], config: Config) -> None:
    """Refuse a choice of checks or base without the scope for it.

    `verify` decides what counts as proof. A base's set-up runs with the repository's secrets and the internet.
    """
    for name in ("verify", "base"):
        if name in fields:
            caller.require("tasks:override", f"Choosing `{name}`")
    if fields.get("base") and not caller.is_operator and _is_agents_branch(fields["base"], config):
        raise ForbiddenError("An agent wrote that branch, so only the operator may make it a base; use `blocked_by`.")


def _is_agents_branch(name: str, config: Config) -> bool:
    """Whether the branch has a prefix under which brevi pushes to any repository."""
    own = [config.commits.overridden(repo.commits).branch_prefix for repo in config.repos.values()]
    prefixes = [DEFAULT_BRANCH_PREFIX, config.commits.branch_prefix, *own]
    return name.casefold().startswith(tuple(prefix.casefold() for prefix in prefixes))


def _check_labels(caller: Caller, before: list[str], after: list[str]) -> None:
    """Refuse a change of the labels that choose something, without the scope for it.

    They choose which of the operator's accounts pays, at what price, and whether a plan is approved first.
    """
    if choices_of(after) != choices_of(before):
        caller.require("tasks:override", "Choosing the agent, the model or a race with a label")
    if wants_plan(before) and not wants_plan(after):
        caller.require("tasks:override", "Removing the `plan` label")
