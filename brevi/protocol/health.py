"""What a host says about itself."""

from typing import Literal

from brevi.protocol.base import Shape

EXIT_NO_SANDBOX = 3  # the exit status of a worker on a machine where bubblewrap does not run


class HostExecution(Shape):
    kind: Literal["local-worker", "none"]
    reason: Literal["bwrap-unavailable", "unsupported-platform", "disabled"] | None = None
    detail: str | None = None  # one sentence with the fix


class Health(Shape):
    ok: bool
    version: str
    sandbox_provider: Literal["bwrap"] = "bwrap"
    host_mem_mib: int
    host_execution: HostExecution
    storage_error: str | None = None


class ConnectorStatus(Shape):
    state: Literal["disconnected", "connected", "auth-error", "refresh-failing"]
    error: str | None = None
