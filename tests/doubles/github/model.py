"""What a GitHub repository holds, with the things that people do to it. Tests arrange state through these."""

from dataclasses import dataclass, field

from tests.doubles.github import merge_rules
from tests.doubles.github.git import BareRepository
from tests.doubles.vendor import locked

VIEWER = "operator"
# Any other login can only read. One that ends in [bot] is a bot.
PERMISSIONS = {VIEWER: "admin", "maintainer": "write"}
ACTIONS_APP = 15368
OTHER_APP = 1


@dataclass(eq=False)
class Comment:
    id: int
    author: str
    body: str
    created_at: str
    minimized: bool = False
    pending: bool = False  # part of a review that is not submitted yet


@dataclass(eq=False)
class Review:
    id: int
    author: str
    state: str
    body: str
    submitted_at: str
    commit: str | None = None  # the head that it was of


@dataclass(eq=False)
class Thread:
    id: str
    path: str
    line: int | None
    diff_hunk: str
    comments: list
    resolved: bool = False
    outdated: bool = False


@dataclass
class Version:
    at: str
    body: str | None
    deleted: bool = False


class Conversation:
    """What issues and pull requests share, numbers included."""

    def __init__(self, repo, title, body, author):
        self.repo = repo
        self.github = repo.github
        self.lock = repo.lock
        self.number = len(repo.conversations) + 1
        self.node_id = f"{type(self).__name__}_{self.github.next_id()}"
        self.title = title
        self.body = body
        self.author = author
        self.state = "open"
        self.labels = []
        self.comments = []
        self.created_at = self.github.stamp()
        self.updated_at = self.created_at
        repo.conversations.append(self)

    def touch(self):
        self.updated_at = self.github.stamp()
        return self.updated_at

    @locked
    def comment(self, body, *, by="maintainer"):
        self.comments.append(Comment(self.github.next_id(), by, body, self.touch()))
        return self.comments[-1]

    @locked
    def close(self):
        self.state = "closed"
        self.touch()


class Issue(Conversation):
    def __init__(self, repo, title, body, author):
        super().__init__(repo, title, body, author)
        self.versions = [Version(self.created_at, body)]
        self.events = []
        self.blocked_by = []
        self.deleted = False

    @property
    def url(self):
        return f"{self.repo.url}/issues/{self.number}"

    @locked
    def label(self, name="brevi", *, by="maintainer"):
        """Adding it again stands for removing it first."""
        self.labels = [*(label for label in self.labels if label != name), name]
        self._record("LabeledEvent", label={"name": name}, actor=by)

    @locked
    def edit(self, *, title=None, body=None):
        if title is not None:
            self._record("RenamedTitleEvent", previousTitle=self.title)
            self.title = title
        if body is not None:
            self.body = body
            self.versions.append(Version(self.touch(), body))

    def _record(self, kind, **fields):
        self.events.append({"__typename": kind, "id": f"E_{self.github.next_id()}", "createdAt": self.touch()} | fields)


class Pull(Conversation):
    """While it is open, its head follows the branch in the real repository."""

    def __init__(self, repo, title, body, author, head, base, draft, head_repo):
        super().__init__(repo, title, body, author)
        self.head = head
        self.base = base
        self.draft = draft
        self.head_repo = head_repo
        self.head_sha = None
        self.base_sha = None
        self.merged_at = None
        self.merged_by = None
        self.merge_checked = None  # the base and head that GitHub's background job last looked at
        self.is_mergeable = None
        self.reviews = []
        self.threads = []
        self.follow_branches()

    @property
    def url(self):
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def all_reviews(self):
        """GitHub wraps each comment on a thread in an empty review."""
        comments = [comment for thread in self.threads for comment in thread.comments]
        wrappers = [Review(c.id, c.author, "PENDING" if c.pending else "COMMENTED", "", c.created_at) for c in comments]
        return sorted([*self.reviews, *wrappers], key=lambda review: review.id)

    def ask_mergeable(self):
        """The first look after a change only starts GitHub's background job."""
        checked = self.merge_checked
        self.merge_checked = (self.base_sha, self.head_sha)
        if self.state != "open" or checked != self.merge_checked:
            self.is_mergeable = None
        elif self.is_mergeable is None:
            self.is_mergeable = self.repo.git.merged_tree(self.base_sha, self.head_sha) is not None
        return self.is_mergeable

    @locked
    def follow_branches(self):
        if self.state != "open":
            return
        branches = self.repo.branches
        self.base_sha = branches[self.base]
        head_sha = (branches if self.head_repo is self.repo else self.head_repo.branches).get(self.head)
        if head_sha is None:
            self.state = "closed"
        elif head_sha != self.head_sha:
            refspec = f"+refs/heads/{self.head}:refs/pull/{self.number}/head"
            if self.head_repo is self.repo:
                self.repo.git.run("update-ref", f"refs/pull/{self.number}/head", head_sha)
            else:
                self.repo.git.run("fetch", "--quiet", str(self.head_repo.git.path), refspec)
            self.head_sha = head_sha
            self.touch()

    @locked
    def review(self, body, *, state="CHANGES_REQUESTED", by="maintainer"):
        self.reviews.append(Review(self.github.next_id(), by, state, body, self.touch(), self.head_sha))
        return self.reviews[-1]

    @locked
    def start_thread(self, path, body, *, line=1, by="maintainer"):
        lines = self.repo.read(self.head_sha, path).splitlines()[:line]
        hunk = "\n".join([f"@@ -0,0 +1,{len(lines)} @@", *(f"+{text}" for text in lines)])
        self.threads.append(Thread(f"Thread_{self.github.next_id()}", path, line, hunk, []))
        self.reply(self.threads[-1], body, by=by)
        return self.threads[-1]

    @locked
    def reply(self, thread, body, *, by="maintainer"):
        thread.comments.append(Comment(self.github.next_id(), by, body, self.touch()))
        return thread.comments[-1]

    @locked
    def merge(self, method="merge", *, by=VIEWER):
        """The base's new head, or None on a conflict."""
        sha = self.repo.git.merge(self.base, self.base_sha, self.head_sha, method, f"{self.title} (#{self.number})")
        if sha:
            self.merged_at = self.touch()
            self.merged_by = by
            self.state = "closed"
            for issue in self.repo.issues if self.base == self.repo.default_branch else ():
                if f"Fixes #{issue.number}" in (self.body or "").splitlines():
                    issue.close()
            self.repo.branches_moved()
        return sha


@dataclass
class Checks:
    runs: list = field(default_factory=list)
    statuses: list = field(default_factory=list)

    @property
    def rollup(self):
        states = {run["conclusion"] for run in self.runs} | {status["state"] for status in self.statuses}
        if states & {"failure", "error", "timed_out", "cancelled", "action_required"}:
            return "FAILURE"
        return "PENDING" if states & {None, "pending"} else "SUCCESS" if states else None


@dataclass(eq=False)
class Job:
    """Of GitHub Actions. Each has a workflow run to itself, which is also its check suite."""

    id: int
    run_id: int
    sha: str
    check_run: dict
    step: str | None  # None if it never got a runner
    started_at: str
    log: str | None  # None once it has expired
    workflow: str
    event: str
    attempt: int = 1


@dataclass
class Ruleset:
    id: int
    branches: str  # a glob
    rules: list  # as GitHub lists them
    bypass: str  # what the viewer may do


class Repo:
    def __init__(self, github, name, path, default_branch, private):
        self.github = github
        self.lock = github.lock
        self.id = github.next_id()
        self.name = name
        self.default_branch = default_branch
        self.private = private
        self.former_names = []
        self.git = BareRepository(path, default_branch)
        self.permissions = dict(PERMISSIONS)
        self.allows_drafts = True
        self.shows_checks = True  # a fine-grained token is refused them
        self.shows_actions = True  # and these two, unless it was granted them
        self.shows_statuses = True
        self.may_rerun = True
        self.may_post_statuses = True
        self.needs_saml = False  # which the token is not authorised for
        self.archived = False
        self.rulesets = []  # None where the plan has none
        self.signed_branches = set()  # by a classic branch protection
        self.conversations = []
        self.checks = {}
        self.jobs = []
        self.created_at = github.stamp()
        self.pushed_at = None

    @property
    def url(self):
        return f"{self.github.url}/{self.name}"

    @property
    def owner(self):
        return self.name.partition("/")[0]

    @property
    def branches(self):
        """Each name, with its head."""
        return self.git.branches()

    @property
    def issues(self):
        return [issue for issue in self.conversations if isinstance(issue, Issue)]

    @property
    def pulls(self):
        return [pull for pull in self.conversations if isinstance(pull, Pull)]

    def read(self, revision, path):
        return self.git.run("show", f"{revision}:{path}")

    @locked
    def commit(self, files, *, branch=None, message="Change files"):
        """A person's push. A new branch starts from the default one. A file set to None is deleted."""
        branch = branch or self.default_branch
        branches = self.branches
        sha = self.git.commit(branch, files, message, branches.get(branch) or branches.get(self.default_branch))
        self.branches_moved()
        return sha

    def branches_moved(self):
        self.pushed_at = self.github.stamp()
        for repo in self.github.repos:
            for pull in repo.pulls:
                if self in (repo, pull.head_repo):
                    pull.follow_branches()

    @locked
    def add_issue(self, title="Fix the form", body=None, *, author="visitor", labelled_by="maintainer"):
        issue = Issue(self, title, body, author)
        if labelled_by:
            issue.label(by=labelled_by)
        return issue

    @locked
    def add_pull(self, head, *, title="A change", body=None, base=None, draft=False, author=VIEWER, fork=None):
        return Pull(self, title, body, author, head, base or self.default_branch, draft, fork or self)

    @locked
    def add_ruleset(self, *rules, branches="*", bypass="never"):
        """Each rule is its type, or the whole of it."""
        rules = [{"type": rule} if isinstance(rule, str) else rule for rule in rules]
        self.rulesets.append(Ruleset(self.github.next_id(), branches, rules, bypass))

    def protect(self, *, checks=(), strict=False, approvals=None, bypass="never"):
        """Require these checks and so many approvals on the default branch. `merge_rules` says what follows."""
        rules = merge_rules.protection(checks, strict, approvals)
        self.add_ruleset(*rules, branches=self.default_branch, bypass=bypass)

    @locked
    def add_check_run(self, sha, name, conclusion=None, *, summary=None, suite=OTHER_APP, app=OTHER_APP):
        """It replaces one of the same name only within its check suite. GitHub lists the newest first."""
        run = {"id": self.github.next_id(), "name": name, "html_url": f"{self.url}/runs/{name}"}
        run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        run |= {"check_suite": {"id": suite}, "app": {"id": app}}
        run |= {"output": {"title": None, "summary": summary, "text": None}}
        checks = self.checks.setdefault(sha, Checks())
        others = [other for other in checks.runs if (other["name"], other["check_suite"]["id"]) != (name, suite)]
        checks.runs = [run, *others]
        return run

    @locked
    def add_job(self, sha, name, conclusion=None, *, step="Run the tests", output="", workflow="CI", event="push"):
        """A new run of its workflow. `output` is what its second step printed."""
        run_id = self.github.next_id()
        check_run = self.add_check_run(sha, name, suite=run_id, app=ACTIONS_APP)
        job = Job(self.github.next_id(), run_id, sha, check_run, step, self.github.stamp(), "", workflow, event)
        self.jobs.append(job)
        self.end_job(job, conclusion, output=output)
        return job

    @locked
    def end_job(self, job, conclusion, *, output=""):
        ending = ["##[error]Process completed with exit code 1."] if conclusion == "failure" else []
        lines = ["##[group]Run actions/checkout@v4", "##[endgroup]", "Fetching the repository"]
        lines += ["##[group]Run make test", "##[endgroup]", *output.splitlines(), *ending, "Post job cleanup."]
        job.log = "\ufeff" + "".join(f"{job.started_at[:-1]}.1234567Z {line}\r\n" for line in lines)
        job.check_run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}

    @locked
    def rerun_job(self, job):
        """Another attempt of its workflow run, in which the job and its check run have new ids."""
        job.attempt += 1
        job.id = self.github.next_id()
        job.check_run = self.add_check_run(job.sha, job.check_run["name"], suite=job.run_id, app=ACTIONS_APP)

    @locked
    def add_status(self, sha, context, state, *, description=None, url=None):
        checks = self.checks.setdefault(sha, Checks())
        checks.statuses = [other for other in checks.statuses if other["context"] != context]
        checks.statuses.append({"context": context, "state": state, "target_url": url, "description": description})

    @locked
    def rename(self, name):
        self.former_names.append(self.name)
        self.name = name
