"""The parts of GitHub's REST answers that brevi reads."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def with_milliseconds(time: str) -> str:
    """GitHub's times are in whole seconds. In brevi's format they can be compared with brevi's as text."""
    return re.sub(r"(:\d\d)Z$", r"\1.000Z", time)


Time = Annotated[str, AfterValidator(with_milliseconds)]


class Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Account(Answer):
    login: str | None = None
    type: str | None = None


class Authored(Answer):
    user: Account | None = None  # unset once the account is deleted

    @property
    def author(self) -> str:
        return (self.user and self.user.login) or "ghost"

    @property
    def person(self) -> str | None:
        """The author's login, unless it is a bot or gone."""
        return self.user.login if self.user and self.user.type == "User" else None


class Profile(Answer):
    id: int
    login: str
    name: str | None = None


class Permission(Answer):
    permission: str


class RepositoryName(Answer):
    full_name: str


class Repository(RepositoryName):
    default_branch: str
    private: bool
    description: str | None = None
    pushed_at: str | None = None


class Label(Answer):
    name: str = ""


class Dependencies(Answer):
    blocked_by: int
    total_blocked_by: int


class Issue(Answer):
    node_id: str
    number: int
    title: str
    body: str | None = None
    state: str
    html_url: str
    labels: list[Label | str]
    comments: int
    created_at: Time
    updated_at: Time
    pull_request: Answer | None = None
    issue_dependencies_summary: Dependencies | None = None

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]


class Comment(Authored):
    id: int
    body: str = ""
    created_at: Time


class ReviewComment(Comment):
    in_reply_to_id: int | None = None


class Review(Authored):
    id: int
    state: str
    body: str
    submitted_at: Time | None = None


class Branch(Answer):
    ref: str
    sha: str
    repo: RepositoryName | None = None  # unset once a fork is deleted


class Pull(Authored):
    node_id: str
    number: int
    html_url: str
    title: str
    body: str | None = None
    state: str
    draft: bool = False
    head: Branch
    base: Branch
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    # The rest are absent from lists.
    mergeable: bool | None = None
    mergeable_state: str | None = None
    additions: int = 0
    deletions: int = 0
    changed_files: int = 0


class MergeResult(Answer):
    merged: bool
    message: str


class File(Answer):
    filename: str
    previous_filename: str | None = None
    status: str
    additions: int
    deletions: int
    patch: str | None = None


class Signature(Answer):
    name: str = ""
    date: Time | None = None


class GitCommit(Answer):
    message: str
    author: Signature | None = None


class Commit(Answer):
    sha: str
    commit: GitCommit
    author: Account | None = None


class CheckOutput(Answer):
    title: str | None = None
    summary: str | None = None
    text: str | None = None

    @property
    def whole(self) -> str:
        return "\n\n".join(filter(None, [self.title, self.summary, self.text]))


class CheckRun(Answer):
    id: int
    output: CheckOutput
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None


class CheckRuns(Answer):
    check_runs: list[CheckRun]


class Status(Answer):
    context: str
    state: str
    target_url: str | None = None
    description: str | None = None


class Statuses(Answer):
    statuses: list[Status] = Field(default_factory=list)


class WorkflowRun(Answer):
    id: int
    conclusion: str | None = None


class WorkflowRuns(Answer):
    workflow_runs: list[WorkflowRun]


class Step(Answer):
    name: str
    conclusion: str | None = None
    started_at: str | None = None


class Job(Answer):
    id: int
    name: str
    workflow_name: str | None = None
    check_run_url: str
    steps: list[Step] = Field(default_factory=list)


class Jobs(Answer):
    jobs: list[Job]
