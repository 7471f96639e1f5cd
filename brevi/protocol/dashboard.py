"""What the dashboard reads beyond the other shapes: sign-in, a run as steps, and the settings as a form."""

from typing import Any, Literal

from pydantic import Field

from brevi.protocol.base import Shape
from brevi.protocol.runs import ArtifactRef, Phase, Run
from brevi.protocol.steps import Step


class Challenge(Shape):
    challenge: str


class SignInRequest(Shape):
    """Either a link's secret, or a pass with its proof."""

    secret: str = Field(default="", repr=False)
    pass_id: str = ""
    proof: str = Field(default="", repr=False)


class BrowserPass(Shape):
    id: str
    key: str = Field(repr=False)


class SignedIn(Shape):
    token: str = Field(repr=False)
    browser_pass: BrowserPass | None = None


class ActivityLine(Shape):
    n: int  # the event's line in the run's log
    ts: str
    steps: list[Step]
    candidate: int | None = None  # in a race


class Activity(Shape):
    """The lines from `first` to `last` were read. Those that show nothing are left out."""

    lines: list[ActivityLine]
    first: int
    last: int
    total: int


class PhaseSpan(Shape):
    phase: Phase
    n: int
    attempt: int
    started_at: str
    ended_at: str | None = None


class Outline(Shape):
    phases: list[PhaseSpan] = Field(default_factory=list)
    artifacts: dict[str, ArtifactRef] = Field(default_factory=dict)
    attempt: int = 1
    lines: int = 0  # how many were read


RunFilter = Literal["all", "active", "review", "completed", "failed", "archived"]


class RunPage(Shape):
    runs: list[Run]
    next: int | None = None  # pass it as `before`


FieldKind = Literal["text", "prose", "secret", "number", "switch", "choice", "lines", "variables", "tls"]


class FormField(Shape):
    key: str
    label: str
    help: str
    kind: FieldKind
    options: list[str]
    bounds: str  # of a number, in words
    default: Any = None


class SettingsForm(Shape):
    sections: dict[str, list[FormField]]  # "" holds the top-level settings, and "repos" those of one repository
    scopes: list[str]  # that an API token may have
    agent_connectors: dict[str, str]  # by agent: the connector of the account that it needs


class LatestChecks(Shape):
    repos: dict[str, Run]  # by key: the newest check of each repository that has had one
