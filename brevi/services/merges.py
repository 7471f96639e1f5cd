"""What follows the end of a pull request."""

from brevi.rules import approvals
from brevi.rules.run_states import FINISHED
from brevi.services.calendar import Calendar
from brevi.services.controls import Controls
from brevi.services.history import History
from brevi.services.pull_requests import PullRequests
from brevi.services.runs import Runs
from brevi.services.steering import Steering
from brevi.services.tasks import Tasks
from brevi.services.ticket_updates import TicketUpdates
from brevi.store.retained import retain
from brevi.store.runs import RunRecord
from brevi.store.store import Store


class Merges:
    def __init__(
        self,
        store: Store,
        runs: Runs,
        history: History,
        tasks: Tasks,
        controls: Controls,
        steering: Steering,
        ticket_updates: TicketUpdates,
        requests: PullRequests,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._controls = controls
        self._steering = steering
        self._ticket_updates = ticket_updates
        self._calendar = calendar
        requests.on_end.append(self._see_end)
        runs.on_status.append(self._land)  # for a run that was at work when the merge came

    def _see_end(self, record: RunRecord) -> None:
        run, brief = record.run, record.brief
        if run.status in FINISHED:
            self._land(record)
            self._runs.save(record)
        elif run.awaiting == "change":
            self._settle_approval(record)
        elif brief.follow_up and not brief.outcome:
            self._history.note(record, f"Its pull request was {run.pr_state}, so the follow-up is cancelled.")
            self._controls.cancel(record)

    def _settle_approval(self, record: RunRecord) -> None:
        """Whoever merges or closes the pull request has answered the run's question."""
        run = record.run
        if run.pr_state == "merged" and not approvals.is_held_back(run):
            self._steering.approve(record, by="the merge of its pull request")
        else:
            self._history.note(record, f"Its pull request was {run.pr_state}, so the run is cancelled.")
            self._controls.cancel(record)

    def _land(self, record: RunRecord) -> None:
        run, sandbox = record.run, record.run.sandbox
        if run.pr_state != "merged" or run.status not in FINISHED:
            return
        if sandbox.retained_until and sandbox.worker_id:
            sandbox.retained_until = self._calendar.stamp()  # retention frees it, once no terminal is open
            retain(self._store, run.id, sandbox.worker_id, sandbox.retained_until)
        if run.ticket.source != "task":
            self._ticket_updates.see_merge(record)
        elif self._tasks.find(run.ticket.id):
            self._tasks.mark_landed(run.ticket.id)
