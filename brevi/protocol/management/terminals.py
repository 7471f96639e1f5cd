"""A terminal in a finished run's sandbox, as its viewer speaks to the host."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.work.runs import Run
from brevi.protocol.worker.frames import TerminalSize


class AttachInfo(Shape):
    """The worker on which a terminal would open."""

    kind: Literal["worker"] = "worker"
    worker_id: str
    worker_name: str


class ResumeResponse(Shape):
    """The answer that a run can have a terminal."""

    run: Run
    attach: AttachInfo


class TerminalInput(Shape):
    """What a viewer typed."""

    type: Literal["input"] = "input"
    data: str = Field(max_length=2**20)


class TerminalResize(Shape):
    """The size of a viewer's window."""

    type: Literal["resize"] = "resize"
    cols: TerminalSize
    rows: TerminalSize
