"""Carrying a person's messages to the worker that runs the agent."""

from brevi.protocol.worker.dispatch import Steering as Message
from brevi.protocol.worker.frames import Steer
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import SendSteering
from brevi.services.fleet.leases import Lease, Leases
from brevi.services.fleet.roster import Worker
from brevi.services.runs.writer import Runs
from brevi.store.store import Store


class SteeringRelay:
    """Sends each message once it is on disk, and again after a reconnect until the worker has confirmed it."""

    def __init__(self, store: Store, runs: Runs, leases: Leases) -> None:
        self._store = store
        self._runs = runs
        self._leases = leases

    def see_change(self, change: Change) -> None:
        lease = self._leases.of_run(change.after.id)
        if lease and change.effect(SendSteering):
            steering = change.after.notes.steering
            self._send(lease, steering, after=len(steering) - 1)

    def repeat(self, worker: Worker) -> None:
        """Tell a worker that has just registered what it has not confirmed."""
        for lease_id in worker.lease_ids:
            lease = self._leases.live[lease_id]
            notes = self._runs.get(lease.run_id).notes
            self._send(lease, notes.steering, after=notes.steered_through)

    def _send(self, lease: Lease, steering: tuple[str, ...], *, after: int) -> None:
        def send() -> None:
            if lease.is_live:
                for number, text in enumerate(steering[after:], after + 1):
                    message = Message(number=number, text=text)
                    lease.worker.send(Steer(lease_id=lease.row.id, run_id=lease.run_id, steering=message))

        self._store.after_commit(send)
