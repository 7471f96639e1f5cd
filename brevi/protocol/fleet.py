"""Workers, as the host stores and shows them."""

from typing import Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from brevi.protocol.base import Shape
from brevi.protocol.frames import WorkerCapabilities, WorkerState

# A pairing token is a secret, then this, then the SHA-256 of the fleet listener's certificate when it is to be pinned.
FINGERPRINT_SEPARATOR = "."


class WorkerProfile(Shape):
    id: str
    name: str
    state: WorkerState = "active"
    local: bool | None = None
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


class FleetFile(Shape):
    version: Literal[1] = 1
    workers: list[Enrolment] = Field(default_factory=list)


class WorkerView(WorkerProfile):
    connection: Literal["online", "offline"]
    active_runs: int
    connected_at: str | None = None
    address: str | None = None


class FleetResponse(Shape):
    workers: list[WorkerView]


class RenameRequest(Shape):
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
