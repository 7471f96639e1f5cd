"""/api/v1/tasks"""

from brevi.api.v1.paging import DeltaQuery, EntityPage, View, stored_page
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.tasks import NewTask, Task, TaskPatch, TaskStatus
from brevi.store.tables.pages import TASK_LISTING, filtered_page


class TaskQuery(DeltaQuery):
    """The query of the list of tasks."""

    status: TaskStatus | None = None


@route("GET", "/tasks", "tasks:read")
async def list_tasks(call: ApiCall, query: TaskQuery) -> EntityPage[Task]:
    """List tasks, newest first."""
    wanted = query.filter(call, query.status)
    rows = filtered_page(call.core.store, TASK_LISTING, wanted, query.position("tasks"), query.limit)
    return stored_page("tasks", rows, Task.model_validate_json)


@route("POST", "/tasks", "tasks:write", status=201, action="add a task")
async def create_task(call: ApiCall, query: View, body: NewTask) -> Task:
    """Create a task, and queue its run unless it is blocked.

    `base`, `verify` and the labels `agent:`, `model:` and `race:` also need the scope tasks:override.
    """
    call.api.permissions.check_new_task(call.caller, body)
    return call.core.tasks.create(body, call.caller.actor)


@route("GET", "/tasks/{task_id}", "tasks:read")
async def get_task(call: ApiCall, query: View, task_id: str) -> Task:
    """Read a task."""
    return call.api.permissions.task(call.caller, task_id)


@route("PATCH", "/tasks/{task_id}", "tasks:write", has_precondition=True, action="edit a task")
async def update_task(call: ApiCall, query: View, body: TaskPatch, task_id: str) -> Task:
    """Change a task.

    A run that has not started takes up the change. Blocking or closing the task cancels its run.
    """
    task = call.api.permissions.task(call.caller, task_id)
    call.api.permissions.check_patch(call.caller, task, body)
    call.require_unchanged(task)
    return call.core.tasks.update(task.id, body, call.caller.actor)
