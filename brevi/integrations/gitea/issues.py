"""Reading one labelled issue as a ticket: who labelled it, and whether its text is still what they saw.

Its author may be anyone, and may edit it afterwards. The API keeps no earlier version of a body.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import httpx

from brevi.integrations.attachments import Access, Attachment, find_attachments
from brevi.integrations.forges.issue_tracker import AGAIN, Reading, held
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.forges.text import is_own, visible
from brevi.integrations.gitea.access import Writers
from brevi.integrations.gitea.api import MAX_PAGES, PAGE_SIZE, GiteaApi
from brevi.integrations.gitea.conversation import Conversations
from brevi.integrations.gitea.shapes import Comment, Event, Issue, Label, Many, User
from brevi.integrations.http import RefusedError, same_origin
from brevi.integrations.tracker import TrackedComment, TrackedTicket, waiting_on
from brevi.protocol.base import Shape
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket

MAX_HISTORY_BYTES = 2**20


class _Version(Shape):
    """One version of a body, as a line of HTML that has its time."""

    name: str


class _History(Shape):
    """The menu of a body's versions on an issue's page, newest first. Empty if it was never edited."""

    results: Many[_Version]


class IssueReader:
    """Reads the issues of one server that have the trigger label."""

    def __init__(self, connector: NamedForgeConnector, api: GiteaApi, label: str) -> None:
        self._connector = connector
        self._api = api
        self._label = label.casefold()
        self._writers = Writers(api)
        self.conversations = Conversations(api, self._writers)

    def _is_trigger(self, label: Label | None) -> bool:
        return label is not None and label.name.casefold() == self._label

    def access_to(self, url: httpx.URL) -> Access:
        """How a file may be fetched. The token goes only to the server's own uploads."""
        site = httpx.URL(self._api.url)
        upload = rf"{re.escape(site.path.rstrip('/'))}(/[\w.-]+/[\w.-]+)?/attachments/[0-9a-f-]{{36}}"
        return "token" if same_origin(url, site) and re.fullmatch(upload, url.path) else "elsewhere"

    async def read(self, repo: str, repo_key: str, issue: Issue, earlier: Reading[Issue] | None) -> Reading[Issue]:
        """The issue as a ticket, or held with the reason why it cannot be one."""
        events = await self._timeline(repo, issue)
        labelling = next(filter(self._adds_label, reversed(events)), None)
        ticket = Ticket(
            id=self._connector.ticket_id(repo, issue.number),
            identifier=self._connector.identifier(issue.number),
            title=issue.title,
            url=f"{self._api.url}/{issue.repository.full_name}/issues/{issue.number}",
            labels=[label.name for label in issue.labels],
            state=issue.state,
            updated_at=issue.updated_at,
            created_at=issue.created_at,
            source=self._connector.name,
            owner=await self._owner(labelling.author) if labelling else Owner(),
        )
        tracked = TrackedTicket(ticket, revision=str(labelling.id) if labelling else "", repo_hint=repo_key)
        if labelling is None:
            return held(issue, tracked, f"{self._api.title} does not show who added the label; {AGAIN}")
        if not await self._writers.has(repo, labelling.author):
            return held(
                issue, tracked, f"Labelled by {labelling.author.login}; a person with write access must {AGAIN}"
            )
        comments = await self.trusted_comments(repo, issue)
        tracked = replace(tracked, comments=tuple(map(as_tracked, comments)))
        title = issue.title
        assets = issue.assets
        if not await self._writers.has(repo, issue.author):  # then nobody but writers could edit it
            was_approved = earlier and earlier.is_approved and earlier.tracked.revision == tracked.revision
            is_as_approved = was_approved and earlier and earlier.issue.body == issue.body
            if not (is_as_approved or await self._is_unedited(repo, issue, labelling)):
                return held(issue, tracked, f"It may have been edited since it was labelled; read it, then {AGAIN}")
            later = events[events.index(labelling) :]
            title = next((event.old_title for event in later if event.type == "change_title"), title)
            assets = [asset for asset in assets if asset.created_at <= labelling.created_at]
        blockers = await self._blockers(repo, issue, events)
        names = [_reference(blocker, issue) for blocker in blockers if blocker.state == "open"]
        ticket = ticket.replace(title=title, description=visible(issue.body), hold_reason=waiting_on(names))
        uploads = [*assets, *(asset for comment in comments for asset in comment.assets)]
        files = [Attachment(f"{self._api.url}/attachments/{asset.uuid}", asset.name) for asset in uploads]
        linked = find_attachments([ticket.description, *(each.body for each in tracked.comments)], self.access_to)
        files += [each for each in linked if not any(each.url.endswith(asset.uuid) for asset in uploads)]
        nearby = frozenset(blocker.number for blocker in blockers if blocker.repository == issue.repository)
        return Reading(issue, replace(tracked, ticket=ticket, attachments=tuple(files)), True, nearby)

    async def trusted_comments(self, repo: str, issue: Issue) -> list[Comment]:
        comments = await self.conversations.comments(repo, issue.number) if issue.comments else []
        return [
            comment
            for comment in comments
            if (visible(comment.body) or comment.assets)
            and not is_own(comment.body)
            and await self._writers.has(repo, comment.author)
        ]

    async def _owner(self, labeller: User) -> Owner:
        viewer = await self._api.viewer()
        return self._connector.owner_of(labeller.id, labeller.login, is_connected=labeller.id == viewer.id)

    def _adds_label(self, event: Event) -> bool:
        return event.type == "label" and event.body == "1" and self._is_trigger(event.label)

    async def _timeline(self, repo: str, issue: Issue) -> list[Event]:
        """Gitea drops hidden events from a page after cutting it, so a short page need not be the last."""
        events: list[Event] = []
        path = f"/repos/{repo}/issues/{issue.number}/timeline"
        for number in range(1, MAX_PAGES + 1):
            page = await self._api.get(Many[Event], path, limit=PAGE_SIZE, page=number)
            events += page
            if not page or (len(page) < PAGE_SIZE and page[-1].created_at >= issue.updated_at):
                break
        return events

    async def _is_unedited(self, repo: str, issue: Issue, labelling: Event) -> bool:
        """Whether the body is known not to have changed since the labelling.

        Comments move `updated_at` too. The issue's page has the edits alone, but takes no token, so that helps only
        where the repository is public.
        """
        if issue.updated_at <= labelling.created_at:
            return True
        url = httpx.URL(f"{self._api.url}/{repo}/issues/{issue.number}/content-history/list?comment_id=0")
        with suppress(RefusedError, ValueError, IndexError):
            page = await self._api.service.download(url, max_bytes=MAX_HISTORY_BYTES, with_token=False)
            versions = _History.model_validate_json(page).results
            if not versions:
                return True
            edited_at = re.findall(r'<relative-time [^>]*datetime="([^"]+)"', versions[0].name)[-1]
            return datetime.fromisoformat(edited_at) < datetime.fromisoformat(labelling.created_at)
        return False

    async def _blockers(self, repo: str, issue: Issue, events: list[Event]) -> tuple[Issue, ...]:
        if any(event.type == "add_dependency" for event in events):
            with suppress(RefusedError):  # the repository has turned dependencies off since
                return tuple(await self._api.get_all(list[Issue], f"/repos/{repo}/issues/{issue.number}/dependencies"))
        return ()


def as_tracked(comment: Comment) -> TrackedComment:
    """A comment that only has files is their names."""
    body = visible(comment.body) or ", ".join(asset.name for asset in comment.assets)
    return TrackedComment(str(comment.id), comment.author.login, body)


def _reference(blocker: Issue, blocked: Issue) -> str:
    """How the blocked issue would name its blocker: with the repository, if that is another."""
    return f"{'' if blocker.repository == blocked.repository else blocker.repository.full_name}#{blocker.number}"
