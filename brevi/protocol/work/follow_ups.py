"""Another round of work on an open pull request, asked for by a person or by autopilot."""

from typing import Literal

from pydantic import Field, StrictBool

from brevi.protocol.base import Count, FrozenShape, Shape, empty_list

Cause = Literal["ci", "reviews", "conflicts"]  # each is also a key of the `autopilot` settings


class FollowUp(Shape):
    """Start from a pull request's own head, rebased, with its feedback as the prompt."""

    head_remote: str  # owner/name; differs from the repository's remote for a fork
    head_branch: str
    base_branch: str
    feedback: str  # Markdown; empty when only the base moved
    # The review threads that `feedback` labels "Thread 1", "Thread 2" and so on. The agent answers each by its number.
    thread_ids: list[str] = Field(default_factory=empty_list)


class ThreadReply(Shape):
    """The agent's answer to one review thread."""

    thread_id: str
    text: str  # what changed, or why nothing did


class GivenUp(FrozenShape):
    """A cause of rounds that autopilot has left to a person."""

    cause: Cause
    reason: str


class Autopilot(FrozenShape):
    """How autopilot stands on one pull request."""

    enabled: bool = True
    rounds: Count = 0
    gave_up: str | None = None  # why it stopped; the pull request then needs a person
    gave_up_on: tuple[GivenUp, ...] | None = None  # it still watches the other causes. Unset with `gave_up`: on all
    checks_note: str | None = None  # which checks it cannot read, and which failed ones only a person can mend


class AutopilotSwitch(Shape):
    """A request to turn autopilot on or off for one pull request."""

    enabled: StrictBool
