"""All that the host knows of a run, and the stage of its life that this amounts to."""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr
from pydantic import Field

from brevi.protocol.base import FrozenShape, Timestamp
from brevi.protocol.management.usage import WaitCause
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.pull_records import Round
from brevi.protocol.work.runs import Approval, Run, RunAttempt, RunStatus
from brevi.protocol.work.waits import Dependency
from brevi.protocol.worker.dispatch import TicketComment
from brevi.protocol.worker.handover import Handover
from brevi.rules.lifecycle import approvals
from brevi.rules.scheduling.labels import wants_plan

AttemptOutcome = Literal["completed", "failed", "cancelled", "waiting"]
# Finer than a run's status, which does not tell who has the run.
Stage = Literal[
    "queued",
    "working",  # a worker holds its lease
    "cancelling",  # the same, and the worker has been told to stop
    "delivering",  # the worker is done, and the host writes the pull request
    "parked",  # on an outage, a usage limit, a login, credit or the day's budget
    "asking",  # a person to approve a plan or a change, or to answer a question
    "split",  # into the sub-tasks of its plan, which it waits for
    "completed",
    "failed",
    "cancelled",
]

STAGES: tuple[Stage, ...] = get_args(Stage)
FINISHED: frozenset[RunStatus] = frozenset({"completed", "failed", "cancelled"})
EXECUTING: frozenset[RunStatus] = frozenset({"preparing", "running", "finalizing"})


class Parking(FrozenShape):
    """What parked a run. It stays while the run tries again, until a model call succeeds."""

    cause: WaitCause
    agent: str
    credential: str | None = None  # a digest
    probes: int = 0  # how often in a row it has tried again in vain
    free_usd: float = 0  # of the day's budget, when it was parked


class OutageNote(FrozenShape):
    """The outage that a run waits out. It stays while the run tries again, until the run gets through."""

    dependency: Dependency
    subject: str  # the agent, for a model; otherwise the repository
    since: Timestamp
    probes: int = 0  # how often in a row the run has tried again in vain
    is_overdue: bool = False
    tried_workers: tuple[str, ...] = ()  # whose key could not sign; the next try prefers another


class BeforeRound(FrozenShape):
    """A finished run as a follow-up found it, so that cancelling the follow-up takes nothing away."""

    run: Run
    follow_up: FollowUp | None = None
    round: Round | None = None
    steering_count: int = 0
    comment_ids: tuple[str, ...] | None = None


class RunNotes(FrozenShape):
    """What the host keeps about a run beyond what it shows."""

    order: RunOrder = Field(default_factory=RunOrder)
    comments: tuple[TicketComment, ...] = ()
    comment_ids: tuple[str, ...] | None = None  # of the ticket's comments that the run has seen
    has_files: bool = Field(default=False, alias="hasImages")  # the ticket has attachments, of any type
    is_by_hand: bool = False  # queued by a person, so it stays queued whatever becomes of its ticket's label
    stays_shown: bool = False  # the archive's timers leave it alone

    is_leased: bool = False
    is_cancelling: bool = False
    outcome: AttemptOutcome | None = None  # the worker's, while the pull request is still to be written
    approved: Approval | None = None  # the last commit that a person approved
    parking: Parking | None = None
    outage: OutageNote | None = None
    has_unpushed_work: bool = False  # an outage, a question or a terminal left it on the last worker; until a dispatch
    terminal_worker: str | None = None  # alone has what was typed in a terminal, until an attempt there has saved it
    faulty_workers: tuple[str, ...] = ()  # the worker of each fault that has moved this attempt
    handover: Handover | None = None  # until a later attempt has saved its work
    restarts: int = 0  # after usage limits, since a person last asked for it

    follow_up: FollowUp | None = None
    round: Round | None = None  # of `follow_up`
    before_round: BeforeRound | None = None
    pushed_heads: tuple[str, ...] = ()  # oldest first; kept here since the first push comes before the pull request
    is_first_pass_green: bool | None = None

    steering: tuple[str, ...] = ()  # numbered from 1
    steering_offered: int = 0  # how many there were at the last dispatch
    steered_through: int = 0  # how many have reached the agent
    proved_through: int = 0  # how many had reached it when the commit of the run's proof was checked

    ticket_move: str | None = None  # the last one that was made on its tracker
    ticket_comment: str | None = None  # and the last one written there


class RunState(Struct, frozen=True):
    """A run at one moment. It never changes: after an `await`, ask `Runs` for the newest."""

    run: Run
    notes: RunNotes
    # These follow from the two above. Every reaction to every change reads them, so they are worked out once.
    id: str = ""
    stage: Stage = "queued"
    is_finished: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "id", self.run.id)
        force_setattr(self, "stage", _stage_of(self.run, self.notes))
        force_setattr(self, "is_finished", self.run.status in FINISHED)

    @property
    def is_planning(self) -> bool:
        return is_planning(self.run, self.notes)


def is_planning(run: Run, notes: RunNotes) -> bool:
    """Is a plan the run's next product? Once there is one, only its approval ends this, whatever the labels say."""
    if run.plan:
        return run.plan.approved_at is None
    return not notes.follow_up and (notes.order.plan_first or wants_plan(run.ticket.labels))


def open_attempt(run: Run) -> RunAttempt | None:
    """The attempt that has begun and not ended. It outlives a lost worker."""
    if run.attempts and run.attempts[-1].finished_at is None:
        return run.attempts[-1]
    return None


def has_not_started(state: RunState) -> bool:
    """Is it queued for an attempt that no worker has been given yet?"""
    return state.stage == "queued" and open_attempt(state.run) is None


def has_news_for_pull(state: RunState) -> bool:
    """Has the run pushed a branch, or held back a follow-up's commit, which its pull request gets a comment about?"""
    run = state.run
    if run.result and run.result.commit and run.result.branch:
        return True
    return bool(state.notes.follow_up and run.pr_url and approvals.is_held_back(run))


def _stage_of(run: Run, notes: RunNotes) -> Stage:
    """The stage that the run's status and the host's notes amount to."""
    if run.status == "completed" or run.status == "failed" or run.status == "cancelled":
        return run.status
    if notes.is_leased:
        return "cancelling" if notes.is_cancelling else "working"
    if notes.outcome:
        return "delivering"
    if run.status == "waiting" and run.is_split:
        return "split"
    if run.status == "waiting":
        return "asking" if approvals.awaited(run) else "parked"
    return "queued"
