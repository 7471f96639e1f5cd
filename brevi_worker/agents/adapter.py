"""What an execution needs to know about one kind of agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from brevi.protocol.runs import CostModelUsage
from brevi_worker.agents.task import Failure
from brevi_worker.proxy.providers.provider import Refusal
from brevi_worker.proxy.routes import ModelRoute

MAX_QUOTE_CHARACTERS = 300

Event = dict[str, Any]


class Transcript:
    """Follows an agent's events, with no I/O. This base suits an agent that has only an exit code."""

    def __init__(self) -> None:
        self.session_id: str | None = None
        self.has_result = False  # the agent has said that it is done
        self.final_message = ""
        self.reported_usage: list[CostModelUsage] = []

    def read(self, event: Event) -> None:
        """Take in one event, which may have any shape."""

    def failure(self, refusal: Refusal | None) -> Failure | None:
        """The failure that the result names. `refusal` is the provider's last answer, if that was an error."""
        return None


@dataclass(frozen=True, kw_only=True)
class Launch:
    name: str  # for people
    provider: str  # of the cost entry
    argv: Sequence[str]
    routes: Sequence[ModelRoute]
    resumed: bool = False
    steering: Literal["stdin", "interrupt", "next-turn"] = "next-turn"
    transcript: Transcript | None = None  # None: its output is plain text
    env: Mapping[str, str] = field(default_factory=dict)
    hidden: Sequence[str] = ()  # as in SandboxSpec
    home_files: Mapping[str, str] = field(default_factory=dict)  # by path relative to the home


class CannotLaunchError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def quote(text: str) -> str:
    """Someone else's words, made to fit inside a sentence of ours."""
    words = " ".join(text[: 4 * MAX_QUOTE_CHARACTERS].split()).rstrip(".")
    return words if len(words) <= MAX_QUOTE_CHARACTERS else words[:MAX_QUOTE_CHARACTERS] + "…"


def text_at(event: Event, key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def object_at(event: Event, key: str) -> Event:
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def count_at(event: Event, key: str) -> int:
    value = event.get(key)
    return value if isinstance(value, int) and 0 <= value < 2**40 else 0
