"""What is said on issues and pull requests: comments, reviews, and the threads that their comments make."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from brevi.integrations.forges.feedback import Feedback, OpenThread, Remark, Role, select_feedback
from brevi.integrations.forges.text import fit_body, is_own, marker, visible
from brevi.integrations.gitea.access import Writers
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.shapes import ACTIONS_USER_ID, Comment, Many, Review, ReviewComment, User
from brevi.integrations.http import RefusedError, TryLaterError
from brevi.protocol.work.runs import Objection
from brevi.rules.pulls.troubles import objection_among

C = TypeVar("C", bound=Comment)

HUNK_LINES = 12  # a hunk ends at the line that the comment is about
# A submitted review's state, in the words of the seam. Any other is pending, or only asks for a review.
VERDICTS = {"APPROVED": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


@dataclass
class Thread:
    """The comments on one line. Gitea's API has no threads, so `Conversations.threads` puts them together."""

    review: Review  # the one that it began in
    comments: list[ReviewComment] = field(default_factory=list)

    @property
    def first(self) -> ReviewComment:
        return self.comments[0]

    @property
    def is_resolved(self) -> bool:
        return any(comment.resolver for comment in self.comments)


class Conversations:
    """Reads and writes what people say, on any issue or pull request of one server."""

    def __init__(self, api: GiteaApi, writers: Writers) -> None:
        self._api = api
        self._writers = writers

    async def comments(self, repo: str, number: int) -> list[Comment]:
        return await self._api.get(Many[Comment], f"/repos/{repo}/issues/{number}/comments")  # it has no pages

    async def reviews(self, repo: str, number: int) -> list[Review]:
        """Gitea also calls a review dismissed once its author gives another verdict. Its words still stand then."""
        reviews = await self._api.get_all(list[Review], f"/repos/{repo}/pulls/{number}/reviews")
        verdicts = [review for review in reviews if review.state in ("APPROVED", "REQUEST_CHANGES")]
        newest = {review.author.id: review for review in verdicts}
        for review in verdicts:
            review.dismissed = review.dismissed and review is newest[review.author.id]
        return reviews

    async def objection(self, repo: str, number: int, head_sha: str) -> Objection | None:
        """What the last verdicts of people with write access come to."""
        reviews = await self.reviews(repo, number)
        newest = {each.author.id: each for each in reviews if each.state in ("APPROVED", "REQUEST_CHANGES")}
        standing = [each for each in newest.values() if each.state == "REQUEST_CHANGES" and not each.dismissed]
        of_writers = [each for each in standing if await self._writers.has(repo, each.author)]
        return objection_among(each.commit_id == head_sha for each in of_writers)

    async def threads(self, repo: str, number: int, reviews: Sequence[Review]) -> list[Thread]:
        """A reply in the browser joins the review that it answers, and one through the API is a review of its own.

        So a later review's comment on the same line goes on with the thread, unless that was resolved.
        """
        found: list[tuple[ReviewComment, Review]] = []
        for review in reviews:
            if review.comments_count and review.state in VERDICTS:
                path = f"/repos/{repo}/pulls/{number}/reviews/{review.id}/comments"
                found += [(comment, review) for comment in await self._api.get(Many[ReviewComment], path)]
        threads: list[Thread] = []
        newest_at: dict[object, Thread] = {}
        of_review: dict[object, Thread] = {}
        for comment, review in sorted(found, key=lambda pair: pair[0].id):
            place = (comment.path, comment.position, comment.original_position)
            if (review.id, place) not in of_review:
                earlier = newest_at.get(place)
                if earlier is None or (earlier.is_resolved and not is_own(comment.body)):
                    threads.append(Thread(review))
                    newest_at[place] = threads[-1]
                of_review[review.id, place] = newest_at[place]
            of_review[review.id, place].comments.append(comment)
        return threads

    async def add_comment(self, repo: str, number: int, body: str) -> int:
        return (await self._api.write(Comment, "POST", f"/repos/{repo}/issues/{number}/comments", body=body)).id

    async def set_comment(self, repo: str, number: int, key: str, text: str) -> int:
        """Create or edit the one comment marked with `key`. Gitea takes no client id, so this looks first."""
        body = fit_body(marker(key) + text)
        async with self._api.look_then_write:
            existing = await self._marked(repo, await self.comments(repo, number), key)
            if existing is None:
                return await self.add_comment(repo, number, body)
            if existing.body != body:
                await self._api.write(object, "PATCH", f"/repos/{repo}/issues/comments/{existing.id}", body=body)
            return existing.id

    async def reply(self, repo: str, number: int, comment_id: int, body: str, *, key: str | None = None) -> None:
        """Reply on the thread that has this comment. With a `key`, only if no reply is marked with that yet."""
        async with self._api.look_then_write:
            reviews = await self.reviews(repo, number)
            threads = await self.threads(repo, number, reviews)
            if key and await self._marked(repo, [each for thread in threads for each in thread.comments], key):
                return
            thread = next((each for each in threads if comment_id in [said.id for said in each.comments]), None)
            if thread is None:
                raise RefusedError(self._api.title, 404, "the thread is gone")
            await self.require_no_pending(reviews)
            line = {
                "path": thread.first.path,
                "new_position": thread.first.position,
                "old_position": thread.first.original_position,
                "body": fit_body(marker(key) + body) if key else body,
            }
            path = f"/repos/{repo}/pulls/{number}/reviews"
            await self._api.write(
                Review, "POST", path, event="COMMENT", commit_id=thread.review.commit_id, comments=[line]
            )

    async def require_no_pending(self, reviews: Sequence[Review]) -> None:
        """Raise TryLaterError while the account is writing a review, which a reply would publish with itself."""
        pending = [review.author.id for review in reviews if review.state == "PENDING"]
        if pending and (await self._api.viewer()).id in pending:
            raise TryLaterError(f"The {self._api.title} account has an unfinished review here; submit or delete it")

    async def feedback(self, repo: str, number: int, answered: Collection[str], bots: Collection[str]) -> Feedback:
        all_reviews = await self.reviews(repo, number)
        reviews = [
            await self._remark(repo, f"review-{each.id}", each.author, each.body, each.submitted_at, each.state)
            for each in all_reviews
            if each.body and each.state in VERDICTS and not each.dismissed
        ]
        comments = await self._remarks(repo, await self.comments(repo, number))
        threads = [
            OpenThread(
                id=str(thread.first.id),
                first_comment_id=thread.first.id,
                path=thread.first.path,
                line=thread.first.position or None,
                outdated=thread.review.stale,
                diff_hunk="\n".join(thread.first.diff_hunk.splitlines()[-HUNK_LINES:]),
                remarks=await self._remarks(repo, thread.comments),
            )
            for thread in await self.threads(repo, number, all_reviews)
            if not thread.is_resolved
        ]
        return select_feedback(threads, reviews, comments, answered=answered, bots=bots)

    async def _remarks(self, repo: str, comments: Sequence[Comment]) -> list[Remark]:
        return [
            await self._remark(repo, f"comment-{each.id}", each.author, each.body, each.created_at) for each in comments
        ]

    async def _remark(self, repo: str, remark_id: str, user: User, body: str, at: str, state: str = "") -> Remark:
        """The only account that Gitea shows to be a bot is that of Actions."""
        author = user.login
        role: Role = "writer" if await self._writers.has(repo, user) else "stranger"
        if user.id == ACTIONS_USER_ID:
            author = f"{user.login}[bot]"
            role = "bot"
        verdict = VERDICTS[state].lower().replace("_", " ") if state else None
        return Remark(remark_id, author, visible(body), verdict, is_own(body), role=role, created_at=at)

    async def _marked(self, repo: str, comments: Sequence[C], key: str) -> C | None:
        """The comment that brevi wrote under this key. Anyone can copy a marker, so a stranger's does not count."""
        marked = [comment for comment in comments if comment.body.startswith(marker(key).rstrip())]
        for comment in marked:
            with suppress(RefusedError):
                if await self._writers.has(repo, comment.author):
                    return comment
        if not marked:
            return None
        viewer = await self._api.viewer()  # it may be allowed to comment, and no more
        return next((comment for comment in marked if comment.author.id == viewer.id), None)
