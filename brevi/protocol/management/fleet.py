"""Workers, as the host stores and shows them."""

from typing import Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.worker.frames import WorkerCapabilities, WorkerState

# A pairing or pool token is a secret, then this, then the SHA-256 of the fleet's certificate when that is pinned.
FINGERPRINT_SEPARATOR = "."
POOL_TOKEN_PREFIX = "brv_pool_"


class WorkerProfile(Shape):
    """What is both stored and shown of a worker."""

    id: str
    name: str
    state: WorkerState = "active"
    local: bool | None = None
    pool_id: str | None = None  # set for an ephemeral worker
    capabilities: WorkerCapabilities | None = None
    enrolled_at: str
    last_seen_at: str | None = None


class Enrolment(WorkerProfile):
    """A worker as fleet.json keeps it."""

    secret_hash: str

    @field_validator("capabilities", mode="wrap")
    @classmethod
    def _forget_if_unreadable(cls, value: object, read: ValidatorFunctionWrapHandler) -> object:
        """Drop capabilities that do not parse. The worker says them again when it connects."""
        try:
            return read(value)
        except ValidationError:
            return None


class PoolProfile(Shape):
    """What is both stored and shown of a pool."""

    id: str
    name: str
    created_at: str


class Pool(PoolProfile):
    """A pool as fleet.json keeps it."""

    token_hash: str
    demand_token_hash: str


class FleetFile(Shape):
    """The whole of fleet.json."""

    version: Literal[1] = 1
    workers: list[Enrolment] = Field(default_factory=empty_list)
    pools: list[Pool] = Field(default_factory=empty_list)


class WorkerView(WorkerProfile):
    """A worker as it is listed, with its connection and its load."""

    connection: Literal["online", "offline"]
    active_runs: int
    problem: str | None = None  # why it takes no work, in its own words
    connected_at: str | None = None
    address: str | None = None


class FleetResponse(Shape):
    """Every enrolled worker."""

    workers: list[WorkerView]


class PoolView(PoolProfile):
    """A pool as it is listed, with how many workers it has."""

    workers: int


class PoolsResponse(Shape):
    """Every pool."""

    pools: list[PoolView]


class IssuedPool(PoolView):
    """A new pool with its tokens, which are shown only this once."""

    token: str  # enrols workers
    demand_token: str  # reads the pool's demand and nothing else, so an autoscaler may hold it
    host: str  # where its workers should dial


class PoolDemand(Shape):
    """How much work there is for a pool."""

    ready_runs: int  # queued, and lacking only a worker
    active_runs: int  # on its workers that are not draining
    wanted_slots: int  # their sum


class NameRequest(Shape):
    """A name for a worker or a pool."""

    name: str


class FleetListener(Shape):
    """Whether other machines can join this host, as it was started."""

    is_on: bool


class Pairing(Shape):
    """A token that enrols one worker, and the command that uses it."""

    token: str
    expires_at: str
    command: str
    note: str | None = None


class OwnDemand(Shape):
    """How busy the worker that asks is."""

    id: str
    connected: bool
    state: WorkerState
    active_runs: int
    attach_sessions: int = 0


class FleetDemand(Shape):
    """How busy the fleet is, as a worker's supervisor is told."""

    queued_runs: int
    active_runs: int
    connected_workers: int
    spare_capacity: int
    worker: OwnDemand


class WorkerIdentity(Shape):
    """A worker's own record of its enrolment, in worker.json."""

    worker_id: str
    credential: str
    host: str
    fingerprint: str | None = None
    ephemeral: bool | None = None
