"""The seam behind which each test runner is made to report, and its report is read."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from brevi_worker.git.untrusted import open_inside
from brevi_worker.proof.results import FailureCause, Result

# Where things are, seen from inside a check's sandbox.
HOOKS = "/run/brevi/hooks"  # the folder `hooks` beside this file, read-only
REPORTS = "/run/brevi/reports"  # writable; each check gets an empty folder under it

MAX_REPORT_BYTES = 64 * 2**20  # of one file, and of a check's output
MAX_FAILURE_CHARS = 6000  # of one test's output

_MISSING_NAME = re.compile(
    r"\b(ModuleNotFoundError|ImportError|NameError|ReferenceError|NoSuchMethodError|NoClassDefFoundError)\b"
    r"|has no attribute|does not have the attribute|unexpected keyword argument"
    r"|is not a (function|constructor)|Cannot find (module|package)|does not provide an export named"
    r"|undefined: |has no field or method|unknown field|cannot find (function|value|type|symbol)|unresolved import"
    r"|no method named|undefined reference to|implicit declaration of|was not declared in this scope"
    r"|(too few|too many|not enough) arguments|takes \d+ (positional )?arguments? but|missing \d+ required"
    r"|error: \S+: No such file or directory|No rule to make target"
    r"|\b(NoMethodError|LoadError)\b|wrong number of arguments|unknown keyword"
)


@dataclass(frozen=True)
class Request:
    """What is wanted of one check, before it starts."""

    folder: str  # its empty folder for reports, as the sandbox sees it
    # If set, only the tests in these files matter, by their paths from the top of the repository. A runner that
    # cannot select runs more. This is the trial without the change, so the files may name things that do not exist.
    only_files: Sequence[str] | None = None


@dataclass(frozen=True)
class FinishedCheck:
    """What one check left behind. All of it is untrusted."""

    folder: Path  # `Request.folder`, as the worker sees it
    tree: Path
    output: Path  # its stdout and stderr together, cut just past MAX_REPORT_BYTES; no sandbox can reach this file
    started_ns: int  # a file in `tree` whose ctime is earlier was not written by this check
    report_patterns: Sequence[str]  # the recipe's `reports`


@dataclass
class Reading:
    """What the runners' reports of one check hold."""

    results: list[Result] = field(default_factory=list)  # an id may come twice, as under two Pythons
    has_runner: bool = False  # some runner reported, even if only that it found no test
    is_cut_short: bool = False  # some runner stopped before it had tried every test
    problems: list[str] = field(default_factory=list)  # one for each report that could not be used, with the reason


class UnreadableReportError(Exception):
    """The message says why, as in "it is over 64 MiB"."""


class Runner(Protocol):
    """One kind of report. Every runner is switched on for every check, since any script may start any of them."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to set, given those that the check would otherwise have. They change no test's outcome."""

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        """Adds what this runner reported. A report that cannot be used adds a problem, and none of its results.

        It blocks, so it runs in a thread.
        """


def open_report(root: Path, name: str | Path) -> io.BufferedReader:
    """A report in a folder that a sandbox has written."""
    file = open_inside(root, name)
    if file is None:
        raise UnreadableReportError("it is not a plain file")
    if file.seek(0, io.SEEK_END) > MAX_REPORT_BYTES:
        file.close()
        raise UnreadableReportError(f"it is over {MAX_REPORT_BYTES // 2**20} MiB")
    file.seek(0)
    return io.BufferedReader(file)


def cause_of(message: str, *, is_assertion: bool) -> FailureCause:
    """Why a test failed, from its error's own message."""
    if is_assertion:
        return "assertion"
    return "missing-name" if _MISSING_NAME.search(message) else "error"


def shortened(output: str) -> str:
    """A failure's output within MAX_FAILURE_CHARS. Runners put the message at either end, so both are kept."""
    if len(output) <= MAX_FAILURE_CHARS:
        return output
    half = MAX_FAILURE_CHARS // 2
    return f"{output[:half]}\n[…]\n{output[-half:]}"
