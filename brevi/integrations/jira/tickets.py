"""The ticket that brevi makes of a Jira issue."""

import hashlib
import json
import re
from datetime import UTC, datetime

from brevi.integrations.attachments import Attachment
from brevi.integrations.jira.api import JiraApi
from brevi.integrations.jira.shapes import Choice, Issue, User
from brevi.integrations.jira.to_markdown import to_markdown, words_in
from brevi.integrations.jira.trust import Trust
from brevi.integrations.tracker import TrackedComment, TrackedTicket
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket

# The names of today's default priorities and of the older ones, and the usual numbered ones.
_PRIORITY_NAMES = {
    1: r"highest|blocker|critical|urgent|p0",
    2: r"high|major|p1",
    3: r"medium|normal|p2",
    4: r"low|lowest|minor|trivial|p[3-9]",
}
# The default priorities keep their ids in every language.
_PRIORITY_BY_ID = {"1": 1, "2": 2, "3": 3, "4": 4, "5": 4}


def id_prefix(site: str) -> str:
    """What a ticket's id has before the issue's. Every site counts its issues from the same number."""
    return f"jira:{site.partition('://')[2].lower().replace('/', ':')}:"


def files_root(api: JiraApi) -> str:
    """What the address of each attachment starts with. Jira's links lead to the site, where a scoped token fails."""
    return f"{api.root}/attachment/content/"


def track(api: JiraApi, issue: Issue, trust: Trust, hold_reason: str | None, me: User) -> TrackedTicket:
    fields = issue.fields
    url = f"{api.site}/browse/{issue.key}"
    attachments = tuple(Attachment(f"{files_root(api)}{file.id}", file.filename) for file in trust.files)
    addresses = {attachment.name: attachment.url for attachment in attachments}

    def read(document: object) -> str:
        return to_markdown(document, lambda name: addresses.get(name, url))

    comments = [
        TrackedComment(comment.id, comment.author.display_name, read(comment.body))
        for comment in trust.comments
        if comment.author
    ]
    ticket = Ticket(
        id=id_prefix(api.site) + issue.id,
        identifier=issue.key,
        title=fields.summary,
        description=read(fields.description),
        url=url,
        labels=fields.labels or [],
        state=fields.status.name,
        updated_at=_in_utc(fields.updated),
        created_at=_in_utc(fields.created),
        source="jira",
        priority=priority_of(fields.priority),
        hold_reason=hold_reason,
        owner=_owner(fields.assignee or fields.creator, me),
    )
    return TrackedTicket(
        ticket,
        revision=_revision(issue, trust),
        project=fields.project.name,
        project_key=fields.project.key,
        comments=tuple(comment for comment in comments if comment.body),
        attachments=attachments,
    )


def why_not_mine(issue: Issue, me: User) -> str | None:
    assignee = issue.fields.assignee
    if assignee is None:
        return f"Not assigned; assign it to {me.display_name}, whom brevi is connected as"
    if assignee.account_id != me.account_id:
        return f"Assigned to {assignee.display_name}, not to {me.display_name}, whom brevi is connected as"
    return None


def priority_of(priority: Choice | None) -> int:
    """From 1 for urgent to 4 for low, or 0 for one that brevi cannot place."""
    if priority is None:
        return 0
    for rank, names in _PRIORITY_NAMES.items():
        if re.search(rf"\b(?:{names})\b", priority.name, re.IGNORECASE):
            return rank
    return _PRIORITY_BY_ID.get(priority.id, 0)


def _owner(user: User | None, me: User) -> Owner:
    if user is None:
        return Owner()
    email = user.email_address if user.is_person else None  # a service desk takes a customer's word for theirs
    return Owner(name=user.display_name, tracker="Jira", email=email, is_connected=user.account_id == me.account_id)


def _in_utc(moment: datetime) -> str:
    """Jira gives times in the user's zone, and the queue compares them as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _revision(issue: Issue, trust: Trust) -> str:
    """Changing what goes in here makes every waiting ticket look new after an upgrade."""
    fields = issue.fields
    parts = [
        fields.summary,
        words_in(fields.description),
        sorted(fields.labels or ()),
        fields.project.id,
        fields.assignee and fields.assignee.account_id,
        [[comment.id, words_in(comment.body)] for comment in trust.comments[-1:]],
        [file.id for file in trust.files],
        fields.status.id,
        _in_utc(fields.statuscategorychangedate or fields.created),  # the start of its present stay in To Do
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
