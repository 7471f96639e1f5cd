"""Pages of stored JSON, newest first. A row keeps its position for good, so pages neither skip nor repeat."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from brevi.store.store import Store

MAX_PAGE_CHARS = 4 * 2**20  # a page ends early past this, however few its rows


class Rows(NamedTuple):
    bodies: list[str]
    next_before: int | None  # None on the last page


@dataclass(frozen=True)
class Filter:
    """None lets everything through."""

    status: str | None = None
    repo: str | None = None
    ticket_id: str | None = None
    among_repos: list[str] | None = None
    changed_after: int | None = None  # a position in the timeline


class Listing(NamedTuple):
    """The expressions are spelt as in the indexes, or SQLite would not use those."""

    table: str
    status: str
    repo: str
    timeline_column: str


TASK_LISTING = Listing("tasks", "status", "json_extract(body, '$.repo')", "task_id")
RUN_LISTING = Listing("runs", "json_extract(body, '$.status')", "json_extract(body, '$.ticket.repo')", "run_id")


def filtered_page(store: Store, listing: Listing, wanted: Filter, before: int | None, limit: int) -> Rows:
    # A unary plus keeps SQLite off that column's index, where another condition finds the page sooner.
    broad = "+" if wanted.changed_after is not None or wanted.ticket_id is not None else ""
    conditions = {
        f"{broad}{listing.status} = ?": wanted.status,
        f"{'+' if wanted.status else broad}{listing.repo} = ?": wanted.repo,
        f"+{listing.repo} IN (SELECT value FROM json_each(?))": json_list(wanted.among_repos),
        "ticket_id = ?": wanted.ticket_id,
        f"id IN (SELECT {listing.timeline_column} FROM timeline WHERE position > ?)": wanted.changed_after,
    }
    return page(store, listing.table, conditions, before, limit)


def page(store: Store, table: str, conditions: dict[str, Any], before: int | None, limit: int) -> Rows:
    clause, values = where(conditions | {"position < ?": before})
    found = store.query(
        f"SELECT position FROM {table} WHERE {clause} ORDER BY position DESC LIMIT ?", *values, limit + 1
    )
    bodies: list[str] = []
    size = 0
    for (position,) in found:
        if len(bodies) == limit or size > MAX_PAGE_CHARS:
            return Rows(bodies, position + 1)
        bodies.append(store.query(f"SELECT body FROM {table} WHERE position = ?", position)[0][0])
        size += len(bodies[-1])
    return Rows(bodies, None)


def where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    """Each condition takes one value, and is left out when that is None."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "1", [*given.values()]


def json_list(names: list[str] | None) -> str | None:
    return None if names is None else json.dumps(names)
