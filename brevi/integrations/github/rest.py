"""The parts of GitHub's REST answers that brevi reads."""

import re
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from brevi.protocol.base import empty_list
from brevi.rules.pulls.push_rules import Operator


def with_milliseconds(time: str) -> str:
    """One of GitHub's times, which are in whole seconds, in brevi's format, so that the two compare as text."""
    return re.sub(r"(:\d\d)Z$", r"\1.000Z", time)


Time = Annotated[str, AfterValidator(with_milliseconds)]


class RestAnswer(BaseModel):
    """The base of them all. Unknown fields are ignored."""

    model_config = ConfigDict(defer_build=True)


class RestAccount(RestAnswer):
    """A user, an organisation or a bot."""

    login: str | None = None
    type: str | None = None


class RestAuthored(RestAnswer):
    """Anything that someone wrote."""

    user: RestAccount | None = None  # unset once the account is deleted

    @property
    def author(self) -> str:
        return (self.user and self.user.login) or "ghost"

    @property
    def person(self) -> str | None:
        """The author's login, unless it is a bot or gone."""
        return self.user.login if self.user and self.user.type == "User" else None


class RestProfile(RestAnswer):
    """The connected user."""

    id: int
    login: str
    name: str | None = None


class RestPermission(RestAnswer):
    """What one user may do in a repository."""

    permission: str


class RestRepositoryName(RestAnswer):
    """A repository that something refers to."""

    full_name: str


class RestRepositoryRights(RestAnswer):
    """What the connected user may do in a repository. Its token may allow less."""

    push: bool


class RestRepository(RestRepositoryName):
    """A repository that was asked for."""

    default_branch: str
    private: bool
    description: str | None = None
    pushed_at: str | None = None
    size: int = 1  # in KiB; 0 until it has a commit
    archived: bool = False
    permissions: RestRepositoryRights | None = None


class RestId(RestAnswer):
    """Anything of which only the id is needed."""

    id: int


class RestApp(RestId):
    """An App."""

    slug: str
    name: str
    html_url: str
    owner: RestAccount | None = None

    @property
    def install_url(self) -> str:
        return f"{self.html_url}/installations/new"


class RestInstallation(RestId):
    """An App, as one owner has installed it."""

    html_url: str
    permissions: dict[str, str]  # those that the owner has accepted
    suspended_at: str | None = None


class RestInstallationToken(RestAnswer):
    """A token of one installation."""

    token: str = Field(repr=False)
    expires_at: AwareDatetime


class RestInstalledRepositories(RestAnswer):
    """One page of an installation's repositories."""

    repositories: list[RestRepository]


class RestRuleParameters(RestAnswer):
    """The parameters of a rule that holds a text to a pattern. Other rules have none of these."""

    operator: Operator = "contains"
    pattern: str = ""
    negate: bool = False


class RestRule(RestAnswer):
    """One active rule of a branch."""

    type: str
    ruleset_id: int
    parameters: RestRuleParameters | None = None


class RestRuleset(RestAnswer):
    """A set of rules, which some accounts may bypass."""

    current_user_can_bypass: str = "never"


class RestLabel(RestAnswer):
    """An issue's label."""

    name: str = ""


class RestDependencies(RestAnswer):
    """How many issues block an issue: the open ones, and all."""

    blocked_by: int
    total_blocked_by: int


class RestIssue(RestAnswer):
    """An issue, or a pull request in the list of issues."""

    node_id: str
    number: int
    title: str
    body: str | None = None
    state: str
    html_url: str
    labels: list[RestLabel | str]
    comments: int
    created_at: Time
    updated_at: Time
    pull_request: RestAnswer | None = None
    issue_dependencies_summary: RestDependencies | None = None

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]


class RestComment(RestAuthored):
    """A comment on an issue, a pull request or a review thread."""

    id: int
    body: str = ""
    created_at: Time


class RestReviewComment(RestComment):
    """A comment on a review thread, with the comment that opens the thread."""

    in_reply_to_id: int | None = None


class RestReview(RestAuthored):
    """A review, submitted or not."""

    id: int
    state: str
    body: str
    submitted_at: Time | None = None


class RestBranch(RestAnswer):
    """A pull request's head or base."""

    ref: str
    sha: str
    repo: RestRepositoryName | None = None  # unset once a fork is deleted


class RestPull(RestAuthored):
    """A pull request."""

    node_id: str
    number: int
    html_url: str
    title: str
    body: str | None = None
    state: str
    draft: bool = False
    head: RestBranch
    base: RestBranch
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    # The rest are absent from lists.
    merged_by: RestAccount | None = None
    mergeable: bool | None = None
    mergeable_state: str | None = None
    additions: int = 0
    deletions: int = 0
    changed_files: int = 0


class RestMergeResult(RestAnswer):
    """The answer to a merge."""

    merged: bool
    message: str


class RestFile(RestAnswer):
    """One changed file of a pull request."""

    filename: str
    previous_filename: str | None = None
    status: str
    additions: int
    deletions: int
    patch: str | None = None


class RestSignature(RestAnswer):
    """The author of a commit, as git has it."""

    name: str = ""
    date: Time | None = None


class RestGitCommit(RestAnswer):
    """A commit, as git has it."""

    message: str
    author: RestSignature | None = None


class RestCommit(RestAnswer):
    """A commit, with the account that GitHub credits."""

    sha: str
    commit: RestGitCommit
    author: RestAccount | None = None


class RestCheckOutput(RestAnswer):
    """What a check run says of itself."""

    title: str | None = None
    summary: str | None = None
    text: str | None = None

    @property
    def whole(self) -> str:
        return "\n\n".join(filter(None, [self.title, self.summary, self.text]))


class RestReference(RestAnswer):
    """Something of which only the id matters."""

    id: int


class RestCheckRun(RestAnswer):
    """A check that an app reports, such as GitHub Actions."""

    id: int
    output: RestCheckOutput
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    check_suite: RestReference | None = None
    app: RestReference | None = None


class RestCheckRuns(RestAnswer):
    """One page of a commit's check runs."""

    check_runs: list[RestCheckRun]


class RestStatus(RestAnswer):
    """A check that is reported through the older API of commit statuses."""

    context: str
    state: str
    target_url: str | None = None
    description: str | None = None


class RestStatuses(RestAnswer):
    """One page of a commit's statuses."""

    statuses: list[RestStatus] = Field(default_factory=empty_list)


class RestWorkflowRun(RestAnswer):
    """One run of a workflow of GitHub Actions."""

    id: int
    name: str | None = None
    workflow_id: int
    event: str
    check_suite_id: int | None = None
    conclusion: str | None = None

    @property
    def source(self) -> str:
        """What the runs that supersede each other share. One for a push does not supersede one for a pull request."""
        return f"workflow {self.workflow_id} on {self.event}"


class RestWorkflowRuns(RestAnswer):
    """One page of workflow runs."""

    workflow_runs: list[RestWorkflowRun]


class RestStep(RestAnswer):
    """One step of a job."""

    name: str
    conclusion: str | None = None
    started_at: str | None = None


class RestJob(RestAnswer):
    """One job of a workflow run. Each is also a check run."""

    id: int
    name: str
    run_id: int
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    workflow_name: str | None = None
    check_run_url: str
    steps: list[RestStep] = Field(default_factory=empty_list)

    @property
    def check_run_id(self) -> str:
        return self.check_run_url.rpartition("/")[2]


class RestJobs(RestAnswer):
    """One page of jobs."""

    jobs: list[RestJob]
