"""Tickets, runs and what a run produces."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from brevi.protocol.base import AgentName, CommitId, Count, FrozenShape, Shape, Timestamp, empty_list
from brevi.protocol.work.errands import CheckReport, ErrandKind, Grade, MergeReport, MergeStatus
from brevi.protocol.work.follow_ups import Autopilot, ThreadReply
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.splitting import MAX_SUB_TASKS, ChecklistItem, PartOf, SubTask
from brevi.protocol.work.stacking import Stacking
from brevi.protocol.work.waits import Need, Wait

MAX_ARTIFACT_BYTES = 25 * 2**20
MAX_CANDIDATES = 8
MAX_QUESTION_CHARS = 10_000

RunStatus = Literal["queued", "preparing", "running", "finalizing", "waiting", "completed", "failed", "cancelled"]
ProofStatus = Literal["green", "weakened", "red", "unverified"]
Awaiting = Literal["plan", "change", "question"]
PrState = Literal["open", "draft", "merged", "closed"]
# A writer's request for changes stands: on the present head, or on an earlier one until they review it again.
Objection = Literal["changes", "re-review"]
# `unproven`: someone has pushed to it since its run's proof.
PullTrouble = Literal["conflict", "ci", Objection, "unproven"]
Phase = Literal["prepare", "setup", "plan", "implement", "checkpoint", "verify", "review", "deliver"]
ErrorCode = Literal[
    "git",  # the repository could not be read or written
    "recipe",  # the base's brevi.toml is broken
    "sandbox",
    "setup",
    "login",
    "usage-limit",
    "no-credit",
    "budget",  # the ticket's
    "daily-budget",
    "outage",  # git, a package registry or the model API failed in a way that passes
    "timeout",
    "stall",
    "disk",  # the run took more disk than one run may
    "agent",  # any other failure of the agent
    "no-changes",
    "red",
    "red-on-base",  # every failed check fails on the base too
    "conflict",  # someone else pushed, and the two sides do not merge
    "secret",  # a commit holds one of brevi's credentials, and was not pushed
    "interrupted",  # its worker was lost too many times
    "pull-request",
    "internal",
]


class Ticket(FrozenShape):
    """A piece of work to do, from any source."""

    id: str
    identifier: str
    title: str
    description: str = ""
    url: str = ""
    labels: list[str] = Field(default_factory=empty_list)
    state: str = ""
    repo: str | None = None
    updated_at: str
    source: str = "task"  # or the name of its tracker
    priority: int = 0  # 1 urgent to 4 low; 0 is none and sorts last
    created_at: str | None = None
    hold_reason: str | None = None  # why this ticket is shown but not queued
    starts_on: str | None = None  # the run of an open blocker, whose green branch lifts its hold
    owner: Owner | None = None  # absent when it is the operator's
    part_of: PartOf | None = None  # of a sub-task

    @property
    def budget_id(self) -> str:
        """The id of the ticket whose budget this one spends."""
        return self.part_of.ticket_id if self.part_of else self.id


def _file_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or not name.isprintable() or len(name.encode()) > 200:
        raise ValueError("must be one printable file name of at most 200 bytes")
    return name


FileName = Annotated[str, AfterValidator(_file_name)]


class ArtifactRef(Shape):
    """The name, kind and size of a file that a run has made."""

    name: FileName
    type: Literal["screenshot", "recording", "document", "log", "other"]
    size: Count


class Check(Shape):
    """One command of `verify`, as it ended in one trial."""

    command: str
    exit_code: int
    duration_ms: Count
    log: FileName
    tests: Count | None = None  # how many tests reported a result; absent when the check counts as one test
    flaky: bool | None = None  # it failed, and passed at a second try in a clean tree
    red_on_base: bool | None = None  # all that fails in it fails on the base too
    excused: bool | None = None  # it failed, but only in tests whose failure is excused


class WithoutChange(Shape):
    """The checks on the base, with only the change's test files applied."""

    # `fails` is the good one: the tests need the change. `inconclusive`: what failed there shows nothing about it.
    outcome: Literal["fails", "passes", "inconclusive"]
    checks: list[Check] = Field(default_factory=empty_list)  # empty when the change is nothing but tests


FindingKind = Literal[
    "broken",  # fails on the change, and did not on the base
    "required",  # fails on the base too, and is not excused
    "weakened",  # the change hides that it no longer passes
    "rewritten",  # its old form fails on the change, and its new form fails on the base
    "unasserted",  # a new test that asserts nothing
    "passing-anyway",  # the change's test files, when none of them fails without it
    "flaky",
    "unread",  # a report that was too large or malformed
    "dropped",  # a detected command that does not work, on the base or the change
    "remark",  # on how the checks were chosen; its `names` are sentences
    "excused",  # fails on the base too, and is excused
    "proving",  # fails without the change, and passes with it
    "weakly-proving",  # the same, but only because a name does not exist yet
    "fixed",  # failed on the base, and passes unedited
]


class Finding(Shape):
    """The tests of which one thing is true."""

    kind: FindingKind
    level: Literal["bad", "warn", "info", "good"]  # a reviewer must look at `bad` and `warn`
    title: str  # brevi's own words, with the count, such as "2 tests broke"; it never quotes the repository
    count: Count
    names: list[str] = Field(default_factory=empty_list)  # the first ids, as the runner spells them


class Reproof(Shape):
    """How a change fared alone on a later base, or with a person's commits. It took no model and no push."""

    base: CommitId
    head: CommitId
    status: MergeStatus | Literal["conflict"]
    detail: str | None = None  # a sentence with the files that conflict, or the tests that fail
    proven_at: Timestamp


class Proof(Shape):
    """What the checks showed of one commit."""

    commit: CommitId
    base: CommitId | None = None  # the commit of the base that it was compared with
    again: Reproof | None = None  # the latest
    status: ProofStatus
    summary: str | None = None  # one sentence in brevi's own words, for every place that shows the proof
    findings: list[Finding] | None = None  # the most serious first
    still_passing: Count | None = None  # tests that pass on both the base and the change
    checks: list[Check] = Field(default_factory=empty_list)
    base_checks: list[Check] | None = None  # on the base; only those that failed there
    old_test_checks: list[Check] | None = None  # on the change, with the base's tests and check machinery
    edited_tests: list[str] | None = None  # test files that the change adds, edits or deletes
    deleted_tests: list[str] | None = None  # each is `path`, or `path: name` for one test of a file that stays
    skipped_tests: list[str] | None = None  # each is `path:line: text`, of a new line that turns tests off
    edited_config: list[str] | None = None  # changed files that decide what CI or the checks do
    without_change: WithoutChange | None = None  # only when it is not red, and adds or edits tests


class Approval(FrozenShape):
    """A checked commit that goes no further until a person accepts it."""

    commit: CommitId
    is_weakened: bool = False  # its proof is `weakened`, so its pull request stays a draft
    ci_files: list[str] = Field(
        default_factory=empty_list
    )  # CI definitions that it changes, so it is not on its branch
    is_only_on_worker: bool = False  # the remote took it under no ref, so no other worker can fetch it
    approved_at: Timestamp | None = None


class FileNote(Shape):
    """A file, and why it is worth a mention."""

    path: str
    reason: str  # brevi's own words, such as "it looks like it holds a password"


class LimitInfo(FrozenShape):
    """A usage limit that an agent met."""

    provider: AgentName
    kind: Literal["five-hour", "weekly", "unknown"]
    message: str
    resets_at: Timestamp | None = None


class Usage(Shape):
    """A number of tokens, and what they cost."""

    input_tokens: Count = 0  # excludes cached tokens
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost_usd: float | None = None  # absent when the price is unknown


class CostModelUsage(Usage):
    """One model's share of an execution."""

    model: str


class CostEntry(Usage):
    """What one execution of an agent, or one terminal, has used."""

    id: str | None = None  # of the execution: the same from its first live figures to its last
    label: str
    provider: str
    model: str | None = None
    estimated: bool = False
    breakdown: list[CostModelUsage] | None = None


class CostModelTotal(CostModelUsage):
    """One model's share of a whole run."""

    estimated: bool = False


class CostTotals(Usage):
    """What a whole run has used."""

    estimated: bool = False
    by_model: list[CostModelTotal] | None = None


class Diffstat(Shape):
    """The size of a change."""

    files: Count
    additions: Count
    deletions: Count


class RaceCandidate(Shape):
    """One agent's go at the change in a race, and how it fared."""

    number: int  # from 1
    agent: AgentName
    # The first four are its proof's. `unfinished`: stopped for money or a limit. `failed`: it left no change.
    status: Literal["green", "unverified", "weakened", "red", "unfinished", "failed"]
    won: bool = False
    diffstat: Diffstat | None = None
    diff: FileName | None = None  # the artifact of one that lost; the winner's is changes.diff
    error: str | None = None


Race = Annotated[list[RaceCandidate], Field(max_length=MAX_CANDIDATES)]


class RunResult(FrozenShape):
    """What an attempt delivered."""

    summary: str = ""
    artifacts: list[ArtifactRef] = Field(default_factory=empty_list)
    pr_url: str | None = None
    branch: str | None = None
    base_branch: str | None = None
    commit: CommitId | None = None  # the head that was pushed to `branch`
    pushed_at: Timestamp | None = None
    diffstat: Diffstat | None = None
    stray_files: list[FileNote] | None = None  # delivered, though they look as if they do not belong
    left_out: list[FileNote] | None = None  # the agent's, but not delivered
    cost_totals: CostTotals | None = None
    replies: list[ThreadReply] | None = None  # a follow-up's answers to review threads
    race: Race | None = None  # how a worker reports `Run.race`


class RunAttempt(FrozenShape):
    """One go at a run, from its dispatch to its outcome."""

    number: int
    started_at: Timestamp
    kind: Literal["follow-up"] | None = None
    finished_at: Timestamp | None = None
    outcome: Literal["completed", "failed", "cancelled", "limit", "question"] | None = None
    error: str | None = None
    limit: LimitInfo | None = None
    interruptions: int | None = None  # leases lost during this attempt
    is_retried: bool | None = None  # it left the run waiting, and a person retried it


class RunSandbox(FrozenShape):
    """Which worker has the run's workspace, and until when."""

    provider: str | None = None
    id: str | None = None
    retained_until: Timestamp | None = None
    worker_id: str | None = None


class Plan(FrozenShape):
    """What the agent means to do, for a person to approve first."""

    text: str  # Markdown
    sub_tasks: list[SubTask] | None = Field(default=None, max_length=MAX_SUB_TASKS)  # which its approval creates
    approved_at: Timestamp | None = None


class AgentQuestion(FrozenShape):
    """What an agent has stopped to ask a person."""

    text: str = Field(min_length=1, max_length=MAX_QUESTION_CHARS)


class Run(FrozenShape):
    """One ticket's work, over all its attempts. Only `rules.lifecycle` makes a changed one."""

    id: str
    ticket: Ticket
    status: RunStatus
    sandbox: RunSandbox = Field(default_factory=RunSandbox)
    agent_session_id: str | None = None
    created_at: Timestamp
    queued_at: Timestamp | None = None
    queue_reason: str | None = None
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    resume_at: Timestamp | None = None
    archived_at: Timestamp | None = None
    base_commit: CommitId | None = None
    stacked_on: str | None = None  # the id of the run whose branch it sits on
    stacking: Stacking | None = None
    result: RunResult | None = None
    proof: Proof | None = None
    error: str | None = None
    error_code: ErrorCode | None = None
    limit: LimitInfo | None = None
    refused_hosts: list[str] | None = None
    plan: Plan | None = None  # a `waiting` run whose plan is not approved waits for a person
    checklist: tuple[ChecklistItem, ...] | None = None  # how the sub-tasks of its approved plan stand
    approval: Approval | None = None  # and so does one with an approval that is not given
    question: AgentQuestion | None = None  # and so does one whose agent has asked, until that is answered
    awaiting: Awaiting | None = None  # which of the three it waits for now
    last_words: str | None = None  # of an agent that failed by changing nothing
    wait: Wait | None = None  # what it waits for, and what ends that
    need: Need | None = None  # what a person has to do about it
    race: Race | None = None  # once it is decided; the winner's agent has the run from then on
    attempts: tuple[RunAttempt, ...] = ()
    costs: tuple[CostEntry, ...] = ()
    cost_totals: CostTotals | None = None
    pr_url: str | None = None
    pr_state: PrState | None = None
    pr_troubles: tuple[PullTrouble, ...] | None = None  # what its forge last said stands in its way
    autopilot: Autopilot | None = None  # absent until it has acted or been switched
    errand: ErrandKind | None = None  # then its ticket is a stand-in, and no list has it
    check_report: CheckReport | None = None  # of an errand that runs a recipe
    grade: Grade | None = None  # of a `solve`
    merge_report: MergeReport | None = None  # of a `merge`

    @property
    def sub_tasks(self) -> list[SubTask]:
        return (self.plan.sub_tasks or []) if self.plan else []

    @property
    def is_split(self) -> bool:
        """Has a plan with sub-tasks been approved? From then on they do the work."""
        return bool(self.plan and self.plan.sub_tasks and self.plan.approved_at)
