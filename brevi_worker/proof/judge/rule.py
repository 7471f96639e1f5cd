"""The rule: a test that passes on the base must still pass in its base form, unless it is rewritten."""

import re
from collections import Counter
from functools import cached_property

from brevi_worker.proof.change.losses import package_names
from brevi_worker.proof.judge.case import Case, FindingEntry, OldTrial, is_lint_or_build
from brevi_worker.proof.judge.edits import keeps_its_checks
from brevi_worker.proof.judge.evidence import WEAK, Failures
from brevi_worker.proof.judge.rewrites import Rewrites
from brevi_worker.proof.outcomes import CheckRun
from brevi_worker.proof.results import Result

_MISSING_PACKAGE = re.compile(
    r"(?:No module named|Cannot find (?:module|package)|provides package|unresolved import) ['\"`]?([\w@][^\s'\"`;]*)"
)
_OTHER_MODULE_SYSTEM = re.compile(r"in ES module scope|ERR_REQUIRE_ESM|import statement outside a module")


class BaseForm:
    """One check's tests as the base has them, tried on the change. Fills `weakened` and `rewritten`."""

    def __init__(self, case: Case, number: int, old: OldTrial) -> None:
        self.weakened: list[FindingEntry] = []
        self.rewritten: list[FindingEntry] = []
        self._case = case
        self._number = number
        self._is_trusted = not old.restores_machinery or old.passes_with_old_machinery
        self._base = case.base.check(number)
        self._change = case.change.check(number)
        self._old = old.trial.check(number)
        self._old_failures = Failures(self._old)
        self._lost = [
            test
            for test in self._base.results.values()
            if test.outcome == "passed" and not self._old.passes(test.id) and test.id not in self._base.flaky
        ]
        self._rewrites = Rewrites(case, number, self._lost, self._old_failures, is_trusted=self._is_trusted)
        self._judge_tests()
        if not self._base.has_failed and not self.weakened and not self.rewritten:
            self._judge_whole_check()

    def _judge_tests(self) -> None:
        bystanders = []
        # Suites whose failure to load has a cause that is dealt with.
        explained = {suite for suite, failure in self._old.load_failures.items() if self._is_outdated(failure)}
        for test in self._lost:
            if self._has_another_name(test) or self._is_found_elsewhere(test):
                continue
            if self._rewrites.is_adapted(test):
                self.rewritten.append(self._entry(test))
                continue
            if self._is_bystander(test):
                bystanders.append(test)
                if self._rewrites.without.of(test):
                    explained.add(test.suite)
                continue
            explained.add(test.suite)
            (self.rewritten if self._rewrites.is_rewritten(test) else self.weakened).append(self._entry(test))
        unloaded = self._old.load_failures.keys()
        for test in bystanders:
            # Some runners give up on every file when one does not load.
            is_behind_others = bool(unloaded) and unloaded <= explained and test.id not in self._old.results
            if test.suite not in explained and not is_behind_others and not self._is_outdated(test):
                self.weakened.append(self._entry(test))

    def _is_outdated(self, test: Result) -> bool:
        """Whether its base form imports in a way, or from a package, that the change has done away with."""
        output = self._old_failures.output(test)
        missing = package_names(" ".join(_MISSING_PACKAGE.findall(output)))
        return bool(missing & self._case.dropped_dependencies or _OTHER_MODULE_SYSTEM.search(output))

    def _is_found_elsewhere(self, test: Result) -> bool:
        """Whether only the code and the settings have moved, while the test itself is untouched and passes."""
        if not self._case.only_moves_code or self._old_failures.of(test) not in WEAK:
            return False
        return self._change.passes(test.id) and self._case.sources.of(test) is None

    def _entry(self, test: Result) -> FindingEntry:
        if self._old_failures.of(test):
            reason = "fails on your code as the base has it"
        else:
            reason = "is skipped" if test.id in self._old.results else "no longer runs"
        return FindingEntry(test.id, self._number, self._old_failures.output(test), reason)

    def _has_another_name(self, test: Result) -> bool:
        """Whether a new id stands in for this one. Some ids hold a random value, a time or a module's path."""
        if test.id in self._old.results or self._old_failures.of(test):
            return False
        source = self._case.sources.of(test)
        has_fixed_name = test.declared_as and source is not None and source is not source.file.as_a_whole
        for key in [test.declared_as[-1:]] if has_fixed_name else [test.declared_as[-1:], test.suite]:
            if key != () and self._stand_ins[key] > 0:
                self._stand_ins[key] -= 1
                return True
        return False

    @cached_property
    def _stand_ins(self) -> Counter[object]:
        """Counted by declared name, and by suite."""
        keys: Counter[object] = Counter()
        for test in self._old.results.values():
            if test.outcome == "passed" and test.id not in self._base.results:
                keys.update([test.declared_as[-1:], test.suite])
        return keys

    def _is_bystander(self, test: Result) -> bool:
        """Whether the test is not edited and passes, and its old file merely does not load, as after a function is
        renamed.
        """
        if self._old_failures.of(test) not in WEAK or not self._change.passes(test.id):
            return False
        if not self._is_trusted or self._case.loses_test_data:
            return False
        source = self._case.sources.of(test)
        if source is None or source.old is None or source.new is None or not source.is_edited:
            return source is None or not source.is_edited
        return self._rewrites.without.of(test) is None and keeps_its_checks(source.old, source.new)

    def _judge_whole_check(self) -> None:
        """For a check with no per-test results, and for whatever else a check does besides running its tests."""
        if not self._old.fails_outside_its_tests or self._base.is_flaky_as_a_whole:
            return
        if self._is_trusted and (is_lint_or_build(self._base.ran.command) or self._only_reporting_files_changed()):
            return  # the old tests' style is nobody's concern, and they need not cover the new code
        fails_without = self._rewrites.without.as_a_whole is not None
        is_rewritten = fails_without and self._rewrites.is_faithful(None, self._old_failures.as_a_whole)
        entries = self.rewritten if is_rewritten else self.weakened
        entries.append(whole_check_entry(self._old, self._number, "fails on your code as the base has it"))

    def _only_reporting_files_changed(self) -> bool:
        """Whether every edited file of test code is one whose tests have been compared one by one."""
        sources = (self._case.sources.of(test) for test in self._base.results.values())
        compared = {source.file.path for source in sources if source}
        edited = {file.path for file in self._case.sources.files.values() if file.has_lost_lines}
        return bool(self._base.results) and edited <= compared


def whole_check_entry(check: CheckRun, number: int, reason: str = "") -> FindingEntry:
    return FindingEntry(check.ran.command, number, check.ran.output[-12_000:].decode(errors="replace"), reason, True)
