"""A Linear issue as the API returns it, and the ticket that brevi makes of it."""

import hashlib
import json
import uuid
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import Field

from brevi.integrations.attachments import AccessRule, find_attachments
from brevi.integrations.linear.api import Nodes
from brevi.integrations.tracker import TrackedComment, TrackedTicket, waiting_on
from brevi.protocol.base import Shape
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket

WAITING_TYPES = ("unstarted", "backlog")
CLOSED_TYPES = ("completed", "canceled", "duplicate")


class Entity(Shape):
    """Anything that has an id."""

    id: str


# Every waiting issue is kept between polls with several of the next three, and a slotted class is a tenth of a Shape.


@dataclass(slots=True)
class Named:
    """A label or a project."""

    id: str
    name: str


@dataclass(slots=True)
class State:
    """A step of a team's workflow."""

    type: str
    id: str = ""
    name: str = ""
    position: float = 0


@dataclass(slots=True)
class User:
    """A person, or an app that acts as one."""

    name: str
    email: str | None = None
    is_me: bool = False
    app: bool = False
    guest: bool = False


class IssueStatus(Entity):
    """As much of an issue as tells whether it is closed."""

    identifier: str
    state: State
    archived_at: str | None = None  # deleting an issue archives it too

    @property
    def is_closed(self) -> bool:
        return self.state.type in CLOSED_TYPES or self.archived_at is not None


class Relation(Shape):
    """A link to this issue from another, such as one that blocks it."""

    type: str
    issue: IssueStatus


class Comment(Entity):
    """A comment on an issue."""

    body: str
    created_at: str
    user: User | None = None  # unset for integrations, and for outsiders writing through Slack or email


class Issue(IssueStatus):
    """All that brevi reads of an issue."""

    title: str
    description: str | None = None
    url: str
    priority: float = 0
    created_at: str | None = None
    updated_at: str
    project: Named | None = None
    assignee: User | None = None
    creator: User | None = None  # unset for integrations, and for outsiders writing through Slack or email
    labels: Nodes[Named]
    inverse_relations: Nodes[Relation] = Field(default_factory=Nodes[Relation])
    comments: Nodes[Comment] = Field(default_factory=Nodes[Comment])
    first_stay: Nodes[Entity] | None = None
    last_stay: Nodes[Entity] | None = None

    @property
    def blockers(self) -> list[IssueStatus]:
        return [relation.issue for relation in self.inverse_relations.nodes if relation.type == "blocks"]


def own_comment_id(ticket_id: str, key: str) -> str:
    """Always the same id, in the UUID v4 format that Linear demands, ending in a check value of its start."""
    start = uuid.UUID(bytes=hashlib.sha256(f"{ticket_id} {key}".encode()).digest()[:16], version=4)
    return _with_check_value(str(start))


def is_own_comment(comment_id: str) -> bool:
    return comment_id == _with_check_value(comment_id)


def _with_check_value(comment_id: str) -> str:
    start = comment_id[:-12]
    return start + hashlib.sha256(f"brevi {start}".encode()).hexdigest()[:12]


def people_comments(issue: Issue) -> tuple[TrackedComment, ...]:
    return tuple(
        TrackedComment(comment.id, comment.user.name, comment.body)
        for comment in sorted(issue.comments.nodes, key=lambda comment: (comment.created_at, comment.id))
        if comment.user and not comment.user.app and not is_own_comment(comment.id)
    )


def track(issue: Issue, closed_blockers: Collection[str], access_to: AccessRule, *, any_member: bool) -> TrackedTicket:
    comments = people_comments(issue)
    refusal = _why_no_members(issue) if any_member else _why_not_mine(issue)
    open_blockers = [blocker.identifier for blocker in issue.blockers if blocker.id not in closed_blockers]
    ticket = Ticket(
        id=issue.id,
        identifier=issue.identifier,
        title=issue.title,
        description=issue.description or "",
        url=issue.url,
        labels=[label.name for label in issue.labels.nodes],
        state=issue.state.name,
        updated_at=issue.updated_at,
        created_at=issue.created_at,
        source="linear",
        priority=int(issue.priority),
        hold_reason=refusal or waiting_on(open_blockers),
        owner=_owner(issue.assignee or issue.creator),
    )
    return TrackedTicket(
        ticket,
        revision=_revision(issue, comments),
        project=issue.project.name if issue.project else None,
        comments=comments,
        attachments=find_attachments([ticket.description, *(comment.body for comment in comments)], access_to),
    )


def _owner(user: User | None) -> Owner:
    return Owner(name=user.name, tracker="Linear", email=user.email, is_connected=user.is_me) if user else Owner()


def _why_no_members(issue: Issue) -> str | None:
    """A ticket is a member's if it is assigned to one, or one created it. Guests and apps are no members."""
    if any(user and (user.is_me or not (user.app or user.guest)) for user in (issue.assignee, issue.creator)):
        return None
    return "No member of the workspace created it; read it, then assign it to a member"


def _why_not_mine(issue: Issue) -> str | None:
    if issue.assignee is None:
        return "Not assigned; assign it to the Linear user that brevi is connected as"
    if not issue.assignee.is_me:
        return f"Assigned to {issue.assignee.name}, not to the Linear user that brevi is connected as"
    return None


def _revision(issue: Issue, comments: tuple[TrackedComment, ...]) -> str:
    """Changing what goes in here makes every waiting ticket look new after an upgrade."""
    parts = [
        issue.title,
        issue.description or "",
        sorted(label.id for label in issue.labels.nodes),  # renaming a label or a project changes no ticket
        issue.project and issue.project.id,
        issue.assignee and issue.assignee.is_me,
        [comments[-1].id, comments[-1].body] if comments else None,
        issue.state.id,
        sorted(stay.id for end in (issue.first_stay, issue.last_stay) if end for stay in end.nodes),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
