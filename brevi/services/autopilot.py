"""Carrying each pull request to mergeable without being asked."""

from brevi.protocol.follow_ups import Autopilot as State
from brevi.services.runs import Runs
from brevi.store.runs import RunRecord


class Autopilot:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def switch(self, record: RunRecord, enabled: bool) -> None:
        state = record.run.autopilot = record.run.autopilot or State()
        state.enabled, state.gave_up = enabled, None
        self._runs.save(record)
