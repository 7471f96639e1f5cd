"""GitLab's issues as a source of tickets."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from brevi.integrations.attachments import Attachment, Downloads, download_attachments
from brevi.integrations.forges.issue_tracker import IssueTracker, Listing, Reading
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitlab.api import PAGE_SIZE, TOUCH_INTERVAL, GitlabApi, project_path
from brevi.integrations.gitlab.issues import IssueReader, issue_route
from brevi.integrations.gitlab.shapes import Issue, Label
from brevi.integrations.gitlab.uploads import Uploads
from brevi.integrations.http import RefusedError
from brevi.integrations.tracker import TrackedComment


class GitlabTracker(IssueTracker[Issue]):
    """One server's `Tracker`."""

    def __init__(self, connector: NamedForgeConnector, api: GitlabApi, label: str, keys: Mapping[str, str]) -> None:
        super().__init__(connector, label, keys)
        self._api = api
        self._uploads = Uploads(api, keys)
        self._reader = IssueReader(connector, api, label, self._uploads)

    async def close(self, ticket_id: str) -> None:
        await self._api.write(object, "PUT", issue_route(*self._connector.locate(ticket_id)), state_event="close")

    async def set_status_comment(self, ticket_id: str, key: str, body: str) -> str:
        project, number = self._connector.locate(ticket_id)
        return str(await self._reader.notes.set(project, issue_route(project, number), key, body))

    async def download_attachments(self, attachments: Sequence[Attachment]) -> Downloads:
        return await download_attachments(self._api.service, attachments, self._uploads.access_to)

    async def _list_changed(self, repo: str, since: str) -> Listing[Issue]:
        return await self._list(repo, {"updated_after": since})

    async def _list_labelled(self, repo: str) -> Listing[Issue]:
        """The filter minds case, and needs all of its labels. So if the label has several spellings, it is left out."""
        labels = await self._api.get_all(list[Label], f"{project_path(repo)}/labels", {"search": self._label})
        spellings = {label.name for label in labels if self._is_trigger(label.name)} or {self._label}
        wanted = {"labels": spellings.pop()} if len(spellings) == 1 else {}
        return await self._list(repo, {"state": "opened", **wanted})

    async def _look_up(self, repo: str, numbers: Collection[int]) -> dict[int, Issue]:
        wanted = sorted(numbers)
        found: list[Issue] = []
        with suppress(RefusedError):
            for start in range(0, len(wanted), PAGE_SIZE):
                found += (await self._list(repo, {"iids[]": wanted[start : start + PAGE_SIZE]})).issues
        return {issue.number: issue for issue in found}

    async def _read(self, repo: str, repo_key: str, issue: Issue, earlier: Reading[Issue] | None) -> Reading[Issue]:
        return await self._reader.read(repo, repo_key, issue)

    async def _trusted_comments(self, repo: str, issue: Issue) -> tuple[TrackedComment, ...]:
        notes = await self._reader.notes.read(issue_route(repo, issue.number)) if issue.user_notes_count else []
        return await self._reader.trusted_comments(repo, notes)

    async def _list(self, repo: str, query: Mapping[str, Any]) -> Listing[Issue]:
        """Oldest first, so that a new issue shifts no page. One stays among the changed until it has settled."""
        query = {**query, "order_by": "created_at", "sort": "asc"}
        issues, now = await self._api.get_all_dated(list[Issue], f"{project_path(repo)}/issues", query)
        for issue in issues:
            issue.is_settled = now - datetime.fromisoformat(issue.updated_at) > TOUCH_INTERVAL
        return Listing(issues, since=(now - TOUCH_INTERVAL).strftime("%Y-%m-%dT%H:%M:%SZ"))
