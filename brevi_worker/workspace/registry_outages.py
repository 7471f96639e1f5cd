"""Telling a command that failed because a registry is down from one that is wrong."""

import re

from brevi.protocol.worker.frames import Outage
from brevi_worker.outage import OutageError
from brevi_worker.proxy.traffic import NetworkFault, Traffic
from brevi_worker.quoting import brief
from brevi_worker.workspace.causes import closing_lines
from brevi_worker.workspace.commands import CommandResult

_STATUS = r"(429|5\d\d)\b"
_DOWN = re.compile(
    rf"\b{_STATUS}:? (- )?(too many requests|internal server error|bad gateway|service (temporarily )?unavailable"
    rf"|gateway time.?out|server error|error responses)|(\bE|FETCH_|error:? |status( code)?:? |got |HTTP ){_STATUS}"
    r"|ECONNRESET|ETIMEDOUT|ECONNREFUSED|EAI_AGAIN|ENOTFOUND|socket hang up|connection (reset|refused|closed)"
    r"|timed out|tcp connect error|dns error",
    re.IGNORECASE,
)


class UnreachableHostError(OutageError):
    """The command `ran` failed for a host that takes no connection, which may be down or gone for good."""

    def __init__(self, message: str, outage: Outage, ran: CommandResult) -> None:
        super().__init__(message, outage)
        self.ran = ran


def speaks_of_outage(complaint: str) -> bool:
    """Whether a package manager's words are those for a server that is down, busy or out of reach."""
    return _DOWN.search(complaint) is not None


def raise_if_outage(failed: CommandResult, traffic: Traffic) -> None:
    """Raise OutageError if the command failed for a host that is down. `traffic` is the record of that command."""
    if fault := _find_fault(closing_lines(failed.output[-16384:].decode(errors="replace")), traffic):
        outage = Outage(dependency="registry", retry_after_seconds=fault.retry_after_seconds)
        message = f"`{brief(failed.command)}` cannot get its packages for now ({fault.problem})."
        if fault.is_unreachable:
            raise UnreachableHostError(message, outage, failed)
        raise OutageError(message, outage)


def _find_fault(lines: list[str], traffic: Traffic) -> NetworkFault | None:
    """A fault that the command got past, as with telemetry, counts only if it goes on to complain of that host."""
    if traffic.last_fault:
        return traffic.last_fault
    for line in reversed(lines):
        for fault in traffic.faults.values():
            if fault.host in line:
                return fault
        # Only the tool knows what was answered inside TLS. curl alone does not say which host it was.
        for host in traffic.tunnelled:
            if (host in line or line.startswith("curl:")) and speaks_of_outage(line):
                return NetworkFault(host, brief(line))
    return None
