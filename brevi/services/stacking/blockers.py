"""Letting a blocked ticket start from its blocker's green branch."""

from brevi.protocol.actors import HOST
from brevi.protocol.v1.tasks import Task
from brevi.protocol.work.runs import Run, Ticket
from brevi.rules import stacking as rules
from brevi.rules.train.cars import is_green_change
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.stacking.lines import Lines
from brevi.services.tickets.tasks import Tasks
from brevi.store.store import Store
from brevi.store.tables.runs import newest_runs_of_tickets_called


class Blockers:
    """Lifts a ticket's hold for its blockers. A tracker asks at each poll; tasks are queued from here."""

    def __init__(self, store: Store, settings: Settings, runs: Runs, tasks: Tasks, lines: Lines) -> None:
        self.waiting: set[str] = set()  # the tasks that would stack, but cannot yet
        self._store = store
        self._settings = settings
        self._runs = runs
        self._tasks = tasks
        self._lines = lines

    def lift_hold(self, ticket: Ticket) -> Ticket:
        """A held ticket as it is, or free to start on a blocker's run, or with the reason why it cannot."""
        names = rules.blockers_of(ticket) if rules.wants_stack(ticket, self._settings.config) else []
        if not names:
            return ticket
        found = [run for name in names if (run := self._run_to_start_on(ticket, name))]
        if len(found) < len(names):
            return ticket
        lines = [self._lines.line_of(run) for run in found]
        top = rules.top_of(lines)
        if any(rules.has_ticket(line, ticket.id) for line in lines):
            return ticket.replace(
                hold_reason=f"{ticket.hold_reason}. It cannot stack on a change that sits on its own."
            )
        if top is None:
            advice = "It can stack on only one branch, so all but one of them must be merged, or be in one stack."
            return ticket.replace(hold_reason=f"{ticket.hold_reason}. {advice}")
        return ticket.replace(hold_reason=None, starts_on=top.id)

    def see_task(self, task: Task) -> None:
        is_blocked = task.status == "todo" and task.blocked_by
        if is_blocked and rules.wants_stack(self._tasks.ticket(task), self._settings.config):
            self.waiting.add(task.id)
        else:
            self.waiting.discard(task.id)

    def find_waiting(self) -> None:
        """Go through all tasks to do, after a start or a change of the settings."""
        for task in self._tasks.todo.values():
            self.see_task(task)

    def queue_tasks(self) -> None:
        """Queue each waiting task that can start now, oldest first."""
        tasks = [self._tasks.get(task_id) for task_id in self.waiting]
        for task in sorted(tasks, key=lambda task: task.created_at):
            self._tasks.queue_if_ready(task, HOST)

    def _run_to_start_on(self, ticket: Ticket, blocker: str) -> Run | None:
        """The blocker's run, if that has a green branch in the ticket's repository, for the same base."""
        called = newest_runs_of_tickets_called(self._store, blocker)
        states = [self._runs.get_if_readable(run_id) for run_id, repo in called if repo == ticket.repo]
        named = next((state for state in states if state and state.run.ticket.source == ticket.source), None)
        state = self._lines.newest(named.run.ticket.id) if named else None
        task = self._tasks.find(ticket.id) if ticket.source == "task" else None
        if state is None or state.notes.order.checkout or state.notes.order.base != (task.base if task else None):
            return None
        # A run that is queued already does not leave the queue just because its parent is being followed up.
        queued = self._runs.of_ticket(ticket.id)
        is_its_parent = queued is not None and queued.run.stacked_on == state.id
        is_fit = is_its_parent or is_green_change(state.run)
        return state.run if is_fit and not self._lines.ending_of(state.run) else None
