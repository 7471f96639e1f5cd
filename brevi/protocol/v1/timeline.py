"""The timeline's events, and the webhooks that carry them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, HttpUrl, UrlConstraints

from brevi.protocol.v1.entity import Answer, Entity, V1Shape
from brevi.protocol.v1.tasks import TaskStatus
from brevi.protocol.work.runs import RunStatus

EVENT_TYPES = (
    *(f"task.{change}" for change in ("created", "updated", *get_args(TaskStatus))),
    *(f"run.{status}" for status in get_args(RunStatus)),
    "worker.online",
    "worker.offline",
)
PATTERNS = ("*", "task.*", "run.*", "worker.*", *EVENT_TYPES)


def known_pattern(pattern: str) -> str:
    if pattern not in PATTERNS:
        raise ValueError(f"must be one of {', '.join(PATTERNS)}")
    return pattern


def types_matching(patterns: Iterable[str]) -> list[str]:
    """The event types that any of the patterns covers."""
    return [kind for pattern in set(patterns) for kind in EVENT_TYPES if fnmatchcase(kind, pattern)]


def _without_login(url: HttpUrl) -> HttpUrl:
    if url.username or url.password:
        raise ValueError("must not hold a user name or password; check the signature instead")
    return url


Pattern = Annotated[str, AfterValidator(known_pattern), Field(json_schema_extra={"enum": [*PATTERNS]})]
Patterns = Annotated[list[Pattern], Field(min_length=1, max_length=len(PATTERNS))]


class Subject(Answer):
    """What an event is about. Read the entity for the rest."""

    repo: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    worker_id: str | None = None


class TimelineEvent(Entity):
    """One thing that happened to a task, a run or a worker."""

    id: str = Field(description="Pass it as `since` or Last-Event-ID to get what came after.")
    type: str = Field(examples=["run.completed"])
    timestamp: str
    data: Subject


class NewWebhook(V1Shape):
    """A URL to send events to."""

    url: Annotated[HttpUrl, UrlConstraints(max_length=2000), AfterValidator(_without_login)]
    events: Patterns = Field(default=["*"])
    repo: str | None = Field(default=None, description="Only the events of this repository.")


class WebhookPatch(V1Shape):
    """Changes to a webhook."""

    events: Patterns | None = None
    active: bool | None = None


class Webhook(Entity):
    """A subscription to the timeline's events."""

    url: str
    events: list[str]
    repo: str | None = None
    active: bool = True
    disabled_reason: str | None = None
    created_by: str | None = Field(default=None, description="The agent token's id; null for the operator.")
    created_at: str


class IssuedWebhook(Webhook):
    """A new webhook, with its signing secret."""

    secret: str = Field(description="The Standard Webhooks signing secret. Only the answer that creates it has it.")


class Delivery(Entity):
    """One attempt to deliver one event."""

    event_id: str
    event_type: str
    attempt: int
    outcome: Literal["delivered", "retrying", "failed"]
    response_status: int | None = None
    error: str | None = None
    attempted_at: str
