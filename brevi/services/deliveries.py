"""What remains for the host once a worker is done with a run."""

from brevi.rules.run_states import Outcome
from brevi.services.runs import Runs
from brevi.store.runs import RunRecord


class Deliveries:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def conclude(self, record: RunRecord, outcome: Outcome) -> None:
        self._runs.finish(record, outcome)
