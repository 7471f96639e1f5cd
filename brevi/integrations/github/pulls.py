"""Reading and writing pull requests.

`merge`, `comment`, `review` and `reply` are a person's actions, and are sent once: after a
TryLaterError they may have been applied. Every other write is safe to repeat.
"""

from collections.abc import Collection, Sequence

from brevi.integrations.github import queries, rest
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.checks import Check, explain_failures, read_checks
from brevi.integrations.github.comments import add_comment, add_reply, reply_once, set_comment
from brevi.integrations.github.feedback import Feedback, gather_feedback
from brevi.integrations.github.glances import Glance, read_glances
from brevi.integrations.github.pull import Pull, summarise
from brevi.integrations.github.pull_detail import gather_detail
from brevi.integrations.github.text import fit_body, fit_title
from brevi.integrations.http import RefusedError
from brevi.protocol.base import Shape
from brevi.protocol.pulls import MergeMethod, PullDetailResponse, PullMergeResponse, PullSummary, ReviewEvent

RECENT_PULLS = 50
MAX_OPEN_PAGES = 5


class GithubPulls:
    def __init__(self, api: GithubApi) -> None:
        self._api = api

    async def get(self, remote: str, number: int) -> Pull:
        return Pull.of(remote, await self._get(remote, number))

    async def find(self, remote: str, branch: str) -> Pull | None:
        """The branch's open pull request, else its newest."""
        # The filter wants the owner's present name, and GitHub ignores a filter that it cannot use.
        name = (await self._api.repo(remote)).full_name
        head = f"{name.partition('/')[0]}:{branch}"
        found = await self._api.get(list[rest.Pull], f"{repo_path(remote)}/pulls", head=head, state="all", per_page=100)
        pulls = [Pull.of(remote, pull) for pull in found]
        ours = [pull for pull in pulls if (pull.head_remote, pull.head_branch) == (name, branch)]
        return max(ours, key=lambda pull: (pull.is_open, pull.number), default=None)

    async def find_or_create(
        self, remote: str, *, branch: str, commit: str, base: str | None, title: str, body: str
    ) -> Pull:
        """The one pull request of `branch`, whose head was pushed as `commit`. One that exists keeps its text.

        A new one is a draft where the repository has drafts; with no `base` it goes to the default branch.
        One that was closed or merged at `commit` is returned as it is. Newer work reopens a closed one.
        """
        async with self._api.look_then_write:
            pull = await self.find(remote, branch)
            if pull and (pull.is_open or pull.head_sha == commit):
                return pull
            if pull and pull.state == "closed" and (reopened := await self._reopen_if_allowed(pull)):
                return reopened
            base = base or (await self._api.repo(remote)).default_branch
            try:
                return await self._create(remote, branch, base, fit_title(title) or branch, fit_body(body))
            except RefusedError as error:
                # Someone may have been quicker. Other faults are 422 as well, so only a look can tell.
                if error.vendor_status == 422 and (pull := await self.find(remote, branch)) and pull.is_open:
                    return pull
                raise

    async def update(self, remote: str, number: int, *, title: str | None, body: str) -> Pull:
        """A `body` that is too long is shortened. With no `title`, the old one stays."""
        fields = {"title": fit_title(title or "")} if title and title.strip() else {}
        return await self._patch(remote, number, body=fit_body(body), **fields)

    async def mark_ready(self, remote: str, number: int) -> Pull:
        """Like `mark_draft`, leaves a closed or merged one alone: check the state that comes back."""
        pull = await self.get(remote, number)
        if pull.state != "draft":
            return pull
        await self._api.graphql(Shape, queries.READY, id=pull.node_id)
        return await self.get(remote, number)

    async def mark_draft(self, remote: str, number: int) -> Pull:
        """It stays open where the repository has no drafts."""
        pull = await self.get(remote, number)
        if pull.state != "open":
            return pull
        try:
            await self._api.graphql(Shape, queries.DRAFT, id=pull.node_id)
        except RefusedError as error:
            if not _is_about_drafts(error):
                raise
        return await self.get(remote, number)

    async def close(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="closed")

    async def reopen(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="open")

    async def merge(self, remote: str, number: int, method: MergeMethod, sha: str | None = None) -> PullMergeResponse:
        """Refused with 409 if the head is no longer `sha`, and with 405 if it cannot be merged."""
        fields = {"merge_method": method} | ({"sha": sha} if sha else {})
        result = await self._api.write(rest.MergeResult, "PUT", f"{_path(remote, number)}/merge", **fields)
        if not result.merged:
            raise RefusedError("GitHub", 405, result.message)
        return PullMergeResponse(message=result.message)

    async def comment(self, remote: str, number: int, body: str) -> int:
        """The operator's own words: a follow-up reads them as feedback."""
        return await add_comment(self._api, remote, number, body)

    async def comment_once(self, remote: str, number: int, key: str, body: str) -> int:
        """brevi's words: one comment for each `key`, edited if `body` changes, and never read as feedback."""
        return await set_comment(self._api, remote, number, key, body)

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None:
        fields = {"event": event} | ({"body": body} if body else {})
        await self._api.write(rest.Review, "POST", f"{_path(remote, number)}/reviews", **fields)

    async def reply(self, remote: str, number: int, comment_id: int, body: str) -> int:
        """`comment_id` may be any comment of the thread; GitHub accepts only the first."""
        comment = await self._api.get(rest.ReviewComment, f"{repo_path(remote)}/pulls/comments/{comment_id}")
        return await add_reply(self._api, remote, number, comment.in_reply_to_id or comment.id, body)

    async def reply_once(self, remote: str, number: int, first_comment_id: int, key: str, body: str) -> None:
        """brevi's words: one reply for each `key`."""
        await reply_once(self._api, remote, number, first_comment_id, key, body)

    async def resolve_thread(self, thread_id: str, *, resolved: bool) -> None:
        await self._api.graphql(Shape, queries.RESOLVE if resolved else queries.UNRESOLVE, id=thread_id)

    async def recent(self, repo_key: str, remote: str) -> list[PullSummary]:
        """The open ones (up to 500) and the 50 last closed, newest activity first."""
        path, order = f"{repo_path(remote)}/pulls", {"sort": "updated", "direction": "desc"}
        pulls = await self._api.get_all(list[rest.Pull], path, most_pages=MAX_OPEN_PAGES, state="open", **order)
        pulls += await self._api.get(list[rest.Pull], path, state="closed", per_page=RECENT_PULLS, **order)
        summaries = {pull.number: summarise(repo_key, remote, pull) for pull in pulls}
        return sorted(summaries.values(), key=lambda pull: (pull.updated_at, pull.number), reverse=True)

    async def detail(self, repo_key: str, remote: str, number: int) -> PullDetailResponse:
        return await gather_detail(self._api, repo_key, remote, await self._get(remote, number))

    async def feedback(self, remote: str, number: int, *, answered: Collection[str] = ()) -> Feedback:
        """Every unresolved thread, and the reviews and comments whose ids are not in `answered`."""
        return await gather_feedback(self._api, await self.get(remote, number), frozenset(answered))

    async def glances(self, node_ids: Sequence[str]) -> dict[str, Glance]:
        return await read_glances(self._api, node_ids)

    async def checks(self, remote: str, sha: str) -> list[Check]:
        """Those that the token may see."""
        return (await read_checks(self._api, remote, sha, tolerated=RefusedError))[0]

    async def explain_failures(self, pull: Pull, failed: Sequence[Check]) -> str:
        return await explain_failures(self._api, pull.remote, pull.head_sha, failed)

    async def _get(self, remote: str, number: int) -> rest.Pull:
        return await self._api.get(rest.Pull, _path(remote, number))

    async def _patch(self, remote: str, number: int, **fields: str) -> Pull:
        return Pull.of(remote, await self._api.write(rest.Pull, "PATCH", _path(remote, number), **fields))

    async def _create(self, remote: str, branch: str, base: str, title: str, body: str) -> Pull:
        path, fields = f"{repo_path(remote)}/pulls", {"head": branch, "base": base, "title": title, "body": body}
        try:
            return Pull.of(remote, await self._api.write(rest.Pull, "POST", path, draft=True, **fields))
        except RefusedError as error:
            if not _is_about_drafts(error):
                raise
        return Pull.of(remote, await self._api.write(rest.Pull, "POST", path, **fields))

    async def _reopen_if_allowed(self, pull: Pull) -> Pull | None:
        """GitHub refuses once the branch has been recreated or force-pushed."""
        try:
            return await self.reopen(pull.remote, pull.number)
        except RefusedError as error:
            if error.vendor_status != 422:
                raise
            return None


def _path(remote: str, number: int) -> str:
    return f"{repo_path(remote)}/pulls/{number}"


def _is_about_drafts(error: RefusedError) -> bool:
    return "draft pull requests are not supported" in error.vendor_message.lower()
