"""Reading one labelled issue as a ticket: who labelled it, and whether its text is still what they saw.

Its author, and any Planner or Reporter, may label or edit it without being able to push.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from brevi.integrations.forges.issue_tracker import AGAIN, Reading, held
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.forges.text import is_own, visible
from brevi.integrations.gitlab import queries
from brevi.integrations.gitlab.api import GitlabApi, project_path
from brevi.integrations.gitlab.members import Members
from brevi.integrations.gitlab.notes import Notes, is_said
from brevi.integrations.gitlab.shapes import Issue, LabelEvent, Note, Project, User
from brevi.integrations.gitlab.uploads import Uploads
from brevi.integrations.http import RefusedError
from brevi.integrations.tracker import TrackedComment, TrackedTicket, waiting_on
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket

# What GitLab writes in the history for an edit. One that also ticks a box shows only as that.
_EDIT = re.compile(r"(?:<p[^>]*>)?(?:changed title|changed the description|marked the (?:checklist item|task))")
_CHECKBOX = re.compile(r"\[[\sxX~]\]")


def issue_route(project: str, number: int) -> str:
    return f"{project_path(project)}/issues/{number}"


class IssueReader:
    """Reads the issues of one server that have the trigger label."""

    def __init__(self, connector: NamedForgeConnector, api: GitlabApi, label: str, uploads: Uploads) -> None:
        self._connector = connector
        self._api = api
        self._label = label.casefold()
        self._uploads = uploads
        self._members = Members(api)
        self.notes = Notes(api, self._members)

    async def read(self, project: str, repo_key: str, issue: Issue) -> Reading[Issue]:
        """The issue as a ticket, or held with the reason why it cannot be one."""
        route = issue_route(project, issue.number)
        events = await self._api.get_all(list[LabelEvent], f"{route}/resource_label_events")
        labelling = max(filter(self._adds_label, events), key=lambda event: event.id, default=None)
        ticket = Ticket(
            id=self._connector.ticket_id(project, issue.number),
            identifier=self._connector.identifier(issue.number),
            title=issue.title,
            url=f"{self._api.url}/{issue.references.full.rpartition('#')[0] or project}/-/issues/{issue.number}",
            labels=issue.labels,
            state="open" if issue.is_open else "closed",
            updated_at=issue.updated_at,
            created_at=issue.created_at,
            source=self._connector.name,
            owner=await self._owner(labelling.user) if labelling and labelling.user else Owner(),
        )
        tracked = TrackedTicket(ticket, revision=str(labelling.id) if labelling else "", repo_hint=repo_key)
        if labelling is None or labelling.user is None or labelling.imported:
            return held(issue, tracked, f"{self._api.title} does not show who added the label; {AGAIN}")
        if not await self._members.is_writer(project, labelling.user):
            return held(issue, tracked, f"Labelled by {labelling.user.username}; a Developer or above must {AGAIN}")
        if issue.confidential and (await self._api.get(Project, project_path(project))).visibility != "private":
            return held(issue, tracked, "It is confidential, and its merge request would not be")
        notes = await self.notes.read(route)
        if await self._may_be_tampered_with(project, issue, notes, labelling):
            return held(issue, tracked, f"It may have been edited since it was labelled; read it, then {AGAIN}")
        comments = await self.trusted_comments(project, notes)
        blockers = await self._blockers(route, notes)
        names = [_reference(blocker, issue) for blocker in blockers if blocker.is_open]
        ticket = ticket.replace(description=visible(issue.description), hold_reason=waiting_on(names))
        files = self._uploads.find(project, [ticket.description, *(comment.body for comment in comments)])
        nearby = frozenset(blocker.number for blocker in blockers if blocker.project_id == issue.project_id)
        return Reading(issue, replace(tracked, ticket=ticket, comments=comments, attachments=files), True, nearby)

    async def trusted_comments(self, project: str, notes: Sequence[Note]) -> tuple[TrackedComment, ...]:
        said = [note for note in notes if is_said(note) and visible(note.body) and not is_own(note.body)]
        trusted = [note for note in said if await self._members.is_writer(project, note.author)]
        return tuple(TrackedComment(str(note.id), note.author.username, visible(note.body)) for note in trusted)

    async def _owner(self, labeller: User) -> Owner:
        is_connected = await self._members.is_viewer(labeller)
        return self._connector.owner_of(labeller.id, labeller.username, is_connected=is_connected)

    def _adds_label(self, event: LabelEvent) -> bool:
        return event.action == "add" and event.label is not None and event.label.name.casefold() == self._label

    async def _may_be_tampered_with(
        self, project: str, issue: Issue, notes: Sequence[Note], labelling: LabelEvent
    ) -> bool:
        """Whether anyone but a writer has edited it since the labelling, or in the same second."""
        for note in notes:
            is_later_edit = note.system and note.created_at >= labelling.created_at and _EDIT.match(note.body)
            if is_later_edit and not await self._members.is_writer(project, note.author):
                return True
        if not _CHECKBOX.search(issue.description):
            return False
        # The line about a ticked box quotes its text, and GitLab may hide a line that names something private.
        with suppress(RefusedError):
            variables = {"project": project, "iid": str(issue.number)}
            answer, _ = await self._api.graphql(queries.LastEdit, queries.LAST_EDIT, **variables)
            for item in answer.project.work_items.seen if answer.project and answer.project.work_items else ():
                edits = [each for each in item.widgets or () if (each.last_edited_at or "") >= labelling.created_at]
                if not edits:
                    return False
                editor = edits[0].last_edited_by
                user = User(id=editor.number, username=editor.username) if editor else User()
                return not await self._members.is_writer(project, user)
        return True

    async def _blockers(self, route: str, notes: Sequence[Note]) -> list[Issue]:
        """Those that block it, open or not. Only the paid tiers have such links, and each leaves a line of history."""
        if not any(note.system and "blocked by" in note.body for note in notes):
            return []
        links = await self._api.find(list[Issue], f"{route}/links") or []  # it has no pages
        return [link for link in links if link.link_type == "is_blocked_by"]


def _reference(blocker: Issue, blocked: Issue) -> str:
    """How the blocked issue would name its blocker: with the project, if that is another."""
    return f"#{blocker.number}" if blocker.project_id == blocked.project_id else blocker.references.full
