"""What the host remembers about a pull request. It is stored with the newest run that pushed to it."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import Shape

Cause = Literal["ci", "reviews", "conflicts"]  # each is also a key of the `autopilot` settings


class Question(Shape):
    """A review thread that is owed an answer."""

    thread_id: str
    first_comment_id: int  # GitHub takes replies to this one alone
    last_remark_id: str  # each gets one answer


class Round(Shape):
    """One follow-up, with all its attempts."""

    number: int
    head: str  # the commit that it started from
    causes: list[Cause] = Field(default_factory=list)  # none when a person asked for it
    remark_ids: list[str] = Field(default_factory=list)
    questions: list[Question] = Field(default_factory=list)


class Post(Shape):
    """A comment that has yet to reach GitHub. Its key makes it appear once."""

    key: str
    text: str
    reply_to: int | None = None


class PullLog(Shape):
    node_id: str | None = None
    opened_at: str | None = None
    merged_at: str | None = None
    heads: list[str] = Field(default_factory=list)  # that brevi pushed, oldest first
    follow_ups: int = 0
    tried: list[str] = Field(default_factory=list)  # "<cause> <head>"
    taken_remarks: list[str] = Field(default_factory=list)  # these start no further round
    answered_remarks: list[str] = Field(default_factory=list)  # and these are in no further prompt
    is_first_pass_green: bool | None = None
    was_edited: bool = False
    earlier_usd: float = 0  # spent by the runs that had the pull request before
