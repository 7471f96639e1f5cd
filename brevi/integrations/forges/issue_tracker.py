"""A forge's issues as a source of tickets, for any forge that can list the issues that have changed since a time.

A poll asks each repository for those, and reads only them again. So an idle poll is one request for each repository.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Generic, Protocol, TypeVar

import trio

from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.http import RefusedError
from brevi.integrations.tracker import Followed, Poll, TicketStage, TrackedComment, TrackedTicket

RESYNC_SECONDS = 900  # a deletion shows in no list of changes, so everything is listed this often
AGAIN = "remove the label and add it again"


class ListedIssue(Protocol):
    """An issue in a forge's own shape. Two are equal only if nothing has happened to it between them."""

    @property
    def number(self) -> int: ...

    @property
    def is_open(self) -> bool: ...

    @property
    def label_names(self) -> list[str]: ...


IssueT = TypeVar("IssueT", bound=ListedIssue)


@dataclass(frozen=True)
class Listing(Generic[IssueT]):
    """A list of issues, and the `since` that lists what changes after it."""

    issues: list[IssueT]
    since: str


@dataclass(frozen=True)
class Reading(Generic[IssueT]):
    """An issue as it was last read."""

    issue: IssueT
    tracked: TrackedTicket
    is_approved: bool = False  # its text is what a person with write access labelled, or has since written
    blockers: frozenset[int] = frozenset()  # the numbers of those in its own repository, open or not


def held(issue: IssueT, tracked: TrackedTicket, reason: str) -> Reading[IssueT]:
    """The reading of an issue that cannot be a ticket."""
    return Reading(issue, replace(tracked, ticket=tracked.ticket.replace(hold_reason=reason)))


@dataclass
class _Repo(Generic[IssueT]):
    """What is known of one repository's labelled issues."""

    key: str  # in `repos`
    readings: dict[int, Reading[IssueT]] = field(default_factory=dict)
    since: str = ""
    resync_at: float = -inf


class IssueTracker(ABC, Generic[IssueT]):
    """A `Tracker`, but for its comments and files. `keys` is the connector's `issue_repos`."""

    def __init__(self, connector: NamedForgeConnector, label: str, keys: Mapping[str, str]) -> None:
        self._connector = connector
        self._label = label
        self._repos = {name: _Repo[IssueT](key) for name, key in keys.items()}
        self._followed: dict[str, tuple[IssueT, tuple[TrackedComment, ...]]] = {}

    async def poll(self) -> Poll:
        tickets = []
        warnings = []
        for name, repo in self._repos.items():
            try:
                await self._catch_up(name, repo)
                tickets += [reading.tracked for reading in repo.readings.values()]
            except RefusedError as error:
                warnings.append(f"Could not read the issues of {repo.key}. {error}")
        return Poll(tickets, tuple(warnings))

    async def read(self, ticket_id: str) -> TrackedTicket | None:
        name, number = self._connector.locate(ticket_id)
        repo = self._repos.get(name)
        issue = (await self._look_up(name, [number])).get(number) if repo else None
        if repo is None or issue is None:
            return None
        reading = await self._read(name, repo.key, issue, repo.readings.get(number))
        return reading.tracked if reading.is_approved else None

    async def closed(self, ticket_ids: Collection[str]) -> set[str]:
        return {ticket_id for ticket_id, issue in (await self._issues_of(ticket_ids)).items() if not issue.is_open}

    async def follow(self, ticket_ids: Collection[str]) -> Followed:
        followed = Followed(set(), {})
        self._followed = {key: known for key, known in self._followed.items() if key in ticket_ids}
        for ticket_id, issue in (await self._issues_of(ticket_ids)).items():
            if not issue.is_open:
                followed.closed.add(ticket_id)
                continue
            if ticket_id not in self._followed or self._followed[ticket_id][0] != issue:
                name, _ = self._connector.locate(ticket_id)
                self._followed[ticket_id] = (issue, await self._trusted_comments(name, issue))
            followed.comments[ticket_id] = self._followed[ticket_id][1]
        return followed

    async def move(self, ticket_id: str, stage: TicketStage) -> None:
        """An issue has no states between open and closed."""

    async def complete(self, ticket_id: str, stage: TicketStage) -> None:
        """The merge has closed it already."""

    @abstractmethod
    async def _list_changed(self, repo: str, since: str) -> Listing[IssueT]:
        """The issues that may have changed, whatever their state and their labels."""

    @abstractmethod
    async def _list_labelled(self, repo: str) -> Listing[IssueT]:
        """At least the open issues that have the trigger label, in any case."""

    @abstractmethod
    async def _look_up(self, repo: str, numbers: Collection[int]) -> dict[int, IssueT]:
        """These issues, less those that were deleted or that the token cannot see."""

    @abstractmethod
    async def _read(self, repo: str, repo_key: str, issue: IssueT, earlier: Reading[IssueT] | None) -> Reading[IssueT]:
        """The issue as a ticket, or `held`."""

    @abstractmethod
    async def _trusted_comments(self, repo: str, issue: IssueT) -> tuple[TrackedComment, ...]:
        """What people with write access have said on it."""

    def _is_trigger(self, label_name: str) -> bool:
        return label_name.casefold() == self._label.casefold()

    async def _issues_of(self, ticket_ids: Collection[str]) -> dict[str, IssueT]:
        """The issues that can be seen, by their tickets' ids."""
        by_repo: dict[str, dict[int, str]] = {}
        for ticket_id in ticket_ids:
            name, number = self._connector.locate(ticket_id)
            by_repo.setdefault(name, {})[number] = ticket_id
        found: dict[str, IssueT] = {}
        for name, ids in by_repo.items():
            found |= {ids[number]: issue for number, issue in (await self._look_up(name, ids)).items()}
        return found

    async def _catch_up(self, name: str, repo: _Repo[IssueT]) -> None:
        """Bring the readings up to date. After a failure, the next poll asks for the same changes again."""
        is_resync = repo.resync_at <= trio.current_time()
        due: dict[int, IssueT | None] = {}
        since = ""
        if repo.since:
            changed = await self._list_changed(name, repo.since)
            since = changed.since
            due = {issue.number: issue for issue in changed.issues}
            for number, reading in repo.readings.items():
                if not reading.blockers.isdisjoint(due):
                    due.setdefault(number, reading.issue)
        if is_resync:
            labelled = await self._list_labelled(name)
            since = since or labelled.since
            due |= await self._out_of_date(name, repo, labelled.issues)
        for number, issue in due.items():
            if issue and issue.is_open and any(map(self._is_trigger, issue.label_names)):
                repo.readings[number] = await self._read(name, repo.key, issue, repo.readings.get(number))
            else:
                repo.readings.pop(number, None)
        repo.since = since
        if is_resync:
            repo.resync_at = trio.current_time() + RESYNC_SECONDS

    async def _out_of_date(self, name: str, repo: _Repo[IssueT], listed: list[IssueT]) -> dict[int, IssueT | None]:
        """The issues to read again, given all the labelled ones. A held one is, since its cause may lie elsewhere."""
        found: dict[int, IssueT | None] = {issue.number: issue for issue in listed}
        missing = repo.readings.keys() - found.keys()  # deleted, or only missed because the pages shifted
        found |= dict.fromkeys(missing) | await self._look_up(name, missing)
        for number, reading in repo.readings.items():
            if found[number] == reading.issue and not reading.tracked.ticket.hold_reason:
                del found[number]
        return found
