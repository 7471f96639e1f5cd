"""A pull request's review threads, which only the GraphQL API has."""

from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.queries import Actor, Connection
from brevi.integrations.github.rest import Time
from brevi.protocol.base import Shape

MAX_PAGES = 40


class ThreadComment(Shape):
    full_database_id: int
    body: str
    created_at: Time
    is_minimized: bool
    state: str
    diff_hunk: str
    author: Actor | None = None


class Thread(Shape):
    id: str
    path: str
    line: int | None = None
    is_outdated: bool
    is_resolved: bool
    comments: Connection[ThreadComment]

    @property
    def submitted(self) -> list[ThreadComment]:
        """The connected user also sees the review that they are still writing."""
        return [comment for comment in self.comments.items if comment.state != "PENDING"]


class _PullThreads(Shape):
    review_threads: Connection[Thread]


async def read_threads(api: GithubApi, pull_node_id: str) -> list[Thread]:
    threads: list[Thread] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = (await api.graphql(_PullThreads, queries.THREADS, id=pull_node_id, after=cursor)).review_threads
        threads += [thread for thread in page.items if thread.submitted]
        if not page.page_info.has_next_page:
            break
        cursor = page.page_info.end_cursor
    return threads
