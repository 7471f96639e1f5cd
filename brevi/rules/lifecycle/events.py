"""Everything that can happen to a run."""

from msgspec import Struct

from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.follow_ups import Autopilot, FollowUp
from brevi.protocol.work.pull_records import Round
from brevi.protocol.work.runs import CostEntry, ErrorCode, PrState, PullTrouble, Reproof, Ticket
from brevi.protocol.work.splitting import ChecklistItem
from brevi.protocol.work.stacking import Stacking
from brevi.protocol.work.waits import ForgeWait, QueueWait
from brevi.protocol.worker.dispatch import TicketComment
from brevi.protocol.worker.frames import Patch, RunComplete
from brevi.rules.lifecycle.state import OutageNote, Parking


class LifecycleEvent(Struct, frozen=True):
    """Something that happens to a run. The table says in which stages each kind may."""


# What people ask for.


class Cancel(LifecycleEvent, frozen=True):
    """Stop the run. One that is on a worker ends when the worker says so, with whichever outcome came first."""

    reason: str | None = None  # a sentence for its history
    keeps_task_ready: bool = False  # it only leaves the queue, and its task will get another run


class Retry(LifecycleEvent, frozen=True):
    """Give the run another attempt."""

    ticket: Ticket | None = None  # as it now reads, if that could be found out
    order: RunOrder | None = None  # likewise
    has_files: bool = False  # of `ticket`
    comments: tuple[TicketComment, ...] = ()  # all that `ticket` has from trusted people
    comment_ids: tuple[str, ...] = ()


class FollowUpOnBranch(LifecycleEvent, frozen=True):
    """Take a finished run that has no pull request further: with these words, and with the terminal's edits."""

    text: str
    present: Retry  # what the run was made from, as it now stands


class Steer(LifecycleEvent, frozen=True):
    """A message for the agent, or the answer to its question. A running one gets it now, any other when it starts."""

    text: str


class Approve(LifecycleEvent, frozen=True):
    """Accept the plan or the change that the run waits with."""

    commit: str | None = None  # or its start; anything but that commit is then refused
    attempt: int | None = None  # likewise, the number of the attempt whose plan the person has read


class StartRound(LifecycleEvent, frozen=True):
    """Follow the run's pull request up."""

    follow_up: FollowUp
    round: Round
    text: str = ""  # a person's words, which `follow_up` has too


class Archive(LifecycleEvent, frozen=True):
    """Hide a finished run, or bring it back."""

    is_archived: bool


# What the fleet and the forge report.


class HeldInQueue(LifecycleEvent, frozen=True):
    """The dispatcher cannot place the run."""

    reason: str
    wait: QueueWait | None = None  # none while it only waits for its turn


class Dispatched(LifecycleEvent, frozen=True):
    """A worker has been given the run's lease."""

    worker_id: str


class Progressed(LifecycleEvent, frozen=True):
    """The worker has sent a patch."""

    patch: Patch


class Park(Struct, frozen=True):
    """The host's decision that a stopped run waits."""

    parking: Parking
    resume_at: str | None


class WaitOut(Struct, frozen=True):
    """The host's decision that a stopped run waits for an outage to end."""

    outage: OutageNote
    resume_at: str


class Fail(Struct, frozen=True):
    """The host's decision that a stopped run fails, and with which words."""

    code: ErrorCode | None
    error: str | None


class WorkerFinished(LifecycleEvent, frozen=True):
    """The worker has sent its last report."""

    completion: RunComplete
    setback: Park | WaitOut | Fail | None = None  # what the host makes of a passing cause that stopped the run


class LeaseLost(LifecycleEvent, frozen=True):
    """The run's worker is gone, or has given the run back."""

    reason: str
    counts: bool  # towards the most interruptions that one attempt may have


class ModelAnswered(LifecycleEvent, frozen=True):
    """A model call has succeeded, so whatever once parked the run is over."""


class WaitEnded(LifecycleEvent, frozen=True):
    """What a parked run waited for has happened."""

    reason: str  # the start of a sentence
    counts: bool = False  # towards `restart.maxAttempts`
    is_outage_over: bool = False  # otherwise a run that waited out an outage goes on as its probe


class DeliveryDelayed(LifecycleEvent, frozen=True):
    """The pull request cannot be written for now."""

    wait: ForgeWait


class Delivered(LifecycleEvent, frozen=True):
    """The pull request is written, or the forge has refused it for good."""

    refusal: str | None = None


class Faulted(LifecycleEvent, frozen=True):
    """brevi itself cannot go on with the run."""

    error: str


class SubTasksChanged(LifecycleEvent, frozen=True):
    """How the sub-tasks of a split run stand now."""

    checklist: tuple[ChecklistItem, ...]


# What changes no stage.


class TicketEdited(LifecycleEvent, frozen=True):
    """The ticket of a run that has not started, or that waits for an answer, reads differently now."""

    ticket: Ticket
    has_files: bool = False
    comments: tuple[TicketComment, ...] = ()
    comment_ids: tuple[str, ...] | None = None


class CommentsSeen(LifecycleEvent, frozen=True):
    """These comments on the ticket are no longer news."""

    comment_ids: tuple[str, ...]
    has_files: bool = False  # the ticket's have been fetched again with them


class TicketTold(LifecycleEvent, frozen=True):
    """The tracker has taken a move of the ticket, or a status comment."""

    move: str | None = None
    comment: str | None = None


class PullChanged(LifecycleEvent, frozen=True):
    """What the run shows of its pull request. Before there is one, only autopilot's switch."""

    url: str | None
    state: PrState | None
    autopilot: Autopilot | None
    troubles: tuple[PullTrouble, ...] | None = None


class ProvenAgain(LifecycleEvent, frozen=True):
    """The run's change has been merged onto a later base, and checked there."""

    reproof: Reproof


class Restacked(LifecycleEvent, frozen=True):
    """The run's place in a stack. Its next attempt brings its branch there."""

    stacked_on: str | None
    stacking: Stacking
    reason: str | None = None  # a sentence for its history


class SandboxKept(LifecycleEvent, frozen=True):
    """Until when the run's worker keeps its workspace."""

    until: str | None


class TerminalOpened(LifecycleEvent, frozen=True):
    """A person has the run's sandbox, and may change its files."""


class TerminalSpent(LifecycleEvent, frozen=True):
    """What a terminal in the run's sandbox has cost so far."""

    index: int  # in the run's costs
    entry: CostEntry


class Reloaded(LifecycleEvent, frozen=True):
    """The run was stored by an earlier release, which worked out less about it."""
