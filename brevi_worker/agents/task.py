"""What goes into one agent execution, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass

from brevi.protocol.config import AgentConfig
from brevi.protocol.runs import CostEntry, ErrorCode, LimitInfo


@dataclass(frozen=True, kw_only=True)
class AgentTask:
    """`prompt` must stand alone: an `exec` agent has no conversation, and another's may be gone from its home."""

    config: AgentConfig
    prompt: str
    label: str = "implement"  # of the cost entry
    session_id: str | None = None  # the conversation to resume
    resume_prompt: str | None = None  # sent instead of `prompt` when the conversation is resumed
    on_session: Callable[[str], object] = lambda session_id: None  # called as soon as the id is known


@dataclass(frozen=True)
class Failure:
    code: ErrorCode
    message: str  # one sentence
    limit: LimitInfo | None = None


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None
    session_id: str | None = None
    cost: CostEntry | None = None  # already reported through the log; None when no model was used
    final_message: str = ""  # the agent's last words, redacted

    @property
    def ok(self) -> bool:
        return self.failure is None
