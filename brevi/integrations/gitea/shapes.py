"""The parts of Gitea's answers that brevi reads. Go writes an empty list as null."""

from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from brevi.integrations.forges.server_time import Time
from brevi.protocol.base import Shape, empty_list

T = TypeVar("T")

ACTIONS_USER_ID = -2


Many = Annotated[list[T], BeforeValidator(lambda items: items or [])]


class User(Shape):
    """An account. The server's own, such as that of a deleted user, have an id below 1."""

    id: int = -1
    login: str = "Ghost"
    full_name: str = ""
    email: str = ""


class UserSettings(Shape):
    """The connected account's own choices."""

    hide_email: bool = False


class Authored(Shape):
    """Anything that a person wrote or did."""

    user: User | None = None
    original_author: str = ""  # set by a migration from another site, when `user` is not who wrote it

    @property
    def author(self) -> User:
        return self.user if self.user and not self.original_author else User(login=self.original_author or "Ghost")


class Permissions(Shape):
    """What the connected account may do in a repository."""

    push: bool = False


class Permission(Shape):
    """Another account's access to a repository."""

    permission: str


class Team(Shape):
    """A team of an organisation."""

    id: int
    permission: str = ""
    units_map: dict[str, str] | None = None


class Repository(Shape):
    """A repository."""

    id: int
    full_name: str
    default_branch: str = ""
    private: bool = False
    description: str = ""
    updated_at: Time | None = None
    archived: bool = False
    mirror: bool = False
    has_pull_requests: bool = True
    permissions: Permissions | None = None


class Tip(Shape):
    """The commit at the end of a branch."""

    id: str


class Branch(Shape):
    """A branch, with what the connected account may do to it."""

    commit: Tip
    user_can_push: bool = True


class Protection(Shape):
    """A rule for the branches whose names match."""

    rule_name: str
    enable_push: bool = False
    enable_push_whitelist: bool = False
    push_whitelist_usernames: Many[str] = Field(default_factory=empty_list)
    push_whitelist_teams: Many[str] = Field(default_factory=empty_list)
    require_signed_commits: bool = False


class GitObject(Shape):
    """What a ref points at."""

    sha: str


class Ref(Shape):
    """A git ref."""

    object: GitObject


class PullSide(Shape):
    """The head or the base of a pull request."""

    label: str  # the branch's name, which `ref` stops being once the branch is deleted
    sha: str = ""  # of the branch as it is now, even after the pull request has ended
    repo: Repository | None = None


class PullBase(PullSide):
    """The base, whose repository is never gone."""

    repo: Repository


class PullRequest(Authored):
    """A pull request. A list leaves out the size of its change."""

    number: int
    title: str
    body: str = ""
    state: str
    draft: bool = False
    mergeable: bool = False  # also false for a draft, and while the server works it out
    merged: bool = False
    merge_base: str = ""
    head: PullSide
    base: PullBase
    comments: int = 0
    review_comments: int = 0  # the number of reviews, despite its name
    additions: int = 0
    deletions: int = 0
    changed_files: int = 0
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    merged_by: User | None = None


class Label(Shape):
    """A label of the repository, or of its organisation."""

    name: str


class Asset(Shape):
    """A file that was uploaded to an issue or a comment."""

    name: str
    uuid: str
    created_at: Time


class RepositoryName(Shape):
    """The repository that an issue is in."""

    full_name: str


class Issue(Authored):
    """An issue, or a pull request in a list of issues."""

    number: int
    title: str
    body: str = ""
    state: str
    labels: Many[Label] = Field(default_factory=empty_list)
    assets: Many[Asset] = Field(default_factory=empty_list)
    comments: int = 0
    repository: RepositoryName
    created_at: Time
    updated_at: Time

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]


class Comment(Authored):
    """A comment on an issue or a pull request."""

    id: int
    body: str = ""
    assets: Many[Asset] = Field(default_factory=empty_list)
    created_at: Time


class Event(Comment):
    """A line of an issue's timeline. For a label, the body is "1" if it was added."""

    type: str
    label: Label | None = None
    old_title: str = ""


class Review(Authored):
    """A review, or a request for one."""

    id: int
    state: str
    body: str = ""
    commit_id: str = ""
    comments_count: int = 0
    stale: bool = False  # the change is no longer the one that was reviewed
    dismissed: bool = False
    submitted_at: Time


class ReviewComment(Comment):
    """A review's comment on one line: `position` in the new file, or else `original_position` in the old."""

    path: str
    position: int = 0
    original_position: int = 0
    diff_hunk: str = ""
    resolver: User | None = None


class ChangedFile(Shape):
    """A file that a pull request changes."""

    filename: str
    previous_filename: str = ""
    status: str
    additions: int = 0
    deletions: int = 0


class Signature(Shape):
    """Who wrote a commit, as git has it."""

    name: str = ""
    date: Time | None = None


class CommitText(Shape):
    """A commit, as git has it."""

    message: str
    author: Signature


class Commit(Shape):
    """A commit, with the account that its author's address belongs to."""

    sha: str
    commit: CommitText
    author: User | None = None


class Status(Shape):
    """The newest report under one name on a commit."""

    id: int
    status: str
    context: str
    description: str = ""
    target_url: str = ""


class WorkflowRun(Shape):
    """One run of a workflow of Actions."""

    id: int


class Job(Shape):
    """One job of a workflow run. Gitea says how it ended in `conclusion`, and Forgejo in `status`."""

    id: int
    run_id: int
    name: str
    status: str = ""
    conclusion: str = ""
    html_url: str = ""
