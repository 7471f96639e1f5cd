"""How far a run has come on this worker, so that it can go on after a cancel, a lost lease or a kill."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from brevi.protocol.base import Shape
from brevi.protocol.follow_ups import ThreadReply
from brevi.protocol.runs import Approval, ArtifactRef, CostEntry, ErrorCode, FileNote, Proof, RaceCandidate, RunResult
from brevi_worker.git.held import HeldWork
from brevi_worker.git.sources import Part

Step = Literal["race", "agent", "collect", "checkpoint", "verify", "review", "deliver"]
Turn = Literal["plan", "implement", "fix", "review-fix", "tidy", "steer", "terminal"]  # why the files last changed

TERMINAL_SUBJECT = "Keep the changes made in the terminal"


class AgentTree(Shape):
    """The agent's working tree, once it is checked out and set up."""

    parts: list[Part]
    holds: str  # the commit whose files it had when last collected
    base: str | None = None  # the run's, when the tree was made
    after_setup: str | None = None  # only in journals of the first release: set-up's changes, as a commit
    submodule_edits: str = ""  # those that set-up made
    submodule_files: list[str] = Field(default_factory=list)  # likewise
    setup_failure: str = ""  # for the prompt
    is_touched: bool = False  # an agent has had it since it was last collected or bundled
    is_stale: bool = False  # left by an earlier attempt, and not fit for this one's agent

    # The agent's last sandbox, for a terminal to have the same.
    env: dict[str, str] = Field(default_factory=dict)
    hosts: list[str] = Field(default_factory=list)
    services: list[str] = Field(default_factory=list)


class Checking(Shape):
    """What the agent is to hear of the checks, and what has already been sent back to it."""

    base_failures: str = ""  # a section of the prompt: the tests that are known to fail on the base
    feedback: str = ""  # the prompt of a fix round
    is_worth_a_round: bool = False  # the last proof has a fault that the agent should be paid to mend
    times_weakened: int = 0
    times_hung: int = 0


class Rebase(Shape):
    """A rebase that waits for the agent. Meanwhile `head` is a scratch merge with conflict markers."""

    original: str
    conflicts: list[str]


class RefusedFile(FileNote):
    id: str  # of the content that the remote refused


class Tidying(Shape):
    """The files that the agent was asked to remove, and what became of them."""

    feedback: str = ""  # the prompt of a `tidy` turn
    asked: list[str] = Field(default_factory=list)  # paths that the agent has been asked about
    kept: list[FileNote] = Field(default_factory=list)  # stray files that go out with the change
    refused: list[RefusedFile] = Field(default_factory=list)
    refused_commit: str | None = None  # the last that the remote refused for its content; it is never pushed again
    refusal: str = ""  # what the remote said to that


class Journal(Shape):
    attempt: int
    assignment: str  # a digest of what the agent was asked for
    mirror: str
    base: str
    base_branch: str | None
    branch: str
    head: str
    rebased_head: str | None = None  # a follow-up's start
    step: Step = "agent"
    error_code: ErrorCode | None = None
    has_ended: bool = False
    is_errand: bool = False  # then none of its work is worth keeping

    remote_head: str | None  # the branch as this run last saw or pushed it: the lease of the next push
    side_ref: str | None = None  # takes the checkpoints while the pull request is ready
    side_head: str | None = None
    held: HeldWork | None = None  # the last head that was kept off the branch, until one is pushed
    held_cover: str | None = None  # where the remote's ref for held work points
    approval: Approval | None = None  # what the run ended waiting for
    known_commits: list[str] = Field(default_factory=list)  # any other result on the host is another worker's
    safe_head: str  # the last head that needs no bundle
    bundled_head: str | None = None
    holds_credential: bool = False  # then not even a bundle leaves the worker
    bundle: str | None = None  # its commit, which adds any unfinished files to `bundled_head`

    tree: AgentTree | None = None
    rebase: Rebase | None = None
    candidate: int | None = None  # set while this is the journal of one candidate in a race
    race: list[RaceCandidate] | None = None  # once it is decided
    agent: str | None = None  # the command of a candidate's or the winner's agent
    session_id: str | None = None
    turn: Turn = "implement"
    is_mid_turn: bool = False
    has_agent_work: bool = False  # an agent has finished a turn, as it never does in a mere rebase
    has_terminal_work: bool = False  # a person has had the tree, and what they did is not yet pushed
    is_reviewed: bool = False
    findings: str = ""  # what the review said
    fix_rounds: int = 0
    checking: Checking = Field(default_factory=Checking)
    tidying: Tidying = Field(default_factory=Tidying)
    left_out: list[FileNote] = Field(default_factory=list)  # what the agent made, but the last collection left behind
    summary: str = ""
    replies: list[ThreadReply] = Field(default_factory=list)

    # What the host was told, which a lost lease may have kept from it.
    result: RunResult | None = None
    reported_head: str | None = None  # the commit that `result` and changes.diff describe
    proof: Proof | None = None
    costs: list[CostEntry] = Field(default_factory=list)
    artifacts: list[ArtifactRef] = Field(default_factory=list)
    steered_through: int = 0
    memories: list[str] = Field(default_factory=list)
    refused_hosts: list[str] = Field(default_factory=list)

    @property
    def has_loose_work(self) -> bool:
        """Whether any work is neither on a remote nor in a bundle."""
        if self.is_errand:
            return False
        return bool(self.tree and self.tree.is_touched) or self.head not in (self.safe_head, self.bundled_head)

    def save(self, path: Path) -> None:
        """Atomic, but not synced: neither is the workspace that it describes."""
        draft = path.with_suffix(".draft")
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(path)


def load_journal(path: Path) -> Journal | None:
    try:
        return Journal.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
