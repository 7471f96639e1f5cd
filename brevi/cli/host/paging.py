"""Reading a list under /api/v1, page by page."""

from collections.abc import Iterator

from brevi.cli.host.client import Host, route
from brevi.protocol.documents import Json

PAGE = 100


def every_item(host: Host, path: str, **query: str | None) -> Iterator[Json]:
    page: Json = {"has_more": True, "next_cursor": None}
    while page["has_more"]:
        page = host.get(route(path, **query, limit=PAGE, cursor=page["next_cursor"]))
        yield from page["items"]
