"""What the operator and a worker's supervisor ask about joining and being needed."""

import shlex
from dataclasses import dataclass

from brevi.protocol.errors import ConflictError, ForbiddenError
from brevi.protocol.fleet import FINGERPRINT_SEPARATOR, FleetDemand, IssuedPool, OwnDemand, Pairing
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.fleet.leases import Leases
from brevi.services.fleet.pools import Pools
from brevi.services.fleet.roster import PAIRING_SECONDS, Roster, Worker
from brevi.services.fleet.terminals import Terminals
from brevi.system.clock import timestamp

FLEET_OFF = "The fleet listener is off, so only this machine can join; set fleet.host in config.json for others."


@dataclass(frozen=True)
class Entrance:
    """Where a new worker should dial."""

    url: str
    fingerprint: str | None = None
    is_remote: bool = False

    @property
    def token_suffix(self) -> str:
        return FINGERPRINT_SEPARATOR + self.fingerprint if self.fingerprint else ""


class Fleet:
    def __init__(self, roster: Roster, leases: Leases, dispatcher: Dispatcher, terminals: Terminals) -> None:
        self.entrance = Entrance("")
        self.pools = Pools(roster)
        self._roster = roster
        self._leases = leases
        self._dispatcher = dispatcher
        self._terminals = terminals

    def pair(self) -> Pairing:
        entrance = self.entrance
        token = self._roster.mint_pairing_token(entrance.token_suffix)
        return Pairing(
            token=token,
            expires_at=timestamp(seconds_ahead=PAIRING_SECONDS),
            command=shlex.join(["brevi-worker", "--host", entrance.url, "--token", token]),
            note=None if entrance.is_remote else FLEET_OFF,
        )

    def create_pool(self, name: str) -> IssuedPool:
        if not self.entrance.is_remote:  # its token would lack the certificate's fingerprint
            raise ConflictError(
                "The fleet listener is off; run `brevi config set fleet.host 0.0.0.0` and restart the host."
            )
        return self.pools.create(name, self.entrance.token_suffix, self.entrance.url)

    def identify(self, worker_id: str, credential: str) -> Worker:
        if worker := self._roster.authenticate(worker_id, credential):
            return worker
        raise ForbiddenError("This needs a worker's id as workerId, and its credential as the bearer token.")

    def demand(self, asker: Worker) -> FleetDemand:
        connected = [worker for worker in self._roster.workers.values() if worker.session]
        return FleetDemand(
            queued_runs=len(self._dispatcher.queue),
            active_runs=len(self._leases.live),
            connected_workers=len(connected),
            spare_capacity=sum(worker.free_slots for worker in connected if worker.enrolment.state == "active"),
            worker=OwnDemand(
                id=asker.id,
                connected=asker.session is not None,
                state=asker.enrolment.state,
                active_runs=len(asker.lease_ids),
                attach_sessions=self._terminals.count_on(asker),
            ),
        )
