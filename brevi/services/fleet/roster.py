"""The enrolled workers, and their connections."""

import hmac
import secrets
from dataclasses import dataclass, field
from functools import lru_cache

import trio

from brevi.protocol.actors import Actor
from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError, ConflictError, ForbiddenError, InvalidError, NotFoundError
from brevi.protocol.management.fleet import (
    Enrolment,
    FleetFile,
    FleetResponse,
    WorkerIdentity,
    WorkerProfile,
    WorkerView,
)
from brevi.protocol.management.live import WorkersMessage
from brevi.protocol.worker.frames import RejectionCode, Revoked, WorkerCapabilities, WorkerState, WorkerStateChanged
from brevi.protocol.worker.pairing_again import earlier_proof, hash_secret
from brevi.rules.scheduling.placement import WorkerCandidate
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.fleet.connection import WorkerConnection
from brevi.store.fleet import load_fleet, save_fleet
from brevi.store.store import Store
from brevi.system.clock import timestamp
from brevi.system.reactions import Reactions

PAIRING_SECONDS = 15 * 60
MAX_NAME_CHARS = 60

_PROFILE_FIELDS = tuple(WorkerProfile.model_fields)


class RejectionError(BreviError):
    """A worker may not register. The code tells it whether trying again could help."""

    def __init__(self, code: RejectionCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


@dataclass(eq=False)
class Worker:
    """An enrolled worker, with its connection if it has one, and the leases that it holds."""

    enrolment: Enrolment
    connection: WorkerConnection | None = None
    lease_ids: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.enrolment.id

    @property
    def free_slots(self) -> int:
        capabilities = self.enrolment.capabilities
        return max(capabilities.max_concurrency - len(self.lease_ids), 0) if capabilities else 0

    @property
    def problem(self) -> str | None:
        return self.connection.problem if self.connection else None

    @property
    def refusal(self) -> str | None:
        """Its problem as the queue, an alert and a terminal tell it."""
        return f"Worker {self.enrolment.name} takes no work for now. {self.problem}" if self.problem else None

    def has_feature(self, feature: str) -> bool:
        capabilities = self.enrolment.capabilities
        return capabilities is not None and feature in capabilities.features

    @property
    def actor(self) -> Actor:
        return _actor_of(self.id, self.enrolment.name)

    def send(self, frame: Shape) -> None:
        """Send a frame if the worker is connected. What matters is said again when it next registers."""
        if self.connection:
            self.connection.send(frame)

    def candidate(self) -> WorkerCandidate | None:
        """The worker as the placement rule sees it, if it is connected."""
        capabilities = self.enrolment.capabilities
        if self.connection is None or capabilities is None:
            return None
        return WorkerCandidate(
            id=self.id,
            local=bool(self.enrolment.local),
            draining=self.enrolment.state == "draining",
            free_slots=0 if self.connection.is_refusing else self.free_slots,
            agent_commands=capabilities.agent_commands,
            features=capabilities.features,
            refusal=self.refusal,
        )

    def view(self) -> WorkerView:
        return WorkerView(
            **{name: getattr(self.enrolment, name) for name in _PROFILE_FIELDS},
            connection="online" if self.connection else "offline",
            active_runs=len(self.lease_ids),
            problem=self.problem,
            connected_at=self.connection.connected_at if self.connection else None,
            address=self.connection.address if self.connection else None,
        )


class Roster:
    """The enrolled workers and pools, as fleet.json keeps them, and the pairing tokens that are still open."""

    def __init__(self, store: Store, broadcast: Broadcast) -> None:
        saved = load_fleet(store.home)
        self.workers = {enrolment.id: Worker(enrolment) for enrolment in saved.workers}
        self.pools = {pool.id: pool for pool in saved.pools}
        self.reactions = Reactions[[]]()
        self.load_reactions = Reactions[[]]()  # in their place, when a worker has only gained or lost a lease
        self.revocations = Reactions[[Worker]]()
        self._pairing_deadlines: dict[str, float] = {}  # by the token's hash, oldest first
        # Each dispatch and each report of a cost asks for these, so they are kept until a worker changes.
        self._slots: int | None = None
        self._candidates: dict[Worker, WorkerCandidate | None] = {}
        self._store = store
        self._broadcast = broadcast

    def get(self, worker_id: str) -> Worker:
        if worker := self.workers.get(worker_id):
            return worker
        raise NotFoundError(f"There is no worker {worker_id}; `brevi worker list` shows them.")

    def names(self) -> dict[str, str]:
        """The workers' names, by id."""
        return {worker.id: worker.enrolment.name for worker in self.workers.values()}

    def online_ids(self) -> set[str]:
        return {worker_id for worker_id, worker in self.workers.items() if worker.connection}

    def count_slots(self) -> int:
        """How many runs the connected workers can hold at once."""
        if self._slots is None:
            offers = (worker.enrolment.capabilities for worker in self.workers.values() if worker.connection)
            self._slots = sum(offer.max_concurrency for offer in offers if offer)
        return self._slots

    def candidates(self) -> list[WorkerCandidate]:
        """The connected workers, as the placement rule sees them."""
        if not self._candidates:
            self._candidates = {worker: worker.candidate() for worker in self.workers.values()}
        return [*filter(None, self._candidates.values())]

    def local_worker(self) -> Worker | None:
        return next((worker for worker in self.workers.values() if worker.enrolment.local), None)

    def listing(self) -> FleetResponse:
        return FleetResponse(workers=[worker.view() for worker in self.workers.values()])

    def mint_pairing_token(self, suffix: str = "") -> str:
        """A new token that enrols one worker within PAIRING_SECONDS."""
        now = trio.current_time()
        # A dead token is remembered for a day, to tell its holder that it expired rather than that it is wrong.
        self._pairing_deadlines = {key: at for key, at in self._pairing_deadlines.items() if at > now - 86_400}
        token = f"brv_pair_{secrets.token_hex(20)}{suffix}"
        self._pairing_deadlines[hash_secret(token)] = now + PAIRING_SECONDS
        return token

    def redeem(self, token: str, name: str, proof: str | None = None) -> tuple[Worker, str]:
        """Spend a pairing token. Returns the worker with its credential: a new one, unless `proof` shows it known."""
        deadline = self._pairing_deadlines.get(hash_secret(token))
        advice = "get a new one with `brevi worker pair`."
        if deadline is None:
            raise RejectionError("invalid-token", f"This pairing token is unknown or already used; {advice}")
        if trio.current_time() >= deadline:
            raise RejectionError("expired-token", f"This pairing token has expired; {advice}")
        del self._pairing_deadlines[hash_secret(token)]
        worker = self._proved_by(proof, token) if proof else None
        if worker is None:
            return self.admit(name)
        worker.enrolment.name = clean_name(name) or worker.enrolment.name
        worker.enrolment.state = "active"
        worker.enrolment.enrolled_at = timestamp()
        return worker, self._issue_credential(worker)

    def admit(self, name: str, pool_id: str | None = None) -> tuple[Worker, str]:
        """Enrol a worker whose token has been checked. Returns it with its credential."""
        worker = self._enrol(clean_name(name) or "worker", pool_id=pool_id)
        return worker, self._issue_credential(worker)

    def enrol_local(self, name: str, host_url: str) -> WorkerIdentity:
        """Give the local worker a new credential for this launch. It keeps its id and its state."""
        worker = self.local_worker() or self._enrol(clean_name(name), local=True)
        return WorkerIdentity(worker_id=worker.id, credential=self._issue_credential(worker), host=host_url)

    def authenticate(self, worker_id: str, secret: str) -> Worker | None:
        worker = self.workers.get(worker_id)
        return worker if worker and hmac.compare_digest(worker.enrolment.secret_hash, hash_secret(secret)) else None

    def identify(self, worker_id: str, credential: str) -> Worker:
        """The worker that makes a request. Raises ForbiddenError unless the credential is its own."""
        if worker := self.authenticate(worker_id, credential):
            return worker
        raise ForbiddenError("This needs a worker's id as workerId, and its credential as the bearer token.")

    def connect(self, worker: Worker, connection: WorkerConnection, capabilities: WorkerCapabilities) -> None:
        """Make this the worker's connection, and close any that it had."""
        if worker.connection:
            worker.connection.close()
        worker.connection = connection
        worker.enrolment.capabilities = capabilities
        worker.enrolment.last_seen_at = timestamp()
        self.save()

    def disconnect(self, worker: Worker, connection: WorkerConnection) -> None:
        if worker.connection is connection:
            worker.connection = None
            self.save()

    def rename(self, worker_id: str, name: str) -> None:
        worker = self._get_remote(worker_id, "renamed")
        name = clean_name(name)
        if not name:
            raise InvalidError("A worker's name cannot be empty.")
        worker.enrolment.name = name
        self.save()

    def set_state(self, worker_id: str, state: WorkerState) -> None:
        worker = self.get(worker_id)
        if worker.enrolment.pool_id and worker.enrolment.state == "draining" and state == "active":
            raise ConflictError("A pool's worker leaves once it has drained, and cannot be enabled; start another.")
        worker.enrolment.state = state
        worker.send(WorkerStateChanged(state=state))
        self.save()

    def revoke(self, worker_id: str) -> None:
        worker = self._get_remote(worker_id, "revoked")
        del self.workers[worker_id]
        connection = worker.connection
        worker.connection = None
        if connection:
            connection.close(Revoked(reason="The operator revoked this worker."))
        self.revocations.tell(worker)
        self.save()

    def save(self) -> None:
        """Stage fleet.json, and announce the change."""
        save_fleet(self._store, self._to_file)
        self.changed()

    def changed(self) -> None:
        """Tell the dashboards and the reactions that a worker has changed."""
        self._slots = None
        self._candidates = {}
        self._show_workers()
        self.reactions.tell()

    def load_changed(self, worker: Worker) -> None:
        """The same for a lease's start or end. That is frequent, so reactions that scan all workers are spared."""
        if worker in self._candidates:
            self._candidates[worker] = worker.candidate()
        self._show_workers()
        self.load_reactions.tell()

    def _show_workers(self) -> None:
        self._broadcast.send_snapshot("workers", lambda: WorkersMessage(workers=self.listing().workers))

    def _get_remote(self, worker_id: str, verb: str) -> Worker:
        """The worker, unless it is the local one, which cannot be `verb`."""
        worker = self.get(worker_id)
        if worker.enrolment.local:
            raise InvalidError(f"The local worker cannot be {verb}; drain it to keep runs off this machine.")
        return worker

    def _proved_by(self, proof: str, token: str) -> Worker | None:
        """The paired worker whose credential made this proof. While that is connected, the proof is a clone's."""
        for worker in self.workers.values():
            enrolment = worker.enrolment
            if worker.connection or enrolment.local or enrolment.pool_id:
                continue
            if hmac.compare_digest(earlier_proof(enrolment.secret_hash, token).encode(), proof.encode()):
                return worker
        return None

    def _enrol(self, name: str, *, local: bool | None = None, pool_id: str | None = None) -> Worker:
        worker_id = f"wk-{secrets.token_hex(5)}"
        enrolment = Enrolment(
            id=worker_id, name=name, local=local, pool_id=pool_id, enrolled_at=timestamp(), secret_hash=""
        )
        worker = Worker(enrolment)
        self.workers[worker_id] = worker
        return worker

    def _issue_credential(self, worker: Worker) -> str:
        credential = f"brv_worker_{secrets.token_hex(32)}"
        worker.enrolment.secret_hash = hash_secret(credential)
        self.save()
        return credential

    def _to_file(self) -> FleetFile:
        return FleetFile(workers=[worker.enrolment for worker in self.workers.values()], pools=[*self.pools.values()])


def clean_problem(problem: str | None) -> str | None:
    return "".join(filter(str.isprintable, problem or "")) or None


def clean_name(name: str) -> str:
    """The name without control characters, and cut to length."""
    printable = "".join(filter(str.isprintable, name[:1000])).strip()
    return printable[:MAX_NAME_CHARS].strip()


@lru_cache(maxsize=1024)  # each of a worker's reports names it
def _actor_of(worker_id: str, name: str) -> Actor:
    return Actor(kind="worker", name=f"the worker {name}", id=worker_id)
