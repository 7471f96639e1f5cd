"""What the dashboard reads beyond the other shapes: sign-in, a run as steps, and the settings as a form."""

from typing import Any, Literal

from pydantic import Field

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.work.runs import ArtifactRef, Phase, Run
from brevi.protocol.work.steps import Step


class Challenge(Shape):
    """What a browser must sign with its pass during this launch of the host."""

    challenge: str


class SignInRequest(Shape):
    """Either a link's secret, or a pass with its proof."""

    secret: str = Field(default="", repr=False)
    pass_id: str = ""
    proof: str = Field(default="", repr=False)


class BrowserPass(Shape):
    """What a browser keeps, to sign in to later launches."""

    id: str
    key: str = Field(repr=False)


class SignedIn(Shape):
    """This launch's token, and a new pass for a browser that came by a link."""

    token: str = Field(repr=False)
    browser_pass: BrowserPass | None = None


class ActivityLine(Shape):
    """The steps of one line of a run's log."""

    n: int  # the event's line in the run's log
    ts: str
    steps: list[Step]
    candidate: int | None = None  # in a race


class Activity(Shape):
    """The steps of the log's lines from `first` to `last`. Lines that show nothing are left out."""

    lines: list[ActivityLine]
    first: int
    last: int
    total: int


class PhaseSpan(Shape):
    """One phase of one attempt, which begins at line `n` of the log."""

    phase: Phase
    n: int
    attempt: int
    started_at: str
    ended_at: str | None = None


class Outline(Shape):
    """The phases and artifacts of a run, as far as its log has been read."""

    phases: list[PhaseSpan] = Field(default_factory=empty_list)
    artifacts: dict[str, ArtifactRef] = Field(default_factory=dict)
    attempt: int = 1
    lines: int = 0  # how many were read


class TicketSpend(Shape):
    """What counts against the budget of a run's ticket, over all its runs."""

    spent_usd: float


RunFilter = Literal["all", "active", "review", "completed", "failed", "archived"]


class RunPage(Shape):
    """One page of a search for runs."""

    runs: list[Run]
    next: int | None = None  # pass it as `before`


FieldKind = Literal[
    "text", "prose", "secret", "secrets", "number", "switch", "choice", "lines", "variables", "secret-variables", "tls"
]


class FormField(Shape):
    """One setting, as a form shows it."""

    key: str
    label: str
    help: str
    kind: FieldKind
    options: list[str]
    bounds: str  # of a number, in words
    default: Any = None


class SettingsForm(Shape):
    """All that the settings pages need to draw their forms."""

    sections: dict[str, list[FormField]]  # "" holds the top-level settings, and "repos" those of one repository
    scopes: list[str]  # that an API token may have
    agent_connectors: dict[str, str]  # by agent: the connector of the account that it needs


class LatestChecks(Shape):
    """How each repository's base last fared."""

    repos: dict[str, Run]  # by key: the newest check of each repository that has had one
