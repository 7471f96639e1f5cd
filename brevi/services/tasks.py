"""Built-in tasks: the ticket source that needs no account."""

from collections.abc import Callable

from brevi.protocol.config import Recipe
from brevi.protocol.errors import ConflictError, InvalidError, NotFoundError
from brevi.protocol.runs import Ticket
from brevi.protocol.tasks import NewTask, RunOrder, Task, TaskPatch, TaskStatus
from brevi.rules.task_states import AFTER_RUN, CLOSED, MOVES
from brevi.services.controls import Controls
from brevi.services.runs import Runs, random_letters
from brevi.services.settings import Settings
from brevi.store.runs import Brief, RunRecord
from brevi.store.store import Store
from brevi.store.tasks import TASKS, load_task, newest_tasks
from brevi.system.clock import timestamp


class Tasks:
    def __init__(self, store: Store, settings: Settings, runs: Runs, controls: Controls) -> None:
        self.todo = {task.id: task for _, task in reversed(newest_tasks(store, "todo"))}
        self.on_change: list[Callable[[], None]] = []
        self._store = store
        self._settings = settings
        self._runs = runs
        self._controls = controls
        runs.on_status.append(self._follow_run)

    def find(self, task_id: str) -> Task | None:
        return self.todo.get(task_id) or load_task(self._store, task_id.upper())

    def get(self, task_id: str) -> Task:
        if task := self.find(task_id):
            return task
        raise NotFoundError(f"There is no task {task_id}; `brevi task list` shows them.")

    async def page(self, status: TaskStatus | None, before: int | None, limit: int) -> list[tuple[int, Task]]:
        await self._store.caught_up()
        return newest_tasks(self._store, status, before=before, limit=limit)

    def in_review(self, limit: int) -> list[Task]:
        return [task for _, task in newest_tasks(self._store, "in_review", limit=limit)]

    def create(self, request: NewTask) -> Task:
        task = self._new(request.model_copy(update={"repo": self._repo_key(request.repo)}))
        task.blocked_by = self._checked_blockers(task.id, task.blocked_by)
        self._save(task)
        self._queue_if_ready(task)
        return task

    def create_and_queue(self, request: NewTask, order: RunOrder) -> RunRecord:
        """For the operator alone, who may name any checkout."""
        task = self._new(request)
        self._save(task)
        return self._runs.create(self.ticket(task), Brief(order=order))

    def update(self, task_id: str, patch: TaskPatch) -> Task:
        task = self.get(task_id)
        changes = patch.model_dump(exclude_none=True)
        if patch.status not in (None, task.status, *MOVES[task.status]):
            allowed = ", ".join(MOVES[task.status])
            raise ConflictError(f"Task {task.id} is {task.status}, so it can only become {allowed}.")
        if patch.blocked_by is not None:
            changes["blocked_by"] = self._checked_blockers(task.id, patch.blocked_by)
        record = self._runs.of_ticket(task.id)
        if record and patch.status == "todo" != task.status:
            raise ConflictError(f"The run {record.run.id} of task {task.id} is still ending; try again in a moment.")
        task = task.model_copy(update=changes)
        self._save(task)
        if record is None:
            self._queue_if_ready(task)
        elif task.status in ("blocked", *CLOSED):
            self._controls.cancel(record)
        elif record.run.status == "queued" and self._open_blockers(task):
            self._controls.cancel(record)
            self._save(self.get(task.id), status="todo")
        else:
            self._controls.revise(record, self.ticket(task))
        self._release_dependents(task)
        return self.get(task.id)

    def is_closed(self, task_id: str) -> bool:
        return bool((task := self.find(task_id)) and task.status in CLOSED)

    def mark_landed(self, task_id: str) -> None:
        if (task := self.get(task_id)).status in ("in_review", "blocked"):
            self._save(task, status="done")
            self._release_dependents(task)

    def queue(self, task: Task) -> RunRecord:
        order = RunOrder(base=task.base, recipe=Recipe(verify=task.verify))
        if task.run_id and (earlier := self._runs.get(task.run_id).brief.order).checkout:
            order = earlier
        return self._runs.create(self.ticket(task), Brief(order=order))

    def ticket(self, task: Task) -> Ticket:
        blockers = self._open_blockers(task)
        return Ticket(
            id=task.id,
            identifier=task.id,
            title=task.title,
            description=task.description,
            labels=task.labels,
            state=task.status,
            repo=task.repo,
            updated_at=task.updated_at,
            priority=task.priority,
            created_at=task.created_at,
            hold_reason=f"Waiting on {', '.join(blockers)}" if blockers else None,
        )

    def _new(self, request: NewTask) -> Task:
        while self.find(task_id := f"T-{random_letters(6).upper()}"):
            pass
        now = timestamp()
        return Task(**dict(request), id=task_id, status="todo", created_at=now, updated_at=now)

    def _repo_key(self, name: str | None) -> str:
        keys = [*self._settings.config.repos]
        matches = [key for key in keys if name is None or key.casefold() == name.casefold()]
        if len(matches) == 1:
            return matches[0]
        if not keys:
            raise InvalidError("No repository is configured; add one under `repos` in config.json, or use `brevi run`.")
        problem = "Say which repository" if name is None else f"There is no repository {name!r}"
        raise InvalidError(f"{problem}; choose one of {', '.join(keys)}.")

    def _checked_blockers(self, task_id: str, names: list[str]) -> list[str]:
        if unknown := [name for name in names if not self.find(name)]:
            raise InvalidError(f"There is no task {unknown[0]} to wait for; `brevi task list` shows them.")
        blockers = [*dict.fromkeys(name.upper() for name in names)]
        seen, frontier = set(blockers), [*blockers]
        while frontier:
            further = set(self.get(frontier.pop()).blocked_by) - seen
            seen |= further
            frontier += further
        if task_id in seen:
            raise InvalidError(f"Task {task_id} would end up waiting for itself; remove one of the blockers.")
        return blockers

    def _open_blockers(self, task: Task) -> list[str]:
        return [name for name in task.blocked_by if self.get(name).status not in CLOSED]

    def _queue_if_ready(self, task: Task) -> None:
        if task.status == "todo" and not self._runs.of_ticket(task.id) and not self._open_blockers(task):
            self.queue(task)

    def _release_dependents(self, task: Task) -> None:
        if task.status in CLOSED:
            for waiting in [other for other in self.todo.values() if task.id in other.blocked_by]:
                self._queue_if_ready(waiting)

    def _follow_run(self, record: RunRecord) -> None:
        run = record.run
        if run.ticket.source != "task" or not (task := self.find(run.ticket.id)):
            return
        # What a person closed stays closed while its run winds down. A retry opens it again.
        status = task.status if task.status in CLOSED and run.status != "queued" else AFTER_RUN[run.status]
        if (status, run.id) != (task.status, task.run_id):
            task.run_id = run.id
            self._save(task, status=status)

    def _save(self, task: Task, *, status: TaskStatus | None = None) -> None:
        task.status, task.updated_at = status or task.status, timestamp()
        self._store.put(TASKS, task.id, task)
        if task.status == "todo":
            self.todo[task.id] = task
        else:
            self.todo.pop(task.id, None)
        for callback in self.on_change:
            callback()
