"""How a phase ends a run."""

from brevi.protocol.errors import BreviError
from brevi.protocol.runs import ErrorCode, LimitInfo
from brevi_worker.git.repository import GitError
from brevi_worker.sandbox.spec import SandboxError, ServiceError

MAX_QUOTED_CHARS = 200
# After these the work so far is sound, and the next attempt carries on with it.
PAUSES: tuple[ErrorCode, ...] = ("usage-limit", "login", "no-credit", "budget", "daily-budget")


class RunFailedError(BreviError):
    def __init__(self, code: ErrorCode, message: str, limit: LimitInfo | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.limit = limit


def as_failure(error: BreviError | OSError) -> RunFailedError:
    match error:
        case RunFailedError():
            return error
        case GitError():
            return RunFailedError("git", str(error))
        case ServiceError():
            return RunFailedError("setup", str(error))
        case SandboxError():
            return RunFailedError("sandbox", str(error))
        case OSError():
            return RunFailedError("internal", f"The worker failed ({error}); check its disk space and its folders.")
    return RunFailedError("internal", str(error))


def brief(text: str) -> str:
    """Text fit to quote within a sentence."""
    line = " ".join(text.split())
    return line if len(line) <= MAX_QUOTED_CHARS else line[: MAX_QUOTED_CHARS - 1] + "…"


def some(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(brief, names[:5])) + more


def printable(path: str) -> str:
    """A path that is not UTF-8 cannot be sent or saved as JSON."""
    return path.encode(errors="surrogateescape").decode(errors="replace")
