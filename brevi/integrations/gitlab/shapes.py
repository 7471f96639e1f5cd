"""The parts of GitLab's REST answers that brevi reads."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from brevi.integrations.forges.server_time import Time
from brevi.protocol.base import Shape

DEVELOPER = 30  # the lowest access level that may push

Text = Annotated[str, BeforeValidator(lambda text: text or "")]  # GitLab writes an empty one as null
Flag = Annotated[bool, BeforeValidator(bool)]


class User(Shape):
    """An account. Only the answers about one account say whether it is a bot, or has the later fields."""

    id: int = 0
    username: str = "ghost"
    name: Text = ""
    bot: Flag = False
    commit_email: Text = ""
    is_admin: Flag = False


class Authored(Shape):
    """Anything that a person wrote."""

    writer: User | None = Field(None, alias="author")
    imported: Flag = False  # from another site, and then often credited to whoever ran the import

    @property
    def author(self) -> User:
        if self.writer is None:
            return User()
        return User(username=self.writer.username) if self.imported else self.writer


class Member(Shape):
    """An account's highest access to a project: its own, a parent group's, or that of a group that was invited."""

    access_level: int
    state: str = "active"  # of the account
    membership_state: str = "active"


class Token(Shape):
    """The access token in use."""

    scopes: list[str]
    expires_at: str | None = None


class Project(Shape):
    """A repository, with its settings. Lists of projects leave most of them out."""

    id: int
    path_with_namespace: str
    default_branch: Text = ""
    description: Text = ""
    visibility: str = ""
    last_activity_at: Time | None = None
    archived: Flag = False
    merge_requests_access_level: str = "enabled"
    merge_method: str = "merge"
    squash_option: str = "default_off"
    remove_source_branch_after_merge: Flag = False


class Commit(Shape):
    """One commit."""

    id: str
    message: Text = ""
    author_name: Text = ""
    authored_date: Time | None = None


class Branch(Shape):
    """One branch, and whether the connected account may push there."""

    commit: Commit
    can_push: Flag = True


class Grant(Shape):
    """Whom a protected branch lets push: a role and those above it, an account, a group or a deploy key."""

    access_level: int | None = None  # 0 is nobody
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class ProtectedBranch(Shape):
    """A rule for the branches that match its name."""

    name: str
    push_access_levels: list[Grant]


class PushRule(Shape):
    """A project's demands on each push, in the paid tiers."""

    branch_name_regex: Text = ""
    commit_message_regex: Text = ""
    commit_message_negative_regex: Text = ""
    author_email_regex: Text = ""
    reject_unsigned_commits: Flag = False
    reject_non_dco_commits: Flag = False


class References(Shape):
    """The ways to name an issue or a merge request."""

    full: str = ""  # as in group/project#1 or group/project!1


class Issue(Authored):
    """One issue."""

    number: int = Field(alias="iid")
    project_id: int
    title: str
    description: Text = ""
    state: str
    labels: list[str]
    confidential: Flag = False
    user_notes_count: int = 0
    created_at: Time
    updated_at: Time
    references: References = References()
    link_type: str = ""  # in the list of another issue's links
    is_settled: bool = True  # set by brevi; see `api.TOUCH_INTERVAL`

    @property
    def is_open(self) -> bool:
        return self.state != "closed"

    @property
    def label_names(self) -> list[str]:
        return self.labels


class Label(Shape):
    """One label."""

    name: str


class LabelEvent(Shape):
    """The adding or the removing of a label."""

    id: int
    action: str
    user: User | None = None
    label: Label | None = None  # None once the label is deleted
    imported: Flag = False
    created_at: Time


class Position(Shape):
    """The place of a note in the diff. GitLab moves it on with each push, until its line changes."""

    head_sha: Text = ""
    new_path: Text = ""
    old_path: Text = ""
    new_line: int | None = None


class Note(Authored):
    """A comment, or a line of the history that GitLab has written for its author."""

    id: int
    body: Text = ""
    created_at: Time
    system: Flag = False
    internal: Flag = False
    resolved: Flag = False
    position: Position | None = None


class Discussion(Shape):
    """A thread, or a comment that nobody has replied to."""

    id: str
    individual_note: bool
    notes: list[Note]


class MergeRequest(Authored):
    """One merge request."""

    iid: int
    project_id: int
    source_project_id: int | None = None  # None once its fork is deleted
    title: str
    description: Text = ""
    state: str
    draft: Flag = False
    source_branch: str
    target_branch: str
    sha: Text = ""  # once it has ended, the head that it ended with
    merge_status: Text = ""
    detailed_merge_status: Text = ""
    changes_count: Text = ""  # such as "3", or "1000+"
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    merge_user: User | None = None  # while it is open, whoever set it to merge by itself
    merge_error: Text = ""
    reviewers: list[User] | None = None
    references: References = References()


class Approvals(Shape):
    """How the connected account stands to approving a merge request."""

    user_has_approved: Flag = False
    user_can_approve: Flag = True


class Diff(Shape):
    """One changed file. `diff` is empty if it is too large."""

    old_path: str
    new_path: str
    diff: Text = ""
    new_file: Flag = False
    renamed_file: Flag = False
    deleted_file: Flag = False


class Pipeline(Shape):
    """One run of CI on one commit. Statuses from outside join one, or get one of their own."""

    id: int
    project_id: int = 0
    sha: str
    ref: Text = ""
    source: Text = ""
    status: str
    web_url: Text = ""
    yaml_errors: Text = ""


class Job(Shape):
    """A job, a job that triggers another pipeline, or a status from outside."""

    id: int
    name: str
    status: str
    allow_failure: Flag = False
    failure_reason: Text = ""
    web_url: Text = ""
    downstream_pipeline: Pipeline | None = None
    # Only in the list of a commit's statuses:
    pipeline_id: int | None = None
    target_url: Text = ""
    description: Text = ""
