"""Keeping a split run and its sub-tasks in step.

All of it happens in the transaction of its cause. So a kill leaves an approval with all of its tasks, or neither.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from brevi.protocol.actors import HOST, Actor
from brevi.protocol.errors import BreviError
from brevi.protocol.v1.tasks import Task, TaskPatch
from brevi.protocol.work.runs import Run
from brevi.protocol.work.splitting import ChecklistItem
from brevi.rules import splitting
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.services.pulls.deliveries import Deliveries
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.tickets.tasks import Tasks


class SubTasks:
    """Creates an approved plan's sub-tasks, passes on what is done to their run, and keeps that run's checklist."""

    def __init__(self, runs: Runs, history: History, tasks: Tasks, deliveries: Deliveries) -> None:
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._deliveries = deliveries
        self._is_changing_tasks = False

    def see_change(self, change: Change) -> None:
        run = change.after.run
        if run.ticket.part_of:
            if change.has_new_stage or isinstance(change.event, events.PullChanged):
                self._follow(run.ticket.part_of.run_id)
        elif run.plan and run.is_split:
            self._see_split_run(change)

    def see_task(self, task: Task, _change: str) -> None:
        if task.split_run_id:
            self._follow(task.split_run_id)

    def _see_split_run(self, change: Change) -> None:
        """Carry out what a change to the ticket's own run means for its sub-tasks."""
        state = change.after
        assert change.before
        if isinstance(change.event, events.Approve):
            self._create(state, change.by)
        elif isinstance(change.event, events.Steer):
            self._pass_on(state.run, change.event.text, change.by)
        elif isinstance(change.event, events.Cancel):
            self._cancel(state.run, change.by)
        elif isinstance(change.event, events.Retry):
            self._follow(state.id)
        elif isinstance(change.event, events.SubTasksChanged):
            self._link_pulls(change.before.run, state.run)
            if change.has_finished and state.stage == "completed" and state.run.ticket.source == "task":
                self._tasks.mark_landed(state.run.ticket.id)

    def _create(self, parent: RunState, by: Actor) -> None:
        """Add a task for each sub-task of the plan that was just approved."""
        run = parent.run
        tasks: list[Task] = []
        with self._changing_tasks():
            for number, sub_task in enumerate(run.sub_tasks, 1):
                blockers = [tasks[other - 1] for other in splitting.blockers_of(run.sub_tasks, number)]
                request = splitting.new_task(run, parent.notes.order, sub_task, blockers)
                tasks.append(self._tasks.create_sub_task(request, run, by))
        self._history.note(run.id, f"It is split into {', '.join(task.id for task in tasks)}.")
        self._show(run, tasks, cancelled=set())

    def _pass_on(self, parent: Run, text: str, by: Actor) -> None:
        """Steer the sub-tasks that are at work. One that waits for a person would take this for its answer."""
        for item in parent.checklist or ():
            state = self._runs.of_ticket(item.task_id)
            if state and state.stage != "asking":
                try:
                    self._runs.apply(state.id, events.Steer(text), by)
                except BreviError as error:
                    self._history.note(parent.id, f"That was not passed on to {item.task_id}. {error}")
            elif item.state not in ("held", *splitting.SETTLED):
                self._history.note(parent.id, f"{item.task_id} is not at work, so tell it that yourself.")

    def _cancel(self, parent: Run, by: Actor) -> None:
        """Cancel the open sub-tasks, the last first, or closing one would start those that wait for it."""
        with self._changing_tasks():
            for task_id in reversed(_cancelled_in(parent)):
                if not self._tasks.is_closed(task_id):
                    self._tasks.update(task_id, TaskPatch(status="cancelled"), by)

    def _take_up_again(self, parent: Run) -> None:
        """After a retry, reopen the sub-tasks that were cancelled: in order, and only once all their runs are over."""
        task_ids = [task_id for task_id in _cancelled_in(parent) if self._tasks.get(task_id).status == "cancelled"]
        if any(map(self._runs.of_ticket, task_ids)):
            return
        with self._changing_tasks():
            for task_id in task_ids:
                self._tasks.update(task_id, TaskPatch(status="todo"), HOST)

    def _follow(self, run_id: str) -> None:
        """Start the sub-tasks that can start now, and bring the run's checklist up to date."""
        parent = None if self._is_changing_tasks else self._runs.get_if_readable(run_id)
        if parent is None or parent.stage == "completed" or not parent.run.checklist:
            return
        if parent.stage == "split":
            self._take_up_again(parent.run)
            with self._changing_tasks():
                for item in parent.run.checklist:
                    if item.state == "held":
                        self._tasks.queue_if_ready(self._tasks.get(item.task_id), HOST)
        tasks = [self._tasks.get(item.task_id) for item in parent.run.checklist]
        self._show(parent.run, tasks, cancelled=set(_cancelled_in(parent.run)))

    def _show(self, parent: Run, tasks: list[Task], cancelled: set[str]) -> None:
        """Give the run the checklist of these tasks."""
        numbers = {task.id: number for number, task in enumerate(tasks, 1)}
        items: list[ChecklistItem] = []
        for task in tasks:
            state = self._runs.of_ticket(task.id) or self._tasks.newest_run(task)
            waits_for = [numbers[name] for name in self._tasks.open_blockers(task) if name in numbers]
            run = state.run if state else None
            items.append(splitting.checklist_item(task, run, waits_for, was_cancelled=task.id in cancelled))
        self._runs.apply(parent.id, events.SubTasksChanged(tuple(items)), HOST)

    def _link_pulls(self, before: Run, after: Run) -> None:
        """Once a sub-task has a new pull request, have the others' link to it."""
        known = {item.pr_url for item in before.checklist or ()}
        linked = [item for item in after.checklist or () if item.pr_url]
        new = {item.pr_url for item in linked} - known
        for item in linked:
            if item.run_id and new - {item.pr_url}:
                self._deliveries.write_again(item.run_id)

    @contextmanager
    def _changing_tasks(self) -> Iterator[None]:
        """Within the block, tasks' changes are not followed, so that no checklist shows a step half taken."""
        self._is_changing_tasks = True
        try:
            yield
        finally:
            self._is_changing_tasks = False


def _cancelled_in(parent: Run) -> list[str]:
    """The ids of the sub-tasks that were cancelled with this run, in order."""
    return [item.task_id for item in parent.checklist or () if item.state == "cancelled"]
