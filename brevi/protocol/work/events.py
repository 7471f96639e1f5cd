"""The lines of a run's history."""

from typing import Annotated, Any, Literal

from pydantic import Field

from brevi.protocol.actors import Actor
from brevi.protocol.base import Count, Shape, Timestamp
from brevi.protocol.work.runs import ArtifactRef, CostEntry, LimitInfo, Phase, RunStatus


class Event(Shape):
    """What every line has."""

    run_id: str
    ts: Timestamp


class StatusEvent(Event):
    """The run has moved to this status."""

    type: Literal["status"] = "status"
    status: RunStatus
    by: Actor | None = None  # absent when the worker reports its own progress


class LogEvent(Event):
    """A command's output, or on the `system` stream a note of brevi's."""

    type: Literal["log"] = "log"
    stream: Literal["stdout", "stderr", "system"]
    text: str  # one or more whole lines, without the last newline
    phase: Phase | None = None  # set on the system line that opens a phase
    candidate: int | None = None  # in a race; a system line also starts with "Candidate N: "
    steering: bool | None = None  # set on the system line that holds a person's message to the agent
    by: Actor | None = None  # on a line that the host writes about someone's action


class AgentEvent(Event):
    """One of an agent's own JSON events, as it came, and the steps that the worker read from it."""

    type: Literal["agent"] = "agent"
    event: Any
    steps: list[dict[str, Any]] | None = None  # see brevi.rules.agents.stored_steps; brevi 0.1.0 stored none
    candidate: int | None = None


class ThinkingEvent(Event):
    """The model has started or finished thinking."""

    type: Literal["thinking"] = "thinking"
    phase: Literal["started", "finished"]
    duration_ms: Count | None = None


class ArtifactEvent(Event):
    """A file was added to the run."""

    type: Literal["artifact"] = "artifact"
    artifact: ArtifactRef


class CostEvent(Event):
    """The final cost of one agent execution."""

    type: Literal["cost"] = "cost"
    entry: CostEntry


class LimitEvent(Event):
    """The agent met a usage limit."""

    type: Literal["limit"] = "limit"
    limit: LimitInfo


class AttemptEvent(Event):
    """A new attempt starts here."""

    type: Literal["attempt"] = "attempt"
    number: int


RunEvent = Annotated[
    StatusEvent | LogEvent | AgentEvent | ThinkingEvent | ArtifactEvent | CostEvent | LimitEvent | AttemptEvent,
    Field(discriminator="type"),
]
