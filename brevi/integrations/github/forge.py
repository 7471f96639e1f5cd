"""GitHub's `Forge`. The seam says what each method must do; the notes here are on GitHub's ways."""

from collections.abc import Collection, Mapping, Sequence

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import BehindError, PolledPull, Pull, verdicts_unless_own
from brevi.integrations.forges.text import fit_body
from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.checks import read_checks, read_failures, run_again, set_proof_status
from brevi.integrations.github.conversation import add_comment, add_reply, gather_feedback, reply_once, set_comment
from brevi.integrations.github.pull_detail import gather_detail
from brevi.integrations.github.pulls import poll_pulls, pull_of, summary_of
from brevi.integrations.github.rest import RestMergeResult, RestPull, RestReview, RestReviewComment
from brevi.integrations.github.rights import read_push_rules, read_rights
from brevi.integrations.http import RefusedError
from brevi.protocol.base import Shape
from brevi.protocol.management.pulls import (
    MergeMethod,
    PullDetailResponse,
    PullMergeResponse,
    PullSummary,
    ReviewEvent,
    Verdicts,
)
from brevi.protocol.worker.dispatch import Author
from brevi.rules.pulls.ci import CheckFailure, CiCheck, CommitChecks
from brevi.rules.pulls.proof_status import CommitStatus
from brevi.rules.pulls.push_rules import PushRules, Rights

RECENT_PULLS = 50
MAX_OPEN_PAGES = 5
MAX_TITLE_CHARS = 256


class GithubForge:
    """The pull requests of GitHub, or of GitHub Enterprise. A remote is `owner/name`."""

    def __init__(self, api: GithubApi) -> None:
        self._api = api

    async def author(self) -> Author:
        viewer = await self._api.viewer()
        return Author(name=viewer.name, email=viewer.email)

    async def rights(self, remote: str | None) -> Rights:
        return await read_rights(self._api, remote)

    async def push_rules(self, remote: str, branch: str, base: str | None) -> PushRules:
        return await read_push_rules(self._api.on(remote), remote, branch, base)

    async def get(self, remote: str, number: int) -> Pull:
        return pull_of(remote, await self._get(remote, number))

    async def find_or_create(
        self, remote: str, *, branch: str, commit: str, base: str | None, title: str, body: str
    ) -> Pull:
        async with self._api.look_then_write:
            pull = await self._find(remote, branch)
            if pull and (pull.is_open or pull.head_sha == commit):
                return pull
            if pull and pull.state == "closed" and (reopened := await self._reopen_if_allowed(pull)):
                return reopened
            base = base or (await self._api.on(remote).repo(remote)).default_branch
            try:
                return await self._create(remote, branch, base, _fit_title(title) or branch, fit_body(body))
            except RefusedError as error:
                # Someone may have been quicker. Other faults are 422 as well, so only a look can tell.
                if error.vendor_status == 422 and (pull := await self._find(remote, branch)) and pull.is_open:
                    return pull
                raise

    async def update(self, remote: str, number: int, *, title: str | None, body: str) -> Pull:
        fields = {"title": _fit_title(title or "")} if title and title.strip() else {}
        return await self._patch(remote, number, body=fit_body(body), **fields)

    async def mark_ready(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "draft":
            return pull
        await self._api.on(remote).graphql(Shape, queries.READY, id=pull.forge_id)
        return await self.get(remote, number)

    async def mark_draft(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "open":
            return pull
        try:
            await self._api.on(remote).graphql(Shape, queries.DRAFT, id=pull.forge_id)
        except RefusedError as error:
            if not _is_about_drafts(error):
                raise
        return await self.get(remote, number)

    async def set_proof_status(self, pull: Pull, status: CommitStatus) -> None:
        await set_proof_status(self._api.on(pull.remote), pull, status)

    async def close(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="closed")

    async def reopen(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="open")

    async def merge(self, remote: str, number: int, method: MergeMethod, sha: str | None = None) -> PullMergeResponse:
        fields = {"merge_method": method} | ({"sha": sha} if sha else {})
        path = f"{_path(remote, number)}/merge"
        try:
            result = await self._api.on(remote).write(RestMergeResult, "PUT", path, **fields)
        except RefusedError as error:
            # Of a branch that is behind, the refusal says only that its checks are "expected".
            if error.vendor_status == 405 and (await self._get(remote, number)).mergeable_state == "behind":
                raise BehindError("GitHub", 405, f"its branch is behind the base. {error.vendor_message}") from None
            raise
        if not result.merged:
            raise RefusedError("GitHub", 405, result.message)
        return PullMergeResponse(message=result.message)

    async def comment(self, remote: str, number: int, body: str) -> None:
        await add_comment(self._api.on(remote), remote, number, body)

    async def comment_once(self, remote: str, number: int, key: str, body: str) -> None:
        await set_comment(self._api.on(remote), remote, number, key, body)

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None:
        fields = {"event": event} | ({"body": body} if body else {})
        await self._api.on(remote).write(RestReview, "POST", f"{_path(remote, number)}/reviews", **fields)

    async def reply(self, remote: str, number: int, comment_id: int, body: str) -> None:
        # GitHub takes replies only to a thread's first comment.
        comment = await self._api.on(remote).get(RestReviewComment, f"{repo_path(remote)}/pulls/comments/{comment_id}")
        await add_reply(self._api.on(remote), remote, number, comment.in_reply_to_id or comment.id, body)

    async def reply_once(self, remote: str, number: int, first_comment_id: int, key: str, body: str) -> None:
        await reply_once(self._api.on(remote), remote, number, first_comment_id, key, body)

    async def resolve_thread(self, remote: str, number: int, thread_id: str, *, resolved: bool) -> None:
        await self._api.on(remote).graphql(Shape, queries.RESOLVE if resolved else queries.UNRESOLVE, id=thread_id)

    async def recent(self, repo_key: str, remote: str) -> list[PullSummary]:
        """The open ones (up to 500) and the 50 last closed, newest activity first."""
        path = f"{repo_path(remote)}/pulls"
        order = {"sort": "updated", "direction": "desc"}
        pulls = await self._api.on(remote).get_all(
            list[RestPull], path, most_pages=MAX_OPEN_PAGES, state="open", **order
        )
        pulls += await self._api.on(remote).get(list[RestPull], path, state="closed", per_page=RECENT_PULLS, **order)
        summaries = {pull.number: summary_of(repo_key, remote, pull) for pull in pulls}
        return sorted(summaries.values(), key=lambda pull: (pull.updated_at, pull.number), reverse=True)

    async def detail(self, repo_key: str, remote: str, number: int) -> PullDetailResponse:
        return await gather_detail(self._api.on(remote), repo_key, remote, await self._get(remote, number))

    async def verdicts(self, remote: str, number: int, author: str) -> Verdicts:
        way_out = "give brevi an account of its own with `brevi connect github --app`"
        return verdicts_unless_own("GitHub", (await self._api.viewer()).login, author, way_out)

    async def look(self, remote: str, number: int) -> PolledPull:
        pull = await self._get(remote, number)
        for polled in (await self.poll({pull.html_url: pull.node_id})).values():
            return polled
        raise RefusedError("GitHub", 404, "Not Found")

    async def feedback(self, pull: Pull, *, answered: Collection[str] = (), bots: Collection[str] = ()) -> Feedback:
        return await gather_feedback(self._api.on(pull.remote), pull, answered, bots)

    async def poll(self, forge_ids: Mapping[str, str]) -> dict[str, PolledPull]:
        return await poll_pulls(self._api, forge_ids)

    async def checks(self, remote: str, sha: str) -> CommitChecks:
        return await read_checks(self._api.on(remote), remote, sha)

    async def failures(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> list[CheckFailure]:
        return await read_failures(self._api.on(remote), remote, sha, failed)

    async def run_again(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> bool:
        return await run_again(self._api.on(remote), remote, sha, failed)

    async def _find(self, remote: str, branch: str) -> Pull | None:
        """The branch's open pull request, else its newest."""
        # The filter wants the owner's present name, and GitHub ignores a filter that it cannot use.
        name = (await self._api.on(remote).repo(remote)).full_name
        head = f"{name.partition('/')[0]}:{branch}"
        found = await self._api.on(remote).get(
            list[RestPull], f"{repo_path(remote)}/pulls", head=head, state="all", per_page=100
        )
        pulls = [pull_of(remote, pull) for pull in found]
        ours = [pull for pull in pulls if (pull.head_remote, pull.head_branch) == (name, branch)]
        return max(ours, key=lambda pull: (pull.is_open, pull.number), default=None)

    async def _get(self, remote: str, number: int) -> RestPull:
        return await self._api.on(remote).get(RestPull, _path(remote, number))

    async def _patch(self, remote: str, number: int, **fields: str) -> Pull:
        return pull_of(remote, await self._api.on(remote).write(RestPull, "PATCH", _path(remote, number), **fields))

    async def _create(self, remote: str, branch: str, base: str, title: str, body: str) -> Pull:
        """Open a draft, or a plain pull request in a repository that has no drafts."""
        path = f"{repo_path(remote)}/pulls"
        fields = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return pull_of(remote, await self._api.on(remote).write(RestPull, "POST", path, draft=True, **fields))
        except RefusedError as error:
            if not _is_about_drafts(error):
                raise
        return pull_of(remote, await self._api.on(remote).write(RestPull, "POST", path, **fields))

    async def _reopen_if_allowed(self, pull: Pull) -> Pull | None:
        """Reopen it, or return None: GitHub refuses once the branch has been recreated or force-pushed."""
        try:
            return await self.reopen(pull.remote, pull.number)
        except RefusedError as error:
            if error.vendor_status != 422:
                raise
            return None


def _path(remote: str, number: int) -> str:
    return f"{repo_path(remote)}/pulls/{number}"


def _fit_title(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= MAX_TITLE_CHARS else title[: MAX_TITLE_CHARS - 1] + "…"


def _is_about_drafts(error: RefusedError) -> bool:
    return "draft pull requests are not supported" in error.vendor_message.lower()
