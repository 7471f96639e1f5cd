"""CTest, from the check's output, and from the logs in its build folder when a script hides that output.

An id is the name given to `add_test`.
"""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from brevi_worker.proof.results import Result, ResultStatus
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, open_report, shortened
from brevi_worker.proof.runners.sources import (
    is_folder,
    is_fresh,
    limit_results,
    lines_of,
    list_folder,
    project_folders,
    read_files,
    read_output,
    without_colours,
)

_MARKS = (b"Test project ",)
_LOGS = "Testing/Temporary"
_BUILD_FOLDER_DEPTH = 3  # as in out/build/debug

_VERDICT = re.compile(r"(?: *\d+/(\d{1,9}))? +Test +#(\d{1,9}): (.{1,1000}?) \.+(?:   |\*\*\*)(\w.*)")
_START = re.compile(r" +Start +\d+: ")
_END = re.compile(r"\d+% tests passed|No tests were found")
_LOGGED_TEST = re.compile(r"(\d{1,9})/(\d{1,9}) Test: (.+)")


class CTest:
    """The runner for CMake's `ctest`."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return {"CTEST_OUTPUT_ON_FAILURE": "1"}

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        printed = Reading(problems=reading.problems)
        read_output(check, _MARKS, _parse_output, printed, kind="CTest report")
        logged = Reading(problems=reading.problems)
        logs = [
            log
            for project in project_folders(check.tree, ["CMakeLists.txt"])
            for log in _logs(check.tree, project, _BUILD_FOLDER_DEPTH)
            if is_fresh(check, log)
        ]
        read_files(check.tree, logs, lambda file, name: _parse_log(check, file, name), logged, kind="log")
        known = {result.id for result in printed.results}
        hidden = [result for result in logged.results if result.id not in known]
        reading.results += printed.results + hidden
        reading.has_runner |= printed.has_runner or bool(hidden)
        reading.is_cut_short |= logged.is_cut_short if hidden else printed.is_cut_short


def _result(name: str, outcome: ResultStatus, output: str, *, is_error: bool) -> Result:
    if outcome != "failed":
        return Result(name, outcome, name)
    return Result(name, outcome, name, (), "error" if is_error else "assertion", shortened(output.strip()))


def _parse_output(file: io.BufferedReader, name: str) -> Reading:
    reading = Reading()
    tests: dict[str, tuple[str, str, list[str]]] = {}  # by number: its name, its last verdict, and what follows that
    output: list[str] = []
    count = 0
    is_running = False
    for line in map(without_colours, lines_of(file)):
        if not is_running:
            is_running = line.startswith("Test project ")
        elif "Test " in line and (verdict := _VERDICT.match(line)):
            count = int(verdict[1] or count)
            output = []
            tests[verdict[2]] = (verdict[3], verdict[4], output)
            limit_results(len(tests) + len(reading.results))
        elif _END.match(line):
            reading.has_runner = True
            reading.is_cut_short |= len(tests) < count
            reading.results += [_printed_result(*test) for test in tests.values()]
            tests = {}
            count = 0
            is_running = False
        elif _START.match(line):
            output = []
        else:
            output.append(line)
    if tests:
        reading.has_runner = True
        reading.is_cut_short = True
        reading.results += [_printed_result(*test) for test in tests.values()]
    return reading


def _printed_result(name: str, verdict: str, output: list[str]) -> Result:
    outcome: ResultStatus = "failed"  # a plain "Not Run" is a missing program, or a fixture that failed
    if verdict.startswith("Passed"):
        outcome = "passed"
    elif verdict.startswith(("Skipped", "Not Run (Disabled)")):
        outcome = "skipped"
    # C's `assert` aborts.
    is_error = not verdict.startswith("Failed") and not any("Assertion" in line for line in output)
    return _result(name, outcome, "\n".join([verdict, *output]), is_error=is_error)


def _logs(tree: Path, folder: str, depth: int) -> Iterator[str]:
    if is_folder(tree, folder + _LOGS):
        yield f"{folder}{_LOGS}/LastTest.log"
    folders, _ = list_folder(tree, folder) if depth else ([], [])
    for name in sorted(folders):
        if name not in (".git", "node_modules", "CMakeFiles"):
            yield from _logs(tree, f"{folder}{name}/", depth - 1)


def _parse_log(check: FinishedCheck, file: io.BufferedReader, name: str) -> Reading:
    """The log calls a test that did not run passed. Two lists beside it tell the truth."""
    failed = _numbers_in(check, name.replace("LastTest.log", "LastTestsFailed.log"))
    skipped = _numbers_in(check, name.replace("LastTest.log", "LastTestsDisabled.log"))
    tests: dict[str, tuple[str, list[str]]] = {}  # by number: its name and its output
    output: list[str] = []
    is_in_output = False
    count = 0
    for line in lines_of(file):
        if is_in_output:
            is_in_output = not line.endswith("<end of output>")
            output.append(line.removesuffix("<end of output>"))
        elif line == "Output:":
            is_in_output = True
        elif test := _LOGGED_TEST.match(line):
            count = int(test[2])
            output = []
            tests[test[1]] = (test[3], output)
            limit_results(len(tests))
    # The count is of all the project's tests, so it cannot tell a selection from a stop at the first failure.
    reading = Reading(is_cut_short=len(tests) < count and bool(failed))
    for number, (test_name, lines) in tests.items():
        outcome: ResultStatus = "skipped" if number in skipped else "passed"
        text = "\n".join(lines[1:])  # after a rule
        reading.results.append(_result(test_name, "failed" if number in failed else outcome, text, is_error=False))
    return reading


def _numbers_in(check: FinishedCheck, name: str) -> set[str]:
    """CTest leaves an earlier run's list in place when it has nothing to put in it."""
    if not is_fresh(check, name):
        return set()
    return {line.partition(":")[0] for line in lines_of(open_report(check.tree, name))}
