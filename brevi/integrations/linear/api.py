"""One authenticated connection to Linear's GraphQL API."""

from typing import Any, Generic, TypeVar

import httpx
from pydantic import Field

from brevi.integrations.http import (
    Call,
    Fault,
    Pace,
    Patience,
    Service,
    TokenSource,
    TryLaterError,
    Vendor,
    number_header,
    object_of,
    status_line,
)
from brevi.integrations.linear import queries
from brevi.protocol.base import Shape, empty_list
from brevi.protocol.management.pulls import LinearProject
from brevi.protocol.settings.config import LinearConfig

T = TypeVar("T")

MAX_PAGES = 100
# Linear's budgets refill steadily, so a minute's pause is enough to go on.
RATE_LIMIT_SECONDS = 60
# At most 1,200 writes an hour, which leaves the polls their share of an API key's 2,500 requests.
WRITE_PACE = Pace(burst=200, interval=3.6)
_STATUS_OF_ERROR_TYPE = {
    "authentication error": 401,
    "forbidden": 403,
    "internal error": 500,
    "lock timeout": 503,
    "network error": 503,
}


class PageInfo(Shape):
    """Whether a list goes on, and from where."""

    has_next_page: bool = False
    end_cursor: str | None = None


class Page(Shape):
    """One page of a list, with its items still unread."""

    nodes: list[Any]
    page_info: PageInfo = Field(default_factory=PageInfo)


class Nodes(Shape, Generic[T]):
    """A list inside an answer, which is not paged."""

    nodes: list[T] = Field(default_factory=empty_list)


class Viewer(Shape):
    """The user whose token it is."""

    id: str
    name: str


class LinearApi:
    """Takes only its URLs from `config`; the credential comes from `tokens`."""

    def __init__(
        self, client: httpx.AsyncClient, config: LinearConfig, tokens: TokenSource, patience: Patience | None = None
    ) -> None:
        vendor = Vendor("Linear", _find_fault, _authorization, write_paces=(WRITE_PACE,))
        self.service = Service(client, vendor, tokens, patience)
        self.uploads_url = httpx.URL(config.uploads_url)
        self._url = httpx.URL(config.api_url)

    async def viewer(self) -> Viewer:
        """Checks the credential."""
        return await self.ask(Viewer, queries.VIEWER)

    async def projects(self) -> list[LinearProject]:
        projects = await self.ask_all(list[LinearProject], queries.PROJECTS)
        return sorted(projects, key=lambda project: project.name.casefold())

    async def ask(self, shape: type[T], document: str, **variables: object) -> T:
        """The one top-level field of the answer. Every mutation that brevi sends is safe to repeat."""
        body = {"query": document, "variables": variables}
        response = await self.service.send(Call("POST", self._url, body, writes=document.startswith("mutation")))
        data = self.service.parse(dict[str, Any], object_of(response).get("data"))
        return self.service.parse(shape, next(iter(data.values()), None))

    async def ask_all(self, shape: type[list[T]], document: str, **variables: object) -> list[T]:
        """The nodes of every page."""
        nodes: list[T] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self.ask(Page, document, after=cursor, **variables)
            nodes += self.service.parse(shape, page.nodes)
            if not page.page_info.has_next_page:
                return nodes
            cursor = page.page_info.end_cursor
        raise TryLaterError(f"Linear's list runs past {MAX_PAGES} pages; narrow it with linear.teamKeys", 3600)


def _authorization(token: str) -> str:
    return token if token.startswith("lin_api_") else f"Bearer {token}"


def _find_fault(response: httpx.Response) -> Fault | None:
    """Linear's status codes say little: a rate limit is 400, and a missing issue is 200."""
    match object_of(response).get("errors"):
        case [dict() as error, *_]:
            extensions = error.get("extensions") or {}
            message = str(extensions.get("userPresentableMessage") or error.get("message"))
        case _ if response.is_success:
            return None
        case _:
            error = {}
            extensions = {}
            message = status_line(response)
    code = extensions.get("code")
    kind = extensions.get("type", "")
    if code == "RATELIMITED" or kind == "ratelimited" or response.status_code == 429:
        return Fault(429, message, wait=number_header(response, "retry-after") or RATE_LIMIT_SECONDS)
    if code == "AUTHENTICATION_ERROR":
        return Fault(401, message)
    if str(error.get("message")).startswith("Entity not found"):
        return Fault(404, message)
    return Fault(_STATUS_OF_ERROR_TYPE.get(kind, 400 if response.is_success else response.status_code), message)
