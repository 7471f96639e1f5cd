"""Everything a worker is told about one run."""

from typing import Literal

from pydantic import Field

from brevi.protocol.base import CommitId, Count, Identifier, Shape, Timestamp, empty_list
from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.settings.config import AgentConfig, RepoConfig
from brevi.protocol.work.errands import Errand
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.runs import MAX_CANDIDATES, FileName, Run
from brevi.protocol.work.splitting import WholeTicket
from brevi.protocol.worker.handover import Handover


class RunLease(Shape):
    """The terms on which a worker holds a run: for how long, and how much it may spend."""

    id: Identifier
    run_id: Identifier
    issued_at: Timestamp
    expires_at: Timestamp | None = None
    ttl_ms: Count | None = None
    # What this lease may spend in all, counted as `Patch.spent_usd` is. Unset means no cap.
    allowance_usd: float | None = None
    # Set when the allowance will not grow, naming the budget. Without it, a worker that has used its allowance waits.
    allowance_ends: Literal["budget", "daily-budget"] | None = None


class Steering(Shape):
    """One message from a person to the run's agent."""

    number: int  # from 1, per run
    text: str


class TicketComment(Shape):
    """A trusted person's comment on the ticket."""

    author: str
    body: str


class TicketFile(Shape):
    """A file that is attached to the ticket."""

    name: FileName
    data: str  # base64
    url: str = ""  # by which the ticket links to it


class Prompts(Shape):
    """What the agent is told besides the ticket."""

    memories: list[str] = Field(default_factory=empty_list)
    record_memories: bool = False
    comments: list[TicketComment] = Field(default_factory=empty_list)
    files: list[TicketFile] = Field(
        default_factory=empty_list, alias="images"
    )  # of any type, whatever the name on the wire
    steering: list[Steering] = Field(default_factory=empty_list)  # what the agent has not been told yet
    earlier_steering: list[str] = Field(default_factory=empty_list)  # for an agent that starts a new conversation
    split_repos: list[str] | None = None  # in which a plan may propose sub-tasks
    whole_ticket: WholeTicket | None = None  # of a sub-task


class GitAccess(Shape):
    """How git reaches a forge. It is empty for a repository on none, which a worker reaches with its own login."""

    web_url: str | None = None  # an `owner/name` remote lies under it, and the token goes to no other address
    user: str = "x-access-token"
    token: str = Field(default="", repr=False)
    expires_at: Timestamp | None = None  # of a short-lived token, which the host renews well before then


class RunConfig(Shape):
    """The part of the host's settings, and the credentials, that this run needs."""

    agent: AgentConfig = Field(default_factory=AgentConfig)
    git: GitAccess = Field(default_factory=GitAccess, alias="github")  # of any forge, whatever its name on the wire


class Author(Shape):
    """Whose name a run's commits carry."""

    name: str
    email: str


class Fingerprint(Shape):
    """Enough to recognise a credential in a text, and not enough to use it."""

    start: str = Field(min_length=1)
    length: Count  # in bytes
    sha256: str


class Dispatch(Shape):
    """The frame that gives a worker a run, for the last of `run.attempts`.

    An attempt that lost its lease is dispatched again unchanged.
    """

    type: Literal["dispatch"] = "dispatch"
    lease: RunLease
    kind: Literal["implementation", "follow-up"] = "implementation"
    run: Run
    repo_key: str
    repo: RepoConfig
    prompts: Prompts = Field(default_factory=Prompts)
    config: RunConfig = Field(default_factory=RunConfig)
    author: Author | None = None
    author_is_app: bool = False  # a checkout's own git identity then does not take its place
    commits: CommitsConfig = Field(default_factory=CommitsConfig)  # with the repository's overrides applied
    host_signs: bool = False  # the operator's git has `commit.gpgsign` on
    pull_branch: str | None = None  # of an open pull request that the run has from an earlier run of its ticket
    # Set by `brevi run`: the base is this commit of the checkout at `repo.path`, and `repo`
    # already holds that working tree's brevi.toml.
    base_commit: CommitId | None = None
    search_path: str | None = None  # likewise: the PATH of its terminal, to stand in for the worker's
    # `repo.verify` was given with `--verify` or on the task, so no failure in it is excused.
    must_pass_outright: bool = False
    follow_up: FollowUp | None = None
    errand: Errand | None = None  # feature `errands`
    # Write or revise `run.plan` in a read-only workspace, and complete as `waiting`. Otherwise follow any `run.plan`.
    plan_only: bool = False
    # Each candidate's agent command. `config.agent` is the first one's, and has the credentials of all.
    race: list[str] = Field(default_factory=empty_list, max_length=MAX_CANDIDATES)
    withheld: list[Fingerprint] = Field(
        default_factory=empty_list
    )  # of the host's credentials that are not in `config`
    handover: Handover | None = None  # from the last attempt, if that failed or was cut off
    handover_bundle: str | None = Field(default=None, repr=False)  # its artifact in base64, if that fits in here

    @property
    def pushes_nothing(self) -> bool:
        return self.plan_only or self.errand is not None
