"""The `tasks` table."""

from brevi.protocol.tasks import Task, TaskStatus
from brevi.store.store import Store, Table

TASKS = Table[Task](
    upsert="""
        INSERT INTO tasks (id, status, body) VALUES (?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET status = excluded.status, body = excluded.body
    """,
    to_row=lambda task: (task.id, task.status, task.model_dump_json()),
)


def load_task(store: Store, task_id: str) -> Task | None:
    stored = (Task.model_validate_json(body) for (body,) in store.query("SELECT body FROM tasks WHERE id = ?", task_id))
    return store.staged(TASKS, task_id) or next(stored, None)


def newest_tasks(store: Store, status: TaskStatus, limit: int = -1) -> list[Task]:
    """As committed."""
    rows = store.query("SELECT body FROM tasks WHERE status = ? ORDER BY position DESC LIMIT ?", status, limit)
    return [Task.model_validate_json(body) for (body,) in rows]
