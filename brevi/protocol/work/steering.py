"""A person's say in a run: a message for its agent, or an approval."""

from typing import Annotated

from pydantic import StringConstraints

from brevi.protocol.base import CommitPrefix
from brevi.protocol.lengths import MAX_STEERING_CHARS
from brevi.protocol.v1.tasks import RetryRequest


class SteerRequest(RetryRequest):
    """A message for a run's agent."""

    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_STEERING_CHARS)]


class FollowUpRequest(RetryRequest):
    """A request to take a finished run further, with any words for its agent."""

    text: Annotated[str, StringConstraints(max_length=MAX_STEERING_CHARS)] | None = None


class ApproveRequest(RetryRequest):
    """The approval of what a run waits with."""

    commit: CommitPrefix | None = None  # the one that the person reviewed
    attempt: int | None = None  # the number of the one whose plan they read
