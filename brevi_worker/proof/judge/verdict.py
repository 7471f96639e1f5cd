"""From the trials to one of the four verdicts."""

import re

from brevi.protocol.work.runs import ProofStatus
from brevi_worker.proof.judge.case import Case, FindingEntry, OldTrial, Verdict, is_lint_or_build
from brevi_worker.proof.judge.edits import changes_only_expectations, keeps_its_checks
from brevi_worker.proof.judge.evidence import Failures, weigh_evidence
from brevi_worker.proof.judge.rule import BaseForm, whole_check_entry
from brevi_worker.proof.outcomes import CheckRun
from brevi_worker.proof.results import Result

NO_TESTS_EXIT_CODE = 5  # of pytest and unittest
_NO_TESTS = re.compile(rb"No tests? (files )?(were )?found")
_MAKE_DID_NOTHING = re.compile(rb"g?make: (Nothing to be done for \S+|\S+ is up to date\.)\n")

FAILS_ON_BOTH = "it fails on both the base and the change"

# Why a failure that the base has too is not excused.
ORDERED = "its check was given for this task"
NAMED = "the ticket names it"
OPAQUE = "this check has no per-test results to compare"
CUT_SHORT = "it keeps other tests from running, so nobody can see what else broke"
NO_EVIDENCE = "`known_failures` does not list it, and the change has no test of its own that fails without it"


def judge(case: Case) -> Verdict:
    """Compare a case's trials, check by check."""
    verdict = Verdict()
    if failed := case.change.failed_setup:
        verdict.add("broken", whole_check_entry(failed, 0))
        verdict.status = "red"
        return verdict
    numbers = range(len(case.change.checks))
    for number in numbers:  # first, as one check's evidence can excuse another's failure
        weigh_evidence(case, number, verdict)
    for number in numbers:
        _judge_failures(case, number, verdict)
    is_red = verdict.count("broken", "required") > 0
    for number in numbers:
        if not is_red:
            _judge_base_form(case, number, verdict)
            _judge_silence(case, number, verdict)
        _judge_old_failures(case, number, verdict, is_red=is_red)
        _note_doubts(case, number, verdict)
        _count_still_passing(case, number, verdict)
    verdict.status = "red" if is_red else _status_of_passing_checks(case, verdict)
    return verdict


def breaks_something(base: CheckRun, change: CheckRun) -> bool:
    """Whether the verdict is red whatever the other trials show."""
    if change.is_broken and base.is_broken:
        return False
    if change.fails_outside_its_tests:
        return not _found_no_test(change)
    return change.has_failed and any(not base.can_fail(test.id) for test in change.failures())


def _judge_failures(case: Case, number: int, verdict: Verdict) -> None:
    base = case.base.check(number)
    change = case.change.check(number)
    if case.is_dropped(number) and not _found_no_test(change):
        verdict.add("dropped", FindingEntry(f"{change.ran.command}: {FAILS_ON_BOTH}", number, is_whole_check=True))
        return
    hides_others = change.is_cut_short or case.has_unreached_runner
    is_red_anyway = any(breaks_something(case.base.check(n), check) for n, check in enumerate(case.change.checks))
    for test in change.failures():
        entry = FindingEntry(test.id, number, test.output)
        if not base.can_fail(test.id):
            is_hidden = not change.has_failed
            reason = "fails, though its check exits with 0" if is_hidden else ""
            verdict.add("weakened" if is_hidden else "broken", entry._replace(reason=reason))
        elif change.has_failed:
            objection = CUT_SHORT if hides_others else _objection(case, test, verdict)
            if objection == NO_EVIDENCE and is_red_anyway:
                objection = ""  # the change's own tests were not tried without it
            verdict.add("required" if objection else "excused", entry._replace(reason=objection))
        else:  # a check that passes in spite of it may always have done so
            objection = _objection(case, test, verdict) if base.has_failed or case.terms.names(test) else ""
            verdict.add(
                "weakened" if objection else "excused", entry._replace(reason="fails, but no longer fails its check")
            )

    if change.fails_outside_its_tests:
        if _found_no_test(change) and not base.results and not case.terms.must_pass_outright:
            return
        if base.fails_outside_its_tests and not case.base.failed_setup:
            verdict.add("required", whole_check_entry(change, number, OPAQUE))
        else:
            verdict.add("broken", whole_check_entry(change, number))
    elif change.has_failed and _ends_differently(base, change):
        verdict.add("broken", whole_check_entry(change, number))
    elif rewritten := _rewritten_under_test(case, number):
        reason = f"rewrites {', '.join(rewritten[:5])} as it runs, so it did not test the commit; commit what it writes"
        verdict.add("broken", whole_check_entry(change, number, reason))


def _objection(case: Case, test: Result, verdict: Verdict) -> str:
    """Why a test that fails on the base has to pass all the same. Empty if it is excused."""
    if case.terms.must_pass_outright:
        return ORDERED
    if case.terms.names(test):
        return NAMED
    return "" if verdict.count("proving", "weakly-proving") or case.terms.lists(test) else NO_EVIDENCE


def _ends_differently(base: CheckRun, change: CheckRun) -> bool:
    """The same tests fail as on the base, but something else has gone wrong as well, such as a crash or a hang."""
    if change.ran.was_stopped:
        return not base.ran.was_stopped
    has_same_failures = {test.id for test in change.failures()} == {test.id for test in base.failures()}
    return has_same_failures and not change.flaky and not base.flaky and change.ran.exit_code != base.ran.exit_code


def _rewritten_under_test(case: Case, number: int) -> list[str]:
    """Files of the change that a check altered before or while it tested them, as a linter that fixes does."""
    change = case.change.check(number)
    if (
        not change.results
        and (case.has_results or is_lint_or_build(change.ran.command))
        and len(case.change.checks) > 1
    ):
        return []  # another check does the testing, and gets the files as they were committed
    unusual = set(change.rewritten_files) - set(case.base.check(number).rewritten_files)
    return sorted(unusual & case.changed_paths)


def _found_no_test(check: CheckRun) -> bool:
    if not check.has_runner or check.results or check.problems or check.ran.was_stopped:
        return False
    return check.ran.exit_code == NO_TESTS_EXIT_CODE or _NO_TESTS.search(check.ran.output[-4096:]) is not None


def _judge_base_form(case: Case, number: int, verdict: Verdict) -> None:
    forms = [BaseForm(case, number, old) for old in case.old or [OldTrial(case.change)]]
    listed = {entry.name for entry in verdict.findings["weakened"]}
    for entry in (entry for form in forms for entry in form.weakened):
        if entry.name not in listed:
            listed.add(entry.name)
            verdict.add("weakened", entry)
    for entry in (entry for form in forms for entry in form.rewritten):
        if entry.name not in listed:
            listed.add(entry.name)
            verdict.add("rewritten", entry)


def _judge_silence(case: Case, number: int, verdict: Verdict) -> None:
    """Tests whose own files are untouched, but which the change's check no longer runs; or all of them."""
    base = case.base.check(number)
    change = case.change.check(number)
    is_switched_off = not any(check.count_passes() for check in case.change.checks)
    has_new_machinery = any(old.restores_machinery for old in case.old)
    if change.count_passes() >= base.count_passes() or not (is_switched_off or has_new_machinery):
        return
    listed = {entry.name for entry in verdict.findings["weakened"]}
    for test in base.results.values():
        is_lost = test.outcome == "passed" and not change.passes(test.id) and test.id not in listed
        is_untouched = is_lost and test.suite not in case.changed_paths and case.sources.of(test) is None
        if is_untouched or (is_lost and is_switched_off):
            verdict.add("weakened", FindingEntry(test.id, number, reason="is no longer run by its check"))


def _judge_old_failures(case: Case, number: int, verdict: Verdict, *, is_red: bool) -> None:
    """What failed on the base and no longer does was either mended, or put out of sight."""
    base = case.base.check(number)
    change = case.change.check(number)
    # A program in its base form is the very fault, if the program is what the change mends.
    olds = [old for old in case.old if not old.restores_programs] or [OldTrial(case.change)]
    old = olds[0].trial.check(number)
    if base.fails_outside_its_tests and not change.has_failed and not case.base.failed_setup:
        if not old.has_failed:
            verdict.add("fixed", FindingEntry(change.ran.command, number, is_whole_check=True))
        elif not is_red and not change.results and not _only_adds_checks(case):
            verdict.add("weakened", whole_check_entry(old, number, "still fails as the base has it"))
    loaded = {test.suite for test in change.results.values()} if base.load_failures else set()
    for test in base.failures():
        entry = FindingEntry(test.id, number, Failures(old).output(test), "still fails as the base has it")
        if change.can_fail(test.id) or (test.is_load_failure and test.suite in loaded):
            continue
        if old.passes(test.id) and change.passes(test.id):
            verdict.add("fixed", entry)
        elif is_red or old.passes(test.id):
            continue
        elif change.passes(test.id) and not olds[0].restores_machinery and _is_corrected(case, test):
            verdict.add("rewritten", entry)
        elif _objection(case, test, verdict):
            verdict.add("weakened", entry)


def _only_adds_checks(case: Case) -> bool:
    files = [file for file in case.sources.files.values() if file.old.text]
    return case.only_adds_to_machinery and all(keeps_its_checks(file.old, file.new) for file in files)


def _is_corrected(case: Case, test: Result) -> bool:
    """The test itself was wrong, and is no less strict for being put right."""
    source = case.sources.of(test)
    if source is None:
        return _only_adds_checks(case)  # its data or a helper was changed
    source = source if source.is_edited else source.file.as_a_whole
    return source.old is not None and source.new is not None and changes_only_expectations(source.old, source.new)


def _note_doubts(case: Case, number: int, verdict: Verdict) -> None:
    change = case.change.check(number)
    trials = [case.change, case.base, *filter(None, [case.without]), *(old.trial for old in case.old)]
    checks = [trial.check(number) for trial in trials]
    for test_id in sorted({test_id for check in checks for test_id in check.flaky}):
        verdict.add("flaky", FindingEntry(test_id, number))
    if any(check.is_flaky_as_a_whole and not check.flaky for check in checks):
        verdict.add("flaky", FindingEntry(change.ran.command, number, is_whole_check=True))
    for problem in dict.fromkeys(problem for check in checks for problem in check.problems):
        verdict.add("unread", FindingEntry(problem, number))


def _count_still_passing(case: Case, number: int, verdict: Verdict) -> None:
    base = case.base.check(number)
    change = case.change.check(number)
    kinds = ("broken", "weakened", "rewritten", "flaky", "proving", "weakly-proving")
    listed = {entry.name for kind, entries in verdict.findings.items() if kind in kinds for entry in entries}
    if not base.results:
        is_passing = not base.has_failed and not change.has_failed and change.ran.command not in listed
        is_beside_tests = len(case.change.checks) > 1 and is_lint_or_build(change.ran.command)
        verdict.still_passing += is_passing and not is_beside_tests and _counts_as_a_test(case, change)
        return
    passed = [test.id for test in base.results.values() if test.outcome == "passed" and test.id not in listed]
    verdict.still_passing += sum(map(change.passes, passed))
    # A test that has moved or been renamed is no new one.
    moved = min(verdict.newly_passing, sum(test_id not in change.results for test_id in passed))
    verdict.still_passing += moved
    verdict.newly_passing -= moved


def _status_of_passing_checks(case: Case, verdict: Verdict) -> ProofStatus:
    if verdict.count("weakened"):
        return "weakened"
    working = [check for number, check in enumerate(case.change.checks) if not case.shows_nothing(number)]
    has_tests = any(check.count_passes() or _counts_as_a_test(case, check) for check in working)
    return "green" if has_tests else "unverified"


def _counts_as_a_test(case: Case, check: CheckRun) -> bool:
    """A check with no per-test results does, unless there is reason to think that it ran none."""
    if check.has_failed or check.results or (check.has_runner and not check.problems):
        return False
    if _MAKE_DID_NOTHING.fullmatch(check.ran.output):
        return False
    if any(other.count_passes() for other in case.change.checks) or not is_lint_or_build(check.ran.command):
        return True
    # Someone may choose to check with a linter alone. But nobody did if it was detected, or stands beside a runner.
    return not case.terms.are_checks_detected and not any(other.has_runner for other in case.change.checks)
