"""Pages, cursors, and narrowing an entity down to what was asked for."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from brevi.api.v1.routing import Call
from brevi.protocol.entity import Entity, V1Shape
from brevi.protocol.errors import InvalidError
from brevi.protocol.problems import ProblemError
from brevi.store.pages import Filter, Rows

E = TypeVar("E", bound=Entity)

DEFAULT_LIMIT, MAX_LIMIT = 25, 100


class View(V1Shape):
    view: Literal["compact", "full"] = "compact"
    fields: str | None = Field(default=None, description="Only these, and `id`. Separate them with commas.")

    def names(self, entity: type[Entity]) -> set[str] | None:
        """None is every field."""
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
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")
    limit: int = Field(default=DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)

    def key(self, kind: str) -> str | None:
        return None if self.cursor is None else key_in(self.cursor, kind)

    def position(self, kind: str) -> int | None:
        return None if self.cursor is None else position_in(self.cursor, kind)


class DeltaQuery(PageQuery):
    since: str | None = Field(
        default=None, description="Only what changed after this event's id, this Timeline-Cursor, or this time."
    )
    repo: str | None = None

    def filter(self, call: Call, status: str | None, ticket_id: str | None = None) -> Filter:
        changed_after = None if self.since is None else call.api.timeline.position_of(self.since)
        return Filter(
            status, call.repo_filter(self.repo), ticket_id, call.api.permissions.repos(call.caller), changed_after
        )


@dataclass(frozen=True)
class Page(Generic[E]):
    items: list[E]
    next_cursor: str | None


def cursor_for(kind: str, key: str | int) -> str:
    return base64.urlsafe_b64encode(f"{kind}:{key}".encode()).decode().rstrip("=")


def key_in(cursor: str, kind: str) -> str:
    with suppress(ValueError):
        found, colon, key = base64.urlsafe_b64decode(cursor + "==").decode().partition(":")
        if colon and found == kind:
            return key
    raise _foreign_cursor(kind)


def position_in(cursor: str, kind: str) -> int:
    key = key_in(cursor, kind)
    if not (key.isascii() and key.isdigit() and len(key) <= 15):
        raise _foreign_cursor(kind)
    return int(key)


def stored_page(kind: str, rows: Rows, parse: Callable[[str], E]) -> Page[E]:
    return Page([*map(parse, rows.bodies)], None if rows.next_before is None else cursor_for(kind, rows.next_before))


def page_by_id(kind: str, entities: Iterable[E], query: PageQuery) -> Page[E]:
    """For the short lists that are held in memory."""
    after = query.key(kind)
    rest = sorted((each for each in entities if after is None or each.id > after), key=lambda each: each.id)
    items = rest[: query.limit]
    return Page(items, cursor_for(kind, items[-1].id) if len(rest) > len(items) else None)


def shown(result: V1Shape | Page[Any], names: set[str] | None) -> dict[str, Any]:
    if isinstance(result, V1Shape):
        return result.model_dump(include=names, by_alias=False)
    items = [shown(item, names) for item in result.items]
    return {"items": items, "has_more": result.next_cursor is not None, "next_cursor": result.next_cursor}


def _foreign_cursor(kind: str) -> ProblemError:
    return ProblemError("invalid_cursor", f"That cursor is not from a list of {kind}.")
