"""The `tasks` table."""

from brevi.protocol.v1.tasks import Task, TaskStatus
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body

TASKS = Table[Task](
    upsert="""
        INSERT INTO tasks (id, status, body) VALUES (?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET status = excluded.status, body = excluded.body
    """,
    to_row=lambda task: (task.id, task.status, task.model_dump_json()),
)


def load_task(store: Store, task_id: str) -> Task | None:
    """The task, with any staged change. None if there is none, or if its row is damaged."""
    if staged := store.staged(TASKS, task_id):
        return staged
    rows = store.query("SELECT body FROM tasks WHERE id = ?", task_id)
    return read_body(Task, rows[0][0], f"task {task_id}") if rows else None


def newest_tasks(store: Store, status: TaskStatus, limit: int = -1) -> list[Task]:
    """The committed tasks of this status, newest first, without any that are damaged."""
    rows = store.query("SELECT id, body FROM tasks WHERE status = ? ORDER BY position DESC LIMIT ?", status, limit)
    tasks = (read_body(Task, body, f"task {task_id}") for task_id, body in rows)
    return [task for task in tasks if task]
