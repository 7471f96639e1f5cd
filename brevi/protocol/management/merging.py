"""The train's page, and a person's request to merge some of its changes."""

from typing import Literal

from pydantic import Field

from brevi.protocol.actors import Actor
from brevi.protocol.base import CommitId, Shape, empty_list
from brevi.protocol.management.pulls import MergeMethod, MissingLink
from brevi.protocol.work.runs import Diffstat, ProofStatus
from brevi.protocol.work.splitting import ChecklistItem

MAX_CHANGES = 200


class AcceptedChange(Shape):
    """A change that a person has ticked, at the commit that they were shown."""

    run: str
    head: CommitId
    is_early: bool = False  # they were told that it depends on a change elsewhere that is not merged


class MergingRequest(Shape):
    """A request to prove these changes together, and to merge them in this order."""

    changes: list[AcceptedChange] = Field(min_length=1, max_length=MAX_CHANGES)
    method: MergeMethod


class MergingStep(Shape):
    """One change of a request, and how far it has come."""

    run: str
    identifier: str
    title: str
    branch: str
    head: str  # the only commit that may be merged
    pull_url: str | None = None
    parent: str | None = None  # the run that it was stacked on
    was_behind: bool = False  # the forge wanted it up to date, and its run was told to see to that
    tree: str | None = None  # the base's after this merge, once the set is proven
    # `sent`: the forge may or may not have merged it. `checked`: it has, and the base had the proven tree.
    state: Literal["waiting", "sent", "merged", "checked"] = "waiting"

    @property
    def is_merged(self) -> bool:
        return self.state in ("merged", "checked")

    @property
    def is_to_be_moved(self) -> bool:
        """Does its branch go to the base before its merge?"""
        return self.parent is not None or self.was_behind


class Merging(Shape):
    """A person's request, with all that a host needs to go on with it."""

    repo: str
    method: MergeMethod
    by: Actor
    asked_at: str
    steps: list[MergingStep]
    # `by-hand`: the set is proven, and its repository has no pull requests.
    status: Literal["proving", "merging", "merged", "stopped", "by-hand"] = "proving"
    base: str | None = None  # the commit that the base must be at before the next merge
    waits_for: str | None = None  # a sentence, while something holds it up
    reason: str | None = None  # why it stopped, or will as soon as the merge under way is accounted for
    commands: str | None = None  # only `by-hand`
    finished_at: str | None = None

    @property
    def is_active(self) -> bool:
        return self.status in ("proving", "merging")


class Concern(Shape):
    """Something in a change that a person should look at before accepting it."""

    text: str  # brevi's own words
    names: list[str] = Field(default_factory=empty_list)  # the first of the tests or files
    is_serious: bool = True
    artifact: str | None = None  # the run's file that says more


class TrainChange(Shape):
    """One change, as the train's page shows it."""

    run: str
    identifier: str
    title: str
    head: str
    pull_number: int | None = None
    diffstat: Diffstat | None = None
    proof: ProofStatus | None = None
    proof_summary: str | None = None
    stacked_on: str | None = None  # a run
    comes_after: list[ChecklistItem] = Field(default_factory=empty_list)  # unmerged sub-tasks in other repositories
    concerns: list[Concern] = Field(default_factory=empty_list)
    held_because: str | None = None
    clashes_with: list[str] = Field(default_factory=empty_list)  # runs


class TrainPage(Shape):
    """All that the page of one repository's train shows, but for CI."""

    repo: str
    has_forge: bool
    is_current: bool
    base: str | None = None
    proven_at: str | None = None
    problem: str | None = None
    note: str | None = None
    ready: list[TrainChange]
    held: list[TrainChange]
    commands: str | None = None  # that merge all of `ready` by hand, where there is no forge
    merging: Merging | None = None  # the last request
    missing_link: MissingLink | None = None  # of whoever asked


class TrainSummary(Shape):
    """One repository's tab."""

    repo: str
    ready: int


class TrainList(Shape):
    """Every configured repository's train."""

    trains: list[TrainSummary]


class CiVerdict(Shape):
    """What the forge's CI says of one head."""

    state: Literal["passed", "failed", "running", "none", "unknown"]
    failed: list[str] = Field(default_factory=empty_list)  # the checks' names


class TrainCi(Shape):
    """The verdict on each change of a train, by its head."""

    verdicts: dict[str, CiVerdict]
