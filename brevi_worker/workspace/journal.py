"""How far a run has come on this worker, so that it can go on after a cancel, a lost lease or a kill.

The journal is a set of frozen parts, so the only way to change one is to assign a new one. Each part names the module
or package that may do so, and a test holds every assignment to that. `phases.prepare` makes the journal, and so gives
each part its first value; but not even it assigns `progress`.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.work.follow_ups import ThreadReply
from brevi.protocol.work.runs import (
    Approval,
    ArtifactRef,
    CostEntry,
    ErrorCode,
    FileNote,
    Proof,
    RaceCandidate,
    RunResult,
)
from brevi_worker.git.held import HeldWork
from brevi_worker.git.sources import Part
from brevi_worker.workspace.first_journal import is_first_format, upgrade

Step = Literal["race", "agent", "collect", "checkpoint", "verify", "review", "deliver"]
Turn = Literal["plan", "implement", "fix", "review-fix", "tidy", "steer", "terminal"]


@dataclass(frozen=True)
class Start:
    """What the run set out from. It never changes."""

    assignment: str  # a digest of what the agent was asked for
    mirror: str  # the name of the repository's folder among the mirrors
    base: str  # what the change is made on and proven against
    base_branch: str | None
    is_errand: bool = False  # none of an errand's work is worth keeping
    round: str = ""  # a digest of the follow-up, if it is one
    parent_branch: str | None = None  # of a stacked run, whose `base` is then another agent's work
    real_base: str | None = None  # and the commit of `base_branch`


@dataclass(frozen=True)
class Progress:
    """Where the run is among the pipeline's steps."""

    attempt: int
    step: Step = "agent"  # the next to be taken
    turn: Turn = "implement"  # why the files last changed, or are about to
    request: str = ""  # what that turn asks of the agent beyond the ticket, such as the failed checks
    fix_rounds: int = 0
    is_reviewed: bool = False
    approval: Approval | None = None  # what the run ended waiting for
    error_code: ErrorCode | None = None
    has_ended: bool = False


@dataclass(frozen=True)
class AgentTree:
    """The agent's working tree, once it is checked out and set up."""

    parts: tuple[Part, ...]
    holds: str  # the commit whose files it had when last collected
    base: str | None = None  # the run's base when the tree was made
    after_setup: str | None = None  # set-up's changes as a commit; only the first release kept them so
    submodule_edits: str = ""  # the edits that set-up made in submodules
    submodule_files: tuple[str, ...] = ()  # the files that set-up added to them
    setup_failure: str = ""  # how set-up failed here, for the agent's prompt
    is_touched: bool = False  # an agent or a person has had it since it was last collected or bundled
    is_stale: bool = False  # an earlier attempt left it, and it is not fit for this one's agent

    # The agent's last sandbox, for a terminal to have the same.
    env: dict[str, str] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()
    services: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rebase:
    """A rebase or a merge that waits for the agent.

    Meanwhile the head is a scratch commit, with conflict markers or an earlier attempt's unfinished files.
    """

    original: str
    conflicts: tuple[str, ...]
    parents: tuple[str, ...] = ()  # of the commit that ends it; without any, `original` is replayed on the base


@dataclass(frozen=True)
class Work:
    """The change so far: its last commit, and the tree in which it is edited."""

    head: str
    tree: AgentTree | None = None
    rebase: Rebase | None = None
    rebased_head: str | None = None  # where a follow-up started, once it was on the base
    has_terminal_work: bool = False  # a person has had the tree, and what they did is not yet pushed


@dataclass(frozen=True)
class Backup:
    """How much of the work would outlive the loss of the tree."""

    safe_head: str  # the last head that needs no bundle
    bundled_head: str | None = None
    bundle: str | None = None  # the bundle's commit, which adds any unfinished files to `bundled_head`
    holds_credential: bool = False  # if so, not even a bundle leaves the worker


@dataclass(frozen=True)
class AgentConversation:
    """The state of the talk with the agent."""

    session_id: str | None = None
    is_mid_turn: bool = False
    unanswered_prompt: str | None = None  # the digest of one that it has, but that an outage kept from the model
    has_agent_work: bool = False  # an agent has finished a turn, as it never does in a mere rebase
    last_words: str = ""  # of its last finished turn
    question: str | None = None  # with which it stopped, until it is started again
    asked_in: int | None = None  # the attempt that stopped so
    is_ticket_changed: bool = False  # since the attempt whose work this one goes on with


@dataclass(frozen=True)
class Outputs:
    """What the agent's turns gave besides a commit."""

    summary: str = ""
    replies: tuple[ThreadReply, ...] = ()
    left_out: tuple[FileNote, ...] = ()  # files that the agent made, but that the head does not have
    memories: tuple[str, ...] = ()  # those that the host has been sent


@dataclass(frozen=True)
class Racing:
    """The run's place in a race of agents, if it has one."""

    candidate: int | None = None  # set while this is the journal of one candidate
    agent: str | None = None  # the command of a candidate's or the winner's agent
    standings: tuple[RaceCandidate, ...] = ()  # empty until the race is decided


@dataclass(frozen=True)
class Checking:
    """The last proof, what the agent is to hear of the checks, and what has already been sent back to it."""

    proof: Proof | None = None
    base_failures: str = ""  # a section of the prompt: the tests that are known to fail on the base
    feedback: str = ""  # what a fix round would ask for
    is_worth_a_round: bool = False  # the proof has a fault that the agent should be paid to mend
    times_weakened: int = 0
    times_hung: int = 0


class RefusedFile(FileNote):
    """One version of a file that the remote would not take."""

    id: str  # the blob's


@dataclass(frozen=True)
class Tidying:
    """The files that the agent was asked to remove, and what became of them."""

    asked: tuple[str, ...] = ()  # paths that the agent has been asked about
    kept: tuple[FileNote, ...] = ()  # stray files that go out with the change
    refused: tuple[RefusedFile, ...] = ()
    refused_commit: str | None = None  # the last that the remote refused for its content; it is never pushed again
    refusal: str = ""  # what the remote said to that
    refusal_request: str = ""  # what the agent is asked to do about it


@dataclass(frozen=True)
class Delivery:
    """The run's refs on the remote, and the result that the host was told."""

    branch: str
    remote_head: str | None  # the branch as this run last saw or pushed it: the lease of the next push
    side_ref: str | None = None  # takes the checkpoints while the pull request is ready
    side_head: str | None = None
    held: HeldWork | None = None  # the last head that was kept off the branch, until one is pushed
    held_cover: str | None = None  # where the remote's ref for held work points
    known_commits: tuple[str, ...] = ()  # any other result on the host is another worker's
    result: RunResult | None = None
    reported_head: str | None = None  # the commit that `result` and changes.diff describe


@dataclass(frozen=True)
class Reported:
    """What else the host was told, which a lost lease may have kept from it."""

    costs: tuple[CostEntry, ...] = ()
    artifacts: tuple[ArtifactRef, ...] = ()
    steered_through: int = 0
    refused_hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Owner:
    """Marks a part of the journal with the module or package, within `brevi_worker`, that may assign it."""

    name: str


class Journal(Shape):
    """One run's record in its workspace."""

    start: Start = Field(frozen=True)
    progress: Annotated[Progress, Owner("phases.pipeline")]
    work: Annotated[Work, Owner("workspace.work")]
    backup: Annotated[Backup, Owner("workspace.unpushed")]
    delivery: Annotated[Delivery, Owner("phases.deliver")]
    conversation: Annotated[AgentConversation, Owner("phases.implement")] = AgentConversation()
    outputs: Annotated[Outputs, Owner("phases.implement")] = Outputs()
    racing: Annotated[Racing, Owner("phases.race")] = Racing()
    checking: Annotated[Checking, Owner("proof")] = Checking()
    tidying: Annotated[Tidying, Owner("phases.tidy")] = Tidying()
    reported: Annotated[Reported, Owner("workspace.job")] = Reported()

    @property
    def base(self) -> str:
        return self.start.base

    @property
    def trusted_base(self) -> str:
        """The commit that gives the recipe, the tools and the guidance, and whose set-up gets the secrets."""
        return self.start.real_base or self.start.base

    @property
    def head(self) -> str:
        return self.work.head

    @property
    def has_loose_work(self) -> bool:
        """Whether any work is neither on a remote nor in a bundle."""
        if self.start.is_errand:
            return False
        is_tree_touched = self.work.tree is not None and self.work.tree.is_touched
        return is_tree_touched or self.head not in (self.backup.safe_head, self.backup.bundled_head)

    def for_candidate(self) -> "Journal":
        """A new journal for one candidate of this run's race, which starts with no tree and no conversation."""
        return Journal(
            start=self.start,
            progress=Progress(attempt=self.progress.attempt),
            work=Work(head=self.head),
            backup=self.backup,
            delivery=self.delivery,
        )

    def take_over(self, winner: "Journal") -> None:
        """Make the work of a race's winner this run's own. Each part comes whole, as its owner left it."""
        self.work = winner.work
        self.backup = winner.backup
        self.conversation = winner.conversation
        self.outputs = winner.outputs
        self.checking = winner.checking
        self.tidying = winner.tidying

    def save(self, path: Path) -> None:
        """Replace the file atomically. It is not synced, since neither is the workspace that it describes."""
        draft = path.with_suffix(".draft")
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(path)


def load_journal(path: Path) -> Journal | None:
    """The journal in a file of this release or the first. None if there is none, or it is damaged."""
    try:
        stored = json.loads(path.read_bytes())
        return Journal.model_validate(upgrade(stored) if is_first_format(stored) else stored)
    except (FileNotFoundError, ValueError):
        return None
