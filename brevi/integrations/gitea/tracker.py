"""Gitea's issues as a source of tickets."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from brevi.integrations.attachments import Attachment, Downloads, download_attachments
from brevi.integrations.forges.issue_tracker import IssueTracker, Listing, Reading
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.issues import IssueReader, as_tracked
from brevi.integrations.gitea.shapes import Issue, Label
from brevi.integrations.http import RefusedError
from brevi.integrations.tracker import TrackedComment


class GiteaTracker(IssueTracker[Issue]):
    """One server's `Tracker`."""

    def __init__(self, connector: NamedForgeConnector, api: GiteaApi, label: str, keys: Mapping[str, str]) -> None:
        super().__init__(connector, label, keys)
        self._api = api
        self._reader = IssueReader(connector, api, label)

    async def close(self, ticket_id: str) -> None:
        repo, number = self._connector.locate(ticket_id)
        await self._api.write(object, "PATCH", f"/repos/{repo}/issues/{number}", state="closed")

    async def set_status_comment(self, ticket_id: str, key: str, body: str) -> str:
        return str(await self._reader.conversations.set_comment(*self._connector.locate(ticket_id), key, body))

    async def download_attachments(self, attachments: Sequence[Attachment]) -> Downloads:
        return await download_attachments(self._api.service, attachments, self._reader.access_to)

    async def _list_changed(self, repo: str, since: str) -> Listing[Issue]:
        return Listing(*await self._api.issues(repo, type="issues", state="all", since=since))

    async def _list_labelled(self, repo: str) -> Listing[Issue]:
        """Gitea's filter minds case, is split at commas, and does not know an organisation's labels. "" lists all."""
        labels = await self._api.get_all(list[Label], f"/repos/{repo}/labels")
        spellings = [label.name for label in labels if self._is_trigger(label.name)]
        wanted = spellings[0] if len(spellings) == 1 and "," not in spellings[0] else ""
        return Listing(*await self._api.issues(repo, type="issues", state="open", labels=wanted))

    async def _look_up(self, repo: str, numbers: Collection[int]) -> dict[int, Issue]:
        found = {}
        for number in numbers:
            with suppress(RefusedError):
                found[number] = await self._api.get(Issue, f"/repos/{repo}/issues/{number}")
        return found

    async def _read(self, repo: str, repo_key: str, issue: Issue, earlier: Reading[Issue] | None) -> Reading[Issue]:
        return await self._reader.read(repo, repo_key, issue, earlier)

    async def _trusted_comments(self, repo: str, issue: Issue) -> tuple[TrackedComment, ...]:
        return tuple(map(as_tracked, await self._reader.trusted_comments(repo, issue)))
