"""What the host does about workers that say they can take no work."""

from brevi.protocol.actors import HOST
from brevi.protocol.management.usage import AlertCause
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.services.feeds.alerts import Alerts
from brevi.services.fleet.roster import Roster
from brevi.services.runs.writer import Runs


class UnfitWorkers:
    """Raises one alert for each, and fails the runs that a person at a terminal would wait for in vain."""

    def __init__(self, roster: Roster, runs: Runs, alerts: Alerts) -> None:
        self._roster = roster
        self._runs = runs
        self._alerts = alerts

    def see_workers(self) -> None:
        troubles: dict[str, tuple[AlertCause, str]] = {}
        for worker in self._roster.workers.values():
            if refusal := worker.refusal:
                troubles[f"worker:{worker.id}"] = ("worker", refusal)
                if worker.enrolment.local:
                    self._fail_runs_of_checkouts(refusal)
        self._alerts.settle(troubles, among=("worker",))

    def see_change(self, change: Change) -> None:
        if change.has_new_stage and change.after.stage == "queued" and change.after.notes.order.checkout:
            local = self._roster.local_worker()
            if local and local.refusal:
                self._fail_runs_of_checkouts(local.refusal)

    def _fail_runs_of_checkouts(self, refusal: str) -> None:
        """Only the local worker can take these."""
        error = f"{refusal} The worker needs some seconds to notice; retry once `brevi status` no longer shows this."
        for state in [*self._runs.unfinished.values()]:
            if state.stage == "queued" and state.notes.order.checkout:
                self._runs.apply(state.id, events.Faulted(error), HOST)
