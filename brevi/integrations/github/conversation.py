"""What is said on issues and pull requests: comments, review threads, and the feedback that they amount to."""

from collections.abc import Collection
from contextlib import suppress

from brevi.integrations.forges.feedback import Feedback, OpenThread, Remark, Role, select_feedback
from brevi.integrations.forges.interface import Pull
from brevi.integrations.forges.text import fit_body, is_own, marker, visible
from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.queries import ActorNode, NodePage
from brevi.integrations.github.rest import RestComment, RestReview, RestReviewComment, Time
from brevi.integrations.http import RefusedError, TryLaterError
from brevi.protocol.base import Shape

MAX_THREAD_PAGES = 40
HUNK_LINES = 12  # a hunk ends at the line that the comment is about


class ThreadCommentNode(Shape):
    """One comment of a review thread."""

    full_database_id: int
    body: str
    created_at: Time
    is_minimized: bool
    state: str
    diff_hunk: str
    author: ActorNode | None = None


class ThreadNode(Shape):
    """A review thread, which only the GraphQL API has."""

    id: str
    path: str
    line: int | None = None
    is_outdated: bool
    is_resolved: bool
    comments: NodePage[ThreadCommentNode]

    @property
    def submitted(self) -> list[ThreadCommentNode]:
        """Its comments, without those of the review that the connected user is still writing."""
        return [comment for comment in self.comments.items if comment.state != "PENDING"]


class _PullThreadsNode(Shape):
    """A pull request, with one page of its threads."""

    review_threads: NodePage[ThreadNode]


async def read_threads(api: GithubApi, pull_node_id: str) -> list[ThreadNode]:
    threads: list[ThreadNode] = []
    cursor = None
    for _ in range(MAX_THREAD_PAGES):
        page = (await api.graphql(_PullThreadsNode, queries.THREADS, id=pull_node_id, after=cursor)).review_threads
        threads += [thread for thread in page.items if thread.submitted]
        if not page.page_info.has_next_page:
            break
        cursor = page.page_info.end_cursor
    return threads


async def list_comments(api: GithubApi, remote: str, number: int) -> list[RestComment]:
    return await api.get_all(list[RestComment], f"{repo_path(remote)}/issues/{number}/comments")


async def add_comment(api: GithubApi, remote: str, number: int, body: str) -> int:
    return (await api.write(RestComment, "POST", f"{repo_path(remote)}/issues/{number}/comments", body=body)).id


async def set_comment(api: GithubApi, remote: str, number: int, key: str, text: str) -> int:
    """Create or edit the one comment marked with `key`. GitHub takes no client id, so this looks first."""
    body = fit_body(marker(key) + text)
    async with api.look_then_write:
        existing = await _find_marked(api, remote, await list_comments(api, remote, number), key)
        if existing and (existing.body == body or await _edit_if_allowed(api, remote, existing, body)):
            return existing.id
        return await add_comment(api, remote, number, body)


async def add_reply(api: GithubApi, remote: str, number: int, first_comment_id: int, body: str) -> None:
    path = f"{repo_path(remote)}/pulls/{number}/comments/{first_comment_id}/replies"
    await api.write(RestReviewComment, "POST", path, body=body)


async def reply_once(api: GithubApi, remote: str, number: int, first_comment_id: int, key: str, text: str) -> None:
    """Reply on a review thread, unless the pull request has a reply marked with `key`."""
    async with api.look_then_write:
        comments = await api.get_all(list[RestComment], f"{repo_path(remote)}/pulls/{number}/comments")
        if await _find_marked(api, remote, comments, key) is None:
            try:
                await add_reply(api, remote, number, first_comment_id, fit_body(marker(key) + text))
            except RefusedError as error:
                # A reply is a review of its own, and an account can have only one under way.
                if "pending review" not in error.vendor_message:
                    raise
                waiting = f"A reply on {remote}#{number} waits until your pending review there is submitted or deleted."
                raise TryLaterError(waiting) from None


async def gather_feedback(api: GithubApi, pull: Pull, answered: Collection[str], bots: Collection[str]) -> Feedback:
    """Read a pull request's reviews, comments and threads. GitHub numbers each kind apart, so ids get a prefix."""
    remote = pull.remote
    all_reviews = await api.get_all(list[RestReview], f"{repo_path(remote)}/pulls/{pull.number}/reviews")
    reviews = [
        await _remark(api, remote, f"review-{each.id}", each.author, each.body, each.submitted_at or "", each.state)
        for each in all_reviews
        if each.body and each.state not in ("PENDING", "DISMISSED")
    ]
    comments = [
        await _remark(api, remote, f"comment-{each.id}", each.author, each.body, each.created_at)
        for each in await list_comments(api, remote, pull.number)
    ]
    all_threads = await read_threads(api, pull.forge_id) if all_reviews else []  # each thread is part of a review
    threads = [await _open_thread(api, remote, thread) for thread in all_threads if not thread.is_resolved]
    return select_feedback(threads, reviews, comments, answered=answered, bots=bots)


async def _open_thread(api: GithubApi, remote: str, thread: ThreadNode) -> OpenThread:
    """An unresolved thread, without the comments that are hidden."""
    remarks = [
        await _remark(api, remote, f"thread-{each.full_database_id}", each.author.account, each.body, each.created_at)
        for each in thread.submitted
        if each.author and not each.is_minimized
    ]
    first = thread.submitted[0]
    hunk = "\n".join(first.diff_hunk.splitlines()[-HUNK_LINES:])
    return OpenThread(thread.id, first.full_database_id, thread.path, thread.line, thread.is_outdated, hunk, remarks)


async def _remark(
    api: GithubApi, remote: str, remark_id: str, author: str, body: str, created_at: str, state: str | None = None
) -> Remark:
    verdict = state.lower().replace("_", " ") if state else None
    role = await _role_of(api, remote, author)
    return Remark(remark_id, author, visible(body), verdict, is_own(body), role=role, created_at=created_at)


async def _role_of(api: GithubApi, remote: str, login: str) -> Role:
    if login.endswith("[bot]"):
        # What brevi's own App says without a marker, the operator has typed into the dashboard.
        return "writer" if await api.is_own_bot(login) else "bot"
    return "writer" if await api.can_write(remote, login) else "stranger"


async def _find_marked(api: GithubApi, remote: str, comments: list[RestComment], key: str) -> RestComment | None:
    """The comment that brevi wrote under this key: as the connected account, or else as another with write access.

    Anyone can copy a marker, so nobody else's comment counts.
    """
    start = marker(key).rstrip()
    marked = [comment for comment in comments if comment.body.startswith(start)]
    if not marked:
        return None
    login = (await api.viewer()).login
    if own := next((comment for comment in marked if comment.author == login), None):
        return own
    with suppress(RefusedError):  # a token that cannot push may not ask who can
        for comment in marked:
            if await api.can_write(remote, comment.person):
                return comment
    return None


async def _edit_if_allowed(api: GithubApi, remote: str, comment: RestComment, body: str) -> bool:
    """Edit a comment. False if it is a former account's, which only an account with write access may edit."""
    try:
        await api.write(RestComment, "PATCH", f"{repo_path(remote)}/issues/comments/{comment.id}", body=body)
    except RefusedError:
        if comment.author == (await api.viewer()).login:
            raise
        return False
    return True
