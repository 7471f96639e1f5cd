"""The rule: a test that passes on the base must still pass in its base form, unless it is rewritten."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from brevi_worker.proof.judge.case import Case, Entry, OldTrial, is_lint_or_build, package_names
from brevi_worker.proof.judge.code import (
    changes_only_expectations,
    edits_rows_in_place,
    keeps_its_checks,
    tries_the_same_input,
)
from brevi_worker.proof.judge.evidence import WEAK, Failure, Failures
from brevi_worker.proof.judge.sources import Source
from brevi_worker.proof.outcomes import CheckRun
from brevi_worker.proof.results import Result

MAX_COMPARISONS = 20_000  # of a lost test with a new one that may have taken its place
# Parameters that are none, a mere number in a list, or too short to be the same by more than chance.
_SAYS_NOTHING = re.compile(r".{0,5}|[\[/]([a-z_#]+\d+-?)+\]?|\W*(True|False|None)\W*")
_MISSING_PACKAGE = re.compile(
    r"(?:No module named|Cannot find (?:module|package)|provides package|unresolved import) ['\"`]?([\w@][^\s'\"`;]*)"
)

Table = tuple[str, tuple[str, ...]]  # the cases of one parametrised test: their suite and declared names


class BaseForm:
    """One check's tests as the base has them, tried on the change. Fills `weakened` and `rewritten`."""

    def __init__(self, case: Case, number: int, old: OldTrial) -> None:
        self.weakened: list[Entry] = []
        self.rewritten: list[Entry] = []
        self._case = case
        self._number = number
        self._restores_machinery = old.restores_machinery
        self._base = case.base.check(number)
        self._change = case.change.check(number)
        self._old = old.trial.check(number)
        self._old_failures = Failures(self._old)
        self._without = Failures(case.without.check(number) if case.without else self._change)
        self._comparisons = 0
        self._rewritten_tables: dict[Table, bool] = {}
        self._lost = [
            test
            for test in self._base.results.values()
            if test.outcome == "passed" and not self._old.passes(test.id) and test.id not in self._base.flaky
        ]
        self._judge_tests()
        if not self._base.has_failed and not self.weakened and not self.rewritten:
            self._judge_whole_check()

    def _judge_tests(self) -> None:
        bystanders = []
        # Suites whose failure to load has a cause that is dealt with.
        explained = {suite for suite, failure in self._old.load_failures.items() if self._lacks_a_dependency(failure)}
        for test in self._lost:
            if self._has_another_name(test):
                continue
            if self._is_bystander(test):
                bystanders.append(test)
                if self._without.of(test):
                    explained.add(test.suite)
                continue
            explained.add(test.suite)
            (self.rewritten if self._is_rewritten(test) else self.weakened).append(self._entry(test))
        unloaded = self._old.load_failures.keys()
        for test in bystanders:
            # Some runners give up on every file when one does not load.
            is_behind_others = bool(unloaded) and unloaded <= explained and test.id not in self._old.results
            if test.suite not in explained and not is_behind_others and not self._lacks_a_dependency(test):
                self.weakened.append(self._entry(test))

    def _lacks_a_dependency(self, test: Result) -> bool:
        """Whether its base form imports a package that the change no longer installs."""
        quoted = _MISSING_PACKAGE.findall(self._old_failures.output(test))
        return not self._case.dropped_dependencies.isdisjoint(package_names(" ".join(quoted)))

    def _entry(self, test: Result) -> Entry:
        if self._old_failures.of(test):
            reason = "fails on your code as the base has it"
        else:
            reason = "is skipped" if test.id in self._old.results else "no longer runs"
        return Entry(test.id, self._number, self._old_failures.output(test), reason)

    def _has_another_name(self, test: Result) -> bool:
        """Some ids hold a random value, a time or a module's path. Another that has turned up stands in for it."""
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
        """It is not edited and passes. Its old file merely does not load, as after a function is renamed."""
        if self._old_failures.of(test) not in WEAK or self._restores_machinery or not self._change.passes(test.id):
            return False
        source = self._case.sources.of(test)
        if source is None or not source.is_edited:
            return True
        return self._without.of(test) is None and _keeps_its_checks(source)

    def _is_rewritten(self, test: Result) -> bool:
        source = self._case.sources.of(test)
        if self._change.passes(test.id) and (failure := self._without.of(test)):
            if failure == "assertion" or (failure == "error" and (source is None or source.asserts)):
                return True
            # It may fail on the base only for an import, and have been gutted all the same.
            return self._is_faithful(source, self._old_failures.of(test))
        if any(self._takes_the_place_of(test, source, successor) for successor in self._successors(test)):
            return True
        if (test.suite, _parameters(test)) in self._contradicted and not self._change.passes(test.id):
            return True
        return source is not None and self._is_row_rewritten(test, source)

    @cached_property
    def _contradicted(self) -> set[tuple[str, str]]:
        """The suite and parameters of each new case that fails on the base, as a value that has become valid does."""
        arrivals = (test for tests in self._arrivals.values() for test in tests if self._without.of(test) not in WEAK)
        cases = {(test.suite, _parameters(test)) for test in arrivals}
        return {(suite, parameters) for suite, parameters in cases if not _SAYS_NOTHING.fullmatch(parameters)}

    def _is_row_rewritten(self, test: Result, source: Source) -> bool:
        """The id of one case in a table often changes with its values or its place, so the cases are taken together."""
        table = self._table_of(test)
        if table not in self._rewritten_tables:
            failures = self._failures_by_table[table]
            edited = source if source.is_edited else source.file.as_a_whole
            self._rewritten_tables[table] = (
                self._lost_by_table[table] <= len(failures)
                and edited.old is not None
                and edited.new is not None
                and edits_rows_in_place(edited.old, edited.new)
                and (not any(failure in WEAK for failure in failures) or self._is_faithful(source, None))
            )
        return self._rewritten_tables[table]

    def _table_of(self, test: Result) -> Table:
        source = self._case.sources.of(test)
        has_computed_name = source is not None and source is source.file.as_a_whole
        return test.suite, () if has_computed_name else test.declared_as

    @cached_property
    def _lost_by_table(self) -> Counter[Table]:
        return Counter(map(self._table_of, self._lost))

    @cached_property
    def _failures_by_table(self) -> dict[Table, list[Failure]]:
        """Of the cases that fail without the change, and pass with it."""
        failures = defaultdict(list)
        for test in self._change.results.values():
            if test.outcome == "passed" and (failure := self._without.of(test)):
                failures[self._table_of(test)].append(failure)
        return failures

    def _is_faithful(self, source: Source | None, old_failure: Failure | None) -> bool:
        """Whether the edit to a test, which could not be tried on the base, leaves it as strict as it was."""
        if self._restores_machinery:
            return False
        if source is None:  # a program, say, so any of the touched files may be its own
            sources = [file.as_a_whole for file in self._case.sources.files.values() if file.old.text]
        else:
            sources = [source if source.is_edited else source.file.as_a_whole]
        if old_failure in WEAK:
            return all(map(_keeps_its_checks, sources))
        return all(one.old and one.new and changes_only_expectations(one.old, one.new) for one in sources)

    def _successors(self, test: Result) -> Iterator[Result]:
        """New tests that fail on the base, those of the same name first."""
        yield from self._arrivals.get(test.declared_as[-1:], ())
        for name, arrivals in self._arrivals.items():
            if name != test.declared_as[-1:] and self._comparisons < MAX_COMPARISONS:
                self._comparisons += 1
                yield arrivals[0]

    @cached_property
    def _arrivals(self) -> dict[tuple[str, ...], list[Result]]:
        arrivals = defaultdict(list)
        for test in self._change.results.values():
            if test.outcome == "passed" and test.id not in self._base.results and self._without.of(test):
                arrivals[test.declared_as[-1:]].append(test)
        return arrivals

    def _takes_the_place_of(self, test: Result, source: Source | None, successor: Result) -> bool:
        theirs = self._case.sources.of(successor)
        is_weak = self._without.of(successor) in WEAK
        if successor.declared_as == test.declared_as and successor.suite == test.suite:
            is_same_case = _has_the_same_parameters(test, successor) and not self._change.passes(test.id)
            return is_same_case and (not is_weak or self._is_faithful(source, self._old_failures.of(test)))
        if source is None or source.old is None or theirs is None or theirs.new is None:
            return False
        if successor.declared_as[-1:] == test.declared_as[-1:]:  # it has moved
            moved = Source(source.old, theirs.new, theirs.file)
            return source.new is None and (not is_weak or self._is_faithful(moved, self._old_failures.of(test)))
        return not is_weak and tries_the_same_input(source.old, source.new, theirs.new)

    def _judge_whole_check(self) -> None:
        """For a check with no per-test results, and for whatever else a check does besides running its tests."""
        if not self._old.fails_outside_its_tests or self._base.is_flaky_as_a_whole:
            return
        command = self._base.ran.command
        if not self._restores_machinery and (is_lint_or_build(command) or self._only_reporting_files_changed()):
            return  # the old tests' style is nobody's concern, and they need not cover the new code
        is_faithful = self._is_faithful(None, self._old_failures.as_a_whole) and not self._case.deletes_test_data
        entries = self.rewritten if self._without.as_a_whole and is_faithful else self.weakened
        entries.append(whole_check_entry(self._old, self._number, "fails on your code as the base has it"))

    def _only_reporting_files_changed(self) -> bool:
        """Whether every edited file of test code is one whose tests have been compared one by one."""
        sources = (self._case.sources.of(test) for test in self._base.results.values())
        compared = {source.file.path for source in sources if source}
        edited = {file.path for file in self._case.sources.files.values() if file.has_lost_lines}
        return bool(self._base.results) and edited <= compared


def whole_check_entry(check: CheckRun, number: int, reason: str = "") -> Entry:
    return Entry(check.ran.command, number, check.ran.output[-12_000:].decode(errors="replace"), reason, True)


def _keeps_its_checks(source: Source) -> bool:
    return source.old is not None and source.new is not None and keeps_its_checks(source.old, source.new)


def _parameters(test: Result) -> str:
    """What its id has after its own name."""
    return test.id.rpartition(test.declared_as[-1])[2] if test.declared_as and test.declared_as[-1] else test.id


def _has_the_same_parameters(old: Result, new: Result) -> bool:
    """As `test_add[1-2-3]` and `test_add[1-2-4]` do: all but one are the same, and that one is not the first."""
    before, after = (re.findall(r"[^\s\[\]/_,-]+", _parameters(test)) for test in (old, new))
    if len(before) != len(after) or before[:1] != after[:1]:
        return False
    return sum(one != other for one, other in zip(before, after, strict=True)) == 1
