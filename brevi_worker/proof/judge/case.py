"""All that the judge is given, and what it gives back."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from brevi.protocol.work.runs import FindingKind, ProofStatus
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.results import Result

_SEPARATOR = re.compile(r"::| > |[./#]")
_NOT_A_TEST = re.compile(
    r"\b(lint|typecheck|type-check|vet|ruff|flake8|pylint|mypy|pyright|black|eslint|prettier|tsc|clippy|gofmt|fmt)\b"
    r"|\b(xo|tsd|biome|oxlint|tslint|jshint|stylelint|isort|rubocop|staticcheck|shellcheck)\b|\b(semi)?standard$"
    r"|^cmake\b"
)


@dataclass(frozen=True)
class Terms:
    """What the people who asked for the change have said about failures."""

    ticket: str = ""  # its title, description, comments and steering
    known_failures: Sequence[str] = ()
    must_pass_outright: bool = False
    are_checks_detected: bool = False

    def lists(self, test: Result) -> bool:
        """Whether `known_failures` lists the test.

        The end of an id will do, and a test stands for its parameters and subtests.
        """
        return not self._known.isdisjoint(_spellings(test))

    def names(self, test: Result) -> bool:
        """Whether the ticket names the test: by its id, its file, or its own name where that could not be a word of
        ordinary prose.
        """
        own = test.declared_as[-1] if test.declared_as else test.id
        is_distinct = re.search(r"_|[a-z][A-Z]| .* ", own) is not None
        file = test.suite.rpartition("/")[2] if re.search(r"(?i:test|spec).*\.\w+$", test.suite) else ""
        names = [test.id if len(test.id) > len(own) else "", own if is_distinct else "", file]
        mentioned = (name for name in names if name and name in self.ticket)
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w|::| > )", self.ticket) for name in mentioned)

    @cached_property
    def _known(self) -> frozenset[str]:
        """With what each is a subtest of, since a Go test fails when its subtest does."""
        paths = (listed.strip().removeprefix("./").split("/") for listed in self.known_failures)
        return frozenset("/".join(parts[:end]) for parts in paths for end in range(1, len(parts) + 1))


class OldTrial(NamedTuple):
    """The change with the base's tests; see `OldTree`."""

    trial: Trial
    restores_machinery: bool = False
    restores_programs: bool = False
    passes_with_old_machinery: bool = False  # the change's own tests do, so its own machinery hides nothing of theirs


@dataclass(frozen=True)
class Case:
    """The trials of one change, and what is known of its files."""

    base: Trial
    change: Trial
    sources: Sources
    terms: Terms = field(default_factory=Terms)
    without: Trial | None = None  # None if the change has no tests of its own
    old: Sequence[OldTrial] = ()  # empty if the change's own trial ran the base's tests and machinery
    changed_paths: frozenset[str] = frozenset()
    dropped_dependencies: frozenset[str] = frozenset()  # words that are gone from its manifests
    loses_test_data: bool = False  # a file of it, or cases in one
    only_moves_code: bool = False  # its machinery only says where the code is now
    has_unreached_runner: bool = False  # the checks name one for the change's language, which never reported
    only_adds_to_machinery: bool = True  # and nothing that could hide a failure

    def is_dropped(self, number: int) -> bool:
        """Whether nobody chose this check, and it fails on both sides with no test to show for it."""
        sides = (self.base.check(number), self.change.check(number))
        return self.terms.are_checks_detected and all(check.is_broken for check in sides)

    def shows_nothing(self, number: int) -> bool:
        """Whether this check is dropped, with no test passed or with tests that it never reached."""
        check = self.change.check(number)
        return self.is_dropped(number) and (check.is_cut_short or not check.count_passes())

    @cached_property
    def has_results(self) -> bool:
        """Whether any check on the change has per-test results."""
        return any(check.results for check in self.change.checks)


class FindingEntry(NamedTuple):
    """One test, or one check that counts as a test."""

    name: str
    check: int  # its place in the recipe
    output: str = ""  # of its failure
    reason: str = ""  # why it is listed, for the agent
    is_whole_check: bool = False


@dataclass
class Verdict:
    """What the judge found: a status, and the tests of which each kind of finding is true."""

    status: ProofStatus = "green"
    findings: defaultdict[FindingKind, list[FindingEntry]] = field(default_factory=lambda: defaultdict(list))
    still_passing: int = 0
    uncovered: str = ""  # a part of the change that no check tried, in brevi's words
    newly_passing: int = 0  # new tests that are not among the findings

    def add(self, kind: FindingKind, entry: FindingEntry) -> None:
        self.findings[kind].append(entry)

    def count(self, *kinds: FindingKind) -> int:
        return sum(len(self.findings[kind]) for kind in kinds)


def is_lint_or_build(command: str) -> bool:
    """Whether the check reads the code without trying it."""
    return _NOT_A_TEST.search(command) is not None and re.search(r"test(?!s?/|s\b)", command) is None


def _spellings(test: Result) -> set[str]:
    ids = {test.id, test.id.partition("[")[0]}
    if test.declared_as and (end := test.id.rfind(f"{test.declared_as[-1]}/")) >= 0:
        ids.add(test.id[: end + len(test.declared_as[-1])])
    spellings = ids | {whole[part.end() :] for whole in ids for part in _SEPARATOR.finditer(whole)}
    # As Jest and Mocha print a title, and as unittest prints a test.
    spellings.update(
        joiner.join(test.declared_as) for joiner in (" ", " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ")
    )
    group, _, method = test.id.rpartition(".")
    return spellings | {f"{method} ({test.id})", f"{method} ({group})"}
