"""Jira's answers, as far as brevi reads them. A field that a project has switched off is absent or null."""

from datetime import datetime
from typing import Any

from pydantic import Field

from brevi.protocol.base import Shape, empty_list

# The keys of the three status categories, which every workflow's statuses fall into.
TO_DO = "new"
IN_PROGRESS = "indeterminate"
DONE = "done"


class User(Shape):
    """A person, an app or a service desk's customer."""

    account_id: str = ""
    account_type: str = ""  # atlassian, app or customer
    display_name: str = "Someone"
    email_address: str | None = None  # absent if their profile hides it

    @property
    def is_person(self) -> bool:
        """Whether it is an Atlassian account. A service desk's customer may have one too."""
        return self.account_type == "atlassian"


class Tenant(Shape):
    """The id by which Atlassian's gateway knows a site."""

    cloud_id: str = Field(pattern=r"^[\w-]+$")


class Project(Shape):
    """A project, which newer sites call a space."""

    id: str
    key: str
    name: str
    project_type_key: str = ""


class ProjectPage(Shape):
    """One page of the projects."""

    values: list[Project]
    is_last: bool = True


class Choice(Shape):
    """A priority, an issue type, or a value that a field allows."""

    id: str = ""
    name: str = ""


class Category(Shape):
    """A status's category."""

    key: str = ""


class Status(Choice):
    """A step of a workflow."""

    status_category: Category = Field(default_factory=Category)

    @property
    def category(self) -> str:
        return self.status_category.key


class Workflow(Choice):
    """An issue type of a project, with its statuses."""

    statuses: list[Status]


class ScreenField(Shape):
    """A field on a transition's screen."""

    name: str = ""
    required: bool = False
    has_default_value: bool = False
    allowed_values: list[Any] = Field(default_factory=empty_list)


class Transition(Choice):
    """A way out of an issue's present status."""

    to: Status = Field(default_factory=Status)
    is_available: bool = True
    fields: dict[str, ScreenField] = Field(default_factory=dict)


class Transitions(Shape):
    """The transitions that the user may make now."""

    transitions: list[Transition] = Field(default_factory=empty_list)


class Comment(Shape):
    """A comment on an issue."""

    id: str
    body: Any = None  # a document
    author: User | None = None
    update_author: User | None = None
    jsd_public: bool = True  # False for a service desk's internal note


class CommentPage(Shape):
    """Some of an issue's comments, oldest first."""

    comments: list[Comment] = Field(default_factory=empty_list)
    total: int = 0


class File(Shape):
    """An attachment."""

    id: int  # a string in some answers
    filename: str = ""
    author: User | None = None
    created: datetime


class StatusFields(Shape):
    """The fields that say where an issue stands."""

    status: Status = Field(default_factory=Status)
    updated: datetime | None = None
    project: Project | None = None
    issuetype: Choice | None = None


class IssueStatus(Shape):
    """An issue with a few of its fields, or none."""

    id: str
    key: str = ""
    fields: StatusFields = Field(default_factory=StatusFields)

    @property
    def is_closed(self) -> bool:
        return self.fields.status.category == DONE


class LinkType(Choice):
    """A kind of link."""

    inward: str = ""  # how it reads from the issue that has `inward_issue`, as in "is blocked by"


class Link(Shape):
    """A link between this issue and another."""

    type: LinkType
    inward_issue: IssueStatus | None = None


class Fields(Shape):
    """Every field that brevi asks for. Their names are what it asks by."""

    summary: str
    description: Any = None  # a document
    status: Status
    project: Project
    created: datetime
    updated: datetime
    statuscategorychangedate: datetime | None = None
    labels: list[str] | None = None
    priority: Choice | None = None
    assignee: User | None = None
    creator: User | None = None
    issuelinks: list[Link] | None = None
    attachment: list[File] | None = None
    comment: CommentPage | None = None


class ChangedField(Shape):
    """One field of a change."""

    field: str = ""
    field_id: str = ""
    from_string: str | None = None
    to_string: str | None = None


class Change(Shape):
    """One entry of an issue's history."""

    id: int
    created: datetime  # in epoch time, where the description of the API says a string
    author: User | None = None
    items: list[ChangedField] = Field(default_factory=empty_list)


class Issue(Shape):
    """All that brevi reads of an issue."""

    id: str
    key: str
    fields: Fields

    @property
    def comments(self) -> list[Comment]:
        return self.fields.comment.comments if self.fields.comment else []

    @property
    def blockers(self) -> list[IssueStatus]:
        """The issues that this one "is blocked by". An admin may have renamed either of the link's two names."""
        return [
            link.inward_issue
            for link in self.fields.issuelinks or ()
            if link.inward_issue and (link.type.name.casefold() == "blocks" or "blocked" in link.type.inward.casefold())
        ]


class TokenPage(Shape):
    """A page of a list that goes on while it has a token."""

    next_page_token: str | None = None


class SearchPage(TokenPage):
    """One page of a search."""

    issues: list[IssueStatus]


class IssueChanges(Shape):
    """Some of one issue's history."""

    issue_id: str
    change_histories: list[Change] = Field(default_factory=empty_list)


class ChangesPage(TokenPage):
    """One page of several issues' histories."""

    issue_change_logs: list[IssueChanges] = Field(default_factory=empty_list)


class Fetched(Shape):
    """Issues that were asked for by id. One that is gone, or hidden from the user, is in neither list."""

    issues: list[dict[str, Any]]
    issue_errors: list[Choice] = Field(default_factory=empty_list)  # worth asking for again
