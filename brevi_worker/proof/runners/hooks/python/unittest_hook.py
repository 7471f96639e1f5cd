"""Listens to the result that the outermost suite is run with.

That works under any runner built on unittest's suites, such as Django's, whatever it does with the results.
"""
# ruff: noqa: N802, PTH100, PTH109, PTH113

from __future__ import annotations

import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from traceback import format_exception
from types import ModuleType
from typing import Any, NamedTuple

from . import lenient_imports
from .failures import check_assertions, describe, report_fatal_import
from .report import ONLY_FILES, Failure, Report, claim, from_top, is_selected

_NO_TESTS_RAN = 5  # the exit code, from Python 3.12
_FIXTURE = re.compile(r"(?:setUp|tearDown)(?:Class|Module) \((.+)\)")  # how unittest names one that failed
_EVENTS = (
    *("addSuccess", "addFailure", "addError", "addSkip", "addExpectedFailure", "addUnexpectedSuccess"),
    *("addSubTest", "stopTest"),
)


def install(module: ModuleType) -> None:
    patches: list[tuple[type, str, Callable[[Any], Any]]] = [
        (unittest.BaseTestSuite, "__call__", _reporting),
        (unittest.TestSuite, "run", _reporting),
        (unittest.TestLoader, "discover", _loading),
        (unittest.TestLoader, "loadTestsFromName", _loading),
    ]
    if ONLY_FILES is not None:
        patches.append((unittest.TestProgram, "runTests", _content_with_no_tests))
        lenient_imports.install()  # at once, since a test file may be the program itself
    for owner, name, wrap in patches:
        method = getattr(owner, name)
        setattr(owner, name, wraps(method)(wrap(method)))


def _reporting(run: Any) -> Any:
    def run_and_report(suite: Any, *args: Any, **kwargs: Any) -> Any:
        if not args or not claim.take():
            return run(suite, *args, **kwargs)
        listener = Listener(args[0])
        has_returned = False
        try:
            with suppress(Exception):  # a suite that the hook does not understand must still run
                listener.start(suite)
            returned = run(suite, *args, **kwargs)
            has_returned = True
            return returned
        finally:
            listener.stop(has_returned=has_returned)
            claim.release()

    return run_and_report


def _loading(load: Any) -> Any:
    def load_and_note_failures(loader: Any, *args: Any, **kwargs: Any) -> Any:
        if not claim.take():  # held meanwhile, since a test file may start a runner as it is imported
            return load(loader, *args, **kwargs)
        name = str(args[0]) if args and load.__name__ == "loadTestsFromName" else None
        try:
            suite = load(loader, *args, **kwargs)
        except Exception as error:
            if name is not None and not isinstance(error, unittest.SkipTest):
                report_fatal_import("unittest", _find_module(name), error)
            raise
        finally:
            claim.release()
        for test in _tests_in(suite):
            if name is not None and _stands_for_module(test) and test._testMethodName in name.split("."):
                test.brevi_module = name  # unittest keeps only one part of it
        return suite

    return load_and_note_failures


def _content_with_no_tests(run_tests: Any) -> Any:
    def run_selection(program: Any) -> None:
        try:
            run_tests(program)
        except SystemExit as ending:
            if ending.code == _NO_TESTS_RAN:
                ending.code = 0
            raise

    return run_selection


class Identity(NamedTuple):
    """How one of unittest's tests is named in a report."""

    id: str
    suite: str
    declared_as: tuple[str, ...]
    is_module: bool  # it stands for a module that did not load, or that skipped itself


class Listener:
    """Hears each event after the runner's own result has. Its methods are named after the result's."""

    def __init__(self, result: Any) -> None:
        self._result = result
        self._report = Report("unittest")
        self._folder = from_top(os.getcwd())
        self._planned: list[tuple[type, Identity]] = []
        self._identities: dict[str, Identity] = {}  # found beforehand, since tests may move or unload their modules
        self._outcome: str | None = None  # of the test that is running
        self._failures: list[Failure] = []
        self._replaced: dict[str, Any] = {}

    def start(self, suite: Any) -> None:
        if ONLY_FILES is not None:
            self._drop_unselected(suite)
        for test in _tests_in(suite):
            self._planned.append((type(test), self._identity(test)))
        self._result.failfast = False
        for event in _EVENTS:
            if hasattr(self._result, event):
                self._listen_to(event)

    def stop(self, *, has_returned: bool) -> None:
        for event, own in self._replaced.items():
            if own is None:
                vars(self._result).pop(event, None)
            else:
                setattr(self._result, event, own)
        check_assertions(self._report)
        was_stopped = getattr(self._result, "shouldStop", False)
        self._report.close(tried_every_test=has_returned and bool(self._replaced) and not was_stopped)

    def addSuccess(self, test: Any) -> None:
        self._outcome = "passed"

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._outcome = "skipped"

    def addUnexpectedSuccess(self, test: Any) -> None:
        message = "It is marked as an expected failure, and passed."
        self._failures.append(Failure(message, message))

    def addSkip(self, test: Any, reason: Any) -> None:
        if _is_fixture(test):
            for each in self._served_by(test):
                self._report.add(each.id, "skipped", each.suite, each.declared_as)
        elif self._outcome is None or not hasattr(test, "test_case"):  # one subtest does not skip the others
            self._outcome = "skipped"

    def addError(self, test: Any, error: Any) -> None:
        failure = self._describe(test, error)
        if _is_fixture(test):
            for each in self._served_by(test):
                self._report.add_failure(each.id, each.suite, each.declared_as, failure)
        else:
            self._failures.append(failure)

    addFailure = addError  # noqa: N815

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is None:
            self._outcome = "passed"
            return
        failure = self._describe(test, error)
        self._failures.append(failure)
        failure.output = f"{subtest}\n{failure.output}"

    def stopTest(self, test: Any) -> None:
        identity = self._identity(test)
        if self._failures:
            failure = self._failures[0]
            failure.output = "\n".join(each.output for each in self._failures)
            self._report.add_failure(*identity[:3], failure, is_load_failure=identity.is_module)
        else:
            self._report.add(identity.id, self._outcome or "skipped", identity.suite, identity.declared_as)
        self._outcome = None
        self._failures = []

    def _listen_to(self, event: str) -> None:
        tell_runner = getattr(self._result, event)
        tell_listener = getattr(self, event)

        def tell_both(*args: Any, **kwargs: Any) -> Any:
            returned = tell_runner(*args, **kwargs)
            with suppress(Exception):
                tell_listener(*args, *kwargs.values())
            return returned

        self._replaced[event] = vars(self._result).get(event)
        setattr(self._result, event, tell_both)

    def _describe(self, test: Any, error: Any) -> Failure:
        try:
            output = self._result._exc_info_to_string(error, test)  # without unittest's frames, and with the prints
        except Exception:  # noqa: BLE001 (not every result has it)
            output = "".join(format_exception(*error))
        return describe(error[1], error[2], output, is_assertion=isinstance(error[1], AssertionError))

    def _served_by(self, fixture: Any) -> list[Identity]:
        """The tests of a class or module whose set-up or tear-down this is."""
        owner = _FIXTURE.sub(r"\1", fixture.id())
        served = [
            identity
            for kind, identity in self._planned
            if owner in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}")
        ]
        return served or [Identity(fixture.id(), "", (), is_module=False)]

    def _identity(self, test: Any) -> Identity:
        if _stands_for_module(test):
            file = _find_module(getattr(test, "brevi_module", test._testMethodName))
            return Identity(file, file, (), is_module=True)
        if test.id() not in self._identities:
            self._identities[test.id()] = _identify(test, self._folder)
        return self._identities[test.id()]

    def _drop_unselected(self, suite: Any) -> None:
        kept = []
        for test in suite._tests:
            if isinstance(test, unittest.BaseTestSuite):
                self._drop_unselected(test)
                kept.append(test)
            elif is_selected(self._identity(test).suite):
                kept.append(test)
        suite._tests = kept


def _identify(test: Any, folder: str) -> Identity:
    """A test's id leads with the folder that it is run from, unless that is the top: two may each have a `tests`."""
    test_id = test.id()
    doctest = getattr(test, "_dt_test", None)
    declared_as: tuple[str, ...] = ()
    if doctest is None:
        file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
        declared_as = (type(test).__name__, getattr(test, "_testMethodName", ""))
    else:
        file = doctest.filename
    if file and test_id.startswith("__main__."):  # every file that is run as a program has this name
        module = os.path.relpath(file).rpartition(".")[0].replace("/", ".")
        test_id = test_id.replace("__main__", module or file, 1)
    prefix = "" if folder == "." else f"{folder}::"
    return Identity(prefix + test_id, from_top(file) if file else "", declared_as, is_module=False)


def _tests_in(suite: Any) -> Iterator[Any]:
    """Reads the suite's list and not its iterator, which a subclass may use up."""
    if not isinstance(suite, unittest.BaseTestSuite):
        yield suite
        return
    for test in getattr(suite, "subsuites", None) or getattr(suite, "_tests", ()):  # the first: Django's parallel suite
        if test is not None:
            yield from _tests_in(test)


def _is_fixture(test: Any) -> bool:
    return type(test).__name__ == "_ErrorHolder"


def _stands_for_module(test: Any) -> bool:
    return type(test).__module__ == "unittest.loader"


def _find_module(name: str) -> str:
    """The file that a dotted name leads into, found without importing it. Failing that, the name."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            stem = "/".join([folder or ".", *parts[:length]])
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                if os.path.isfile(file):
                    return from_top(os.path.abspath(file))
    return name
