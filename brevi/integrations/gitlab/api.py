"""One authenticated connection to a GitLab."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import trio

from brevi.integrations.forges.server_time import server_now
from brevi.integrations.gitlab.shapes import DEVELOPER, Project, User
from brevi.integrations.http import (
    Call,
    CredentialError,
    Fault,
    Patience,
    RefusedError,
    Service,
    TokenSource,
    TryLaterError,
    Vendor,
    number_header,
    object_of,
    status_line,
)

T = TypeVar("T")

PAGE_SIZE = 100
MAX_PAGES = 200
MOST_OFFERED = 1000
RATE_LIMIT_SECONDS = 60  # the limits on single routes, such as that for new comments, name no wait
# A comment moves the `updated_at` of its issue or merge request only if that is over a minute old. So until then,
# one may change without showing it. The rest is for times in whole seconds.
TOUCH_INTERVAL = timedelta(seconds=62)


def project_path(project: str | int) -> str:
    """The route of a project, given its id or its whole path."""
    return f"/projects/{quote(str(project), safe='')}"


def branch_path(project: str | int, branch: str) -> str:
    return f"{project_path(project)}/repository/branches/{quote(branch, safe='')}"


def find_fault(response: httpx.Response) -> Fault | None:
    if response.is_success:
        return None
    body = object_of(response)
    said = body.get("message") or body.get("error_description") or body.get("error") or body.get("errors")
    message = _in_words(said) or status_line(response)
    if response.status_code == 429:
        wait = number_header(response, "retry-after")
        return Fault(429, message, wait=wait or RATE_LIMIT_SECONDS, guessed=not wait)
    if response.status_code == 409 and "Resource lock" in message:  # two writes met in its database
        return Fault(503, message)
    return Fault(response.status_code, message)


def _in_words(said: object) -> str:
    """An error's text, which may come as a list, or as lists by the name of a field."""
    if isinstance(said, list):
        return "; ".join(map(_in_words, said))
    if isinstance(said, dict) and "message" in said:
        return _in_words(said["message"])
    if isinstance(said, dict):
        return "; ".join(
            _in_words(each) if name in ("base", "error") else f"{name} {_in_words(each)}" for name, each in said.items()
        )
    return str(said or "")


class GitlabApi:
    """The REST and GraphQL APIs under `url`.

    The addresses in its answers start with the server's `external_url`, which need not be `url`, so none is followed.
    """

    def __init__(
        self, client: httpx.AsyncClient, title: str, url: str, tokens: TokenSource, patience: Patience | None = None
    ) -> None:
        self.title = title
        self.url = url
        # A 304 counts against its limits like any answer, and would hide a change in the headers that page a list.
        self.service = Service(client, Vendor(title, find_fault, has_useful_etags=False), tokens, patience)
        self.look_then_write = trio.Lock()  # held from finding that something is missing until it is created

    async def viewer(self) -> User:
        """Ask whose token it is, which also checks it."""
        return await self.get(User, "/user")

    async def writable_projects(self) -> list[Project]:
        query = {"min_access_level": DEVELOPER, "archived": False, "simple": True, "order_by": "last_activity_at"}
        return await self.get_all(list[Project], "/projects", query, most=MOST_OFFERED)

    async def get(self, shape: type[T], path: str) -> T:
        return self.service.parse(shape, await self.service.send(Call("GET", self.url_of(path))))

    async def find(self, shape: type[T], path: str) -> T | None:
        """None for what is missing, hidden from the account, or not in the server's tier. GitLab treats those alike."""
        try:
            answer = await self.service.send(Call("GET", self.url_of(path)))
        except RefusedError as error:
            if error.vendor_status not in (403, 404):
                raise
            return None
        return None if answer.content.strip() == b"null" else self.service.parse(shape, answer)

    async def get_all(
        self,
        shape: type[list[T]],
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        most: int | None = None,
        size: int = PAGE_SIZE,
    ) -> list[T]:
        """A whole list, or its first `most` items."""
        return (await self.get_all_dated(shape, path, query, most=most, size=size))[0]

    async def get_all_dated(
        self,
        shape: type[list[T]],
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        most: int | None = None,
        size: int = PAGE_SIZE,
    ) -> tuple[list[T], datetime]:
        """A list, and the server's time when it gave the first page.

        A long list has no totals. Hidden items are dropped after a page is cut, so an empty one may not be the last.
        """
        size = min(most or size, size)
        items: list[T] = []
        for number in range(1, MAX_PAGES + 1):
            url = self.url_of(path).copy_merge_params({**(query or {}), "per_page": size, "page": number})
            answer = await self.service.send(Call("GET", url))
            if number == 1:
                began_at = server_now(answer)
            page = self.service.parse(shape, answer)
            items += page
            has_more = answer.headers.get("x-next-page", len(page) == size)  # a proxy may drop the header
            if not has_more or (most and len(items) >= most):
                return items[:most], began_at
        raise RefusedError(self.title, 413, f"a list has more than {len(items):,} entries")

    async def write(self, shape: type[T], method: str, path: str, **body: object) -> T:
        """Send a write. Only a PUT is tried again after an unclear failure: the others may have been applied."""
        call = Call(method, self.url_of(path), body, writes=True, repeatable=method == "PUT")
        return self.service.parse(shape, await self.service.send(call))

    async def act(self, shape: type[T], method: str, path: str, denial: str, **body: object) -> T:
        """Merge or approve. GitLab denies those with a 401, which must not make a good token look dead."""
        try:
            answer = await self.service.send(Call(method, self.url_of(path), body, writes=True, repeatable=False))
        except CredentialError:
            await self.viewer()
            raise RefusedError(self.title, 403, denial) from None
        return self.service.parse(shape, answer)

    async def graphql(self, shape: type[T], query: str, **variables: object) -> tuple[T, datetime]:
        """The data of an answer, and the server's time. What the account may not see is null, and no error."""
        is_write = query.startswith("mutation")
        url = httpx.URL(f"{self.url}/api/graphql")
        answer = await self.service.send(Call("POST", url, {"query": query, "variables": variables}, writes=is_write))
        body = object_of(answer)
        if problem := _in_words(body.get("errors")):
            if "timeout" in problem.lower() or "timed out" in problem.lower():
                raise TryLaterError(f"{self.title} took too long over a query")
            raise RefusedError(self.title, 422, problem[:500])
        return self.service.parse(shape, body.get("data")), server_now(answer)

    def url_of(self, path: str) -> httpx.URL:
        return httpx.URL(f"{self.url}/api/v4{path}")
