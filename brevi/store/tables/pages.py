"""Pages of stored JSON, newest first. A row keeps its position for good, so pages neither skip nor repeat."""

import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

from brevi.protocol.v1.tasks import TaskStatus
from brevi.protocol.work.errands import ERRAND_PREFIX
from brevi.protocol.work.runs import RunStatus
from brevi.store.store import Store

MAX_PAGE_CHARS = 4 * 2**20  # a page ends early past this, however few its rows
_LISTED = "(SELECT value FROM json_each(?))"


class RowPage(NamedTuple):
    """One page of rows' JSON, and where the next begins."""

    bodies: list[str]
    next_before: int | None  # None on the last page


@dataclass(frozen=True)
class ListFilter:
    """Which tasks or runs a list holds. A field that is None lets everything through."""

    status: str | None = None
    repo: str | None = None
    ticket_id: str | None = None
    among_repos: list[str] | None = None
    changed_after: int | None = None  # a position in the timeline


class Listing(NamedTuple):
    """How one table is listed. Its SQL expressions are spelt as in the indexes, or SQLite would not use those."""

    table: str
    statuses: list[str]
    status: str
    repo: str
    created_at: str
    timeline_column: str
    unlisted_tickets: str | None = None  # a pattern of ticket ids


TASK_LISTING = Listing(
    table="tasks",
    statuses=[*get_args(TaskStatus)],
    status="status",
    repo="json_extract(body, '$.repo')",
    created_at="json_extract(body, '$.created_at')",
    timeline_column="task_id",
)
RUN_LISTING = Listing(
    table="runs",
    statuses=[*get_args(RunStatus)],
    status="json_extract(body, '$.status')",
    repo="json_extract(body, '$.ticket.repo')",
    created_at="json_extract(body, '$.createdAt')",
    timeline_column="run_id",
    unlisted_tickets=f"{ERRAND_PREFIX}*",
)


def filtered_page(store: Store, listing: Listing, wanted: ListFilter, before: int | None, limit: int) -> RowPage:
    """One page of the tasks or runs that pass the filter, from below the position `before`."""
    found = _search(store, listing, replace(wanted, changed_after=None), before, limit)
    # Whatever was made since has changed since. Only a page that reaches further back has to read the timeline.
    event = wanted.changed_after
    if event is not None and found and not _was_made_after(store, listing, found[-1], event):
        found = _search(store, listing, wanted, before, limit)
    return _read(store, listing.table, found, limit)


def page(store: Store, table: str, conditions: dict[str, Any], before: int | None, limit: int) -> RowPage:
    """One page of any table with a `position` and a `body`. `conditions` are as `where` takes them."""
    return _read(store, table, _positions(store, table, conditions, before, limit), limit)


def _search(store: Store, listing: Listing, wanted: ListFilter, before: int | None, limit: int) -> list[int]:
    """The positions of a filtered page, found by whichever index gets there soonest."""
    repos = wanted.among_repos
    if wanted.repo is not None:
        repos = [wanted.repo] if repos is None or wanted.repo in repos else []
    source = listing.table
    plus = ""
    if wanted.changed_after is not None or wanted.ticket_id is not None:
        plus = "+"  # keeps SQLite off those columns' indexes, since another condition finds the page sooner
    elif repos is not None:
        source += f" INDEXED BY {listing.table}_by_repo_and_status"
    conditions = {
        f"{plus}{listing.repo} IN {_LISTED}": json_list(repos),
        f"{plus}{listing.status} = ?": wanted.status,
        # With every status named, SQLite merges the newest few of each, instead of sorting a whole repository.
        f"{plus}{listing.status} IN {_LISTED}": json_list(listing.statuses) if repos and not wanted.status else None,
        "ticket_id = ?": wanted.ticket_id,
        "ticket_id NOT GLOB ?": listing.unlisted_tickets,
        f"id IN (SELECT {listing.timeline_column} FROM timeline WHERE position > ?)": wanted.changed_after,
    }
    return _positions(store, source, conditions, before, limit)


def _was_made_after(store: Store, listing: Listing, position: int, event: int) -> bool:
    """Is the row at `position` surely newer than this event of the timeline?"""
    next_event_at = "(SELECT at FROM timeline WHERE position = ? + 1)"
    sql = f"SELECT 1 FROM {listing.table} WHERE position = ? AND {listing.created_at} > {next_event_at}"
    return bool(store.query(sql, position, event))


def _positions(store: Store, source: str, conditions: dict[str, Any], before: int | None, limit: int) -> list[int]:
    """The positions of a page's rows, and of one more if there is another page."""
    clause, values = where(conditions | {"position < ?": before})
    sql = f"SELECT position FROM {source} WHERE {clause} ORDER BY position DESC LIMIT ?"
    return [position for (position,) in store.query(sql, *values, limit + 1)]


def _read(store: Store, table: str, positions: list[int], limit: int) -> RowPage:
    """The rows at these positions, up to `limit` of them or MAX_PAGE_CHARS."""
    bodies: list[str] = []
    size = 0
    for position in positions:
        if len(bodies) == limit or size > MAX_PAGE_CHARS:
            return RowPage(bodies, position + 1)
        bodies.append(store.query(f"SELECT body FROM {table} WHERE position = ?", position)[0][0])
        size += len(bodies[-1])
    return RowPage(bodies, None)


def where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause and its values. Each condition takes one value, and is left out when that is None."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "1", [*given.values()]


def json_list(names: list[str] | None) -> str | None:
    return None if names is None else json.dumps(names)
