"""`cargo test`, from the text that cargo and Rust's test harness print, as no other format is stable.

An id is the target's source file and the test's path in it: `src/lib.rs::cart::tests::adds`. A doc test's is its crate
and its name without the line: `shop::src/cart.rs - cart::total`, with ` #2` for the item's second.
"""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping

import msgspec

from brevi_worker.proof.results import FailureCause, Result, ResultStatus
from brevi_worker.proof.runners.repeats import UniqueIds
from brevi_worker.proof.runners.runner import FinishedCheck, Reading, Request, UnreadableReportError, shortened
from brevi_worker.proof.runners.shims import EXIT_LINE, shim_variables, with_exit_code
from brevi_worker.proof.runners.sources import (
    files_under,
    limit_results,
    lines_of,
    read_files,
    read_output,
    without_colours,
)
from brevi_worker.sandbox.spec import WORKSPACE

_MAX_OUTPUT_LINES = 400

# Cargo's lines may follow a program's last, unfinished one.
_TARGET_FAILED = "test failed, to rerun pass"
_RUNNING = re.compile(r"     Running (?:unittests )?(\S.{0,500}\.rs) \((.{1,1000})\)$")
_RUNNING_VERBOSE = re.compile(r"/([\w-]{1,200}-[0-9a-f]{16})[ `]")
_DOC_TESTS = re.compile(r"   Doc-tests (\S+)$")
_COUNT = re.compile(r"running (\d{1,9}) tests?$")
_SUMMARY = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; (\d{1,9}) measured")
_OUTPUT_OF = re.compile(r"---- (.+) stdout ----$")
_KINDS = (" - should panic", " - compile fail", " - compile")
_RUST_NAME = re.compile(r"[\w:#]+$|.*\(line \d+\)$")
_DOC_LINE = re.compile(r"(?: -)? \(line (\d{1,9})\)$")
_MISSING_NAME = re.compile(r"error\[E0(405|412|422|425|432|433|531|560|583|599|609)\]|error: cannot find macro")
_NOT_AN_ASSERTION = re.compile(
    r"^error\[|^Error: |Couldn't compile|called `\w+::unwrap|index out of bounds|out of range for|attempt to \w+"
    r"|not (yet )?implemented|entered unreachable code",
    re.MULTILINE,
)


class CargoTest:
    """The runner for `cargo test`."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        return shim_variables(request)

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        reports = files_under(check.folder, "cargo")
        if reports:
            read_files(check.folder, reports, _parse_report, reading, kind="report")
        else:  # an alias, a plug-in, or a cargo that is not on PATH
            read_output(check, [b"\ntest result: "], _parse_output, reading, kind="`cargo test` report")


def cause_in_rust(output: str) -> FailureCause:
    """`assert!` with a message of its own looks like any `panic!`, so only the well-known panics are errors."""
    if _MISSING_NAME.search(output):
        return "missing-name"
    return "error" if _NOT_AN_ASSERTION.search(output) else "assertion"


def _suite_of(source: str) -> str:
    """The root of a crate seldom declares its tests, so it is not given as their file."""
    folder, name = posixpath.split(source)
    return f"{name} in {folder or '.'}" if name in ("lib.rs", "main.rs", "mod.rs") else source


class _Batch:
    """The lines from "running 3 tests" to "test result:". What tests print can land anywhere among them."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.has_ended = False
        self.outputs: dict[str, list[str]] = {}
        self._verdicts: dict[str, str] = {}  # what follows each name
        self._failed: set[str] = set()
        self._output: list[str] | None = None
        self.is_closing = False  # every test has run, and the failures are being shown
        self._is_listing_failures = False

    def add(self, line: str) -> None:
        if summary := _SUMMARY.match(line):
            # One with another total is from a test program that a test has started.
            self.has_ended = sum(map(int, summary.groups())) == self.count
            self.is_closing = False
            self._output = None
        elif line in ("failures:", "successes:"):
            self.is_closing = True
            self._output = None
            self._failed = set()
            self._is_listing_failures = line == "failures:"
        elif not self.is_closing:
            self._add_verdict(line)
        elif name := _OUTPUT_OF.match(line):
            self._output = self.outputs.setdefault(name[1], [])
        elif self._output is not None:
            self._output.append(line)
        elif line.startswith("    ") and self._is_listing_failures:
            self._failed.add(line.strip())

    def _add_verdict(self, line: str) -> None:
        before, dots, verdict = line.partition(" ... ")
        if not dots or "test " not in before:
            return
        name = before.removeprefix("test ") if before.startswith("test ") else before.rpartition("test ")[2]
        for kind in _KINDS:
            name = name.removesuffix(kind)
        self._verdicts[name.strip()] = verdict

    def outcomes(self) -> dict[str, ResultStatus]:
        verdicts = self._verdicts
        if len(verdicts) > self.count:  # some tests print lines like these of their own
            verdicts = {name: verdict for name, verdict in verdicts.items() if _RUST_NAME.match(name)}
        outcomes: dict[str, ResultStatus] = dict.fromkeys(self._failed, "failed")
        for name, verdict in verdicts.items():
            if verdict.startswith("ignored"):
                outcomes.setdefault(name, "skipped")
            elif self.has_ended or verdict == "ok":
                outcomes.setdefault(name, "passed")
            elif verdict == "FAILED":
                outcomes[name] = "failed"
        return outcomes


class _Target:
    """One test program, or one crate's doc tests."""

    def __init__(self, name: str, *, is_docs: bool = False) -> None:
        self._name = name
        self._is_docs = is_docs
        self._suite = f"Doc-tests {name}" if is_docs else _suite_of(name)
        self._batches: list[_Batch] = []
        self._lines: list[str] = []
        self._has_failed = False

    def add(self, line: str) -> None:
        if _TARGET_FAILED in line and not self.is_showing_output():
            self._has_failed = True
        if not line.endswith(" ... ok"):
            self._lines.append(line)
        if self._batches and not self._batches[-1].has_ended:
            self._batches[-1].add(line)
        elif count := _COUNT.search(line):
            self._batches.append(_Batch(int(count[1])))

    def is_showing_output(self) -> bool:
        return bool(self._batches) and self._batches[-1].is_closing

    def finish(self, reading: Reading, *, has_cargo_ended: bool) -> None:
        tests = [(name, outcome, batch) for batch in self._batches for name, outcome in batch.outcomes().items()]
        if self._is_docs:
            tests.sort(key=lambda test: _line_of(test[0]))
        printed = shortened("\n".join(self._lines[-_MAX_OUTPUT_LINES:]).strip())
        ids = UniqueIds()
        for name, outcome, batch in tests:
            test_id = ids.take(f"{self._name}::{_DOC_LINE.sub('', name) if self._is_docs else name}")
            declared_as = () if self._is_docs else (name.rpartition("::")[2].removeprefix("r#"),)
            if outcome == "failed":
                # With --nocapture, a test's output is somewhere in the program's.
                output = shortened("\n".join(batch.outputs.get(name, ())).strip()) or printed
                reading.results.append(
                    Result(test_id, outcome, self._suite, declared_as, cause_in_rust(output), output)
                )
            else:
                reading.results.append(Result(test_id, outcome, self._suite, declared_as))
        has_crashed = any(not batch.has_ended for batch in self._batches)
        if has_crashed or len(tests) < sum(batch.count for batch in self._batches):
            reading.is_cut_short = True
        if self._has_failed and (has_crashed or all(outcome != "failed" for _, outcome, _ in tests)):
            reading.results.append(Result(self._name, "failed", self._suite, (), "error", printed))
        elif not self._batches and not self._is_docs and has_cargo_ended:  # it has a harness of its own
            reading.results.append(Result(self._name, "passed", self._suite))


def _line_of(doc_test: str) -> int:
    line = _DOC_LINE.search(doc_test)
    return int(line[1]) if line else 0


class _Message(msgspec.Struct):
    """What the shim keeps of cargo's JSON: a target's test program, or a compiler error in it."""

    source: str
    executable: str = ""
    rendered: str = ""


class _Run:
    """What one or more cargo commands printed."""

    def __init__(self) -> None:
        self.reading = Reading()
        self.exit_code: str | None = None
        self.has_failed_target = False
        self._target: _Target | None = None
        self._sources: dict[str, str] = {}  # by the name of the test program
        self._errors: dict[str, dict[str, None]] = defaultdict(dict)  # by source; a library's come twice

    def add(self, line: str) -> None:
        if line.startswith(EXIT_LINE):
            self.exit_code = line.removeprefix(EXIT_LINE)
        elif line.startswith("brevi: {"):
            self._add_message(line.removeprefix("brevi: "))
        elif "   " in line and (target := self._target_started_by(line)):
            self._finish_target(has_cargo_ended=True)
            self._target = target
            self.reading.has_runner = True
        elif self._target:
            self.has_failed_target |= _TARGET_FAILED in line
            self._target.add(line)

    def _add_message(self, text: str) -> None:
        try:
            message = msgspec.json.decode(text, type=_Message)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableReportError("it is malformed") from error
        source = posixpath.normpath(message.source).removeprefix(f"{WORKSPACE}/")
        if message.executable:
            self._sources[posixpath.basename(message.executable)] = source
        else:
            self._errors[source][message.rendered] = None

    def _target_started_by(self, line: str) -> _Target | None:
        if self._target and self._target.is_showing_output():  # a test may have run cargo, and printed what it said
            return None
        if docs := _DOC_TESTS.search(line):
            return _Target(docs[1].replace("-", "_"), is_docs=True)
        if running := _RUNNING.search(line):
            return _Target(self._sources.get(posixpath.basename(running[2]), running[1]))
        verbose = _RUNNING_VERBOSE.search(line) if "     Running `" in line else None
        source = self._sources.get(verbose[1]) if verbose else None
        return _Target(source) if source else None

    def _finish_target(self, *, has_cargo_ended: bool) -> None:
        if self._target:
            self._target.finish(self.reading, has_cargo_ended=has_cargo_ended)
            limit_results(len(self.reading.results))

    def finish(self) -> Reading:
        self._finish_target(has_cargo_ended=self.exit_code is not None)
        for source, errors in self._errors.items():
            output = shortened("".join(errors).strip())
            cause: FailureCause = "missing-name" if _MISSING_NAME.search(output) else "error"
            self.reading.results.append(Result(source, "failed", _suite_of(source), (), cause, output, True))
            self.reading.is_cut_short = True  # cargo runs no target unless all compile
        return self.reading


def _parse(file: io.BufferedReader) -> _Run:
    run = _Run()
    for line in lines_of(file):
        run.add(without_colours(line))
    return run


def _parse_report(file: io.BufferedReader, name: str) -> Reading:
    run = _parse(file)
    return with_exit_code(run.finish(), run.exit_code)


def _parse_output(file: io.BufferedReader, name: str) -> Reading:
    run = _parse(file)
    reading = run.finish()
    reading.is_cut_short |= run.has_failed_target  # without the shim, cargo stops there
    return reading
