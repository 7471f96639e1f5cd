"""Starting errands. An errand is a run in all that takes a worker, a lease or money, and in nothing else."""

from brevi.protocol.errands import ERRAND_PREFIX
from brevi.protocol.runs import Ticket
from brevi.protocol.tasks import RunRequest
from brevi.services.controls import Controls
from brevi.services.dispatcher import Dispatcher
from brevi.services.runs import Runs, random_letters
from brevi.store.runs import Brief, RunRecord
from brevi.system.clock import timestamp


class Errands:
    def __init__(self, runs: Runs, dispatcher: Dispatcher, controls: Controls) -> None:
        self._runs = runs
        self._dispatcher = dispatcher
        self._controls = controls

    def restore(self) -> None:
        """Whoever asked for an errand has lost it with the last host, and no list would show it to anyone else."""
        for record in [*self._runs.unfinished.values()]:
            if record.run.errand:
                self._controls.cancel(record)

    def start(self, request: RunRequest, repo_key: str) -> RunRecord:
        name = ERRAND_PREFIX + random_letters(8)
        ticket = Ticket(
            id=name,
            identifier=name,
            title=request.title,
            description=request.description,
            repo=repo_key,
            updated_at=timestamp(),
            priority=1,  # someone is waiting for the answer
        )
        record = self._runs.create(ticket, Brief(order=request.order, stays_shown=True))
        self._dispatcher.request(record, request.credentials)
        return record
