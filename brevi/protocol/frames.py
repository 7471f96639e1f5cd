"""The worker channel, protocol 5."""

from typing import Annotated, Literal

import pydantic_core
from pydantic import Field, StringConstraints

from brevi.protocol.base import CommitId, Count, Identifier, Shape, Timestamp
from brevi.protocol.config import GithubConfig, RepoConfig
from brevi.protocol.dispatch import Dispatch, RunConfig, RunLease
from brevi.protocol.runs import (
    ArtifactRef,
    CostEntry,
    ErrorCode,
    LimitInfo,
    Proof,
    PrState,
    RunAttempt,
    RunResult,
    RunSandbox,
    RunStatus,
)

PROTOCOL_VERSION = 5
HEARTBEAT_SECONDS = 15
MAX_MESSAGE_BYTES = 40 * 2**20  # holds the largest artifact in base64

WorkerState = Literal["active", "draining"]
RejectionCode = Literal["invalid-token", "expired-token", "unauthorized", "protocol", "malformed"]
Label = Annotated[str, StringConstraints(max_length=256)]


class WorkerCapabilities(Shape):
    os: Label
    arch: Label
    provider: Label = "bwrap"
    max_concurrency: int = Field(ge=1, le=64)
    version: Label
    agent_commands: list[Label] = Field(min_length=1, max_length=64)
    features: list[Label] = Field(default_factory=list, max_length=64)


# Worker to host


class PairingAuth(Shape):
    kind: Literal["pairing"] = "pairing"
    token: Label


class CredentialAuth(Shape):
    kind: Literal["credential"] = "credential"
    worker_id: Label
    secret: Label


class Register(Shape):
    type: Literal["register"] = "register"
    protocol_version: int
    auth: PairingAuth | CredentialAuth = Field(discriminator="kind")
    name: str = ""
    capabilities: WorkerCapabilities
    active_leases: list[RunLease] = Field(default_factory=list, max_length=1024)


class Heartbeat(Shape):
    type: Literal["heartbeat"] = "heartbeat"
    ts: str = ""
    lease_ids: list[Label] = Field(default_factory=list, max_length=1024)


class LeaseFrame(Shape):
    lease_id: Identifier
    run_id: Identifier


class DispatchAccepted(LeaseFrame):
    type: Literal["dispatch-accepted"] = "dispatch-accepted"


class DispatchRejected(LeaseFrame):
    type: Literal["dispatch-rejected"] = "dispatch-rejected"
    reason: str = ""


class LeaseGap(LeaseFrame):
    type: Literal["lease-gap"] = "lease-gap"
    through_seq: Count
    dropped: Count


class WorkerLog(Shape):
    type: Literal["worker-log"] = "worker-log"
    level: Literal["info", "warn", "error"]
    message: str


class RepoAnswer(Shape):
    type: Literal["repo-query-result"] = "repo-query-result"
    request_id: Label
    base_commit: CommitId | None = None
    merged: list[CommitId] = Field(default_factory=list)
    error: str | None = None


UnsequencedFrame = Annotated[
    Heartbeat | DispatchAccepted | DispatchRejected | LeaseGap | WorkerLog | RepoAnswer, Field(discriminator="type")
]


# Worker to host, sequenced. On the wire each also carries `leaseId`, `runId` and `seq`: see codec.py.


class RunChanges(Shape):
    """Here null clears a field, and an absent field is left alone."""

    finished_at: Timestamp | None = None
    error: str | None = None
    error_code: ErrorCode | None = None
    resume_at: Timestamp | None = None
    agent_session_id: Label | None = None
    limit: LimitInfo | None = None
    base_commit: CommitId | None = None
    result: RunResult | None = None
    proof: Proof | None = None
    refused_hosts: list[Label] | None = None
    pr_url: str | None = None
    pr_state: PrState | None = None
    attempts: list[RunAttempt] | None = None
    costs: list[CostEntry] | None = None  # the run's whole list, earlier attempts included
    sandbox: RunSandbox | None = None  # merges

    def to_json(self) -> bytes:
        changed = self.model_dump(mode="json", exclude_none=True)
        cleared = {name: None for name, value in self.model_dump(exclude_unset=True).items() if value is None}
        return pydantic_core.to_json(changed | cleared)


class Patch(RunChanges):
    status: RunStatus | None = None
    started_at: Timestamp | None = None


class RunPatch(Shape):
    type: Literal["run-patch"] = "run-patch"
    patch: Patch


class RunArtifact(Shape):
    type: Literal["run-artifact"] = "run-artifact"
    artifact: ArtifactRef
    data: str  # base64


class RunComplete(RunChanges):
    type: Literal["run-complete"] = "run-complete"
    outcome: Literal["completed", "failed", "cancelled", "waiting"]
    artifacts: list[ArtifactRef] = Field(default_factory=list)


Report = Annotated[RunPatch | RunArtifact | RunComplete, Field(discriminator="type")]


# Host to worker


class Registered(Shape):
    type: Literal["registered"] = "registered"
    protocol_version: int = PROTOCOL_VERSION
    heartbeat_interval_ms: int = HEARTBEAT_SECONDS * 1000
    host_version: str
    worker_id: str
    name: str
    state: WorkerState
    credential: str | None = None
    features: list[str] = Field(default_factory=list)


class Rejected(Shape):
    type: Literal["rejected"] = "rejected"
    code: RejectionCode
    reason: str


class Cancel(LeaseFrame):
    type: Literal["cancel"] = "cancel"


class RunCompleteAck(LeaseFrame):
    type: Literal["run-complete-ack"] = "run-complete-ack"


class LeaseAck(LeaseFrame):
    type: Literal["lease-ack"] = "lease-ack"
    seq: Count
    expires_at: Timestamp
    ttl_ms: Count


class LeaseLost(LeaseFrame):
    type: Literal["lease-lost"] = "lease-lost"
    reason: str


class Renewal(LeaseFrame):
    """New credentials for a running run. Feature `renewal`."""

    type: Literal["renewal"] = "renewal"
    config: RunConfig


class HeartbeatAck(Shape):
    type: Literal["heartbeat-ack"] = "heartbeat-ack"
    ts: Timestamp
    state: WorkerState


class WorkerStateChanged(Shape):
    type: Literal["worker-state"] = "worker-state"
    state: WorkerState


class Revoked(Shape):
    type: Literal["revoked"] = "revoked"
    reason: str


class Discard(Shape):
    type: Literal["discard"] = "discard"
    run_id: Identifier


class RepoQuery(Shape):
    """Where is the base now, and which of these commits have their change in it? Feature `repo-query`."""

    type: Literal["repo-query"] = "repo-query"
    request_id: str
    repo: RepoConfig
    github: GithubConfig
    commits: list[CommitId] = Field(default_factory=list)


HostFrame = Annotated[
    Registered
    | Rejected
    | Dispatch
    | Cancel
    | RunCompleteAck
    | LeaseAck
    | LeaseLost
    | Renewal
    | HeartbeatAck
    | WorkerStateChanged
    | Revoked
    | Discard
    | RepoQuery,
    Field(discriminator="type"),
]
