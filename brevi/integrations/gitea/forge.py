"""Gitea's `Forge`. The seam says what each method must do; the notes here are on Gitea's ways."""

from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote, urlsplit

import trio

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import BehindError, PolledPull, Pull, verdicts_unless_own
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.forges.text import fit_body
from brevi.integrations.gitea import checks, rights
from brevi.integrations.gitea.access import Writers
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.conversation import Conversations
from brevi.integrations.gitea.pull_detail import gather_detail
from brevi.integrations.gitea.pulls import TITLES, Sightings, summary_of
from brevi.integrations.gitea.shapes import PullRequest, Repository, UserSettings
from brevi.integrations.gitea.watch import PullPoller
from brevi.integrations.http import RefusedError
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

MERGE_PAUSES = (0, 1, 2, 3, 4)  # in seconds, before each try
MOST_OPEN = 500
MOST_CLOSED = 50
MOST_SEARCHED = 500  # of the pull requests that ended last, for one branch's


class GiteaForge:
    """The pull requests of one server. It remembers what it has read, so the connector keeps one."""

    def __init__(self, connector: NamedForgeConnector, api: GiteaApi) -> None:
        self._repo = connector.path_of
        self._api = api
        self._conversations = Conversations(api, Writers(api))
        self._sightings = Sightings(api, connector.name)
        self._watch = PullPoller(api, self._sightings, self._conversations)

    async def author(self) -> Author:
        """The account's address, or the server's usual no-reply one if the account keeps its own private."""
        viewer = await self._api.viewer()
        is_private = (await self._api.get(UserSettings, "/user/settings")).hide_email
        no_reply = f"{viewer.login.lower()}@noreply.{urlsplit(self._api.url).hostname}"
        return Author(name=viewer.full_name or viewer.login, email=no_reply if is_private else viewer.email)

    async def rights(self, remote: str | None) -> Rights:
        if remote is None:
            return await rights.read_token_rights(self._api)
        return await rights.read_rights(self._api, self._repo(remote))

    async def push_rules(self, remote: str, branch: str, base: str | None) -> PushRules:
        return await rights.read_push_rules(self._api, self._repo(remote), branch, base)

    async def get(self, remote: str, number: int) -> Pull:
        return self._sightings.described(remote, await self._sightings.read(self._repo(remote), number))

    async def find_or_create(
        self, remote: str, *, branch: str, commit: str, base: str | None, title: str, body: str
    ) -> Pull:
        path = f"/repos/{self._repo(remote)}"
        base = base or (await self._api.get(Repository, path)).default_branch
        async with self._api.look_then_write:
            pull = await self._find(remote, branch, state="open") or await self._find_ended(remote, branch, base)
            if pull and (pull.is_open or pull.head_sha == commit):
                return pull
            # Newer work gets a new one. Reopened through the API, the old would show the old commits and merge the new.
            fields = {"head": branch, "base": base, "title": TITLES.full(title, is_draft=True), "body": fit_body(body)}
            try:
                return await self._described(
                    remote, await self._api.write(PullRequest, "POST", f"{path}/pulls", **fields)
                )
            except RefusedError as error:
                if error.vendor_status == 409 and (pull := await self._find(remote, branch, state="open")):
                    return pull  # someone was quicker
                if error.vendor_status == 404:  # all that Gitea says is "not found"
                    raise RefusedError(
                        self._api.title, 422, f"it has no branch {branch}, or no branch {base}"
                    ) from None
                raise

    async def update(self, remote: str, number: int, *, title: str | None, body: str) -> Pull:
        fields = {"body": fit_body(body)}
        if title and title.strip():
            pull = await self.get(remote, number)
            if title != pull.title:
                fields["title"] = TITLES.full(title, is_draft=pull.state == "draft")
        return await self._patch(remote, number, **fields)

    async def mark_ready(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "draft":
            return pull
        return await self._patch(remote, number, title=TITLES.full(pull.title, is_draft=False))

    async def mark_draft(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "open":
            return pull
        return await self._patch(remote, number, title=TITLES.full(pull.title, is_draft=True))

    async def set_proof_status(self, pull: Pull, status: CommitStatus) -> None:
        await checks.set_proof_status(self._api, self._repo(pull.remote), pull.url, status)

    async def comment_once(self, remote: str, number: int, key: str, body: str) -> None:
        await self._conversations.set_comment(self._repo(remote), number, key, body)

    async def reply_once(self, remote: str, number: int, first_comment_id: int, key: str, body: str) -> None:
        await self._conversations.reply(self._repo(remote), number, first_comment_id, body, key=key)

    async def poll(self, forge_ids: Mapping[str, str]) -> dict[str, PolledPull]:
        return await self._watch.poll(forge_ids)

    async def look(self, remote: str, number: int) -> PolledPull:
        return await self._watch.look(self._repo(remote), number)

    async def feedback(self, pull: Pull, *, answered: Collection[str] = (), bots: Collection[str] = ()) -> Feedback:
        return await self._conversations.feedback(self._repo(pull.remote), pull.number, answered, bots)

    async def checks(self, remote: str, sha: str) -> CommitChecks:
        return await checks.read_checks(self._api, self._repo(remote), sha)

    async def failures(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> list[CheckFailure]:
        return await checks.read_failures(self._api, self._repo(remote), sha, failed)

    async def run_again(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> bool:
        return await checks.run_again(self._api, self._repo(remote), sha, failed)

    async def recent(self, repo_key: str, remote: str) -> list[PullSummary]:
        path = f"/repos/{self._repo(remote)}/pulls"
        pulls = await self._api.get_all(list[PullRequest], path, most=MOST_OPEN, state="open", sort="recentupdate")
        pulls += await self._api.get_all(list[PullRequest], path, most=MOST_CLOSED, state="closed", sort="recentupdate")
        summaries = {pull.number: summary_of(self._api, repo_key, remote, pull) for pull in pulls}
        return sorted(summaries.values(), key=lambda pull: (pull.updated_at, pull.number), reverse=True)

    async def detail(self, repo_key: str, remote: str, number: int) -> PullDetailResponse:
        seen = await self._sightings.read(self._repo(remote), number)
        return await gather_detail(self._api, self._conversations, repo_key, remote, seen)

    async def verdicts(self, remote: str, number: int, author: str) -> Verdicts:
        way_out = "give the verdict on its own page, under another account"
        return verdicts_unless_own(self._api.title, (await self._api.viewer()).login, author, way_out)

    async def close(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="closed")

    async def reopen(self, remote: str, number: int) -> Pull:
        return await self._patch(remote, number, state="open")

    async def merge(self, remote: str, number: int, method: MergeMethod, sha: str | None = None) -> PullMergeResponse:
        """After each push Gitea checks for conflicts, and refuses meanwhile just as it does a conflict."""
        path = f"/repos/{self._repo(remote)}/pulls/{number}/merge"
        for pause in MERGE_PAUSES:
            await trio.sleep(pause)
            try:
                await self._api.write(object, "POST", path, Do=method, head_commit_id=sha or "")
                return PullMergeResponse(message="Merged")
            except RefusedError as error:
                if "behind the base branch" in error.vendor_message:
                    raise BehindError(self._api.title, 405, error.vendor_message) from None
                if "try again later" not in error.vendor_message:
                    raise
        raise RefusedError(self._api.title, 405, "it has conflicts, or is still being checked for them")

    async def comment(self, remote: str, number: int, body: str) -> None:
        await self._conversations.add_comment(self._repo(remote), number, body)

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None:
        path = f"/repos/{self._repo(remote)}/pulls/{number}/reviews"
        await self._api.write(object, "POST", path, event="APPROVED" if event == "APPROVE" else event, body=body)

    async def reply(self, remote: str, number: int, comment_id: int, body: str) -> None:
        await self._conversations.reply(self._repo(remote), number, comment_id, body)

    async def resolve_thread(self, remote: str, number: int, thread_id: str, *, resolved: bool) -> None:
        action = "resolve" if resolved else "unresolve"
        path = f"/repos/{self._repo(remote)}/pulls/comments/{quote(thread_id, safe='')}/{action}"
        try:
            await self._api.write(object, "POST", path)
        except RefusedError as error:
            if error.vendor_status in (404, 405):
                reason = f"only Gitea 1.26 and later can {action} a thread through the API; do it on its own page"
                raise RefusedError(self._api.title, 422, reason) from None
            raise

    async def _find(self, remote: str, branch: str, *, state: str, most: int | None = None) -> Pull | None:
        """The branch's newest pull request in that state. No list can be filtered by branch."""
        path = f"/repos/{self._repo(remote)}/pulls"
        found = await self._api.get_all(list[PullRequest], path, most=most, state=state, sort="recentupdate")
        ours = [
            pull
            for pull in found
            if pull.head.label == branch and pull.head.repo and pull.head.repo.id == pull.base.repo.id
        ]
        return await self._described(remote, max(ours, key=lambda pull: pull.number)) if ours else None

    async def _find_ended(self, remote: str, branch: str, base: str) -> Pull | None:
        """Gitea gives one pull request by its branches, but the oldest. So that only says whether to search."""
        path = f"/repos/{self._repo(remote)}/pulls/{quote(base, safe='')}/{quote(branch)}"
        try:
            oldest = await self._api.get(PullRequest, path)
        except RefusedError as error:
            if error.vendor_status != 404:
                raise
            return None
        return await self._find(remote, branch, state="closed", most=MOST_SEARCHED) or await self._described(
            remote, oldest
        )

    async def _patch(self, remote: str, number: int, **fields: str) -> Pull:
        path = f"/repos/{self._repo(remote)}/pulls/{number}"
        return await self._described(remote, await self._api.write(PullRequest, "PATCH", path, **fields))

    async def _described(self, remote: str, pull: PullRequest) -> Pull:
        return self._sightings.described(remote, await self._sightings.see(pull))
