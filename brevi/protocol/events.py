"""The lines of a run's history."""

from typing import Annotated, Any, Literal

from pydantic import Field

from brevi.protocol.base import Count, Shape, Timestamp
from brevi.protocol.runs import ArtifactRef, CostEntry, LimitInfo, Phase, RunStatus


class Event(Shape):
    run_id: str
    ts: Timestamp


class StatusEvent(Event):
    type: Literal["status"] = "status"
    status: RunStatus


class LogEvent(Event):
    type: Literal["log"] = "log"
    stream: Literal["stdout", "stderr", "system"]
    text: str  # one or more whole lines, without the last newline
    phase: Phase | None = None  # set on the system line that opens a phase
    candidate: int | None = None  # in a race; a system line also starts with "Candidate N: "


class AgentEvent(Event):
    type: Literal["agent"] = "agent"
    event: Any
    candidate: int | None = None


class ThinkingEvent(Event):
    type: Literal["thinking"] = "thinking"
    phase: Literal["started", "finished"]
    duration_ms: Count | None = None


class ArtifactEvent(Event):
    type: Literal["artifact"] = "artifact"
    artifact: ArtifactRef


class CostEvent(Event):
    type: Literal["cost"] = "cost"
    entry: CostEntry


class LimitEvent(Event):
    type: Literal["limit"] = "limit"
    limit: LimitInfo


class AttemptEvent(Event):
    type: Literal["attempt"] = "attempt"
    number: int


RunEvent = Annotated[
    StatusEvent | LogEvent | AgentEvent | ThinkingEvent | ArtifactEvent | CostEvent | LimitEvent | AttemptEvent,
    Field(discriminator="type"),
]
