"""What an operator can do to a run."""

import trio

from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import ConflictError
from brevi.protocol.runs import Ticket
from brevi.rules import run_states
from brevi.services.deliveries import Deliveries
from brevi.services.dispatcher import Dispatcher
from brevi.services.holds import Holds
from brevi.services.leases import Leases
from brevi.services.runs import Runs
from brevi.store.runs import RunRecord
from brevi.system.wakeup import Wakeup

CANCEL_PATIENCE_SECONDS = 3


class Controls:
    def __init__(
        self, runs: Runs, leases: Leases, dispatcher: Dispatcher, holds: Holds, deliveries: Deliveries
    ) -> None:
        self._runs = runs
        self._leases = leases
        self._dispatcher = dispatcher
        self._holds = holds
        self._deliveries = deliveries
        self._status_changed = Wakeup()
        runs.on_status.append(lambda _record: self._status_changed.notify())
        runs.on_errand_status.append(lambda _record: self._status_changed.notify())

    def cancel(self, record: RunRecord) -> None:
        """A leased run ends when its worker says so, with whichever outcome came first."""
        record.brief.steering_offered = len(record.brief.steering)  # or late steering would start it again
        if lease := self._leases.of_run(record.run.id):
            self._runs.save(record)
            self._leases.cancel(lease)
        elif record.run.status not in run_states.FINISHED:
            self._deliveries.conclude(record, "cancelled")

    async def cancel_and_wait(self, record: RunRecord) -> None:
        self.cancel(record)
        with trio.move_on_after(CANCEL_PATIENCE_SECONDS):
            await self._status_changed.until(lambda: record.run.status in run_states.FINISHED)

    def retry(self, record: RunRecord, credentials: AgentCredentials | None) -> None:
        run = record.run
        # Such a run was left by a `brevi run` whose host died, and this is how to take it up again.
        is_stranded = self._dispatcher.only_requested and run.id in self._runs.unfinished
        if run.status == "failed" and run.error_code == "pull-request":
            self._runs.reopen_delivery(record)
            self._deliveries.conclude(record, "completed")
        elif run.status in run_states.RETRYABLE:
            self._runs.reopen(record)
        elif not is_stranded:
            raise ConflictError(
                f"Run {run.id} is {run.status}; only a failed, cancelled or waiting run can be retried."
            )
        record.brief.restarts = 0
        self._holds.release(run.ticket.repo or "")
        self._dispatcher.request(record, credentials)

    def revise(self, record: RunRecord, ticket: Ticket) -> bool:
        """A run that has not started takes up edits to its ticket. False if it is too late."""
        if record.run.status != "queued" or run_states.open_attempt(record.run):
            return False
        record.run.ticket = ticket
        self._runs.save(record)
        self._dispatcher.refresh(record)
        return True
