"""From the base's trial to what a person is told: the counts, and the cause and fix of whatever failed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from brevi.protocol.work.errands import BaseCheck, CheckReport, Obstacle, SomeTests, TestCounts
from brevi_worker.proof.judge.case import Terms, is_lint_or_build
from brevi_worker.proof.outcomes import CheckRun, Trial
from brevi_worker.proof.results import Result
from brevi_worker.quoting import brief, printable, some
from brevi_worker.workspace.commands import CommandResult
from brevi_worker.workspace.job import Job

MAX_NAMED = 100
MAX_OUTPUT_CHARS = 4000
NOT_FOUND_EXIT_CODE = 127
NO_TESTS_EXIT_CODE = 5  # of pytest and unittest

_MISSING_MODULE = re.compile(r"No module named|Cannot find (module|package)|cannot load such file")


def read_trial(job: Job, base: Trial) -> CheckReport:
    """The report of the base's trial."""
    if base.failed_setup:
        return report_failed_setup(job, base.failed_setup.ran)
    report = _empty_report(job)
    terms = Terms(known_failures=job.recipe.known_failures or ())
    failing = failing_tests(base)
    steady = (test for check in base.checks for test in check.results.values() if not check.can_fail(test.id))
    passing = [test for test in steady if test.outcome == "passed"] if terms.known_failures else []
    report.checks = [_describe(check, terms) for check in base.checks]
    report.listed_failures = some_tests(job, (test.id for test in failing if terms.lists(test)))
    report.unlisted_failures = some_tests(job, (test.id for test in failing if not terms.lists(test)))
    report.listed_but_passing = some_tests(job, (test.id for test in passing if terms.lists(test)))
    report.flaky = some_tests(job, (name for check in base.checks for name in _flaky_names(check)))
    report.notes = [note for check in base.checks for note in _notes(check)]
    unsound = [check for check in base.checks if not _is_sound(check, terms)]
    report.obstacles = [_obstacle(job, check, terms, report.refused_hosts) for check in unsound]
    _conclude(report)
    return report


def report_failed_setup(job: Job, ran: CommandResult) -> CheckReport:
    """The report of a set-up that failed. `ran` is a command of `setup`, or those of `start`."""
    report = _empty_report(job)
    key = "start" if ran.command == "; ".join(job.recipe.start or ()) else "setup"
    fix = _likely_fix(ran, report.refused_hosts) or f"Set `{key}` in brevi.toml to commands that work."
    report.is_set_up = False
    report.summary = "Set-up fails, so no check was run"
    report.obstacles = [Obstacle(cause=_ending(ran), fix=fix, output=_output_of(ran))]
    return report


def failing_tests(base: Trial) -> list[Result]:
    by_id = {test.id: test for check in base.checks for test in check.failures()}
    return [*by_id.values()]


def some_tests(job: Job, ids: Iterable[str]) -> SomeTests:
    """The first of the names, with their count.

    Each is masked before it is cut, as half a secret would not be found.
    """
    distinct = [*dict.fromkeys(ids)]
    names = [brief(job.log.redactor.redact(name)) for name in distinct[:MAX_NAMED]]
    return SomeTests(count=len(distinct), names=names)


def _empty_report(job: Job) -> CheckReport:
    return CheckReport(
        commit=job.journal.base,
        status="failed",
        summary="",
        recipe=job.recipe,
        are_checks_detected=job.guess.chooses_checks,
        tools=[str(tool) for tool in job.tools.described],
        refused_hosts=job.refused_hosts,
    )


def _conclude(report: CheckReport) -> None:
    passed = sum(check.tests.passed for check in report.checks if check.tests)
    may_test_unseen = any(check.tests is None and not is_lint_or_build(check.command) for check in report.checks)
    passing = _counted(passed, "test passes", "tests pass")
    if report.obstacles:
        failing = _counted(len(report.obstacles), "check fails", "checks fail")
        if report.unlisted_failures.count:
            failing = _counted(report.unlisted_failures.count, "test fails", "tests fail")
        report.summary = f"{failing} on the base; {passing}" if passed else f"{failing} on the base"
    elif passed:
        report.status = "passed"
        report.summary = passing
        if report.listed_failures.count:
            report.summary += f", with {_counted(report.listed_failures.count, 'known failure', 'known failures')}"
    elif may_test_unseen:
        report.status = "passed"
        report.summary = "The checks pass, with no per-test results"
    else:
        report.status = "unverified"
        report.summary = "No test was run, so no change can be proved"
        cause = "No check ran a test." if report.checks else "No check is given, and none that works was detected."
        fix = "Set `verify` in brevi.toml to the command that runs the tests."
        report.obstacles = [Obstacle(cause=cause, fix=fix)]


def _describe(check: CheckRun, terms: Terms) -> BaseCheck:
    outcomes = Counter(test.outcome for test in check.results.values())
    counts = TestCounts(passed=outcomes["passed"], failed=outcomes["failed"], skipped=outcomes["skipped"])
    is_counted = check.results or (check.has_runner and not check.problems)
    return BaseCheck(
        command=check.ran.command,
        exit_code=check.ran.exit_code,
        duration_ms=check.ran.duration_ms,
        is_sound=_is_sound(check, terms),
        tests=counts if is_counted else None,
    )


def _is_sound(check: CheckRun, terms: Terms) -> bool:
    """Whether a change that brings no test of its own could pass it."""
    if not check.has_failed:
        return True
    if check.has_runner and not check.results and check.ran.exit_code == NO_TESTS_EXIT_CODE:
        return True
    return not check.fails_outside_its_tests and not check.is_cut_short and all(map(terms.lists, check.failures()))


def _flaky_names(check: CheckRun) -> list[str]:
    if check.flaky:
        return sorted(check.flaky)
    return [check.ran.command] if check.is_flaky_as_a_whole else []


def _notes(check: CheckRun) -> Iterator[str]:
    command = f"`{brief(check.ran.command)}`"
    if check.rewritten_files:
        yield f"{command} rewrites tracked files: {some([*map(printable, check.rewritten_files)])}."
    for problem in check.problems:
        yield f"A report of {command} could not be used: {brief(problem)}"
    if not check.has_runner and not check.has_failed and not is_lint_or_build(check.ran.command):
        yield f"{command} counts as one test; if it writes JUnit files, name them under `reports` in brevi.toml."


def _obstacle(job: Job, check: CheckRun, terms: Terms, refused_hosts: list[str]) -> Obstacle:
    ran = check.ran
    likely_fix = _likely_fix(ran, refused_hosts)
    if check.fails_outside_its_tests or ran.was_stopped:
        fix = likely_fix or "Mend the base, or correct `verify` in brevi.toml; every run fails until then."
        return Obstacle(cause=_ending(ran), fix=fix, output=_output_of(ran))
    if check.is_cut_short:
        cause = f"`{brief(ran.command)}` ends at a failure, before it has tried every test."
        fix = likely_fix or "Mend that failure, or have the check go on after one."
        return Obstacle(cause=cause, fix=fix, output=_output_of(ran))
    unlisted = [test for test in check.failures() if not terms.lists(test)]
    tests = _counted(len(unlisted), "test", "tests")
    cause = f"`{brief(ran.command)}` fails in {tests} that `known_failures` does not list."
    fix = "Mend the tests, or list them there. Until then, only a change with a test of its own can be proved."
    output = job.log.redactor.redact(unlisted[0].output).strip()[-MAX_OUTPUT_CHARS:]
    return Obstacle(cause=cause, fix=f"{likely_fix} {fix}".strip(), output=output or _output_of(ran))


def _likely_fix(ran: CommandResult, refused_hosts: list[str]) -> str:
    """What to do about a failed check. Empty unless the way in which it failed points at the recipe."""
    if ran.was_stopped:
        return "Make sure that it ends by itself, or raise sandbox.stallMinutes or sandbox.timeoutMinutes."
    if ran.exit_code == NOT_FOUND_EXIT_CODE:
        return "A program is missing: name it under `tools` in brevi.toml, or install it in `setup`."
    if _MISSING_MODULE.search(_output_of(ran) or ""):
        return "A module is missing: install it in `setup` in brevi.toml."
    if refused_hosts:
        return f"The sandbox was refused {some(refused_hosts)}; if that is needed, add it to `network` in brevi.toml."
    return ""


def _counted(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def _ending(ran: CommandResult) -> str:
    ending = "was stopped at a time limit" if ran.was_stopped else f"exited with code {ran.exit_code}"
    return f"`{brief(ran.command)}` {ending}."


def _output_of(ran: CommandResult) -> str | None:
    return ran.output[-4 * MAX_OUTPUT_CHARS :].decode(errors="replace").strip()[-MAX_OUTPUT_CHARS:] or None
