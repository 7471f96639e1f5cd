"""One authenticated connection to a Gitea or a Forgejo."""

from datetime import timedelta
from typing import Any, TypeVar

import httpx
import trio

from brevi.integrations.forges.server_time import server_now
from brevi.integrations.gitea.shapes import Issue, User
from brevi.integrations.http import (
    Call,
    Fault,
    Patience,
    RefusedError,
    Service,
    TokenSource,
    Vendor,
    json_of,
    number_header,
    object_of,
    status_line,
)

T = TypeVar("T")

PAGE_SIZE = 50  # a server's limit, unless its operator has changed it
MAX_PAGES = 200
RATE_LIMIT_SECONDS = 60  # when a proxy in front of it names no wait; Gitea itself has no limit
OVERLAP = timedelta(seconds=2)  # its times are whole seconds, and a change is stamped before it can be read


def find_fault(response: httpx.Response) -> Fault | None:
    if response.is_success:
        return None
    body = object_of(response)
    details = body.get("errors")
    parts = [body.get("message"), *(details if isinstance(details, list) else [])]
    message = "; ".join(str(part) for part in parts if part) or status_line(response)
    if response.status_code != 429:
        return Fault(response.status_code, message)
    wait = number_header(response, "retry-after")
    return Fault(429, message, wait=wait or RATE_LIMIT_SECONDS, guessed=not wait)


class GiteaApi:
    """The REST API under `url`. A `repo` is owner/name.

    The addresses in its answers start with the server's ROOT_URL, which need not be `url`, so none of them is followed.
    """

    def __init__(
        self, client: httpx.AsyncClient, title: str, url: str, tokens: TokenSource, patience: Patience | None = None
    ) -> None:
        self.title = title
        self.url = url
        self.service = Service(client, Vendor(title, find_fault, "token {}".format), tokens, patience)
        self.look_then_write = trio.Lock()  # held from finding that something is missing until it is created

    async def viewer(self) -> User:
        """Ask whose token it is, which also checks it."""
        return await self.get(User, "/user")

    async def get(self, shape: type[T], path: str, **query: str | int) -> T:
        return self.service.parse(shape, await self._ask(path, query))

    async def get_all(
        self, shape: type[list[T]], path: str, *, within: str = "", most: int | None = None, **query: str
    ) -> list[T]:
        """A whole list, or its first `most` items. `within` names the field that holds it, if the answer has fields."""
        return (await self._list(shape, path, query, within, most))[0]

    async def issues(self, repo: str, **query: str) -> tuple[list[Issue], str]:
        """A list of issues or pull requests, and the `since` that lists what changes after it."""
        found, first_page = await self._list(list[Issue], f"/repos/{repo}/issues", query, "", None)
        return found, (server_now(first_page) - OVERLAP).strftime("%Y-%m-%dT%H:%M:%SZ")

    async def write(self, shape: type[T], method: str, path: str, **body: object) -> T:
        """Send a write. Only a PATCH is tried again after an unclear failure: the others may have been applied."""
        call = Call(method, self._url(path, {}), body, writes=True, repeatable=method == "PATCH")
        return self.service.parse(shape, await self.service.send(call))

    async def download(self, path: str, *, max_bytes: int) -> bytes:
        return await self.service.download(self._url(path, {}), max_bytes=max_bytes, with_token=True)

    async def _list(
        self, shape: type[list[T]], path: str, query: dict[str, str], within: str, most: int | None
    ) -> tuple[list[T], httpx.Response]:
        """The items, and the first page's answer. Each route has its own way to say that there are more."""
        items: list[T] = []
        pages = []
        for number in range(1, MAX_PAGES + 1):
            pages.append(await self._ask(path, {**query, "limit": min(most or PAGE_SIZE, PAGE_SIZE), "page": number}))
            body = json_of(pages[-1])
            page = self.service.parse(shape, (body.get(within) or []) if within and isinstance(body, dict) else body)
            items += page
            total = number_header(pages[-1], "x-total-count") or 0
            has_more = "next" in pages[-1].links or total > len(items) or len(page) == PAGE_SIZE
            if not (page and has_more) or (most and len(items) >= most):
                return items[:most], pages[0]
        raise RefusedError(self.title, 413, f"a list has more than {len(items):,} entries")

    async def _ask(self, path: str, query: dict[str, Any]) -> httpx.Response:
        return await self.service.send(Call("GET", self._url(path, query)))

    def _url(self, path: str, query: dict[str, Any]) -> httpx.URL:
        return httpx.URL(f"{self.url}/api/v1{path}").copy_merge_params(query)
