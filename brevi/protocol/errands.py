"""Errands: runs that answer a question about a repository. They have no ticket, push nothing, and are in no list."""

from typing import Literal, Self

from pydantic import Field, model_validator

from brevi.protocol.base import CommitId, Count, Shape
from brevi.protocol.config import Recipe

ERRANDS_FEATURE = "errands"  # a worker without it would take an errand for a ticket, and push
ERRAND_PREFIX = "errand-"  # of the ticket id that stands in for a ticket

ErrandKind = Literal[
    "check",  # run the recipe on the base
    "detect",  # the same, but the tests that fail become the recipe's `known_failures`
    "write-recipe",  # have the agent write a recipe that passes the check
    "replay",  # apply a past fix to its parent, and prove it
    "solve",  # have the agent make a past fix from its message, and judge that by the fix's own tests
]


class Errand(Shape):
    """The question that a run is to answer."""

    kind: ErrandKind
    fix: CommitId | None = None  # the past fix, whose parent is the base

    @property
    def needs_agent(self) -> bool:
        return self.kind in ("write-recipe", "solve")

    @model_validator(mode="after")
    def _require_fix(self) -> Self:
        if self.kind in ("replay", "solve") and self.fix is None:
            raise ValueError(f"a {self.kind} needs the commit of its `fix`")
        return self


class CheckRequest(Shape):
    """A request to check a configured repository's base."""

    repo: str  # a key of `repos`
    may_wait: bool = True  # for a worker that is busy


class SomeTests(Shape):
    """How many tests something is true of, with the first few of them."""

    count: Count = 0
    names: list[str] = Field(default_factory=list)  # the first ids, as the runner spells them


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
    tools: list[str] = Field(default_factory=list)
    is_set_up: bool = True  # false when `setup` or `start` failed
    setup_ms: Count = 0  # all that was not a kept check: tools, set-up, and candidates that were dropped
    checks: list[BaseCheck] = Field(default_factory=list)
    unlisted_failures: SomeTests = Field(default_factory=SomeTests)
    listed_failures: SomeTests = Field(default_factory=SomeTests)  # by `known_failures`
    listed_but_passing: SomeTests = Field(default_factory=SomeTests)
    flaky: SomeTests = Field(default_factory=SomeTests)
    refused_hosts: list[str] = Field(default_factory=list)
    dropped: list[DroppedCommand] = Field(default_factory=list)  # detected, but of no use
    notes: list[str] = Field(default_factory=list)
    obstacles: list[Obstacle] = Field(default_factory=list)


class Grade(Shape):
    """What a past fix's own tests make of an agent's attempt at it."""

    # `ungraded`: none of them needs the fix, so no agent was called.
    outcome: Literal["solved", "unsolved", "ungraded"]
    deciding: Count = 0  # tests that fail before the fix, and pass with it
    still_failing: SomeTests = Field(default_factory=SomeTests)  # those of them that the attempt does not pass
    broken: SomeTests = Field(default_factory=SomeTests)  # others that pass with the fix, but not with the attempt
    agent_ms: Count = 0  # from the agent's start to its last proof
