"""The seam between brevi and a coding agent: what an adapter is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from brevi.protocol.work.steps import Step
from brevi.rules.agents.events import Event
from brevi.rules.agents.guidance import Guidance
from brevi.rules.refusals import Refusal

if TYPE_CHECKING:
    from brevi.protocol.settings.config import AgentConfig


class Endpoint(NamedTuple):
    """A model provider as the agent sees it inside the sandbox."""

    url: str
    key_variable: str  # the environment variable that holds the placeholder
    placeholder: str  # stands in for the credential


class LaunchRequest(NamedTuple):
    """All that an adapter may know when it writes a command line. Paths are as seen inside the sandbox."""

    config: "AgentConfig"
    program: str
    endpoints: Sequence[Endpoint]  # of the adapter's provider; if it names none, of every connected one
    workspace: str
    home: str
    session_id: str  # the conversation to resume, or else an unused id
    resumes: bool = False
    is_interactive: bool = False  # for a person at a terminal
    is_review: bool = False  # on the review settings
    delegates: bool = True  # it may hand the edits to a subagent
    guidance: Guidance = Guidance()  # the base commit's


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start the agent. Its prompt arrives on stdin."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    hidden: Sequence[str] = ()  # paths in the workspace that it must not see
    home_files: Mapping[str, str] = field(default_factory=dict)  # written first, by path relative to the home
    home_links: Mapping[str, str] = field(default_factory=dict)  # made first too, each with its target
    base: Guidance | None = None  # shown read-only at guidance.BASE
    system_files: Mapping[str, str] = field(default_factory=dict)  # read-only too: each with its path in `base`
    notes: Sequence[str] = ()  # for the run's log: what of the guidance was left out


class ReportedUsage(NamedTuple):
    """What an agent says that it used of one model."""

    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None


@dataclass
class AgentStep(Step):
    """A step as an adapter reads it. Its texts are the event's own: they are tidied and shortened only when shown."""

    edits: Sequence[tuple[str, str]] = ()  # each a text before and after, which is shown as `patch`


class Transcript:
    """Follows the events of one execution. This base suits an agent that has only an exit code."""

    def __init__(self, session_id: str | None = None) -> None:
        self.session_id = session_id
        self.has_result = False  # the agent has said that it is done
        self.final_message = ""
        self.reported_usage: list[ReportedUsage] = []

    def read(self, event: Event) -> None:
        """Take in one event, which may have any shape."""

    def failure(self, refusal: Refusal | None) -> Refusal | None:
        """The failure that the result names. `refusal` is the provider's last answer, if that was an error."""
        return None


class MessageFormat(Protocol):
    """How an agent that keeps reading its stdin takes messages there."""

    def encode(self, text: str, message_id: str) -> bytes:
        """One message, as the agent reads it."""

    def echoed_id(self, event: Event) -> str | None:
        """If the event only confirms that a message is now in the conversation, that message's id."""


class AgentAdapter(ABC):
    """One kind of agent. The defaults are those of a program that prints plain text and keeps no conversation."""

    name: str  # in agent.command, --agent, an `agent:` label and cost entries; also the name of its program
    title: str  # as it starts a sentence
    provider: str | None = None  # whose models it calls. None: it is offered every connected one, and needs none
    connector: str | None = None  # the one that saves that provider's credential
    login_advice = ""  # how to give it a credential, as the end of a sentence
    npm_package: str | None = None  # that has its program. None: it has no program of its own
    is_installed_by_default = False  # by `brevi worker add`
    reviewer: str | None = None  # the name of the agent that reviews its work
    conversation_files: str | None = None  # a pattern in its home, with {} for a session id. None: it cannot resume
    first_message_mark = b""  # what such a file holds once it can be resumed, if the agent makes the file before that
    takes_guidance = False  # the base commit's hooks, servers and the like, which are then read for it
    own_variables: tuple[str, ...] = ()  # prefixes of those that set it up, which a recipe's `env` may not
    writes_ccusage_transcripts = False  # under ~/.claude/projects, for the usage archive
    # Steering reaches it on stdin if it has a format for that; else by SIGINT and a resume; else in its next turn.
    message_format: MessageFormat | None = None
    is_interruptible = False

    def settings_problem(self, config: "AgentConfig") -> str | None:
        """One sentence on why these settings cannot run it, other than for want of a credential."""
        return None

    @abstractmethod
    def launch(self, request: LaunchRequest) -> Launch:
        """The command that runs one execution, or opens the conversation in a terminal."""

    def new_transcript(self, request: LaunchRequest) -> Transcript | None:
        """A reader for the events of that launch. None if its output is plain text."""
        return None

    def steps(self, event: Event) -> Iterator[AgentStep]:
        """What a person should see of one event, which may have any shape. Bookkeeping gives nothing."""
        return iter(())


def plan_step(call_id: str, todos: Sequence[tuple[bool, str]]) -> AgentStep:
    """The step for a to-do list, given whether each item is done and what it says."""
    checklist = "\n".join(f"- [{'x' if is_done else ' '}] {text}" for is_done, text in todos)
    done = sum(is_done for is_done, _ in todos)
    upcoming = next((f"; next: {text}" for is_done, text in todos if not is_done), "")
    return AgentStep("call", f"{done} of {len(todos)} done{upcoming}", "Plan", call_id, detail=checklist)


def in_workspace(path: str) -> str:
    """A path as the repository names it."""
    return path.removeprefix("/workspace/")
