"""What goes into one agent execution, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.runs import CostEntry, ErrorCode, LimitInfo
from brevi.protocol.worker.frames import Outage
from brevi.rules.agents.guidance import Guidance
from brevi_worker.controls import Allowance, Inbox


@dataclass(frozen=True, kw_only=True)
class AgentTask:
    """What to run an agent on.

    `prompt` must stand alone: an `exec` agent has no conversation, and another's may be gone from its home.
    """

    config: AgentConfig  # the dispatch's own object, which a renewal changes
    prompt: str
    label: str = "implement"  # of the cost entry
    session_id: str | None = None  # the conversation to resume
    resume_prompt: str | None = None  # sent instead of `prompt` when the conversation is resumed
    on_session: Callable[[str], object] = lambda session_id: None  # called as soon as the id is known
    on_model_reached: Callable[[], object] = lambda: None  # called once a model has answered a call in full
    allowance: Allowance = field(default_factory=Allowance)
    inbox: Inbox = field(default_factory=Inbox)  # what waits there is added to either prompt
    is_review: bool = False  # run the agent's reviewer, whose conversation and limits are not the run's
    delegates: bool = True  # the agent may hand the edits to a subagent
    guidance: Guidance = field(default_factory=Guidance)  # the base commit's hooks, servers, skills and the like


@dataclass(frozen=True)
class Failure:
    """Why an execution did not succeed."""

    code: ErrorCode
    message: str  # one sentence
    limit: LimitInfo | None = None
    outage: Outage | None = None


@dataclass(frozen=True)
class Outcome:
    """How an execution ended."""

    failure: Failure | None
    session_id: str | None = None
    cost: CostEntry | None = None  # already reported through the log; None when no model was used
    final_message: str = ""  # the agent's last words, redacted
    was_interrupted: bool = False  # for steering, which waits in the inbox

    @property
    def ok(self) -> bool:
        return self.failure is None
