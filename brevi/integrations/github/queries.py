"""Every GraphQL document that brevi sends to GitHub, and the parts that their answers share."""

from typing import Generic, TypeVar

from pydantic import Field

from brevi.protocol.base import Shape

T = TypeVar("T")

ISSUE_HISTORIES = """query IssueHistories($ids: [ID!]!) {
  nodes(ids: $ids) {
    ... on Issue {
      id title body createdAt lastEditedAt
      userContentEdits(first: 50) { totalCount nodes { editedAt deletedAt diff } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          ... on LabeledEvent { id createdAt label { name }
            actor { login kind: __typename ... on User { databaseId isViewer } }
          }
          ... on RenamedTitleEvent { id createdAt previousTitle }
        }
      }
      comments(last: 100) { nodes { fullDatabaseId body createdAt isMinimized author { login kind: __typename } } }
    }
  }
}"""

THREADS = """query Threads($id: ID!, $after: String) {
  node(id: $id) {
    ... on PullRequest {
      reviewThreads(first: 50, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id path line isOutdated isResolved
          comments(first: 100) {
            nodes { fullDatabaseId body createdAt isMinimized state diffHunk author { login kind: __typename } }
          }
        }
      }
    }
  }
}"""

# An answer named `partial` may have holes: one pull request that is gone must not hide the others.
POLL = """query PollPulls($ids: [ID!]!, $proof: String!) {
  partial: nodes(ids: $ids) {
    ... on PullRequest {
      id url closed isDraft createdAt updatedAt mergedAt mergeable headRefOid
      mergedBy { login kind: __typename }
      headRef {
        target { oid ... on Commit { statusCheckRollup { state } status { context(name: $proof) { state } } } }
      }
      baseRef { target { oid } }
      comments(last: 1) { totalCount }
      reviews(last: 1) { totalCount }
      latestOpinionatedReviews(last: 20, writersOnly: true) { nodes { state commit { oid } } }
    }
  }
}"""

CHECK_COUNTS = """query CheckCounts($ids: [ID!]!) {
  partial: nodes(ids: $ids) {
    ... on PullRequest {
      statusCheckRollup {
        state
        contexts(last: 1) { checkRunCountsByState { state count } statusContextCountsByState { state count } }
      }
    }
  }
}"""

PROTECTION = """query Protection($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures } } }
}"""

READY = """mutation Ready($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { id } }
}"""

DRAFT = """mutation Draft($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { id } }
}"""

RESOLVE = "mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"

UNRESOLVE = "mutation Unresolve($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class NodePageInfo(Shape):
    """Whether a list goes on, and from where."""

    has_next_page: bool = False
    end_cursor: str | None = None


class NodePage(Shape, Generic[T]):
    """One page of a GraphQL list."""

    nodes: list[T | None] | None = None
    total_count: int = 0
    page_info: NodePageInfo = Field(default_factory=NodePageInfo)

    @property
    def items(self) -> list[T]:
        return [node for node in self.nodes or () if node is not None]


class ActorNode(Shape):
    """A person or a bot."""

    login: str
    kind: str
    database_id: int | None = None  # these two are asked only of whoever added a label
    is_viewer: bool = False

    @property
    def person(self) -> str | None:
        """Its login, unless it is a bot. Here a bot's login lacks its `[bot]`, and so may be some person's too."""
        return self.login if self.kind == "User" else None

    @property
    def account(self) -> str:
        """Its login as REST spells it, which no other account has."""
        return f"{self.login}[bot]" if self.kind == "Bot" else self.login
