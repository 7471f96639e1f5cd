"""Runs, workers, repositories and the API itself, as /api/v1 shows them."""

from typing import Literal

from pydantic import ConfigDict, Field

from brevi.protocol.base import CommitPrefix
from brevi.protocol.lengths import MAX_STEERING_CHARS
from brevi.protocol.v1.entity import Answer, Entity, V1Shape
from brevi.protocol.v1.tasks import TaskStatus
from brevi.protocol.work.follow_ups import Autopilot
from brevi.protocol.work.runs import (
    AgentQuestion,
    Approval,
    Awaiting,
    CostTotals,
    Diffstat,
    FileNote,
    Plan,
    Proof,
    ProofStatus,
    RunAttempt,
    RunStatus,
)
from brevi.protocol.work.splitting import ChecklistItem, PartOf
from brevi.protocol.work.waits import Need, Wait


class RunView(Entity):
    """One ticket's work, over all its attempts."""

    COMPACT = ("id", "status", "task_id", "title", "repo", "branch", "proof_status", "pr_url", "error")

    status: RunStatus
    task_id: str | None = Field(description="Null for the run of a Linear ticket or a GitHub issue.")
    ticket: str = Field(description="The identifier of its task, ticket or issue.")
    title: str
    repo: str | None
    branch: str | None
    base_branch: str | None
    commit: str | None
    base_commit: str | None
    stacked_on: str | None = Field(default=None, description="The run whose branch it sits on. Merge that first.")
    proof_status: ProofStatus | None
    proof: Proof | None
    summary: str
    diffstat: Diffstat | None
    stray_files: list[FileNote] | None = Field(default=None, description="Delivered, but they may not belong.")
    left_out: list[FileNote] | None = Field(default=None, description="The agent's, but not delivered.")
    pr_url: str | None
    pr_state: str | None
    autopilot: Autopilot | None
    error: str | None
    error_code: str | None
    queue_reason: str | None
    plan: Plan | None
    checklist: list[ChecklistItem] | None = Field(default=None, description="How its plan's sub-tasks stand.")
    part_of: PartOf | None = Field(default=None, description="Of a sub-task: the ticket that it is a part of.")
    approval: Approval | None = Field(default=None, description="A commit that needs, or has, a person's approval.")
    awaits_approval: bool
    awaiting: Awaiting | None = Field(default=None, description="`plan`, `approval`'s change, or `question`.")
    question: AgentQuestion | None = Field(default=None, description="What its agent asks. Steering answers it.")
    last_words: str | None = Field(default=None, description="Of an agent that failed by changing nothing.")
    wait: Wait | None = Field(default=None, description="What it waits for, and what ends that.")
    need: Need | None = Field(default=None, description="What a person has to do about it.")
    refused_hosts: list[str] | None
    attempts: list[RunAttempt]
    cost_totals: CostTotals | None
    worker_id: str | None
    created_at: str
    started_at: str | None
    finished_at: str | None
    resume_at: str | None
    archived_at: str | None


class RunLine(Entity):
    """A line of a run's history. Its other fields depend on its type: a `log` has `stream` and `text`."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(examples=["status", "log", "agent", "thinking", "artifact", "cost", "limit", "attempt"])
    ts: str


class Artifact(Entity):
    """A file that a run has made."""

    id: str = Field(description="Its file name.")
    size: int


class SteeringMessage(V1Shape):
    """A message for a run's agent."""

    text: str = Field(min_length=1, max_length=MAX_STEERING_CHARS)


class FollowUpMessage(V1Shape):
    """What a follow-up is to do."""

    text: str | None = Field(default=None, max_length=MAX_STEERING_CHARS, description="Words for the agent.")


class Reviewed(V1Shape):
    """What the approver of a run has looked at."""

    commit: CommitPrefix | None = Field(default=None, description="Approve only if this is the commit that waits.")
    attempt: int | None = Field(default=None, description="Approve only if the run has had this many attempts.")


class WorkerSummary(Entity):
    """An enrolled worker."""

    name: str
    state: str
    connection: Literal["online", "offline"]
    active_runs: int
    max_concurrency: int | None
    agents: list[str]
    last_seen_at: str | None


class Repo(Entity):
    """A configured repository."""

    id: str = Field(description="Its key: what a task gives as `repo`.")
    github: str | None = Field(description="owner/name, if it is on GitHub.")
    default_branch: str | None


class Problem(Answer):
    """A failure, in the form of RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    hint: str
    retryable: bool
    docs_url: str
    legal_transitions: list[TaskStatus] | None = None
    required_scope: str | None = None


class ProblemKind(Answer):
    """One code that a failure can have."""

    code: str
    status: int
    title: str
    hint: str
    retryable: bool


class AuthMode(Answer):
    """How a caller shows who it is, and the scopes that a token can have."""

    mode: Literal["bearer"]
    scopes: list[str]


class RateLimits(Answer):
    """How many requests one token may make."""

    per: Literal["token"]
    requests_per_minute: int
    open_requests: int


class Manifest(Answer):
    """What this API offers, and where."""

    name: str
    version: str
    host_version: str
    auth: AuthMode
    rate_limits: RateLimits
    entities: dict[str, str]
    event_types: list[str]
    task_transitions: dict[str, list[TaskStatus]]
    openapi_url: str
