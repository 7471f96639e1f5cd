"""A step of a run, in words that are the same for every agent. No pydantic here: the command line imports it."""

from dataclasses import dataclass
from typing import Literal

StepKind = Literal["attempt", "phase", "note", "output", "say", "thought", "call", "result", "problem", "steer"]


@dataclass
class Step:
    """One thing that a person sees happen: a sentence, a tool call, its result, or a note of brevi's."""

    kind: StepKind
    text: str = ""
    verb: str | None = None  # of a call, or the name of a phase
    call_id: str | None = None  # joins a result to its call
    patch: str | None = None  # an edit, as unified hunks
    detail: str | None = None  # Markdown: a subagent's brief, or a to-do list
    failed: bool | None = None
    delegated: bool | None = None  # done by a subagent
