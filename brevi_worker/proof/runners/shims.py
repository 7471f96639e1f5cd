"""Shims: scripts that stand before `go` and `cargo` on PATH, and keep a report of each test run.

Neither tool can be told through its environment to write a report. GOFLAGS comes closest, but Makefiles replace
it or paste it into other commands, and every go command that a test starts would obey it too.
"""

import sys
from pathlib import Path

from brevi_worker.proof.runners.runner import Reading, Request, UnreadableReportError

EXIT_LINE = "brevi: exit code "  # the last line of a report, unless the run was killed


def shim_variables(request: Request) -> dict[str, str]:
    """What a shim needs. `hooks/prepare.sh` puts it on PATH, since only the sandbox can tell if its tool is there."""
    return {"BREVI_SHIM_PYTHON": str(Path(sys.executable).resolve()), "BREVI_SHIM_REPORTS": request.folder}


def with_exit_code(reading: Reading, exit_code: str | None) -> Reading:
    """Completes the reading of one report. A run that was killed, or failed with no test to blame, is cut short."""
    if exit_code is None and not reading.results:
        raise UnreadableReportError("it ends before any test does")
    has_failure = any(result.outcome == "failed" for result in reading.results)
    reading.has_runner = True
    reading.is_cut_short |= exit_code is None or (exit_code != "0" and not has_failure)
    return reading
