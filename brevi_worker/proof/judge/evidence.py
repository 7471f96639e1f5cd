"""Which of the change's tests show that it is needed: those that fail without it, and pass with it."""

from functools import cached_property
from typing import Literal

from brevi_worker.proof.judge.case import Case, FindingEntry, Verdict, is_lint_or_build
from brevi_worker.proof.outcomes import CheckRun
from brevi_worker.proof.results import FailureCause, Result
from brevi_worker.proof.runners.runner import cause_of

TAIL_BYTES = 64 * 2**10

# `not-loaded`: its file or package did not import or compile, so the test itself was never tried.
Failure = FailureCause | Literal["not-loaded"]
WEAK: tuple[Failure, ...] = ("missing-name", "not-loaded")


class Failures:
    """How each test failed in one check, counting those that a failure to load kept from reporting."""

    def __init__(self, check: CheckRun) -> None:
        self._check = check

    def of(self, test: Result) -> Failure | None:
        """How a test failed. None if it passed, was skipped, or is absent for some other reason."""
        result = self._check.results.get(test.id)
        if result is not None:
            return (result.cause or "error") if result.outcome == "failed" else None
        if test.suite in self._check.load_failures:
            return "not-loaded"
        has_run_tests = len(self._check.results) > len(self._check.load_failures)
        return (
            "not-loaded"
            if not has_run_tests and (self._check.load_failures or self.as_a_whole == "missing-name")
            else None
        )

    def output(self, test: Result) -> str:
        result = self._check.results.get(test.id) or self._check.load_failures.get(test.suite)
        return result.output if result else ""

    @cached_property
    def as_a_whole(self) -> Failure | None:
        if not self._check.has_failed or self._check.is_flaky_as_a_whole:
            return None
        return cause_of(self._check.ran.output[-TAIL_BYTES:].decode(errors="replace"), is_assertion=False)


def weigh_evidence(case: Case, number: int, verdict: Verdict) -> None:
    """Grades the tests of one check."""
    change = case.change.check(number)
    base = case.base.check(number)
    without = Failures(case.without.check(number)) if case.without else None
    if not change.results:
        if without and not change.has_failed and not change.is_flaky_as_a_whole:
            _weigh_whole_check(case, number, without, verdict)
        return
    for test in change.results.values():
        if test.outcome != "passed" or test.id in change.flaky or test.id in base.flaky:
            continue
        on_base = base.results.get(test.id)
        failure = without.of(test) if without else None
        source = case.sources.of(test)
        if source and source.file.is_new_module and source.old is None:
            failure = "missing-name"  # the base has no such module to put it in
        is_edited = source is not None and source.is_edited and source is not source.file.as_a_whole
        is_new = on_base is None and (is_edited or not _was_hidden(base, test))
        is_own = is_new or is_edited or (on_base is not None and on_base.outcome == "skipped")
        entry = FindingEntry(test.id, number)
        if source and is_own and (failure or is_edited) and failure != "assertion" and not source.asserts:
            verdict.add("unasserted", entry)
        elif failure is None or base.can_fail(test.id):
            verdict.newly_passing += is_new
        elif failure not in WEAK and (is_new or on_base):
            verdict.add("proving", entry)
        elif failure in WEAK and is_own:
            verdict.add("weakly-proving", entry)
    if case.without and case.without.check(number).ran.was_stopped and not base.ran.was_stopped:
        # The change's tests hang without it.
        verdict.add("proving", FindingEntry(change.ran.command, number, is_whole_check=True))


def _was_hidden(base: CheckRun, test: Result) -> bool:
    """It is no new test, but an old one that the base could not load."""
    return base.fails_outside_its_tests or test.suite in base.load_failures


def _weigh_whole_check(case: Case, number: int, without: Failures, verdict: Verdict) -> None:
    assert case.without is not None
    command = case.change.check(number).ran.command
    base = case.base.check(number)
    if without.as_a_whole is None or case.without.failed_setup or base.has_failed or base.is_flaky_as_a_whole:
        return
    if is_lint_or_build(command):
        return
    entry = FindingEntry(command, number, is_whole_check=True)
    written = [file for file in case.sources.files.values() if file.new.text]
    if written and not any(file.added.asserts(file.new) or file.has_lost_lines for file in written):
        verdict.add("unasserted", entry)
    else:
        verdict.add("weakly-proving" if without.as_a_whole in WEAK else "proving", entry)
