"""`go test`, through the events of its -json flag. A test's id is `example.com/shop/cart.TestTotal/empty`."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import msgspec

from brevi_worker.proof.results import FailureCause, Result, ResultStatus
from brevi_worker.proof.runners.runner import (
    FinishedCheck,
    Reading,
    Request,
    cause_of,
    shortened,
)
from brevi_worker.proof.runners.shims import EXIT_LINE, shim_variables, with_exit_code
from brevi_worker.proof.runners.sources import files_under, limit_results, lines_of, read_files, read_output
from brevi_worker.sandbox.spec import WORKSPACE

_MAX_SELECTED_FOLDERS = 200
_OUTCOMES: dict[str, ResultStatus] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(r"=== (RUN|PAUSE|CONT|NAME) | *--- (PASS|FAIL|SKIP): |(PASS|FAIL)\n|FAIL\t")
_VERDICT = re.compile(r"--- (PASS|FAIL|SKIP): (\S{1,1000}) \(")
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]")
_COMPILER_ERROR = re.compile(r"^\S+\.go:\d+:\d+: ", re.MULTILINE)
_CRASH = re.compile(r"^(panic: |fatal error: )", re.MULTILINE)
_RACE = "race detected during execution of test"


class GoTest:
    """The runner for `go test`."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        added = shim_variables(request)
        folders = _package_folders(request.only_files or ())
        if folders:
            added["BREVI_GO_FOLDERS"] = json.dumps(folders)
        return added

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        reports = files_under(check.folder, "go")
        if reports:
            read_files(check.folder, reports, _parse_report, reading, kind="report")
        else:  # a go that is not on PATH has no shim, but the check may pass -json itself
            read_output(check, [b'"Action":"run","Package":'], _parse_output, reading, kind="`go test` report")


def _package_folders(files: Sequence[str]) -> list[str]:
    """Those whose tests the files belong to. Empty if any file may belong to any package."""
    folders = set()
    for file in files:
        path = PurePosixPath(WORKSPACE, file)
        if "testdata" in path.parts:
            folders.add(str(PurePosixPath(*path.parts[: path.parts.index("testdata")])))
        elif file.endswith("_test.go"):
            folders.add(str(path.parent))
        else:
            return []
    return sorted(folders) if len(folders) <= _MAX_SELECTED_FOLDERS else []


class _Event(msgspec.Struct, rename="pascal", gc=False):
    """One line of `go test -json`."""

    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    failed_build: str = ""


_decode_event = msgspec.json.Decoder(_Event).decode


class _Package:
    """One run of one package's tests."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.verdicts: list[tuple[str, ResultStatus]] = []
        self.unfinished: dict[str, str] = {}  # test: its last action
        self.output: dict[str, list[str]] = defaultdict(list)  # by test; "" has the package's own

    def add(self, event: _Event) -> None:
        if event.action == "output":
            self.output[event.test].append(event.output)
        elif event.test.startswith("Benchmark") and event.action != "fail":
            return  # a benchmark that passes gets no verdict
        elif event.action in _OUTCOMES:
            self.unfinished.pop(event.test, None)
            self.verdicts.append((event.test, _OUTCOMES[event.action]))
        elif event.action in ("run", "pause", "cont"):
            self.unfinished[event.test] = event.action

    def finish(self, outcome: ResultStatus | None, reading: Reading) -> None:
        """`outcome` is the whole package's, or None if go was killed first."""
        self._find_hidden_verdicts()
        failed = [test for test, verdict in self.verdicts if verdict == "failed"]
        texts = {test: shortened(self._text_of(test)) for test in failed}
        has_panicked = any(_CRASH.search(text) for text in texts.values())
        has_ended = any(text.endswith(("PASS\n", "FAIL\n")) for text in self.output[""])
        # With -cover, a package that has no test files passes, though with no line that says "ok".
        has_tests = outcome in (None, "failed") or any("ok  \t" in text for text in self.output[""])
        if has_tests and (self.unfinished or not has_ended):
            reading.is_cut_short = True
        for test, verdict in self.verdicts:
            if verdict != "failed":
                reading.results.append(Result(f"{self.name}.{test}", verdict, self.name, _declared_as(test)))
        self._add_failures(failed, texts, reading)
        # A test that hangs or exits has no verdict. Nor have those running beside a panic, through no fault of theirs.
        stopped = [] if has_panicked else [test for test, action in self.unfinished.items() if action != "pause"]
        last_words = "".join(self._text_of(test) for test in [*self.unfinished, ""]) if stopped else ""
        output = shortened(f"{last_words}The test did not finish.")
        for test in stopped:
            reading.results.append(
                Result(f"{self.name}.{test}", "failed", self.name, _declared_as(test), "error", output)
            )
        if outcome == "failed" and not failed and not stopped:  # in init or TestMain
            output = shortened(self._text_of(""))
            is_load_failure = not self.verdicts and not has_ended
            reading.results.append(Result(self.name, "failed", self.name, (), "error", output, is_load_failure))

    def _find_hidden_verdicts(self) -> None:
        """Before 1.20, go misses the verdict that follows a print with no line end."""
        if not self.unfinished:
            return
        for output in self.output.values():
            for word, test in _VERDICT.findall("".join(output)):
                if self.unfinished.pop(test, None):
                    self.verdicts.append((test, _OUTCOMES[word.lower()]))

    def _add_failures(self, failed: list[str], texts: dict[str, str], reading: Reading) -> None:
        """A test fails with its subtest. Go prints a panic under either one of them, and it explains both."""
        crashes = {_declared_as(test): text for test, text in texts.items() if _CRASH.search(text)}
        parents = {test.rpartition("/")[0] for test in failed}
        for test in failed:
            declared_as = _declared_as(test)
            text = texts[test] or crashes.get(declared_as, "")
            if not text and test in parents:
                text = "A subtest failed."
            is_error = _CRASH.search(text) or _RACE in text
            cause: FailureCause = "error" if is_error else "assertion"
            reading.results.append(Result(f"{self.name}.{test}", "failed", self.name, declared_as, cause, text))

    def _text_of(self, test: str) -> str:
        return "".join(text for text in self.output.get(test, ()) if not _FRAMING.match(text))


def _declared_as(test: str) -> tuple[str, ...]:
    return (test.partition("/")[0],)


class _Run:
    """One `go test` command: its events, among lines of plain text from go and the compiler."""

    def __init__(self) -> None:
        self.reading = Reading(has_runner=True)
        self.exit_code: str | None = None
        self._packages: dict[str, _Package] = {}
        self._tested: set[str] = set()
        self._not_built: dict[str, str] = {}  # package: the one that did not compile, which it may only import
        self._build_output: dict[str, list[str]] = defaultdict(list)
        self._building = ""

    def add_event(self, event: _Event) -> None:
        if event.action == "build-output":
            self.add_text(event.output.removesuffix("\n"))
            return
        if not event.package:
            return
        package = self._packages.get(event.package)
        if package is None:
            package = _Package(event.package)
            self._packages[event.package] = package
            limit_results(len(self._packages) + len(self._tested))
        if event.test or event.action not in _OUTCOMES:
            package.add(event)
            return
        del self._packages[event.package]
        if event.failed_build or any(_NOT_BUILT.match(text) for text in package.output[""]):
            self._not_built[event.package] = event.failed_build.partition(" ")[0]
            return
        package.finish(_OUTCOMES[event.action], self.reading)
        if event.action != "skip":
            self._tested.add(event.package)

    def add_text(self, line: str) -> None:
        if line.startswith(EXIT_LINE):
            self.exit_code = line.removeprefix(EXIT_LINE)
        elif line.startswith("# "):
            # As in "# shop/cart_test [shop/cart.test]", or vet's "# [shop/cart]".
            self._building = line.rpartition(" ")[2].strip("[]").removesuffix(".test")
        elif not_built := _NOT_BUILT.match(line):
            self._not_built[not_built[1]] = ""
        else:
            self._build_output[self._building].append(line)

    def finish(self) -> Reading:
        for package in self._packages.values():
            package.finish(None, self.reading)
        texts = {name: shortened("\n".join(lines)) for name, lines in self._build_output.items()}
        everything = shortened("\n".join(texts.values()))
        if self.exit_code not in (None, "0"):
            # Older versions give no verdict on a package that has no tests, even if it does not compile.
            for name, text in texts.items():
                if name and name not in self._tested and _COMPILER_ERROR.search(text):
                    self._not_built.setdefault(name, "")
        for name, culprit in self._not_built.items():
            text = texts.get(culprit) or texts.get(name) or everything
            cause = cause_of(text, is_assertion=False)
            if "no required module provides" in text or "is not in GOROOT" in text or "is not in std" in text:
                cause = "missing-name"
            self.reading.results.append(Result(name, "failed", name, (), cause, text, is_load_failure=True))
        return self.reading


def _parse(file: io.BufferedReader) -> _Run:
    run = _Run()
    for line in lines_of(file):
        try:
            event = _decode_event(line)
        except (msgspec.DecodeError, RecursionError):
            run.add_text(line)
        else:
            run.add_event(event)
    return run


def _parse_report(file: io.BufferedReader, name: str) -> Reading:
    run = _parse(file)
    return with_exit_code(run.finish(), run.exit_code)


def _parse_output(file: io.BufferedReader, name: str) -> Reading:
    return _parse(file).finish()
