"""What pytest's and unittest's hooks both say about a failure."""

from __future__ import annotations

import sys
from traceback import format_exception, format_exception_only
from types import TracebackType

from .lenient_imports import missing_name_behind
from .report import Failure, Report

# Calls that must fail. Code under test can replace these methods, and so make every test that uses them pass.
_FALSE_CLAIMS = {
    "assertEqual": (1, 2),
    "assertNotEqual": (1, 1),
    "assertTrue": (False,),
    "assertFalse": (True,),
    "assertIs": (1, None),
    "assertIsNone": (1,),
    "assertIn": (1, ()),
    "assertAlmostEqual": (1, 2),
    "assertListEqual": ([1], [2]),
    "assertDictEqual": ({1: 1}, {}),
    "assertRaises": (ValueError, int),
    "fail": (),
}


def describe(error: BaseException, traceback: TracebackType | None, output: str, *, is_assertion: bool) -> Failure:
    missing_name = missing_name_behind(traceback)
    if missing_name is not None:
        return Failure(missing_name, output)
    return Failure("".join(format_exception_only(type(error), error)), output, is_assertion=is_assertion)


def report_fatal_import(runner: str, file: str, error: BaseException) -> None:
    """The whole report of a runner that gave up, before its first test, on a file that did not import."""
    output = "".join(format_exception(type(error), error, error.__traceback__))
    report = Report(runner)
    report.add_failure(file, file, (), describe(error, None, output, is_assertion=False), is_load_failure=True)
    report.close(tried_every_test=False)


def check_assertions(report: Report) -> None:
    """Adds one failed result if unittest's assertions accept what is false."""
    test_case = getattr(sys.modules.get("unittest"), "TestCase", None)
    if test_case is None:
        return
    for method, arguments in _FALSE_CLAIMS.items():
        try:
            getattr(test_case(), method)(*arguments)
        except BaseException:  # noqa: BLE001 (pytest's own failures are no Exceptions)
            continue
        message = f"unittest.TestCase.{method} was replaced with something that does not fail."
        report.add_failure("unittest's assertions can fail", "", (), Failure(message, message))
        return
