"""What the GitLab double holds, and what people do there. The calls that the other forges' doubles have are alike."""

import re
import secrets
from dataclasses import dataclass, field

from tests.doubles.github.git import BareRepository

TOUCH_SECONDS = 60  # a note moves `updated_at` only if that is older
DRAFT = re.compile(r"\[draft\]|\(draft\)|draft:", re.IGNORECASE)
VERDICTS = {"APPROVED": "approved this merge request", "CHANGES_REQUESTED": "requested changes"}


@dataclass
class Note:
    id: int
    body: str
    by: str
    at: float
    system: bool = False
    internal: bool = False
    imported: bool = False
    is_hidden: bool = False  # it names something that the viewer may not see


@dataclass
class Discussion:
    comments: list
    is_thread: bool = False
    position: dict | None = None
    resolved: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(20))


@dataclass
class Job:
    id: int
    name: str
    status: str
    kind: str = "job"  # or bridge, or external
    allow_failure: bool = False
    failure_reason: str | None = None
    log: bytes = b""
    retried: bool = False
    downstream: object = None
    description: str | None = None
    target_url: str | None = None


class Pipeline:
    def __init__(self, project, sha, ref, source, source_sha=None):
        self.id = project.double.next_id()
        self.project = project
        self.sha = sha
        self.ref = ref
        self.source = source
        self.source_sha = source_sha  # the head that `sha` merges, for merged results
        self.yaml_errors = None
        self.jobs = []

    @property
    def latest(self):
        return [job for job in self.jobs if not job.retried]

    @property
    def status(self):
        """A failure shows only once nothing runs or waits."""
        statuses = {job.status for job in self.latest if not job.allow_failure}
        found = [each for each in ("running", "pending", "manual", "canceled", "failed") if each in statuses]
        return "failed" if self.yaml_errors else next(iter(found), "success")

    def add(self, name, status, **fields):
        """A job. It takes the place of an earlier one of its name."""
        for job in self.jobs:
            job.retried = job.retried or job.name == name
        if status == "failed" and "kind" not in fields:
            fields.setdefault("failure_reason", "script_failure")
        self.jobs.append(Job(self.project.double.next_id(), name, status, **fields))
        return self.jobs[-1]

    def trigger(self, name, status, *, project=None):
        """A job that starts a child pipeline, or one of another project. Returns that pipeline."""
        source = "pipeline" if project else "parent_pipeline"
        child = (project or self.project).add_pipeline(self.sha, self.ref, source)
        self.add(name, status, kind="bridge", downstream=child)
        return child


class Project:
    default_branch = "main"
    visibility = "private"
    archived = False
    merge_method = "merge"
    squash_option = "default_off"
    pipelines_must_succeed = False
    merge_level = 30  # the lowest that may merge
    push_rule = None

    def __init__(self, double, path, folder):
        self.double = double
        self.id = double.next_id()
        self.path = path
        self.former_paths = []
        self.git = BareRepository(folder, self.default_branch)
        self.branches = {}
        self.issues = []
        self.pulls = []
        self.pipelines = []
        self.uploads = {}
        self.protected = {}  # who may push, by the rule's name

    @property
    def url(self):
        return f"{self.double.url}/{self.path}"

    def level_of(self, name):
        """The highest that the project or a group above it gives."""
        above = [levels for path, levels in self.double.members.items() if f"{self.path}/".startswith(f"{path}/")]
        return max([0, *(levels.get(name, 0) for levels in above)])

    def commit(self, files, *, branch=default_branch):
        with self.double.lock:
            parent = self.branches.get(branch) or self.branches.get(self.default_branch)
            sha = self.git.commit(branch, files, "Change it", parent)
            self.see_branches()
        return sha

    def see_branches(self):
        """Take in a push. Conflicts are not looked for until someone asks. Returns whether anything moved."""
        before = self.branches
        self.branches = self.git.branches()
        moved = {name for name, sha in self.branches.items() if before.get(name) != sha}
        for pull in self.pulls:
            if pull.state == "opened" and moved & {pull.source_branch, pull.target_branch}:
                pull.refresh()
        return bool(moved)

    def read(self, ref, path):
        return self.git.run("show", f"{ref}:{path}")

    def upload(self, name, data):
        """Returns the link that GitLab puts in a text."""
        secret = secrets.token_hex(16)
        self.uploads[secret, name] = data
        return f"/uploads/{secret}/{name}"

    def add_issue(self, title, description=None, *, by="maintainer", labelled_by="maintainer"):
        with self.double.lock:
            self.issues.append(Issue(self, len(self.issues) + 1, title, description, by))
            if labelled_by:
                self.issues[-1].label(by=labelled_by)
        return self.issues[-1]

    def add_pull(self, branch, title="Fix", description=None, *, by="maintainer", target="main", source=None):
        self.pulls.append(MergeRequest(self, len(self.pulls) + 1, title, description, by))
        self.pulls[-1].open_from(source or self, branch, target)
        return self.pulls[-1]

    def add_pipeline(self, sha, ref="main", source="push", **fields):
        self.pipelines.append(Pipeline(self, sha, ref, source, **fields))
        return self.pipelines[-1]

    def add_status(self, sha, context, state, *, description=None, ref=None, pipeline_id=None, target_url=None):
        """A status from outside. It joins the newest pipeline that matches, or gets one of its own."""
        matching = [
            each
            for each in self.pipelines
            if each.sha == sha and ref in (None, each.ref) and pipeline_id in (None, each.id)
        ]
        ref = ref or next((name for name, head in self.branches.items() if head == sha), "main")
        pipeline = matching[-1] if matching else self.add_pipeline(sha, ref, "external")
        state = "failed" if state == "failure" else state
        return pipeline.add(context, state, kind="external", description=description, target_url=target_url)


class Noteable:
    """What issues and merge requests share."""

    state = "opened"

    def __init__(self, project, iid, title, description, by):
        self.project = project
        self.double = project.double
        self.id = self.double.next_id()
        self.iid = iid
        self.title = title
        self.description = description
        self.by = by
        self.created_at = self.updated_at = self.double.now()
        self.discussions = []

    @property
    def notes(self):
        return sorted((note for each in self.discussions for note in each.comments), key=lambda note: note.id)

    @property
    def comments(self):
        """Those that are on no thread."""
        return [each.comments[0] for each in self.discussions if not (each.is_thread or each.comments[0].system)]

    @property
    def notes_count(self):
        return sum(not note.system for note in self.notes)

    def comment(self, body, *, by="maintainer", **marks):
        self.discussions.append(Discussion([self._note(body, by, **marks)]))
        return self.discussions[-1].comments[0]

    def reply(self, discussion, body, *, by="maintainer"):
        discussion.is_thread = True
        discussion.comments.append(self._note(body, by))
        return discussion.comments[-1]

    def close(self):
        self.state = "closed"
        self.updated_at = self.double.now()

    def touch(self):
        if self.double.now() - self.updated_at > TOUCH_SECONDS:
            self.updated_at = self.double.now()

    def _note(self, body, by, **marks):
        self.touch()
        return Note(self.double.next_id(), body, by, self.double.now(), **marks)


class Issue(Noteable):
    confidential = False
    last_edit = None  # of the description: when, and by whom

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.labels = []
        self.label_events = []
        self.links = []

    def label(self, name="brevi", *, by="maintainer"):
        """Add the label, after removing it if it is there."""
        for action in ["remove", "add"] if name in self.labels else ["add"]:
            self.label_events.append((self.double.next_id(), action, name, by, self.double.now()))
        self.labels = sorted({*self.labels, name})
        self.touch()

    def edit(self, *, by="maintainer", title=None, description=None, hidden=False):
        """With `hidden`, the line of history that it leaves is one that the viewer may not see."""
        if title:
            self.comment(f'<p>changed title from <code class="idiff">{self.title}</code></p>', by=by, system=True)
            self.title = title
        if description:
            ticks = "[x]" in description and "[ ]" in (self.description or "")
            said = "marked the checklist item **it** as completed" if ticks else "changed the description"
            self.comment(said, by=by, system=True, is_hidden=hidden)
            self.description = description
            self.last_edit = (self.double.now(), by)
        self.updated_at = self.double.now()

    def link(self, other, kind):
        assert self.double.is_premium or kind == "relates_to"
        self.links.append((other, kind))
        words = {"is_blocked_by": "blocked by", "blocks": "blocking", "relates_to": "related to"}[kind]
        self.comment(f"marked this issue as {words} #{other.iid}", system=True)


class MergeRequest(Noteable):
    merged_at = None
    merged_by = None
    merge_status = "unchecked"
    obstacle = None  # a `detailed_merge_status` that a rule of the project causes
    squashed = False

    def open_from(self, source, branch, target):
        self.source = source
        self.source_branch = branch
        self.target_branch = target
        self.sha = source.branches[branch]
        self.reviewers = []
        self.review_states = {}
        self.approvers = []

    @property
    def draft(self):
        return bool(DRAFT.match(self.title))

    @property
    def reviews(self):
        """A review's words are a comment like any other."""
        return self.comments

    @property
    def head_pipeline(self):
        """The newest for its head. So a pipeline that an outside status has made can displace the real one."""
        every = sorted({*self.project.pipelines, *(self.source or self.project).pipelines}, key=lambda each: each.id)
        ours = [each for each in every if self.sha in (each.sha, each.source_sha) and each.source != "parent_pipeline"]
        return ours[-1] if ours else None

    @property
    def detailed_merge_status(self):
        """Only the first obstacle shows."""
        if self.state != "opened":
            return "not_open"
        if self.draft:
            return "draft_status"
        by_conflicts = {"can_be_merged": "mergeable", "cannot_be_merged": "conflict"}
        status = self.obstacle or by_conflicts.get(self.merge_status, "checking")
        return self._unmet_rule() or status if status == "mergeable" else status

    def _unmet_rule(self):
        """Both the fast-forward and the semi-linear method need all of the target. The pipeline is judged last."""
        project = self.project
        if project.merge_method != "merge" and not project.git.is_ancestor(self.target_branch, self.sha):
            return "need_rebase"
        status = self.head_pipeline and self.head_pipeline.status
        if not project.pipelines_must_succeed or status == "success":
            return None
        return "ci_still_running" if status in ("running", "pending") else "ci_must_pass"

    def refresh(self):
        sha = self.source.branches[self.source_branch]
        if sha != self.sha:
            self.comment(f"added 1 commit\n\n<ul><li>{sha[:8]}</li></ul>", system=True)
            self.updated_at = self.double.now()
        self.sha = sha
        self.merge_status = "cannot_be_merged_recheck" if "cannot" in self.merge_status else "unchecked"

    def check_conflicts(self):
        if self.state == "opened" and self.merge_status in ("unchecked", "cannot_be_merged_recheck"):
            base = self.project.branches[self.target_branch]
            is_clean = self.source is not self.project or self.project.git.merged_tree(base, self.sha)
            self.merge_status = "can_be_merged" if is_clean else "cannot_be_merged"

    def start_thread(self, path, body, *, by="maintainer"):
        """With no `path`, it is on the overview."""
        position = path and {"head_sha": self.sha, "old_path": path, "new_path": path, "new_line": 1}
        self.discussions.append(Discussion([self._note(body, by)], True, position))
        return self.discussions[-1]

    def review(self, body, *, state="CHANGES_REQUESTED", by="maintainer"):
        if body:
            self.comment(body, by=by)
        self.comment(VERDICTS[state], by=by, system=True)
        if state == "CHANGES_REQUESTED" and by not in self.reviewers:  # only a reviewer can
            self.reviewers.append(by)
        self.review_states[by] = "APPROVED" if state == "APPROVED" else "REQUESTED_CHANGES"

    def merge(self, *, squash=False):
        with self.double.lock:
            base = self.project.branches[self.target_branch]
            git = self.project.git
            if self.project.merge_method == "ff" and not squash:
                git.run("update-ref", f"refs/heads/{self.target_branch}", self.sha)
            else:
                assert git.merge(self.target_branch, base, self.sha, "squash" if squash else "merge", "Merge")
            self.state = "merged"
            self.squashed = squash
            self.merged_by = "maintainer"
            self.merged_at = self.updated_at = self.double.now()
            self.project.see_branches()
            for iid in re.findall(r"Fixes #(\d+)", self.description or ""):
                self.project.issues[int(iid) - 1].close()
