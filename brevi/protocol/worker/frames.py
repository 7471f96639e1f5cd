"""The worker channel, protocol 5."""

from typing import Annotated, Literal

import pydantic_core
from pydantic import Field, StringConstraints

from brevi.protocol.base import CommitId, Count, Identifier, Shape, Timestamp, empty_list
from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.work.errands import CheckReport, Grade, MergeReport
from brevi.protocol.work.runs import (
    MAX_QUESTION_CHARS,
    AgentQuestion,
    Approval,
    ArtifactRef,
    CostEntry,
    ErrorCode,
    LimitInfo,
    Plan,
    Proof,
    RunResult,
    RunSandbox,
    RunStatus,
)
from brevi.protocol.work.waits import Dependency
from brevi.protocol.worker.dispatch import Dispatch, GitAccess, RunConfig, RunLease, Steering
from brevi.protocol.worker.handover import Handover

PROTOCOL_VERSION = 5
HEARTBEAT_SECONDS = 15
MAX_MESSAGE_BYTES = 40 * 2**20  # holds the largest artifact in base64
MAX_USAGE_SNAPSHOT_BYTES = 4 * 2**20
MAX_PROBLEM_CHARS = 1000
MAX_RECEIPTS = 256  # in one frame
RECEIPTS_FEATURE = "receipts"

TerminalSize = Annotated[int, Field(ge=1, le=1000)]
WorkerState = Literal["active", "draining"]
RejectionCode = Literal[
    "invalid-token",  # it is spent, unknown or revoked, or its pool is full
    "expired-token",
    "unauthorized",  # the enrolment is gone
    "protocol",  # another version, or no `proof` feature; the enrolment stays valid
    "malformed",  # the first frame was late or invalid
]
Problem = Annotated[str, StringConstraints(max_length=MAX_PROBLEM_CHARS)]  # why a worker takes no work
ShortText = Annotated[str, StringConstraints(max_length=256)]


class WorkerCapabilities(Shape):
    """What a worker is, and what it can run."""

    os: ShortText
    arch: ShortText
    provider: ShortText = "bwrap"
    max_concurrency: int = Field(ge=1, le=64)
    version: ShortText
    agent_commands: list[ShortText] = Field(min_length=1, max_length=64)
    features: list[ShortText] = Field(default_factory=empty_list, max_length=64)


# Worker to host


class PairingAuth(Shape):
    """A new worker's one-time token."""

    kind: Literal["pairing"] = "pairing"
    token: ShortText
    earlier_proof: ShortText | None = None  # from a machine that was paired before; see pairing_again.py


class PoolAuth(Shape):
    """The token with which a new worker joins a pool."""

    kind: Literal["pool"] = "pool"
    token: ShortText


class CredentialAuth(Shape):
    """An enrolled worker's own credential."""

    kind: Literal["credential"] = "credential"
    worker_id: ShortText
    secret: ShortText


class Receipt(Shape):
    """A worker's last word on a lease that ended with no `run-complete-ack`. It is repeated until `receipt-ack`."""

    lease_id: Identifier
    spent_usd: float = Field(ge=0)  # in all, counted as `Patch.spent_usd` is
    is_clean: bool = False  # the worker stopped the run in good order, and was not killed


class Register(Shape):
    """A worker's first frame: who it is, and which leases it still holds."""

    type: Literal["register"] = "register"
    protocol_version: int
    auth: PairingAuth | PoolAuth | CredentialAuth = Field(discriminator="kind")
    name: str = ""
    capabilities: WorkerCapabilities
    active_leases: list[RunLease] = Field(default_factory=empty_list, max_length=1024)
    receipts: list[Receipt] = Field(default_factory=empty_list, max_length=MAX_RECEIPTS)
    problem: Problem | None = None


class Heartbeat(Shape):
    """A worker's regular sign of life, which renews the leases that it names."""

    type: Literal["heartbeat"] = "heartbeat"
    ts: str = ""
    lease_ids: list[ShortText] = Field(default_factory=empty_list, max_length=1024)
    draining: bool | None = None  # an ephemeral worker's word that it is on its way out
    max_concurrency: int | None = Field(default=None, ge=1, le=64)  # as its settings have it now
    receipts: list[Receipt] = Field(default_factory=empty_list, max_length=MAX_RECEIPTS)
    problem: Problem | None = None


class LeaseFrame(Shape):
    """The base of the frames about one lease."""

    lease_id: Identifier
    run_id: Identifier


class DispatchAccepted(LeaseFrame):
    """The worker has taken the run."""

    type: Literal["dispatch-accepted"] = "dispatch-accepted"


class DispatchRejected(LeaseFrame):
    """The worker cannot take the run now."""

    type: Literal["dispatch-rejected"] = "dispatch-rejected"
    reason: str = ""


class LeaseGap(LeaseFrame):
    """The worker has shed `dropped` frames, up to `through_seq`, and will never send them."""

    type: Literal["lease-gap"] = "lease-gap"
    through_seq: Count
    dropped: Count


class WorkerLog(Shape):
    """A line for the host's log."""

    type: Literal["worker-log"] = "worker-log"
    level: Literal["info", "warn", "error"]
    message: str


class RepoAnswer(Shape):
    """The answer to a `RepoQuery`."""

    type: Literal["repo-query-result"] = "repo-query-result"
    request_id: ShortText
    base_commit: CommitId | None = None
    base_branch: str | None = None
    base_tree: CommitId | None = None
    merged: list[CommitId] = Field(default_factory=empty_list)
    heads: dict[str, CommitId] = Field(default_factory=dict)  # of those of the query's branches that exist
    error: str | None = None


class UsageSnapshot(Shape):
    """One Claude transcript, cut down to what ccusage reads. After a terminal session it comes with no lease."""

    type: Literal["run-usage-snapshot"] = "run-usage-snapshot"
    source: Literal["claude"] = "claude"
    project_key: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$")]
    session_id: Identifier
    subagent_id: Identifier | None = None
    jsonl: str = Field(max_length=MAX_USAGE_SNAPSHOT_BYTES)
    content_hash: str | None = None  # hex SHA-256


class AttachFrame(Shape):
    """The base of the frames about one terminal."""

    attach_id: Identifier


class AttachData(AttachFrame):
    """A terminal's output."""

    type: Literal["attach-data"] = "attach-data"
    data: str


class AttachExit(AttachFrame):
    """The terminal has stopped."""

    type: Literal["attach-exit"] = "attach-exit"
    code: int


class AttachError(AttachFrame):
    """The terminal could not start, or has broken."""

    type: Literal["attach-error"] = "attach-error"
    message: str


class AttachCost(AttachFrame):
    """All that a terminal session has spent so far. Sent after each model call."""

    type: Literal["attach-cost"] = "attach-cost"
    entry: CostEntry
    spent_usd: float = Field(ge=0)


UnsequencedFrame = Annotated[
    Heartbeat
    | DispatchAccepted
    | DispatchRejected
    | LeaseGap
    | WorkerLog
    | RepoAnswer
    | AttachData
    | AttachExit
    | AttachError
    | AttachCost
    | UsageSnapshot,
    Field(discriminator="type"),
]


# Worker to host, sequenced. On the wire each also carries `leaseId`, `runId` and `seq`: see codec.py.


class RunChanges(Shape):
    """The fields of a run that a worker may report. Null clears one, and an absent one is left alone."""

    error: str | None = None
    error_code: ErrorCode | None = None
    resume_at: Timestamp | None = None
    agent_session_id: ShortText | None = None
    limit: LimitInfo | None = None
    base_commit: CommitId | None = None
    result: RunResult | None = None
    proof: Proof | None = None
    check_report: CheckReport | None = None
    grade: Grade | None = None
    merge_report: MergeReport | None = None
    refused_hosts: list[ShortText] | None = None
    plan: Plan | None = None
    approval: Approval | None = None  # with the outcome `waiting`
    costs: list[CostEntry] | None = None  # the run's whole list, earlier attempts included
    sandbox: RunSandbox | None = None  # merges

    def to_json(self) -> bytes:
        changed = self.model_dump(mode="json", exclude_none=True)
        cleared = {name: None for name, value in self.model_dump(exclude_unset=True).items() if value is None}
        return pydantic_core.to_json(changed | cleared)


class Patch(RunChanges):
    """What has changed in a run that is still going."""

    status: RunStatus | None = None
    # Under this lease so far, as the model proxy counts it: a model with no known price counts at a high rate.
    spent_usd: float | None = Field(default=None, ge=0)
    steered_through: Count | None = None  # the number of the last Steering that reached the agent
    reached: Dependency | None = None  # this has just worked, which ends a run's wait for it
    handover: Handover | None = None  # as an attempt fails or is cut off


class RunPatch(Shape):
    """The frame that carries a `Patch`."""

    type: Literal["run-patch"] = "run-patch"
    patch: Patch


class RunArtifact(Shape):
    """A file that the run has made."""

    type: Literal["run-artifact"] = "run-artifact"
    artifact: ArtifactRef
    data: str  # base64


class RunMemories(Shape):
    """The facts that the run has learned about its repository."""

    type: Literal["run-memories"] = "run-memories"
    repo: str = Field(max_length=2000)  # the remote
    learned: list[str] = Field(default_factory=empty_list, max_length=1000)
    ident: ShortText | None = None


class Outage(Shape):
    """What was down, in a report whose `errorCode` is `outage`."""

    dependency: Dependency
    retry_after_seconds: float | None = Field(default=None, ge=0)  # where the service said so
    agent: ShortText | None = None  # whose model it is, which for a review is not the run's own agent
    has_unpushed_work: bool = False  # so the run should come back to this worker


class RunComplete(RunChanges):
    """A lease's last report, with how the attempt ended. An invalid one fails the run."""

    type: Literal["run-complete"] = "run-complete"
    outcome: Literal["completed", "failed", "cancelled", "waiting"]
    artifacts: list[ArtifactRef] = Field(default_factory=empty_list)
    outage: Outage | None = None
    question: AgentQuestion | None = None  # with the outcome `waiting`
    last_words: str | None = Field(default=None, max_length=MAX_QUESTION_CHARS)  # of an agent that changed nothing


SequencedReport = Annotated[
    RunPatch | RunArtifact | RunMemories | UsageSnapshot | RunComplete, Field(discriminator="type")
]


# Host to worker


class Registered(Shape):
    """The host has admitted the worker. A new one gets its credential here."""

    type: Literal["registered"] = "registered"
    protocol_version: int = PROTOCOL_VERSION
    heartbeat_interval_ms: int = HEARTBEAT_SECONDS * 1000
    host_version: str
    worker_id: str
    name: str
    state: WorkerState
    credential: str | None = None
    features: list[str] = Field(default_factory=empty_list)


class Rejected(Shape):
    """The host refuses the worker, and hangs up."""

    type: Literal["rejected"] = "rejected"
    code: RejectionCode
    reason: str


class Cancel(LeaseFrame):
    """Stop the run, and send its last report."""

    type: Literal["cancel"] = "cancel"


class RunCompleteAck(LeaseFrame):
    """The lease's last report is on disk, so the worker may forget the lease."""

    type: Literal["run-complete-ack"] = "run-complete-ack"


class LeaseAck(LeaseFrame):
    """The lease's frames up to `seq` are on disk, and these are its terms now.

    One is sent on registration, on each heartbeat and as frames come in. One that repeats the last cues a replay.
    """

    type: Literal["lease-ack"] = "lease-ack"
    seq: Count
    expires_at: Timestamp
    ttl_ms: Count
    allowance_usd: float | None = None  # both as in RunLease
    allowance_ends: Literal["budget", "daily-budget"] | None = None


class LeaseLost(LeaseFrame):
    """The lease is over, so the worker must stop the run and push nothing."""

    type: Literal["lease-lost"] = "lease-lost"
    reason: str


class ReceiptAck(Shape):
    """The host has stored what it makes of a receipt."""

    type: Literal["receipt-ack"] = "receipt-ack"
    lease_id: Identifier


class Renewal(LeaseFrame):
    """New credentials for a running run."""

    type: Literal["renewal"] = "renewal"
    config: RunConfig


class Steer(LeaseFrame):
    """A message for the running agent. It is repeated after a reconnect until `steered_through` covers it."""

    type: Literal["steer"] = "steer"
    steering: Steering


class AttachOpen(AttachFrame):
    """One terminal in a finished run's retained sandbox. It ends with the connection."""

    type: Literal["attach-open"] = "attach-open"
    run_id: Identifier
    config: RunConfig
    cols: TerminalSize = 80
    rows: TerminalSize = 24
    allowance_usd: float | None = None  # for the whole session


class AttachInput(AttachFrame):
    """What a person typed into the terminal."""

    type: Literal["attach-input"] = "attach-input"
    data: str


class AttachResize(AttachFrame):
    """The terminal's new size."""

    type: Literal["attach-resize"] = "attach-resize"
    cols: TerminalSize
    rows: TerminalSize


class AttachClose(AttachFrame):
    """Stop the terminal. The worker answers with `attach-exit` once its sandbox has stopped."""

    type: Literal["attach-close"] = "attach-close"


class HeartbeatAck(Shape):
    """The host's answer to a heartbeat."""

    type: Literal["heartbeat-ack"] = "heartbeat-ack"
    ts: Timestamp
    state: WorkerState


class WorkerStateChanged(Shape):
    """The worker has been drained or enabled."""

    type: Literal["worker-state"] = "worker-state"
    state: WorkerState


class Revoked(Shape):
    """The worker is no longer enrolled, and should not dial again."""

    type: Literal["revoked"] = "revoked"
    reason: str


class Discard(Shape):
    """Delete the run's workspace."""

    type: Literal["discard"] = "discard"
    run_id: Identifier
    is_delivered: bool | None = None  # the run has completed, so what its agent left unpushed is superseded


class RepoQuery(Shape):
    """Where is the base now, and which of these commits have their change in it?"""

    type: Literal["repo-query"] = "repo-query"
    request_id: str
    repo: RepoConfig
    git: GitAccess = Field(alias="github")
    commits: list[CommitId] = Field(default_factory=empty_list)
    branches: list[str] = Field(default_factory=empty_list)  # whose heads are wanted too; feature `train`


HostFrame = Annotated[
    Registered
    | Rejected
    | Dispatch
    | Cancel
    | RunCompleteAck
    | LeaseAck
    | LeaseLost
    | ReceiptAck
    | Renewal
    | Steer
    | AttachOpen
    | AttachInput
    | AttachResize
    | AttachClose
    | HeartbeatAck
    | WorkerStateChanged
    | Revoked
    | Discard
    | RepoQuery,
    Field(discriminator="type"),
]
