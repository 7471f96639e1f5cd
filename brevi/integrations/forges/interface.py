"""The narrow interface between the host and a place that has pull requests. A `ForgeConnector` hands one out.

A repository is named by its `remote`, as its connector's `repo_at` spells it, and a pull request by that and a number.
Every method may raise a ServiceError. What needs no request, such as whose a URL is, is on the connector.

**Repeats.** `merge`, `comment`, `review`, `reply` and `run_again` are sent once: after a TryLaterError they may have
been applied. Every other write is safe to repeat, by a host that remembers nothing.

**Trust.** Anyone may be able to comment. A forge says what each author is, and `select_feedback` decides whose words
count. Only the comments of people with write access can stand for one of brevi's own. Those are known by
`forge_text.marker`, and not by their author, since the operator may connect another account at any time.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.http import RefusedError
from brevi.protocol.management.pulls import (
    MergeMethod,
    PullDetailResponse,
    PullMergeResponse,
    PullSummary,
    ReviewEvent,
    Verdicts,
)
from brevi.protocol.work.runs import Objection, PrState
from brevi.protocol.worker.dispatch import Author
from brevi.rules.pulls.ci import CheckFailure, CiCheck, CommitChecks
from brevi.rules.pulls.proof_status import CommitStatus
from brevi.rules.pulls.push_rules import PushRules, Rights


class BehindError(RefusedError):
    """A merge was refused by a rule that a branch must have all of its base."""


@dataclass(frozen=True)
class PullStatus:
    """What every answer about a pull request tells, and the host keeps in its record."""

    url: str
    forge_id: str  # the forge's own id for it, which a rename of the repository leaves alone
    state: PrState
    head_sha: str
    mergeable: bool | None  # None until the forge has worked it out
    opened_at: str
    merged_at: str | None
    merged_by: str | None = field(default=None, kw_only=True)  # an account's name, if the answer gives one

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")


@dataclass(frozen=True)
class Pull(PullStatus):
    """A pull request that was asked for by itself, with its text and its branches."""

    remote: str
    number: int
    title: str
    body: str
    base_branch: str
    head_remote: str | None  # differs from `remote` for a fork; None once the fork is deleted
    head_branch: str


@dataclass(frozen=True)
class PolledPull(PullStatus):
    """A pull request as a poll of many found it: enough to tell whether it needs a closer look."""

    base_sha: str | None
    is_red: bool | None  # a check on the head, other than PROOF_CHECK, failed or was cancelled; None if unknown
    activity: Hashable  # changes when someone comments or reviews; None while nobody has
    objection: Objection | None = None  # what the verdicts of people with write access come to


class Forge(Protocol):
    """One forge's pull requests, as the connected account sees them."""

    async def author(self) -> Author:
        """The name and address under which the forge credits commits to the account."""

    # What it tells before any work is paid for.

    async def rights(self, remote: str | None) -> Rights:
        """What the account lacks on this repository, even the right to see it. With None, what it lacks on all."""

    async def push_rules(self, remote: str, branch: str, base: str | None) -> PushRules:
        """The rules for pushing `branch`, which need not exist, and merging it. Those it may not read are left out."""

    # Delivering a change.

    async def get(self, remote: str, number: int) -> Pull:
        """Raises RefusedError if there is none."""

    async def find_or_create(
        self, remote: str, *, branch: str, commit: str, base: str | None, title: str, body: str
    ) -> Pull:
        """The one pull request of `branch`, whose head was pushed as `commit`. One that exists keeps its text.

        A new one is a draft where the repository has drafts; with no `base` it goes to the default branch.
        One that was closed or merged at `commit` is returned as it is. Newer work reopens a closed one, or gets
        a new one where the forge cannot reopen it with that work.
        """

    async def update(self, remote: str, number: int, *, title: str | None, body: str) -> Pull:
        """Set its text, shortened if it is too long. With no `title`, the old one stays."""

    async def mark_ready(self, remote: str, number: int) -> Pull:
        """Make a draft ready for review. One in any other state is returned as it is."""

    async def mark_draft(self, remote: str, number: int) -> Pull:
        """Take an open one back to a draft, if the repository has drafts. Any other is returned as it is."""

    async def set_proof_status(self, pull: Pull, status: CommitStatus) -> None:
        """Post it as `ci.PROOF_CHECK` on its own commit, which may no longer be the head, with a link to `pull`.

        It takes the place of that commit's earlier one, and nothing is written if that says the same.
        Raises RefusedError if the account may not post statuses.
        """

    async def comment_once(self, remote: str, number: int, key: str, body: str) -> None:
        """Post brevi's words: one comment for each `key`, edited if `body` changes, and never read as feedback."""

    async def reply_once(self, remote: str, number: int, first_comment_id: int, key: str, body: str) -> None:
        """Post brevi's words on the review thread that this comment opens: one reply for each `key`.

        An obstacle that will pass, such as a review that the account has not submitted yet, is a TryLaterError.
        """

    # Watching it.

    async def poll(self, forge_ids: Mapping[str, str]) -> dict[str, PolledPull]:
        """Look at up to the connector's `pulls_per_poll`. Both mappings are keyed by the URLs that the host knows.

        One that was deleted, or that the account cannot see, is left out.
        """

    async def look(self, remote: str, number: int) -> PolledPull:
        """What a poll would find of one pull request, if it read all of it afresh. Later polls agree with it."""

    async def feedback(self, pull: Pull, *, answered: Collection[str] = (), bots: Collection[str] = ()) -> Feedback:
        """What `select_feedback` makes of its unresolved threads, its reviews and its comments."""

    async def checks(self, remote: str, sha: str) -> CommitChecks:
        """A commit's checks. If the account is refused some, the answer says so."""

    async def failures(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> list[CheckFailure]:
        """Why each of these checks of the commit failed, in their order."""

    async def run_again(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> bool:
        """Start those of these failed checks anew that the forge can. False if that is none of them."""

    # What a person does through brevi.

    async def recent(self, repo_key: str, remote: str) -> list[PullSummary]:
        """A repository's open pull requests and its last closed ones, newest activity first."""

    async def detail(self, repo_key: str, remote: str, number: int) -> PullDetailResponse:
        """Everything that the page of one pull request shows."""

    async def verdicts(self, remote: str, number: int, author: str) -> Verdicts:
        """Those that `review` would take from this account, on a pull request that `author` has opened."""

    async def close(self, remote: str, number: int) -> Pull: ...

    async def reopen(self, remote: str, number: int) -> Pull: ...

    async def merge(self, remote: str, number: int, method: MergeMethod, sha: str | None = None) -> PullMergeResponse:
        """Raises a RefusedError with status 409 if it cannot be merged, or if its head is no longer `sha`.

        That is a BehindError if the branch must first be brought up to date.
        """

    async def comment(self, remote: str, number: int, body: str) -> None:
        """Post the operator's own words, which a follow-up reads as feedback."""

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None: ...

    async def reply(self, remote: str, number: int, comment_id: int, body: str) -> None:
        """Post the operator's own words on the review thread that has this comment."""

    async def resolve_thread(self, remote: str, number: int, thread_id: str, *, resolved: bool) -> None: ...


def verdicts_unless_own(title: str, viewer: str, author: str, way_out: str) -> Verdicts:
    """The verdicts on a forge that takes none from a pull request's author. `way_out` says how to get another."""
    if viewer.lower() != author.lower():
        return Verdicts()
    advice = f"{title} takes no verdict from {viewer}, who opened this. Comment instead, or {way_out}."
    return Verdicts(may_approve=False, may_request_changes=False, advice=advice)
