"""`cargo nextest run`, from the check's output. An id is the program and the test, as in `shop::cart adds`."""

import io
import re
from collections.abc import Mapping

from brevi_worker.proof.results import Result, ResultStatus
from brevi_worker.proof.runners.cargo import cause_in_rust
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, shortened
from brevi_worker.proof.runners.sources import limit_results, lines_of, read_output, without_colours

_STATUS = re.compile(
    r" {0,12}(?:TRY \d+ )?([A-Z][A-Z+ -]{2,12}) \[[ >\d.s]{1,20}\] (?:\([^)]{1,30}\) )? *(\S+) +(\S+)$"
)
_SUMMARY = re.compile(r" +Summary \[[ \d.s]{1,20}\] (\d{1,9})(/\d+)? tests? run")
_OUTCOMES: dict[str, ResultStatus] = {"PASS": "passed", "LEAK": "passed", "SKIP": "skipped"}
_NO_VERDICT = ("START", "SLOW", "TERMINATING", "RETRY", "DELAY")


class Nextest:
    """The runner for `cargo nextest`."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return {"NEXTEST_STATUS_LEVEL": "all"}

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        read_output(check, [b"nextest profile"], _parse, reading, kind="nextest report")


def _parse(file: io.BufferedReader, name: str) -> Reading:
    reading = Reading()
    tests: dict[tuple[str, str], tuple[str, list[str]]] = {}  # program and name: its last status, and its output
    output: list[str] = []
    is_running = False
    for line in map(without_colours, lines_of(file)):
        if line.lstrip().startswith("Starting ") and " across " in line:
            is_running = True
            reading.has_runner = True
        elif not is_running:
            continue  # after the summary, the failures are listed again
        elif summary := _SUMMARY.match(line):
            is_running = False
            tried = sum(status != "SKIP" for status, _ in tests.values())
            reading.is_cut_short |= bool(summary[2]) or tried < int(summary[1])
        elif (status := _STATUS.match(line)) and status[1] not in _NO_VERDICT:
            output = []
            tests[status[2], status[3]] = (status[1], output)
            limit_results(len(tests))
        else:
            output.append(line.removeprefix("    "))
    reading.is_cut_short |= is_running
    reading.results = [_result(program, test, status, lines) for (program, test), (status, lines) in tests.items()]
    return reading


def _result(program: str, test: str, status: str, lines: list[str]) -> Result:
    declared_as = (test.rpartition("::")[2],)
    if status in _OUTCOMES:
        return Result(f"{program} {test}", _OUTCOMES[status], program, declared_as)
    output = shortened("\n".join(lines).strip()) or status
    cause = cause_in_rust(output) if status == "FAIL" else "error"
    return Result(f"{program} {test}", "failed", program, declared_as, cause, output)
