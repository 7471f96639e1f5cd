"""How a phase ends a run."""

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import ErrorCode, LimitInfo
from brevi.protocol.worker.frames import Outage
from brevi_worker.git.repository import GitError
from brevi_worker.git.signing import SigningError
from brevi_worker.outage import OutageError
from brevi_worker.sandbox.spec import ProcessLimitError, SandboxError, ServiceError

# After these the work so far is sound, and the next attempt carries on with it.
PAUSES: tuple[ErrorCode, ...] = ("usage-limit", "login", "no-credit", "budget", "daily-budget", "outage")


class RunFailedError(BreviError):
    """Ends a run. Its message names the cause and the fix, and `code` tells the host what kind of failure it is."""

    def __init__(
        self, code: ErrorCode, message: str, limit: LimitInfo | None = None, outage: Outage | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.limit = limit
        self.outage = outage


def as_failure(error: BreviError | OSError) -> RunFailedError:
    """Any expected error as the run's failure, with the code that fits it."""
    match error:
        case RunFailedError():
            return error
        case OutageError():
            return RunFailedError("outage", str(error), outage=error.outage)
        case SigningError():
            return RunFailedError("outage", str(error), outage=Outage(dependency="signing"))
        case GitError():
            return RunFailedError("git", str(error))
        case ServiceError():
            return RunFailedError("setup", str(error))
        case ProcessLimitError():
            return RunFailedError("agent", str(error))
        case SandboxError():
            return RunFailedError("sandbox", str(error))
        case OSError():
            return RunFailedError("internal", f"The worker failed ({error}); check its disk space and its folders.")
    return RunFailedError("internal", str(error))
