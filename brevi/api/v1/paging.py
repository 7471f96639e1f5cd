"""Pages, cursors, and narrowing an entity down to what was asked for."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from brevi.api.v1.routing import ApiCall
from brevi.protocol.errors import InvalidError
from brevi.protocol.v1.entity import Entity, V1Shape
from brevi.protocol.v1.problems import ProblemError
from brevi.store.tables.pages import ListFilter, RowPage

E = TypeVar("E", bound=Entity)

DEFAULT_LIMIT = 25
MAX_LIMIT = 100


class View(V1Shape):
    """The query that says which of an entity's fields to show."""

    view: Literal["compact", "full"] = "compact"
    fields: str | None = Field(default=None, description="Only these, and `id`. Separate them with commas.")

    def names(self, entity: type[Entity]) -> set[str] | None:
        """The fields to show, or None for all."""
        if self.fields is None:
            return set(entity.COMPACT) if entity.COMPACT and self.view == "compact" else None
        names = {name.strip() for name in self.fields.split(",")}
        unknown = names - entity.model_fields.keys()
        if unknown and entity.model_config.get("extra") != "allow":
            raise InvalidError(
                f"fields: there is no {min(unknown)[:80]!r}; choose from {', '.join(entity.model_fields)}"
            )
        return names | {"id"}


class PageQuery(View):
    """The query of a list: where its page starts, and how long it is."""

    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")
    limit: int = Field(default=DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)

    def key(self, kind: str) -> str | None:
        return None if self.cursor is None else key_in(self.cursor, kind)

    def position(self, kind: str) -> int | None:
        return None if self.cursor is None else position_in(self.cursor, kind)


class DeltaQuery(PageQuery):
    """The query of a stored list, which can be narrowed to a repository and to what has changed."""

    since: str | None = Field(
        default=None, description="Only what changed after this event's id, this Timeline-Cursor, or this time."
    )
    repo: str | None = None

    def filter(self, call: ApiCall, status: str | None, ticket_id: str | None = None) -> ListFilter:
        changed_after = None if self.since is None else call.api.timeline.position_of(self.since)
        allowed_repos = call.api.permissions.repos(call.caller)
        return ListFilter(status, call.repo_filter(self.repo), ticket_id, allowed_repos, changed_after)


@dataclass(frozen=True)
class EntityPage(Generic[E]):
    """What a list's handler returns. `next_cursor` is None on the last page."""

    items: list[E]
    next_cursor: str | None


def cursor_for(kind: str, key: str | int) -> str:
    """An opaque cursor for a place in a list. It holds the list's `kind`, so that another list refuses it."""
    return base64.urlsafe_b64encode(f"{kind}:{key}".encode()).decode().rstrip("=")


def key_in(cursor: str, kind: str) -> str:
    """The key that `cursor_for` put in a cursor of this kind."""
    with suppress(ValueError):
        found, colon, key = base64.urlsafe_b64decode(cursor + "==").decode().partition(":")
        if colon and found == kind:
            return key
    raise _foreign_cursor(kind)


def position_in(cursor: str, kind: str) -> int:
    """The key of a cursor into a list whose places are numbers."""
    key = key_in(cursor, kind)
    if not (key.isascii() and key.isdigit() and len(key) <= 15):
        raise _foreign_cursor(kind)
    return int(key)


def stored_page(kind: str, rows: RowPage, parse: Callable[[str], E]) -> EntityPage[E]:
    """The page of rows that the store has found."""
    return EntityPage(
        [*map(parse, rows.bodies)], None if rows.next_before is None else cursor_for(kind, rows.next_before)
    )


def page_by_id(kind: str, entities: Iterable[E], query: PageQuery) -> EntityPage[E]:
    """A page of a short list that is held in memory, in the order of its ids."""
    after = query.key(kind)
    rest = sorted((each for each in entities if after is None or each.id > after), key=lambda each: each.id)
    items = rest[: query.limit]
    return EntityPage(items, cursor_for(kind, items[-1].id) if len(rest) > len(items) else None)


def shown(result: V1Shape | EntityPage[Any], names: set[str] | None) -> dict[str, Any]:
    """An entity or a page as its JSON document, with only the fields in `names`."""
    if isinstance(result, V1Shape):
        return result.model_dump(include=names, by_alias=False)
    items = [shown(item, names) for item in result.items]
    return {"items": items, "has_more": result.next_cursor is not None, "next_cursor": result.next_cursor}


def _foreign_cursor(kind: str) -> ProblemError:
    return ProblemError("invalid_cursor", f"That cursor is not from a list of {kind}.")
