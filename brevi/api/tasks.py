"""/api/v1/tasks"""

from typing import get_args

from quart import Blueprint, Response, request

from brevi.api.http import answer, number_argument, read_body
from brevi.protocol.errors import InvalidError
from brevi.protocol.tasks import NewTask, Task, TaskPatch, TaskStatus
from brevi.services.assembly import Services

DEFAULT_PAGE, MAX_PAGE = 25, 200
STATUSES: dict[str, TaskStatus] = {status: status for status in get_args(TaskStatus)}


def task_routes(services: Services) -> Blueprint:
    routes = Blueprint("tasks", __name__, url_prefix="/api/v1/tasks")

    async def answer_saved(task: Task, status: int) -> Response:
        await services.store.committed()
        return answer(task.model_dump(), status)

    @routes.get("")
    async def list_tasks() -> Response:
        status = request.args.get("status", "")
        if status and status not in STATUSES:
            raise InvalidError(f"status: must be one of {', '.join(STATUSES)}")
        limit = min(number_argument("limit") or DEFAULT_PAGE, MAX_PAGE)
        rows = await services.tasks.page(STATUSES.get(status), number_argument("cursor"), limit + 1)
        cursor = str(rows[limit - 1][0]) if len(rows) > limit else None
        return answer({"items": [task for _, task in rows[:limit]], "has_more": bool(cursor), "next_cursor": cursor})

    @routes.post("")
    async def create_task() -> Response:
        return await answer_saved(services.tasks.create(await read_body(NewTask)), 201)

    @routes.get("/<task_id>")
    async def get_task(task_id: str) -> Response:
        return answer(services.tasks.get(task_id).model_dump())

    @routes.patch("/<task_id>")
    async def update_task(task_id: str) -> Response:
        return await answer_saved(services.tasks.update(task_id, await read_body(TaskPatch)), 200)

    return routes
