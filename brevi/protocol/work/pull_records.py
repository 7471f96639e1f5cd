"""What the host remembers about a pull request."""

from pydantic import Field

from brevi.protocol.base import FrozenShape, empty_list
from brevi.protocol.work.follow_ups import Autopilot, Cause, FollowUp
from brevi.protocol.work.runs import PrState, PullTrouble


class Question(FrozenShape):
    """A review thread that is owed an answer."""

    thread_id: str
    first_comment_id: int  # an answer is a reply to this one
    last_remark_id: str  # each gets one answer


class Round(FrozenShape):
    """One follow-up, with all its attempts."""

    number: int
    head: str  # the commit that it started from
    causes: list[Cause] = Field(default_factory=empty_list)  # none when a person asked for it
    remark_ids: list[str] = Field(default_factory=empty_list)
    questions: list[Question] = Field(default_factory=empty_list)


class PausedRound(FrozenShape):
    """A round that was cancelled because its pull request was closed. It starts again if that is reopened."""

    follow_up: FollowUp
    round: Round
    watch_until: str  # a closed pull request is watched only until then


class Post(FrozenShape):
    """A comment that has yet to reach the forge. Its key makes it appear once."""

    key: str
    text: str
    reply_to: int | None = None


class PullRecord(FrozenShape):
    """One pull request. Several runs of a ticket may push to it, and each shows its `url`, `state` and `autopilot`."""

    url: str
    state: PrState | None = None  # unknown for an imported one that has not been looked at
    troubles: tuple[PullTrouble, ...] | None = None  # as they last were while it was open
    ticket_id: str
    run_ids: tuple[str, ...]
    holder_id: str  # the run that worked on it last, and gets its next round
    autopilot: Autopilot | None = None
    forge_id: str | None = None  # the forge's own id, which a rename of the repository leaves alone
    opened_at: str | None = None
    merged_at: str | None = None
    merged_by: str | None = None  # the name of an account on the forge
    heads: tuple[str, ...] = ()  # that brevi pushed, oldest first
    follow_ups: int = 0
    tried: tuple[str, ...] = ()  # each is "<cause> <head>", of a round that was started
    declined: tuple[str, ...] = ()  # the same, of a round that a person took out of the queue
    reruns: tuple[str, ...] = ()  # each is "<check> <head>", of a check that brevi ran again
    taken_remarks: tuple[str, ...] = ()  # these start no further round
    answered_remarks: tuple[str, ...] = ()  # and these are in no further prompt
    is_first_pass_green: bool | None = None
    was_edited: bool = False  # by someone else than brevi
    posts: tuple[Post, ...] = ()
    paused: PausedRound | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")
