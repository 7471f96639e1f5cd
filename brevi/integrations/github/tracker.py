"""GitHub issues as a source of tickets.

A poll lists each repository's labelled issues with ETags, and reads the history only of those that
changed, so an unchanged poll spends no quota.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx
import trio

from brevi.integrations import tracker
from brevi.integrations.attachments import (
    MAX_FILES,
    Access,
    Attachment,
    Downloads,
    download_attachments,
    find_attachments,
)
from brevi.integrations.forges.text import is_own, visible
from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi, NotInstalledError, repo_path
from brevi.integrations.github.conversation import set_comment
from brevi.integrations.github.issue_history import EventNode, IssueHistory
from brevi.integrations.github.rest import RestIssue
from brevi.integrations.http import RefusedError, same_origin
from brevi.integrations.tracker import Followed, Poll, TicketStage, TrackedComment, TrackedTicket
from brevi.protocol.errors import InvalidError
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket

HISTORIES_PER_REQUEST = 25
# An issue's timeline can lag behind the list that shows its label.
UNSEEN_LABELLING_SECONDS = 60
_UPLOAD_PATH = re.compile(
    r"/(user-attachments/assets|storage/user|[\w.-]+/[\w.-]+/assets)/[\w/-]+"  # images and videos
    r"|/(user-attachments|[\w.-]+/[\w.-]+)/files/\d+/[^/]+",  # any other file, by its name
    re.ASCII,
)
_PUBLIC_UPLOAD_HOSTS = ("user-images.githubusercontent.com", "private-user-images.githubusercontent.com")


@dataclass(frozen=True)
class _ReadIssue:
    """A ticket as last read. It is good until its listing changes, or until `expiry`."""

    listed: RestIssue
    tracked: TrackedTicket
    expiry: float
    is_approved: bool = False  # its text is what a person with write access labelled


@dataclass(frozen=True)
class _RepoAttachment(Attachment):
    """A ticket's file, with the repository whose installation of an App may see it."""

    remote: str = ""


class GithubTracker:
    """GitHub's `Tracker`. `remotes` maps the key of each repository with `issues: true` to its owner/name."""

    def __init__(self, api: GithubApi, *, label: str, remotes: Mapping[str, str]) -> None:
        self._api = api
        self._label = label
        self._keys: dict[str, str] = {}
        for key, remote in remotes.items():
            self._keys.setdefault(remote.lower(), key)  # two keys for one repository must not double its tickets
        self._readings: dict[str, dict[str, _ReadIssue]] = {remote: {} for remote in self._keys}
        self._followed: dict[str, tuple[RestIssue, tuple[TrackedComment, ...]]] = {}

    async def poll(self) -> Poll:
        tickets: list[TrackedTicket] = []
        warnings = []
        for remote, key in self._keys.items():
            try:
                tickets += await self._poll_repository(remote)
            except (RefusedError, InvalidError, NotInstalledError) as error:
                warnings.append(f"Could not read the issues of {key}. {error}")
        return Poll(tickets, tuple(warnings))

    async def read(self, ticket_id: str) -> TrackedTicket | None:
        remote, _ = locate(ticket_id)
        _, issue = await self._look_up(ticket_id)
        if issue is None or remote not in self._keys:
            return None
        [history] = await self._api.on(remote).graphql(list[IssueHistory], queries.ISSUE_HISTORIES, ids=[issue.node_id])
        reading = await self._read(remote, issue, history)
        return reading.tracked if reading.is_approved else None

    async def closed(self, ticket_ids: Collection[str]) -> set[str]:
        return {ticket_id for ticket_id in ticket_ids if (await self._look_up(ticket_id))[0]}

    async def follow(self, ticket_ids: Collection[str]) -> Followed:
        followed = Followed(set(), {})
        self._followed = {key: known for key, known in self._followed.items() if key in ticket_ids}
        for ticket_id in ticket_ids:
            is_closed, issue = await self._look_up(ticket_id)
            if is_closed:
                followed.closed.add(ticket_id)
            elif issue:
                followed.comments[ticket_id] = await self._comments_on(ticket_id, issue)
        return followed

    async def move(self, ticket_id: str, stage: TicketStage) -> None:
        """An issue has no states between open and closed, and merging its pull request closes it."""

    async def complete(self, ticket_id: str, stage: TicketStage) -> None:
        """GitHub has closed it already."""

    async def close(self, ticket_id: str) -> None:
        remote, number = locate(ticket_id)
        await self._api.on(remote).write(object, "PATCH", f"{repo_path(remote)}/issues/{number}", state="closed")

    async def set_status_comment(self, ticket_id: str, key: str, body: str) -> str:
        remote, number = locate(ticket_id)
        return str(await set_comment(self._api.on(remote), remote, number, key, body))

    async def download_attachments(self, attachments: Sequence[Attachment]) -> Downloads:
        fetchable = [await self._fetchable(each) for each in attachments[:MAX_FILES]]
        downloads = await download_attachments(
            self._api.service, [*fetchable, *attachments[MAX_FILES:]], self._access_to
        )
        links = {
            new.url.partition("?")[0]: old.url for new, old in zip(fetchable, attachments, strict=False) if new != old
        }
        files = [file.model_copy(update={"url": links.get(file.url, file.url)}) for file in downloads.files]
        return replace(downloads, files=files)

    async def _fetchable(self, attachment: Attachment) -> Attachment:
        if isinstance(attachment, _RepoAttachment) and "/assets/" in attachment.url:
            with suppress(httpx.InvalidURL):
                if self._access_to(httpx.URL(attachment.url)) == "token":
                    return replace(attachment, url=await self._api.fetchable_url(attachment.remote, attachment.url))
        return attachment

    def _access_to(self, url: httpx.URL) -> Access:
        """How a file may be fetched. The token goes only to GitHub's own uploads."""
        if same_origin(url, self._api.web_url) and _UPLOAD_PATH.fullmatch(url.path):
            return "token"
        return "public" if url.scheme == "https" and url.host in _PUBLIC_UPLOAD_HOSTS else "elsewhere"

    async def _poll_repository(self, remote: str) -> list[TrackedTicket]:
        listed = {issue.node_id: issue for issue in await self._labelled_issues(remote)}
        readings = {
            node_id: reading
            for node_id, reading in self._readings[remote].items()
            if reading.listed == listed.get(node_id) and reading.expiry > trio.current_time()
        }
        self._readings[remote] = readings
        due = [node_id for node_id in listed if node_id not in readings]
        for start in range(0, len(due), HISTORIES_PER_REQUEST):
            ids = due[start : start + HISTORIES_PER_REQUEST]
            for history in await self._api.on(remote).graphql(list[IssueHistory], queries.ISSUE_HISTORIES, ids=ids):
                readings[history.id] = await self._read(remote, listed[history.id], history)
        return [reading.tracked for reading in readings.values()]

    async def _labelled_issues(self, remote: str) -> list[RestIssue]:
        # The filter is a comma-separated list, with no way to escape a comma.
        query: dict[str, Any] = {"state": "open"} | ({} if "," in self._label else {"labels": self._label})
        issues = await self._api.on(remote).get_all(list[RestIssue], f"{repo_path(remote)}/issues", **query)
        return [
            issue
            for issue in issues
            if issue.pull_request is None and self._label.casefold() in map(str.casefold, issue.label_names)
        ]

    async def _read(self, remote: str, issue: RestIssue, history: IssueHistory) -> _ReadIssue:
        """The issue as a ticket: with the text that its labeller saw, or held with the reason why not."""
        labelling = history.last_labelling(self._label.casefold())
        ticket = Ticket(
            id=ticket_id_of(remote, issue.number),
            identifier=f"GH-{issue.number}",
            title=issue.title,
            url=issue.html_url,
            labels=issue.label_names,
            state=issue.state,
            updated_at=issue.updated_at,
            created_at=issue.created_at,
            source="github",
            owner=self._owner(labelling.actor if labelling else None),
        )
        tracked = TrackedTicket(ticket, revision=labelling.id if labelling else "", repo_hint=self._keys[remote])
        if labelling is None:
            reason = "GitHub does not show who added the label; remove it and add it again"
            held = replace(tracked, ticket=ticket.replace(hold_reason=reason))
            return _ReadIssue(issue, held, trio.current_time() + UNSEEN_LABELLING_SECONDS)
        if refusal := await self._why_not_approved(remote, history, labelling):
            return _ReadIssue(issue, replace(tracked, ticket=ticket.replace(hold_reason=refusal)), float("inf"))
        ticket = ticket.replace(
            title=history.title_at(labelling),
            description=visible(history.body_at(labelling) or ""),
            hold_reason=tracker.waiting_on(await self._open_blockers(remote, issue)),
        )
        comments = await self._trusted_comments(remote, history)
        attachments = find_attachments([ticket.description, *(comment.body for comment in comments)], self._access_to)
        if self._api.is_app:
            attachments = tuple(_RepoAttachment(each.url, each.name, remote) for each in attachments)
        approved = replace(tracked, ticket=ticket, comments=comments, attachments=attachments)
        return _ReadIssue(issue, approved, float("inf"), is_approved=True)

    def _owner(self, labeller: queries.ActorNode | None) -> Owner:
        if labeller is None:
            return Owner()
        return Owner(
            name=labeller.account,
            tracker="GitHub",
            issuer=self._api.rest_url,
            subject=str(labeller.database_id),
            is_connected=labeller.is_viewer,
        )

    async def _why_not_approved(self, remote: str, history: IssueHistory, labelling: EventNode) -> str | None:
        actor = labelling.actor
        if not (actor and await self._api.on(remote).can_write(remote, actor.person)):
            who = actor.login if actor else "a deleted account"
            return f"Labelled by {who}; a person with write access must remove the label and add it again"
        if history.body_at(labelling) is None:
            return "Edited since it was labelled; read it, then remove the label and add it again"
        return None

    async def _trusted_comments(self, remote: str, history: IssueHistory) -> tuple[TrackedComment, ...]:
        trusted = [
            TrackedComment(str(comment.full_database_id), comment.author.login, visible(comment.body))
            for comment in history.comments.items
            if comment.author
            and not (comment.is_minimized or is_own(comment.body))
            and await self._api.on(remote).can_write(remote, comment.author.person)
        ]
        return tuple(comment for comment in trusted if comment.body)

    async def _open_blockers(self, remote: str, issue: RestIssue) -> list[str]:
        """The issues that block this one. The listing counts them, so one that closes makes the issue look changed."""
        summary = issue.issue_dependencies_summary  # older Enterprise servers have none
        if summary is None or summary.total_blocked_by == 0:
            return []
        path = f"{repo_path(remote)}/issues/{issue.number}/dependencies/blocked_by"
        blockers = await self._api.on(remote).get_all(list[RestIssue], path)
        return [_reference(blocker, issue) for blocker in blockers if blocker.state == "open"]

    async def _comments_on(self, ticket_id: str, issue: RestIssue) -> tuple[TrackedComment, ...]:
        remote, _ = locate(ticket_id)
        if ticket_id not in self._followed or self._followed[ticket_id][0] != issue:
            [history] = await self._api.on(remote).graphql(
                list[IssueHistory], queries.ISSUE_HISTORIES, ids=[issue.node_id]
            )
            self._followed[ticket_id] = (issue, await self._trusted_comments(remote, history))
        return self._followed[ticket_id][1]

    async def _look_up(self, ticket_id: str) -> tuple[bool, RestIssue | None]:
        """Whether it is closed; and the issue, if it can be read."""
        remote, number = locate(ticket_id)
        try:
            issue = await self._api.on(remote).get(RestIssue, f"{repo_path(remote)}/issues/{number}")
        except NotInstalledError:
            return False, None
        except RefusedError as error:
            return error.vendor_status == 410, None  # deleted; a 404 may only mean that this token cannot see it
        return issue.state == "closed", issue


def ticket_id_of(remote: str, number: int) -> str:
    """An issue's id as a ticket. It has no slash, so that it fits in one segment of a route."""
    return f"github:{remote.lower().replace('/', ':')}:{number}"


def locate(ticket_id: str) -> tuple[str, int]:
    """The remote and the number in a ticket's id."""
    match = re.fullmatch(r"github:([^:]+):([^:]+):(\d+)", ticket_id, re.ASCII)
    if match is None:
        raise InvalidError(f"{ticket_id!r} is not the id of a GitHub issue")
    return f"{match[1]}/{match[2]}", int(match[3])


def _reference(blocker: RestIssue, blocked: RestIssue) -> str:
    """How the blocked issue would name its blocker: with the repository, if that is another."""
    home = blocked.html_url.split("/")[-4:-2]
    other_home = blocker.html_url.split("/")[-4:-2]
    return f"{'' if home == other_home else '/'.join(other_home)}#{blocker.number}"
