"""A terminal in a finished run's sandbox, as its viewer speaks to the host."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.frames import TerminalSize
from brevi.protocol.runs import Run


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
