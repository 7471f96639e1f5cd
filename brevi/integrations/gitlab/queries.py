"""brevi's GraphQL documents, and the shapes of their answers. They use nothing that only a paid tier has."""

from typing import Generic, TypeVar

from brevi.integrations.forges.server_time import Time
from brevi.integrations.gitlab.shapes import Flag, Text, User
from brevi.protocol.base import Shape

T = TypeVar("T")

POLL = """query Poll($project: ID!, $iids: [String!]) {
  projects(ids: [$project]) { nodes { fullPath mergeRequests(iids: $iids, first: 100) { nodes {
    iid state draft diffHeadSha targetBranch mergeStatusEnum createdAt updatedAt mergedAt userNotesCount
    headPipeline { status } mergeUser { username }
    reviewers(first: 20) { nodes { username mergeRequestInteraction { reviewState } } }
  } } } }
}"""

# A `headPipeline` is never one of an earlier head, as REST's may be.
PIPELINES = """query Pipelines($project: ID!, $iids: [String!]) {
  projects(ids: [$project]) { nodes { fullPath mergeRequests(iids: $iids, first: 100) { nodes {
    iid diffHeadSha
    headPipeline {
      id status project { id }
      jobs(statuses: [FAILED], retried: false, first: 100) { nodes { name allowFailure } }
    }
  } } } }
}"""

LAST_EDIT = """query LastEdit($project: ID!, $iid: String!) {
  project(fullPath: $project) { workItems(iid: $iid, first: 1) { nodes {
    widgets { ... on WorkItemWidgetDescription { lastEditedAt lastEditedBy { id username } } }
  } } }
}"""

REQUEST_CHANGES = """mutation RequestChanges($project: ID!, $iid: String!) {
  outcome: mergeRequestRequestChanges(input: { projectPath: $project, iid: $iid }) { errors }
}"""


def project_gid(project_id: int) -> str:
    return f"gid://gitlab/Project/{project_id}"


class Nodes(Shape, Generic[T]):
    """A page of a list. An item that the account may not see is null."""

    nodes: list[T | None] | None = None

    @property
    def seen(self) -> list[T]:
        return [node for node in self.nodes or () if node is not None]


class Node(Shape):
    """Anything with a global id, such as gid://gitlab/Project/7."""

    id: str = ""

    @property
    def number(self) -> int:
        """Its id in the REST API."""
        return int(self.id.rpartition("/")[2])


class FailedJob(Shape):
    """A job, or a status from outside, whose last run has failed."""

    name: Text = ""
    allow_failure: Flag = False


class HeadPipeline(Node):
    """The pipeline by which GitLab judges a merge request."""

    status: str
    project: Node | None = None  # a fork's merge request may have its pipeline there
    jobs: Nodes[FailedJob] | None = None


class Head(Shape):
    """A merge request, as PIPELINES asks for it."""

    iid: int
    diff_head_sha: Text = ""
    head_pipeline: HeadPipeline | None = None


class Interaction(Shape):
    """How far a reviewer is with a merge request."""

    review_state: Text = ""


class Reviewer(Shape):
    """Someone who is asked to review a merge request."""

    username: str
    merge_request_interaction: Interaction | None = None


class Polled(Head):
    """A merge request, as POLL asks for it."""

    state: str
    draft: bool
    target_branch: str
    merge_status_enum: Text = ""
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    merge_user: User | None = None
    user_notes_count: int | None = None
    reviewers: Nodes[Reviewer] | None = None

    @property
    def objectors(self) -> frozenset[str]:
        """The reviewers who ask for changes."""
        reviewers = self.reviewers.seen if self.reviewers else []
        states = {each.username: (each.merge_request_interaction or Interaction()).review_state for each in reviewers}
        return frozenset(name for name, state in states.items() if state == "REQUESTED_CHANGES")


class ProjectNode(Shape, Generic[T]):
    """A project, with the merge requests that were asked for."""

    full_path: str
    merge_requests: Nodes[T] | None = None


class Projects(Shape, Generic[T]):
    """The answer to POLL or to PIPELINES."""

    projects: Nodes[ProjectNode[T]]

    @property
    def merge_requests(self) -> list[T]:
        return [each for project in self.projects.seen for each in (project.merge_requests or Nodes[T]()).seen]


class Editor(Node):
    """The account that last edited a description."""

    username: str


class Widget(Shape):
    """A part of an issue. Only its description has these fields, and only once it was edited."""

    last_edited_at: Time | None = None
    last_edited_by: Editor | None = None


class WorkItem(Shape):
    """An issue, as LAST_EDIT asks for it."""

    widgets: list[Widget] | None = None


class WorkItems(Shape):
    """A project, as LAST_EDIT asks for it."""

    work_items: Nodes[WorkItem] | None = None


class LastEdit(Shape):
    """The answer to LAST_EDIT."""

    project: WorkItems | None = None


class Outcome(Shape):
    """Why a mutation did nothing, if so."""

    errors: list[str]


class Mutated(Shape):
    """The answer to REQUEST_CHANGES."""

    outcome: Outcome
