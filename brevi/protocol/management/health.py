"""What a host says about itself."""

from typing import Literal

from brevi.protocol.base import Shape

EXIT_NO_SANDBOX = 3  # the exit status of a worker on a machine where bubblewrap does not run


class HostExecution(Shape):
    """Whether the host's own machine runs agents, and if not, why."""

    kind: Literal["local-worker", "none"]
    reason: Literal["bwrap-unavailable", "unsupported-platform", "disabled"] | None = None
    detail: str | None = None  # one sentence with the fix


class Health(Shape):
    """The answer to a health check."""

    ok: bool
    version: str
    sandbox_provider: Literal["bwrap"] = "bwrap"
    host_mem_mib: int
    host_execution: HostExecution
    storage_error: str | None = None


class ConnectorStatus(Shape):
    """How the connection to one outside service stands."""

    state: Literal["disconnected", "connected", "auth-error", "refresh-failing"]
    error: str | None = None


class HostStatus(Shape):
    """The whole host at one moment, as `brevi status` shows it."""

    version: str
    pid: int
    home: str
    fleet_url: str | None = None
    storage_error: str | None = None
    runs: dict[str, int]  # the unfinished ones, by status
    awaiting_approval: int  # the waiting ones whose plan or change needs a person
    needs: dict[str, list[str]]  # the tickets of the unfinished ones that need a person, by the need's label
    ready_runs: int  # queued, and lacking only a remote worker
    queue_reasons: dict[str, int]  # the commonest first
    alerts: list[str]  # what holds runs back, other than the workers' problems
    workers: dict[str, int]  # online, draining, offline
    worker_problems: dict[str, str]  # why each connected worker that takes no work does not, by its name
    leases: int
    free_slots: int
    connectors: dict[str, ConnectorStatus]
    notice_problems: list[str]  # a sentence for each of `notify.urls` that is failing
    spent_today_usd: float
    daily_budget_usd: float  # 0 is no cap


class TaskNode(Shape):
    """One Trio task of the host, with the tasks below it."""

    name: str
    waiting_in: str | None = None  # module:line
    nurseries: list[list["TaskNode"]]  # the tasks of each, outermost nursery first
