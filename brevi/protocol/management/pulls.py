"""Pull requests, and the lists that the settings pages offer."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from brevi.protocol.base import CommitId, Shape
from brevi.protocol.work.runs import PrState, PullTrouble

MAX_BODY_CHARS = 65_536

MergeMethod = Literal["merge", "squash", "rebase"]
ReviewEvent = Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]


class LinearProject(Shape):
    """A project that tickets can be routed by."""

    id: str
    name: str


class GithubRepo(Shape):
    """A repository that the connected account can see."""

    full_name: str
    default_branch: str
    private: bool
    description: str = ""
    pushed_at: str = ""


class PullSummary(Shape):
    """A pull request, as a list shows it."""

    repo: str  # a key of `repos`
    remote: str
    number: int
    url: str
    title: str
    state: PrState
    author: str
    base_branch: str
    head_branch: str
    created_at: str
    updated_at: str
    merged_at: str | None = None


class PullListError(Shape):
    """A repository whose pull requests could not be listed, and why."""

    repo: str
    remote: str
    message: str


class PullListResponse(Shape):
    """The pull requests of every configured repository that could be asked."""

    pulls: list[PullSummary]
    errors: list[PullListError]


class PullComment(Shape):
    """One comment on a pull request, or in a review thread."""

    id: int
    author: str
    body: str
    created_at: str


class PullReview(Shape):
    """One review, with its verdict."""

    author: str
    state: str
    body: str
    submitted_at: str | None = None


class PullThread(Shape):
    """The comments on one place in the diff."""

    id: str
    path: str
    line: int | None = None
    outdated: bool
    resolved: bool
    diff_hunk: str | None = None
    comments: list[PullComment]


class PullFile(Shape):
    """One changed file."""

    path: str
    previous_path: str | None = None
    status: str
    additions: int
    deletions: int
    patch: str | None = None


class PullCommit(Shape):
    """One commit of a pull request."""

    sha: str
    message: str
    author: str
    date: str | None = None


class PullCheck(Shape):
    """One CI check of a pull request's head."""

    name: str
    status: str  # the conclusion once there is one, such as `success`; until then `queued`, `pending` and the like
    url: str | None = None


class MissingLink(Shape):
    """Why a person cannot act on a forge as themselves. They can still comment, through brevi's account."""

    advice: str
    way: str | None = None  # the way to sign in that would link their account, if there is one


class Verdicts(Shape):
    """Which verdicts a forge would take from one account on one pull request."""

    may_approve: bool = True
    may_request_changes: bool = True
    advice: str | None = None  # why not both, and what would change that


class PullDetailResponse(Shape):
    """All that a pull request's page shows."""

    pull: PullSummary
    body: str
    draft: bool
    head_sha: str
    mergeable_state: str | None = None
    additions: int
    deletions: int
    changed_files: int
    comments: list[PullComment]
    reviews: list[PullReview]
    threads: list[PullThread]
    files: list[PullFile]
    commits: list[PullCommit]
    checks: list[PullCheck]
    checks_lookup_failed: bool
    troubles: list[PullTrouble] = Field(default_factory=list)  # the same as its run's `prTroubles`
    run_id: str | None = None  # of the run that worked on it last
    missing_link: MissingLink | None = None  # of whoever asked
    verdicts: Verdicts | None = None  # that they can give, while it is open


class PullStateResponse(Shape):
    """The answer to closing a pull request, reopening it or making it ready."""

    ok: Literal[True] = True
    state: PrState


class PrStatusResponse(Shape):
    """How a run's pull request stands now."""

    url: str
    number: int
    state: PrState


class PullMergeResponse(Shape):
    """The answer to a merge that worked."""

    merged: Literal[True] = True
    message: str


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Body = Annotated[str, StringConstraints(max_length=MAX_BODY_CHARS)]


class PullMergeRequest(Shape):
    """A request to merge."""

    method: MergeMethod
    sha: CommitId | None = None  # the head that the person saw; the merge is refused if it has moved


class PullCommentRequest(Shape):
    """A comment to post."""

    body: Annotated[Body, AfterValidator(_not_blank)]


class PullReplyRequest(PullCommentRequest):
    """A reply to post in a review thread."""

    comment_id: Annotated[int, Field(gt=0)]


class PullReviewRequest(Shape):
    """A review to submit."""

    event: ReviewEvent
    body: Body = ""

    @model_validator(mode="after")
    def _only_approval_may_be_silent(self) -> Self:
        if self.event != "APPROVE" and not self.body.strip():
            raise ValueError(f"body: must not be empty for {self.event}")
        return self


class PullResolveThreadRequest(Shape):
    """A request to resolve a review thread, or to open it again."""

    thread_id: Annotated[str, StringConstraints(min_length=1, max_length=200)]
    resolved: bool
