"""Workers, as the host stores and shows them."""

from typing import Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from brevi.protocol.base import Shape
from brevi.protocol.frames import WorkerCapabilities, WorkerState

# A pairing or pool token is a secret, then this, then the SHA-256 of the fleet's certificate when that is pinned.
FINGERPRINT_SEPARATOR = "."
POOL_TOKEN_PREFIX = "brv_pool_"


class WorkerProfile(Shape):
    id: str
    name: str
    state: WorkerState = "active"
    local: bool | None = None
    pool_id: str | None = None  # set for an ephemeral worker
    capabilities: WorkerCapabilities | None = None
    enrolled_at: str
    last_seen_at: str | None = None


class Enrolment(WorkerProfile):
    secret_hash: str

    @field_validator("capabilities", mode="wrap")
    @classmethod
    def _forget_if_unreadable(cls, value: object, read: ValidatorFunctionWrapHandler) -> object:
        """They are only what the worker last said, and it says them again when it connects."""
        try:
            return read(value)
        except ValidationError:
            return None


class PoolProfile(Shape):
    id: str
    name: str
    created_at: str


class Pool(PoolProfile):
    token_hash: str
    demand_token_hash: str


class FleetFile(Shape):
    version: Literal[1] = 1
    workers: list[Enrolment] = Field(default_factory=list)
    pools: list[Pool] = Field(default_factory=list)


class WorkerView(WorkerProfile):
    connection: Literal["online", "offline"]
    active_runs: int
    connected_at: str | None = None
    address: str | None = None


class FleetResponse(Shape):
    workers: list[WorkerView]


class PoolView(PoolProfile):
    workers: int


class PoolsResponse(Shape):
    pools: list[PoolView]


class IssuedPool(PoolView):
    """The one time that its tokens are shown."""

    token: str  # enrols workers
    demand_token: str  # reads the pool's demand and nothing else, so an autoscaler may hold it
    host: str  # where its workers should dial


class PoolDemand(Shape):
    ready_runs: int  # queued, and lacking only a worker
    active_runs: int  # on its workers that are not draining
    wanted_slots: int  # their sum


class NameRequest(Shape):
    name: str


class Pairing(Shape):
    token: str
    expires_at: str
    command: str
    note: str | None = None


class OwnDemand(Shape):
    id: str
    connected: bool
    state: WorkerState
    active_runs: int
    attach_sessions: int = 0


class FleetDemand(Shape):
    queued_runs: int
    active_runs: int
    connected_workers: int
    spare_capacity: int
    worker: OwnDemand


class WorkerIdentity(Shape):
    """worker.json"""

    worker_id: str
    credential: str
    host: str
    fingerprint: str | None = None
    ephemeral: bool | None = None
