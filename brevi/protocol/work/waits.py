"""Why a run waits, and what a person has to do about it. Only the host decides either."""

from typing import Annotated, Literal

from pydantic import Field

from brevi.protocol.base import FrozenShape, Timestamp

# What a run needs that can be down: reading its remote, pushing to it, set-up's packages, the agent's model, and the
# key that signs its commits.
Dependency = Literal["fetch", "push", "registry", "model", "signing"]


class LimitWait(FrozenShape):
    """The agent's account is at its usage limit. The wait ends at `until`, or with another credential."""

    kind: Literal["usage-limit"] = "usage-limit"
    agent: str
    until: Timestamp | None = None  # absent when `restart.auto` is off


class LoginWait(FrozenShape):
    """The agent's login was refused. The run tries again at `until`, or with another credential."""

    kind: Literal["login"] = "login"
    agent: str
    until: Timestamp | None = None


class CreditWait(FrozenShape):
    """The agent's account has no credit. The run tries again at `until`, or with another credential."""

    kind: Literal["no-credit"] = "no-credit"
    agent: str
    until: Timestamp | None = None


class BudgetWait(FrozenShape):
    """The day's budget is spent. The wait ends at `until`, which is midnight, or once the budget has room."""

    kind: Literal["daily-budget"] = "daily-budget"
    until: Timestamp | None = None


class OutageWait(FrozenShape):
    """Something that the run depends on is down. One run that waits on it tries again after `until`, for them all."""

    kind: Literal["outage"] = "outage"
    dependency: Dependency
    since: Timestamp
    until: Timestamp | None = None
    is_overdue: bool = False  # it has lasted so long that a person should look


class ApprovalWait(FrozenShape):
    """A plan or a change needs a person. The wait ends when one approves it, or steers the run."""

    kind: Literal["approval"] = "approval"
    subject: Literal["plan", "change"]


class QuestionWait(FrozenShape):
    """The agent has asked the run's `question`. The wait ends when a person answers it, or retries the run."""

    kind: Literal["question"] = "question"


class ForgeWait(FrozenShape):
    """The pull request cannot be written yet. The wait ends when the forge answers, or is connected again."""

    kind: Literal["forge"] = "forge"
    reason: str
    is_disconnected: bool = False
    is_overdue: bool = False  # it has lasted so long that a person should look


class HostWait(FrozenShape):
    """The run is queued on a temporary host, which runs only its own. The wait ends when `brevi serve` starts."""

    kind: Literal["host"] = "host"


class SubTasksWait(FrozenShape):
    """The run's plan has split it. The wait ends when each sub-task of its `checklist` is done or dropped."""

    kind: Literal["sub-tasks"] = "sub-tasks"


class RulesWait(FrozenShape):
    """The run is queued, as its forge would refuse the work. The wait ends when what `queueReason` names is mended."""

    kind: Literal["rules"] = "rules"


class WorkerWait(FrozenShape):
    """The run is queued for the one worker that has its work. The wait ends when that takes runs, or is revoked."""

    kind: Literal["worker"] = "worker"


QueueWait = HostWait | RulesWait | WorkerWait
Wait = Annotated[
    LimitWait
    | LoginWait
    | CreditWait
    | BudgetWait
    | OutageWait
    | ApprovalWait
    | QuestionWait
    | ForgeWait
    | QueueWait
    | SubTasksWait,
    Field(discriminator="kind"),
]


class Need(FrozenShape):
    """What a person has to do about a run."""

    # `approval`: approve or steer it. `question`: answer it.
    # `access`: mend a login, credit, a budget, a key, a forge's refusal, a lost worker or a long outage.
    # `autopilot`: take over its pull request. `failure`: look at why it failed. `review`: review its pull request.
    # `pull`: its pull request conflicts, or fails in CI or on the moved base, and no round is under way.
    kind: Literal["approval", "question", "access", "autopilot", "pull", "failure", "review"]
    label: str  # a few words, such as "Plan to approve"
    tone: Literal["good", "warn", "bad"]
