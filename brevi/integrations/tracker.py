"""The narrow interface between the host and a source of tickets. A `TrackerConnector` hands one out.

**Queueing once.** Store `(ticket.id, revision)` in the transaction that queues the run, and queue no
pair twice. That is all. A revision is computed only from what people did to the ticket, so none of
brevi's writes can change it, and there is nothing to record after a write:

- Linear: a digest of the title, description, labels, project, assignee, people's comments, and the
  ticket's present stay in its state. `updatedAt` cannot serve, as brevi's own comment moves it.
  brevi's moves take a ticket out of the poll; when a person moves it back, that is a new stay.
- Jira: much the same, with its files, and the time when it last came into the To Do category.
- GitHub: the id of the event by which someone with write access added the trigger label.

A ticket with a `hold_reason` keeps its revision when its blockers close, so do not store the pair
until it is queued.

**Own comments** are left out of `comments`, and recognised without stored state: on Linear by a
check value inside the id that brevi chose, on GitHub by a hidden marker that opens the body, on Jira by
a line that ends it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from brevi.integrations.attachments import Attachment, Downloads
from brevi.protocol.work.runs import Ticket

TicketStage = Literal["started", "in_review"]


@dataclass(frozen=True)
class TrackedComment:
    """A trusted person's comment on a ticket."""

    id: str
    author: str
    body: str


@dataclass(frozen=True)
class TrackedTicket:
    """A ticket as a poll found it, with what routing and the prompt need."""

    ticket: Ticket  # `repo` is unset: routing is the host's
    revision: str
    project: str | None = None
    project_key: str | None = None  # its short name, which routes as the name does
    repo_hint: str | None = None  # the key of the repository that a GitHub issue lives in
    comments: tuple[TrackedComment, ...] = ()  # from trusted people, oldest first
    attachments: tuple[Attachment, ...] = ()  # of its text, and of those comments


@dataclass(frozen=True)
class Poll:
    """The tickets that wait."""

    tickets: list[TrackedTicket]
    warnings: tuple[str, ...] = ()  # parts that could not be read, such as one repository of several


@dataclass(frozen=True)
class Followed:
    """What has become of tickets whose runs have started."""

    closed: set[str]
    comments: dict[str, tuple[TrackedComment, ...]]  # of the open ones, by ticket


class TicketWriter(Protocol):
    """These writes are safe to repeat after a crash at any point."""

    async def move(self, ticket_id: str, stage: TicketStage) -> None:
        """Leaves a closed ticket alone, and does nothing where the tracker has no such state."""

    async def complete(self, ticket_id: str, stage: TicketStage) -> None:
        """After a merge: close the ticket, if it is still at the `stage` where brevi put it."""

    async def close(self, ticket_id: str) -> None:
        """Complete a ticket in review that no pull request closes, as those of its sub-tasks do not."""

    async def set_status_comment(self, ticket_id: str, key: str, body: str) -> str:
        """Creates or edits the ticket's one comment for `key` (such as a run's id), and returns its id."""


class Tracker(TicketWriter, Protocol):
    """Remembers what it last read, so keep one for as long as its settings stand. Raises ServiceError."""

    async def poll(self) -> Poll:
        """Every waiting ticket with the trigger label, held ones included, in no set order."""

    async def read(self, ticket_id: str) -> TrackedTicket | None:
        """One ticket as it now reads, in whatever state. None if it cannot be seen, or its text cannot be trusted."""

    async def closed(self, ticket_ids: Collection[str]) -> set[str]:
        """Those that are known to be closed. One that the credential cannot see is not among them."""

    async def follow(self, ticket_ids: Collection[str]) -> Followed:
        """For tickets that have left the poll. It costs what `closed` does, until one of them changes."""

    async def download_attachments(self, attachments: Sequence[Attachment]) -> Downloads:
        """Never raises ServiceError: a failed download is a warning."""


def waiting_on(blockers: Sequence[str]) -> str | None:
    return f"Waiting on {', '.join(blockers)}" if blockers else None
