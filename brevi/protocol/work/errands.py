"""Errands: runs that answer a question about a repository. They have no ticket, push nothing, and are in no list."""

from typing import Literal, Self

from pydantic import Field, model_validator

from brevi.protocol.base import CommitId, Count, Shape, empty_list
from brevi.protocol.settings.config import Recipe

ERRANDS_FEATURE = "errands"  # a worker without it would take an errand for a ticket, and push
TRAIN_FEATURE = "train"  # the `merge` errand, and the branches of a `RepoQuery`
ERRAND_PREFIX = "errand-"  # of the ticket id that stands in for a ticket

ErrandKind = Literal[
    "check",  # run the recipe on the base
    "detect",  # the same, but the tests that fail become the recipe's `known_failures`
    "write-recipe",  # have the agent write a recipe that passes the check
    "replay",  # apply a past fix to its parent, and prove it
    "solve",  # have the agent make a past fix from its message, and judge that by the fix's own tests
    "merge",  # merge some heads onto a base, and prove the result
]
# `red-base`: a check fails that fails on the base too, and nobody can see what else broke inside it.
MergeStatus = Literal["green", "weakened", "unverified", "red", "red-base"]


class MergeHead(Shape):
    """One change to merge."""

    run: str
    commit: CommitId
    parent: str | None = None  # the earlier run whose branch it sits on
    recipe: Recipe = Field(default_factory=Recipe)  # what was chosen for its run alone, such as `--verify`


class MergeOrder(Shape):
    """What to merge, in which order, and onto what."""

    base: CommitId
    heads: list[MergeHead]
    skips_checks: bool = False  # the host already has a proof of this very result
    tries_rebase: bool = False  # find out whether each head can also be merged that way


class Errand(Shape):
    """The question that a run is to answer."""

    kind: ErrandKind
    fix: CommitId | None = None  # the past fix, whose parent is the base
    merge: MergeOrder | None = None
    yields: bool = False  # it takes only a slot that nothing else wants, and is cancelled once something does

    @property
    def needs_agent(self) -> bool:
        return self.kind in ("write-recipe", "solve")

    @model_validator(mode="after")
    def _require_subject(self) -> Self:
        if self.kind in ("replay", "solve") and self.fix is None:
            raise ValueError(f"a {self.kind} needs the commit of its `fix`")
        if self.kind == "merge" and self.merge is None:
            raise ValueError("a merge needs its `merge`")
        return self


class CheckRequest(Shape):
    """A request to check a configured repository's base."""

    repo: str  # a key of `repos`
    may_wait: bool = True  # for a worker that is busy


class SomeTests(Shape):
    """How many tests something is true of, with the first few of them."""

    count: Count = 0
    names: list[str] = Field(default_factory=empty_list)  # the first ids, as the runner spells them


class TestCounts(Shape):
    """How the tests of one check ended."""

    passed: Count
    failed: Count
    skipped: Count


class BaseCheck(Shape):
    """One command of `verify`, as it ended on the base."""

    command: str
    exit_code: int
    duration_ms: Count
    is_sound: bool  # it passed, or only tests that `known_failures` lists failed
    tests: TestCounts | None = None  # absent when the check counts as one test


class DroppedCommand(Shape):
    """A detected command that was left out of the recipe."""

    command: str
    reason: str


class Obstacle(Shape):
    """Something that keeps changes to this base from being proved."""

    cause: str
    fix: str
    output: str | None = None  # the end of what the command or the first failed test printed


class CheckReport(Shape):
    """What running a recipe on the base showed."""

    commit: CommitId
    status: Literal["passed", "failed", "unverified"]  # the last: nothing failed, but no test ran
    summary: str  # in brevi's own words
    recipe: Recipe  # as it was run, with what was detected
    are_checks_detected: bool = False
    tools: list[str] = Field(default_factory=empty_list)
    is_set_up: bool = True  # false when `setup` or `start` failed
    setup_ms: Count = 0  # all that was not a kept check: tools, set-up, and candidates that were dropped
    checks: list[BaseCheck] = Field(default_factory=empty_list)
    unlisted_failures: SomeTests = Field(default_factory=SomeTests)
    listed_failures: SomeTests = Field(default_factory=SomeTests)  # by `known_failures`
    listed_but_passing: SomeTests = Field(default_factory=SomeTests)
    flaky: SomeTests = Field(default_factory=SomeTests)
    refused_hosts: list[str] = Field(default_factory=empty_list)
    dropped: list[DroppedCommand] = Field(default_factory=empty_list)  # detected, but of no use
    notes: list[str] = Field(default_factory=empty_list)
    obstacles: list[Obstacle] = Field(default_factory=empty_list)


class Grade(Shape):
    """What a past fix's own tests make of an agent's attempt at it."""

    # `ungraded`: none of them needs the fix, so no agent was called.
    outcome: Literal["solved", "unsolved", "ungraded"]
    deciding: Count = 0  # tests that fail before the fix, and pass with it
    still_failing: SomeTests = Field(default_factory=SomeTests)  # those of them that the attempt does not pass
    broken: SomeTests = Field(default_factory=SomeTests)  # others that pass with the fix, but not with the attempt
    agent_ms: Count = 0  # from the agent's start to its last proof


class MergeStep(Shape):
    """One head that merged."""

    run: str
    tree: CommitId  # of the base, once this and those before it are merged
    survives_squash: bool = True  # false for a stacked change that must be moved to the base if its parent is squashed
    survives_rebase: bool = True  # false if its commits, replayed, conflict or give another tree. See `tries_rebase`


class MergeConflict(Shape):
    """One head that did not merge. It was left out, and so were those that are stacked on it."""

    run: str
    clashes_with: list[str] = Field(default_factory=empty_list)  # earlier runs; none if it conflicts with the base
    files: list[str] = Field(default_factory=empty_list)  # the first few; none if it shares no history with the base


class MergeReport(Shape):
    """What came of a `merge`."""

    commit: CommitId  # the base with all of `steps` merged. It is pushed nowhere
    steps: list[MergeStep] = Field(default_factory=empty_list)
    conflicts: list[MergeConflict] = Field(default_factory=empty_list)
    status: MergeStatus = "green"
    failing: SomeTests = Field(default_factory=SomeTests)  # tests, or checks that count as one

    @property
    def has_failed(self) -> bool:
        return self.status in ("red", "red-base")
