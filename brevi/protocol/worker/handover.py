"""What an attempt that failed or was cut off leaves for the next, on whichever worker that runs."""

from pydantic import Field

from brevi.protocol.base import CommitId, Count, FrozenShape, empty_list
from brevi.protocol.work.follow_ups import ThreadReply
from brevi.protocol.work.runs import FileName, FileNote


class Handover(FrozenShape):
    """Where an attempt's work is, what it was built on, and how far it had come.

    The host only keeps and returns it, but for the one that it makes of a result to follow up with no pull request.
    """

    attempt: Count
    assignment: str  # a digest of what the agent was asked for
    round: str = ""  # a digest of the follow-up, if it was one
    steered_through: Count = 0
    base: CommitId
    remote_head: CommitId | None = None  # the branch as the attempt last saw it
    head: CommitId | None = None  # has all of the work's files; unset for work that must not be used again
    bundle: FileName | None = None  # the artifact that has `head`, if no remote does
    side_ref: str | None = Field(default=None, pattern=r"^refs/brevi/[^\s:*]+$")  # or the ref that has it
    delivered_to: str | None = None  # or the branch, for work that was delivered
    conflicts: list[str] = Field(default_factory=empty_list)  # files in which the agent may have left markers
    is_finished: bool = False  # the agent was done with it, so it needs only checking
    has_agent_work: bool = False
    summary: str = ""
    replies: list[ThreadReply] = Field(default_factory=empty_list)
    left_out: list[FileNote] = Field(default_factory=empty_list)
