"""Built-in tasks: the ticket source that needs no account."""

from collections.abc import Callable, Sequence
from typing import Any

from brevi.protocol.actors import HOST, OPERATOR, Actor
from brevi.protocol.errors import ConflictError, InvalidError, NotFoundError
from brevi.protocol.management.people import PERSON_PREFIX
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.tasks import NewTask, RunOrder, Task, TaskPatch, TaskStatus
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Run, Ticket
from brevi.rules import splitting
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunNotes, RunState, has_not_started
from brevi.rules.lifecycle.tasks import STATES, after_run
from brevi.rules.scheduling.labels import choices_of
from brevi.rules.scheduling.routing import repo_key
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.tasks import TASKS, load_task, newest_tasks
from brevi.system.clock import timestamp
from brevi.system.ids import random_letters
from brevi.system.reactions import Reactions

_ORDER_FIELDS = {"repo", "base", "verify"}  # a run keeps these from when it was queued


class Tasks:
    """The one writer of tasks. It queues a run for each that is ready, and moves each along with its run."""

    def __init__(self, store: Store, settings: Settings, runs: Runs) -> None:
        self.todo = {task.id: task for task in reversed(newest_tasks(store, "todo"))}
        self.with_blockers = {task.id: task for task in self.todo.values() if task.blocked_by}  # few of a long queue
        self.reactions = Reactions[[Task, str]]()  # with "created", "updated" or its new status
        # Given each held ticket, of a tracker too. One that can start from its blocker's branch comes back free.
        self.lift_hold: Callable[[Ticket], Ticket] = lambda ticket: ticket
        self._store = store
        self._settings = settings
        self._runs = runs

    def find(self, task_id: str) -> Task | None:
        return self.todo.get(task_id) or load_task(self._store, task_id.upper())

    def get(self, task_id: str) -> Task:
        if task := self.find(task_id):
            return task
        raise NotFoundError(f"There is no task {task_id}; `brevi task list` shows them.")

    def in_review(self, limit: int) -> list[Task]:
        return newest_tasks(self._store, "in_review", limit)

    def create(self, request: NewTask, by: Actor) -> Task:
        """Add a task, and queue it unless it is blocked."""
        _check_labels(request.labels)
        checked = {
            "repo": repo_key(self._settings.config, request.repo),
            "blocked_by": self._checked_blockers(None, request.blocked_by),
        }
        task = self._add(request.model_copy(update=checked), by.id)
        self.queue_if_ready(task, by)
        return task

    def create_sub_task(self, request: NewTask, parent: Run, by: Actor) -> Task:
        """Add a task for a part of the run's plan. Its repository may have left the settings, and then it waits."""
        task = self._add(request, by.id, parent.id)
        self.queue_if_ready(task, by)
        return task

    def create_and_queue(self, request: NewTask, order: RunOrder, by: Actor = OPERATOR) -> RunState:
        """Add a task and queue it with this order. Only the operator may choose one, since it can name any checkout."""
        task = self._add(request, by.id)
        return self._runs.create(self.ticket(task), RunNotes(order=order), by)

    def update(self, task_id: str, patch: TaskPatch, by: Actor) -> Task:
        """Edit or move a task. Its run is edited, cancelled or queued afresh to match."""
        task = self.get(task_id)
        changes = self._checked_changes(task, patch)
        status = changes.pop("status", None)
        task = task.model_copy(update=changes)
        self._save(task, status=status)
        state = self._runs.of_ticket(task.id)
        if state and (task.status == "blocked" or STATES[task.status].is_closed):
            self._runs.apply(state.id, events.Cancel(), by)
        elif state and state.stage == "asking" and state.run.question:
            self._runs.apply(state.id, events.TicketEdited(self.ticket(task)), by)
        elif state and has_not_started(state):
            self._runs.apply(state.id, events.TicketEdited(self.ticket(task)), by)
            if self._is_held(task) or changes.keys() & _ORDER_FIELDS:
                self._runs.apply(state.id, events.Cancel(keeps_task_ready=True), by)
        self.queue_if_ready(task, by)
        self._release_dependents(task)
        return task

    def see_change(self, change: Change) -> None:
        """Move a task along with its run."""
        run = change.after.run
        if run.ticket.source != "task" or not change.has_new_status:
            return
        if isinstance(change.event, events.Cancel) and change.event.keeps_task_ready:
            return
        if task := self.find(run.ticket.id):
            status = after_run(task.status, run.status, has_begun_anew=change.has_begun_anew)
            if status != task.status or run.id != task.run_id:
                task.run_id = run.id
                self._save(task, status=status)

    def is_closed(self, task_id: str) -> bool:
        task = self.find(task_id)
        return task is not None and STATES[task.status].is_closed

    def mark_landed(self, task_id: str) -> None:
        """Close a task whose change is in the base, and queue those that waited for it."""
        task = self.find(task_id)
        if task and STATES[task.status].can_land:
            self._save(task, status="done")
            self._release_dependents(task)

    def queue(self, task: Task, by: Actor) -> RunState:
        """Give the task a new run. One that came from `brevi run` keeps its checkout."""
        order = order_of(task)
        newest = self.newest_run(task)
        if newest and newest.notes.order.checkout:
            order = newest.notes.order
        return self._runs.create(self.ticket(task), RunNotes(order=order), by)

    def ticket(self, task: Task) -> Ticket:
        """The task as the ticket that its run carries."""
        blockers = self.open_blockers(task)
        ticket = Ticket(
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
            owner=_owner_of(task),
        )
        if task.split_run_id and (parent := self._runs.get_if_readable(task.split_run_id)):
            ticket = splitting.as_part_of(ticket, parent.run)
        return self.lift_hold(ticket) if blockers else ticket

    def _add(self, request: NewTask, created_by: str | None, split_run_id: str | None = None) -> Task:
        task_id = _new_id()
        while self.find(task_id):
            task_id = _new_id()
        now = timestamp()
        task = Task(
            **dict(request),
            id=task_id,
            created_by=created_by,
            created_at=now,
            updated_at=now,
            split_run_id=split_run_id,
        )
        self._save(task, is_new=True)
        return task

    def _checked_changes(self, task: Task, patch: TaskPatch) -> dict[str, Any]:
        """The fields that the patch changes. Raises a BreviError if one of them may not change now."""
        patch = patch.model_copy()
        if patch.repo not in (None, task.repo):
            patch.repo = repo_key(self._settings.config, patch.repo)
        if patch.blocked_by is not None:
            patch.blocked_by = self._checked_blockers(task.id, patch.blocked_by)
        changes = patch.changes_to(task)
        _check_labels(changes.get("labels", ()))
        if "status" in changes:
            self._check_move(task, changes["status"])
        if changes.keys() & _ORDER_FIELDS and (newest := self.newest_run(task)):
            _check_reorder(task, newest, moves_repo="repo" in changes)
        return changes

    def newest_run(self, task: Task) -> RunState | None:
        """The task's newest run. None if it has had none, or if that is damaged, so that it can still get another."""
        return self._runs.get_if_readable(task.run_id) if task.run_id else None

    def _check_move(self, task: Task, status: TaskStatus) -> None:
        moves = STATES[task.status].moves
        if status not in moves:
            message = f"Task {task.id} is {task.status}, so it can only become {', '.join(moves)}."
            raise ProblemError("invalid_transition", message, legal_transitions=moves)
        if status == "todo" and (state := self._runs.of_ticket(task.id)):
            raise ConflictError(f"The run {state.id} of task {task.id} is still ending; try again in a moment.")

    def _checked_blockers(self, task_id: str | None, names: list[str]) -> list[str]:
        """The blockers' ids, each once. Raises a BreviError for an unknown one, or for a cycle."""
        if unknown := [name for name in names if not self.find(name)]:
            raise InvalidError(f"There is no task {unknown[0]} to wait for; `brevi task list` shows them.")
        blockers = [*dict.fromkeys(name.upper() for name in names)]
        seen = set(blockers)
        frontier = [*blockers]
        while frontier:
            further = set(self.get(frontier.pop()).blocked_by) - seen
            seen |= further
            frontier += further
        if task_id in seen:
            message = f"Task {task_id} would end up waiting for itself; remove one of the blockers."
            raise ProblemError("blocker_cycle", message)
        return blockers

    def open_blockers(self, task: Task) -> list[str]:
        return [name for name in task.blocked_by if not self.is_closed(name) and not self._can_build_on(task, name)]

    def _can_build_on(self, task: Task, blocker_id: str) -> bool:
        """Is the blocker a green sub-task of the same ticket in another repository? Its merge is not waited for."""
        blocker = self.find(blocker_id) if task.split_run_id else None
        if blocker is None or blocker.split_run_id != task.split_run_id or blocker.repo == task.repo:
            return False
        state = self.newest_run(blocker) if blocker.status == "in_review" else None
        return state is not None and splitting.is_ready_to_build_on(state.run)

    def _is_held(self, task: Task) -> bool:
        return bool(self.open_blockers(task)) and self.ticket(task).hold_reason is not None

    def queue_if_ready(self, task: Task, by: Actor) -> None:
        if task.status == "todo" and not self._runs.of_ticket(task.id) and not self._is_held(task):
            self.queue(task, by)

    def _release_dependents(self, task: Task) -> None:
        """Queue the tasks whose last open blocker was this one, if it is closed."""
        if STATES[task.status].is_closed:
            for waiting in [other for other in self.with_blockers.values() if task.id in other.blocked_by]:
                self.queue_if_ready(waiting, HOST)

    def _save(self, task: Task, *, status: TaskStatus | None = None, is_new: bool = False) -> None:
        """Stage the task as its next version, in `status` if one is given, and tell the reactions."""
        change = "created" if is_new else "updated"
        if status and status != task.status:
            task.status = status
            change = status
        task.updated_at = timestamp()
        task.version += 1
        self._store.put(TASKS, task.id, task)
        if task.status == "todo":
            self.todo[task.id] = task
        else:
            self.todo.pop(task.id, None)
        if task.status == "todo" and task.blocked_by:
            self.with_blockers[task.id] = task
        else:
            self.with_blockers.pop(task.id, None)
        self.reactions.tell(task, change)


def order_of(task: Task) -> RunOrder:
    """What the task chooses for its run."""
    if task.base is None and task.verify is None:
        return RunOrder()
    return RunOrder(base=task.base, recipe=Recipe(verify=task.verify))


def _owner_of(task: Task) -> Owner | None:
    """Who filed it. A token that is nobody's files for the operator, who made it."""
    return Owner(person_id=task.created_by) if (task.created_by or "").startswith(PERSON_PREFIX) else None


def _new_id() -> str:
    return f"T-{random_letters(6).upper()}"


def _check_labels(labels: Sequence[str]) -> None:
    """Refuse labels with which the task would stay in the queue for good."""
    if problem := choices_of(labels).problem:
        raise InvalidError(f"labels: {problem}")


def _check_reorder(task: Task, newest: RunState, *, moves_repo: bool) -> None:
    """Raise ConflictError if the task's newest run has fixed its repository, base and checks."""
    run = newest.run
    if newest.notes.order.checkout:
        raise ConflictError(f"`brevi run` chose the repository, base and checks of task {task.id}; start a new task.")
    if not newest.is_finished and not has_not_started(newest):
        raise ConflictError(f"The run of task {task.id} has started, so its repository, base and checks are fixed.")
    if moves_repo and (run.attempts or run.pr_url):
        raise ConflictError(f"Task {task.id} has already run in {task.repo}; add a new task for another repository.")
