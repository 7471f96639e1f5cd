"""What running the checks on one tree showed."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from brevi_worker.proof.results import Result
from brevi_worker.workspace.commands import CommandResult

_SEVERITY = {"skipped": 0, "passed": 1, "failed": 2}


@dataclass(frozen=True)
class CheckRun:
    """One check in one trial."""

    ran: CommandResult
    results: dict[str, Result] = field(default_factory=dict)  # by id; with none, the check counts as one test
    has_runner: bool = False  # some runner reported, even if only that it found no test
    is_cut_short: bool = False  # it ended before it had tried every test
    problems: list[str] = field(default_factory=list)  # with reports that could not be used
    rewritten_files: list[str] = field(default_factory=list)  # tracked ones that it changed
    first_try: CommandResult | None = None  # if it had a second
    flaky: frozenset[str] = frozenset()  # tests that failed in one try and passed in the other; they count as passed

    @property
    def has_failed(self) -> bool:
        return self.ran.exit_code != 0

    @property
    def is_flaky_as_a_whole(self) -> bool:
        return self.first_try is not None and bool(self.first_try.exit_code) != self.has_failed

    @property
    def fails_outside_its_tests(self) -> bool:
        """Whether it fails with no test to blame, as a linter does, or a build, or a script that goes on after its
        runner.
        """
        return self.has_failed and not self.flaky and not self.failures()

    @property
    def is_broken(self) -> bool:
        """Whether it fails, and not because some of its tests do while others pass."""
        return self.fails_outside_its_tests or (
            self.has_failed and bool(self.load_failures) and not self.count_passes()
        )

    def failures(self) -> list[Result]:
        return [result for result in self.results.values() if result.outcome == "failed"]

    @cached_property
    def load_failures(self) -> dict[str, Result]:
        """The suites that could not be loaded, by name."""
        return {result.suite: result for result in self.results.values() if result.is_load_failure}

    def count_passes(self) -> int:
        return sum(result.outcome == "passed" for result in self.results.values())

    def passes(self, test_id: str) -> bool:
        result = self.results.get(test_id)
        return result is not None and result.outcome == "passed"

    def can_fail(self, test_id: str) -> bool:
        """Whether the test failed in any try."""
        result = self.results.get(test_id)
        return test_id in self.flaky or (result is not None and result.outcome == "failed")


@dataclass(frozen=True)
class Trial:
    """The checks on one tree, in the recipe's order."""

    checks: list[CheckRun] = field(default_factory=list)
    failed_setup: CheckRun | None = None  # a command of `setup` or `start`; then no check was run
    setup_edits: list[str] = field(default_factory=list)  # tracked files that set-up changed

    def check(self, number: int) -> CheckRun:
        """The check at this place in the recipe. A failed set-up stands in for each that it kept from running."""
        return self.failed_setup or self.checks[number]

    def all_runs(self) -> list[CheckRun]:
        return [self.failed_setup] if self.failed_setup else self.checks


def by_id(results: Iterable[Result]) -> dict[str, Result]:
    """Results by their tests' ids.

    A test that ran several times, as under two Pythons, has the worst of its results.
    """
    found: dict[str, Result] = {}
    for result in results:
        earlier = found.setdefault(result.id, result)
        if earlier is not result and _SEVERITY[result.outcome] > _SEVERITY[earlier.outcome]:
            found[result.id] = result
    return found


def both_tries(first: CheckRun, second: CheckRun) -> CheckRun:
    """What is known of a check after its second try."""
    results = dict(second.results)
    flaky = set()
    for test_id, earlier in first.results.items():
        later = results.get(test_id)
        if later is None or later.outcome == "skipped":
            # A suite that failed to load has no result of its own once it does load.
            if second.has_failed or not earlier.is_load_failure:
                results[test_id] = earlier
        elif {earlier.outcome, later.outcome} == {"passed", "failed"}:
            flaky.add(test_id)
            results[test_id] = earlier if earlier.outcome == "passed" else later
    return replace(second, results=results, first_try=first.ran, flaky=frozenset(flaky))
