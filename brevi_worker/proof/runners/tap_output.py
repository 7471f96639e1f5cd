"""TAP in a check's output, and the TAP that Perl's `prove` reads and does not print."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping

import msgspec

from brevi_worker.proof.results import Result
from brevi_worker.proof.runners.repeats import KnownTests
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, cause_of, shortened
from brevi_worker.proof.runners.sources import files_under, lines_of, read_files, read_output
from brevi_worker.proof.runners.tap import parse_tap

_MARKS = (b"\n1..", b"ok 1 - ", b"\nok 2", b"\nnot ok ", b"\nTAP version ")
_FOLDER = "prove"
_MAX_LINES = 200  # of one diagnostic

_FAILED_TEST = re.compile(r" *# +Failed test(?: '(.*)')?")
_PLACE = re.compile(r" at (?:\./)?(\S{1,500}) line \d")
_BAD_EXIT = re.compile(r"(?:\./)?(\S{1,500}) +\(Wstat: [1-9]")
_MISSING_NAME = re.compile(r"Can't locate |Undefined subroutine |is not exported by")


class Tap:
    """It must come after every other runner, since many of them can print TAP too."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return {"PERL_TEST_HARNESS_DUMP_TAP": f"{request.folder}/{_FOLDER}"}

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        known = KnownTests(reading.results)
        prove = _Prove(check, known)
        read_files(check.folder, files_under(check.folder, _FOLDER), prove.parse, reading, kind="TAP report")

        def parse(file: io.BufferedReader, name: str) -> Reading:
            return parse_tap(lines_of(file), known, ignored=frozenset(prove.lines))

        read_output(check, _MARKS, parse, reading, kind="TAP")


class _Prove:
    """Its harness copies each test file's TAP. Why a test failed goes to stderr, and so is only in the output."""

    def __init__(self, check: FinishedCheck, known: KnownTests) -> None:
        self.lines: set[str] = set()  # `prove -v` prints these as well
        self._check = check
        self._known = known
        self._console: _Console | None = None

    def parse(self, report: io.BufferedReader, name: str) -> Reading:
        file = name.removeprefix(f"{_FOLDER}/")
        lines = [
            line.rstrip() for line in lines_of(report) if line.lstrip().startswith(("ok", "not ok", "1..", "Bail", "#"))
        ]
        reading = parse_tap(lines, self._known, file=file)
        self.lines.update(lines)
        self._console = self._console or _Console(self._check)
        results = [self._console.explained(result) for result in reading.results]
        has_died = reading.is_cut_short or not lines or file in self._console.bad_exits
        if has_died and all(result.outcome != "failed" for result in results):
            output = shortened("\n".join(self._console.errors[file])) or "It did not end as its plan said."
            cause = "missing-name" if _MISSING_NAME.search(output) else cause_of(output, is_assertion=False)
            results.append(Result(file, "failed", file, (), cause, output, is_load_failure=not results))
        return Reading(results, has_runner=True, is_cut_short=reading.is_cut_short)


class _Console:
    """What Test::More, Perl and prove printed about failures."""

    def __init__(self, check: FinishedCheck) -> None:
        self.bad_exits: set[str] = set()
        self.errors: dict[str, list[str]] = defaultdict(list)  # by file
        self._diagnostics: dict[tuple[str, str], list[str]] = {}  # by file and test name
        test_name = ""
        diagnostic: list[str] | None = None
        for line in lines_of(check.output.open("rb")):
            if failed := _FAILED_TEST.match(line):
                test_name = failed[1] or ""
                diagnostic = []
            elif not line.lstrip().startswith("#"):
                diagnostic = None
            if diagnostic is not None and len(diagnostic) < _MAX_LINES:
                diagnostic.append(line.strip())
            place = _PLACE.search(line)
            if place and diagnostic is not None:
                self._diagnostics.setdefault((place[1], test_name), diagnostic)
            elif place and len(self.errors[place[1]]) < _MAX_LINES:
                self.errors[place[1]].append(line)
            elif bad_exit := _BAD_EXIT.match(line):
                self.bad_exits.add(bad_exit[1])

    def explained(self, result: Result) -> Result:
        if result.outcome != "failed":
            return result
        test_name = result.output.partition("\n")[0].partition(" - ")[2]
        diagnostic = self._diagnostics.get((result.suite, test_name), [])
        return msgspec.structs.replace(result, output=shortened("\n".join([result.output, *diagnostic])))
