"""Whether the change rewrites a test into one that fails on the base, under its own name or another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from brevi_worker.proof.change.paths import stem
from brevi_worker.proof.judge.case import Case
from brevi_worker.proof.judge.edits import (
    changes_only_expectations,
    changes_only_names,
    changes_only_preparation,
    edits_rows_in_place,
    keeps_its_checks,
    tries_the_same_input,
)
from brevi_worker.proof.judge.evidence import WEAK, Failure, Failures
from brevi_worker.proof.judge.sources import SourceOfTest
from brevi_worker.proof.results import Result

MAX_COMPARISONS = 20_000  # of a lost test with a new one that may have taken its place

# Parameters that are none, a mere number in a list, or too short to be the same by more than chance.
_SAYS_NOTHING = re.compile(r".{0,5}|[\[/]([a-z_#]+\d+-?)+\]?|\W*(True|False|None)\W*")

Table = tuple[str, tuple[str, ...]]  # the cases of one parametrised test: their suite and declared names


class Rewrites:
    """Finds the successors of one check's `lost` tests: those that pass on the base, and not in their base form on the
    change.
    """

    def __init__(self, case: Case, number: int, lost: Sequence[Result], old: Failures, *, is_trusted: bool) -> None:
        """`is_trusted` says that a pass in the change's own trial is not down to its machinery."""
        self.without = Failures(case.without.check(number) if case.without else case.change.check(number))
        self._case = case
        self._base = case.base.check(number)
        self._change = case.change.check(number)
        self._lost = lost
        self._old = old
        self._is_trusted = is_trusted
        self._comparisons = 0
        self._rewritten_tables: dict[Table, bool] = {}

    def is_rewritten(self, test: Result) -> bool:
        """Whether a lost test has a new form, or a successor, that fails on the base and passes on the change."""
        source = self._case.sources.of(test)
        if self._change.passes(test.id) and (failure := self.without.of(test)):
            if failure == "assertion" or (failure == "error" and (source is None or source.asserts)):
                return True
            # It may fail on the base only for an import, and have been gutted all the same.
            return self.is_faithful(source, self._old.of(test))
        if any(self._takes_the_place_of(test, source, successor) for successor in self._successors(test)):
            return True
        if (test.suite, _parameters(test)) in self._contradicted and not self._change.passes(test.id):
            return True
        return source is not None and self._is_row_rewritten(test, source)

    def is_adapted(self, test: Result) -> bool:
        """Whether its base form crashes, as on a new kind of argument, and it is now prepared otherwise to assert the
        same.
        """
        if self._old.of(test) not in ("error", "missing-name") or not self._change.passes(test.id):
            return False
        if not self._is_trusted or self._case.loses_test_data:
            return False
        if source := self._case.sources.of(test):
            sources = [source]
        else:  # a program, whose file may have its name
            files = self._case.sources.files.values()
            sources = [file.as_a_whole for file in files if not test.declared_as and stem(file.path) == test.id]
        are_adapted = (
            one.old and one.new and one.is_edited and changes_only_preparation(one.old, one.new) for one in sources
        )
        return bool(sources) and all(are_adapted)

    def is_faithful(self, source: SourceOfTest | None, old_failure: Failure | None) -> bool:
        """Whether the edit to a test, which could not be tried on the base, leaves it as strict as it was."""
        if not self._is_trusted or self._case.loses_test_data:
            return False
        if source is None:  # a program, say, so any of the touched files may be its own
            sources = [file.as_a_whole for file in self._case.sources.files.values() if file.old.text]
        else:
            sources = [source if source.is_edited else source.file.as_a_whole]
        is_as_strict = keeps_its_checks if old_failure in WEAK else changes_only_expectations
        return all(one.old and one.new and is_as_strict(one.old, one.new) for one in sources)

    def _successors(self, test: Result) -> Iterator[Result]:
        """New tests that fail on the base, those of the same name first."""
        yield from self._arrivals.get(test.declared_as[-1:], ())
        for name, arrivals in self._arrivals.items():
            if name != test.declared_as[-1:] and self._comparisons < MAX_COMPARISONS:
                self._comparisons += 1
                yield arrivals[0]

    def _takes_the_place_of(self, test: Result, source: SourceOfTest | None, successor: Result) -> bool:
        theirs = self._case.sources.of(successor)
        is_weak = self.without.of(successor) in WEAK
        if successor.declared_as == test.declared_as and successor.suite == test.suite:
            is_same_case = _has_the_same_parameters(test, successor) and not self._change.passes(test.id)
            return is_same_case and (not is_weak or self.is_faithful(source, self._old.of(test)))
        if source is None or source.old is None or theirs is None or theirs.new is None:
            return False
        if successor.declared_as[-1:] == test.declared_as[-1:]:  # it has moved
            moved = SourceOfTest(source.old, theirs.new, theirs.file)
            if not moved.is_edited:  # so what differs is around it
                moved = SourceOfTest(source.file.old, theirs.file.new, theirs.file)
            return source.new is None and (not is_weak or self.is_faithful(moved, self._old.of(test)))
        if not is_weak:
            return tries_the_same_input(source.old, source.new, theirs.new)
        # It may have been renamed along with what it tests.
        is_name_gone = self._old.of(test) in WEAK and source.new is None
        return is_name_gone and self._is_trusted and changes_only_names(source.old, theirs.new)

    def _is_row_rewritten(self, test: Result, source: SourceOfTest) -> bool:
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
                and (not any(failure in WEAK for failure in failures) or self.is_faithful(source, None))
            )
        return self._rewritten_tables[table]

    def _table_of(self, test: Result) -> Table:
        source = self._case.sources.of(test)
        has_computed_name = source is not None and source is source.file.as_a_whole
        return test.suite, () if has_computed_name else test.declared_as

    @cached_property
    def _arrivals(self) -> dict[tuple[str, ...], list[Result]]:
        """New tests that fail without the change and pass with it, by their own names."""
        arrivals = defaultdict(list)
        for test in self._change.results.values():
            if test.outcome == "passed" and test.id not in self._base.results and self.without.of(test):
                arrivals[test.declared_as[-1:]].append(test)
        return arrivals

    @cached_property
    def _contradicted(self) -> set[tuple[str, str]]:
        """The suite and parameters of each new case that fails on the base, as a value that has become valid does."""
        arrivals = (test for tests in self._arrivals.values() for test in tests if self.without.of(test) not in WEAK)
        cases = {(test.suite, _parameters(test)) for test in arrivals}
        return {(suite, parameters) for suite, parameters in cases if not _SAYS_NOTHING.fullmatch(parameters)}

    @cached_property
    def _lost_by_table(self) -> Counter[Table]:
        return Counter(map(self._table_of, self._lost))

    @cached_property
    def _failures_by_table(self) -> dict[Table, list[Failure]]:
        """Of the cases that fail without the change, and pass with it."""
        failures = defaultdict(list)
        for test in self._change.results.values():
            if test.outcome == "passed" and (failure := self.without.of(test)):
                failures[self._table_of(test)].append(failure)
        return failures


def _parameters(test: Result) -> str:
    """What its id has after its own name."""
    return test.id.rpartition(test.declared_as[-1])[2] if test.declared_as and test.declared_as[-1] else test.id


def _has_the_same_parameters(old: Result, new: Result) -> bool:
    """Whether all parameters but one are the same, and that one is not the first, as in `test_add[1-2-3]` and
    `test_add[1-2-4]`.
    """
    before, after = (re.findall(r"[^\s\[\]/_,-]+", _parameters(test)) for test in (old, new))
    if len(before) != len(after) or before[:1] != after[:1]:
        return False
    return sum(one != other for one, other in zip(before, after, strict=True)) == 1
