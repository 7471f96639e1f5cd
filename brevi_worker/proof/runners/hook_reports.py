"""Reads what the hooks for the runners of Python, Node and Ruby write.

Each run of a runner writes one file, `RUNNER-RANDOM.results`, with a JSON array on each line: a `_Test` as each test
ends, and an `_End` once every test has been tried. A test may come again, as when its class's tear-down fails after
it has passed; a failure then stands.
"""

import os
import re
from itertools import islice
from pathlib import Path

import msgspec

from brevi_worker.proof.results import Result, ResultStatus
from brevi_worker.proof.runners.runner import (
    MAX_REPORT_BYTES,
    Reading,
    UnreadableReportError,
    cause_of,
    open_report,
    shortened,
)

MAX_REPORTS = 5000  # of one check
MAX_TOTAL_BYTES = 2 * MAX_REPORT_BYTES

_NAME = re.compile(r"(pytest|unittest|jest|vitest|mocha|node|rspec|minitest)-[0-9a-f]{12}\.results")


class _Test(msgspec.Struct, array_like=True, tag="test", gc=False):
    """One test's line in a hook's report."""

    id: str
    outcome: ResultStatus
    suite: str
    declared_as: tuple[str, ...]
    is_assertion: bool = False
    message: str = ""  # the error's type and own words
    output: str = ""
    is_load_failure: bool = False


class _End(msgspec.Struct, array_like=True, tag="end"):
    """The runner tried every test."""


_DECODER = msgspec.json.Decoder(_Test | _End)


def read_hook_reports(folder: Path, reading: Reading) -> None:
    if folder.is_symlink():  # the check can write beside its folder too
        reading.problems.append("The check replaced its folder of reports with a link, which was not followed.")
        return
    bytes_left = MAX_TOTAL_BYTES
    for name in _report_names(folder, reading):
        try:
            with open_report(folder.parent, Path(folder.name, name)) as file:
                size = os.fstat(file.fileno()).st_size
                if size > bytes_left:
                    raise UnreadableReportError(f"the check's reports are over {MAX_TOTAL_BYTES // 2**20} MiB in all")
                bytes_left -= size
                records = _decode(file.read(size))
        except UnreadableReportError as error:
            reading.problems.append(f"A report from {name.partition('-')[0]} was not used: {error}.")
        else:
            _add(records, reading)


def _report_names(folder: Path, reading: Reading) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            names = list(islice((entry.name for entry in entries if _NAME.fullmatch(entry.name)), MAX_REPORTS + 1))
    except OSError:  # the check has removed the folder, or locked it
        return []
    if len(names) > MAX_REPORTS:
        reading.problems.append(f"The check wrote more than {MAX_REPORTS} reports; the rest were not used.")
    return sorted(names[:MAX_REPORTS])


def _decode(data: bytes) -> list[_Test | _End]:
    whole_lines = memoryview(data)[: data.rfind(b"\n") + 1]  # a process may die in the middle of the last
    try:
        return _DECODER.decode_lines(whole_lines)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableReportError("it is malformed") from error


def _add(records: list[_Test | _End], reading: Reading) -> None:
    results: dict[str, Result] = {}
    for record in records:
        if isinstance(record, _End):
            continue
        earlier = results.get(record.id)
        if earlier is None or earlier.outcome != "failed":
            results[record.id] = _result(record)
    reading.results += results.values()
    reading.has_runner = True
    if not records or not isinstance(records[-1], _End):
        reading.is_cut_short = True


def _result(test: _Test) -> Result:
    if test.outcome != "failed":
        return Result(test.id, test.outcome, test.suite, test.declared_as)
    cause = cause_of(test.message, is_assertion=test.is_assertion)
    return Result(test.id, "failed", test.suite, test.declared_as, cause, shortened(test.output), test.is_load_failure)
