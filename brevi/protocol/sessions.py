"""Talking to a run's agent: steering, the terminal, and what it remembers."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from brevi.protocol.base import CommitPrefix, Shape
from brevi.protocol.errors import BreviError
from brevi.protocol.frames import TerminalSize
from brevi.protocol.runs import Run
from brevi.protocol.tasks import RetryRequest

MAX_STEERING_CHARS = 100_000


class GoneError(BreviError):
    status = 410


class SteerRequest(RetryRequest):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_STEERING_CHARS)]


class ApproveRequest(RetryRequest):
    commit: CommitPrefix | None = None  # the one that the person reviewed


class AttachInfo(Shape):
    kind: Literal["worker"] = "worker"
    worker_id: str
    worker_name: str


class ResumeResponse(Shape):
    run: Run
    attach: AttachInfo


class TerminalInput(Shape):
    type: Literal["input"] = "input"
    data: str = Field(max_length=2**20)


class TerminalResize(Shape):
    type: Literal["resize"] = "resize"
    cols: TerminalSize
    rows: TerminalSize


class RepoMemory(Shape):
    id: str
    text: str
    created_at: str
    updated_at: str
    hits: int
    ident: str | None = None


class MemoriesResponse(Shape):
    repos: dict[str, list[RepoMemory]]


class ForgetRequest(Shape):
    id: str
