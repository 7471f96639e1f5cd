"""One authenticated connection to GitHub, or to GitHub Enterprise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import trio

from brevi.integrations.github.faults import find_fault
from brevi.integrations.github.rest import RestPermission, RestProfile, RestRepository, with_milliseconds
from brevi.integrations.http import (
    Call,
    Pace,
    Patience,
    RefusedError,
    Service,
    TokenSource,
    TryLaterError,
    Vendor,
    object_of,
)
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.pulls import GithubRepo
from brevi.protocol.settings.config import GithubConfig
from brevi.rules.remotes import is_owner_and_name

T = TypeVar("T")

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
# GitHub allows 80 writes a minute and 500 an hour.
WRITE_PACES = (Pace(burst=20, interval=1), Pace(burst=100, interval=9))
PERMISSION_SECONDS = 60
MAX_REPO_PAGES = 10


class NotInstalledError(TryLaterError):
    """The App is not installed on that repository. A write waits for a person to mend that, and is not lost."""

    concerns_account = False


@dataclass(frozen=True)
class GithubUser:
    """The user whose token it is."""

    login: str
    name: str
    email: str  # the no-reply address, which GitHub credits to the account and never blocks in a push


class GithubApi:
    """GitHub's REST and GraphQL APIs. It takes only its URLs from `config`; the credential comes from `tokens`.

    This is a person's connection, whose one token reaches everything. `AppApi` is an App's.
    """

    is_app = False

    def __init__(
        self,
        client: httpx.AsyncClient,
        config: GithubConfig,
        tokens: TokenSource | None,
        patience: Patience | None = None,
    ) -> None:
        vendor = Vendor("GitHub", find_fault, headers=HEADERS, write_paces=WRITE_PACES)
        self.service = Service(client, vendor, tokens, patience)
        self.web_url = httpx.URL(config.web_url)
        self.look_then_write = trio.Lock()  # held from finding that something is missing until it is created
        self.rest_url = config.api_url
        self._graphql_url = httpx.URL(config.api_url.removesuffix("/v3") + "/graphql")
        self._writers: dict[tuple[str, str], tuple[bool, float]] = {}

    def on(self, remote: str) -> "GithubApi":
        """The connection for all calls about this repository."""
        return self

    async def by_token(self, remotes: Iterable[str]) -> list[list[str]]:
        """These repositories, in groups that one token reaches. One that none reaches is left out."""
        return [[*remotes]]

    async def is_own_bot(self, login: str) -> bool:
        """Whether that is the account of the App whose connection this is."""
        return False

    async def fetchable_url(self, remote: str, upload: str) -> str:
        """Where this connection can download an image that was uploaded to the repository."""
        return upload

    async def viewer(self) -> GithubUser:
        """Ask whose token it is, which also checks it."""
        user = await self.get(RestProfile, "/user")
        return GithubUser(user.login, user.name or user.login, no_reply_address(user.login, user.id, self.web_url.host))

    async def repos(self) -> list[GithubRepo]:
        """The 1,000 repositories that were pushed to last."""
        found = await self.get_all(list[RestRepository], "/user/repos", most_pages=MAX_REPO_PAGES, sort="pushed")
        return [offered(repo) for repo in found]

    async def repo(self, remote: str) -> GithubRepo:
        """One repository, under its present name if it was renamed."""
        return offered(await self.get(RestRepository, repo_path(remote)))

    async def can_write(self, remote: str, login: str | None) -> bool:
        """Whether that person has write access. `author_association` cannot tell: it also covers readers."""
        if login is None:
            return False
        allowed, expiry = self._writers.get((remote, login), (False, None))
        if expiry is None or expiry <= trio.current_time():
            allowed = await self._permission(remote, login) in ("admin", "write")
            now = trio.current_time()
            self._writers = {key: known for key, known in self._writers.items() if known[1] > now}
            self._writers[remote, login] = (allowed, now + PERMISSION_SECONDS)
        return allowed

    async def get(self, shape: type[T], path: str, **query: str | int) -> T:
        return self.service.parse(shape, await self.service.send(Call("GET", self._url(path, query))))

    async def get_answer(self, path: str) -> httpx.Response:
        """The whole answer, with its headers as they are now."""
        return await self.service.send(Call("GET", self._url(path, {}), afresh=True))

    async def get_pages(self, shape: type[T], path: str, *, most_pages: int = 100, **query: str) -> list[T]:
        pages = await self.service.pages(self._url(path, query), most=most_pages)
        return [self.service.parse(shape, page) for page in pages]

    async def get_all(self, shape: type[list[T]], path: str, *, most_pages: int = 100, **query: str) -> list[T]:
        return [item for page in await self.get_pages(shape, path, most_pages=most_pages, **query) for item in page]

    async def download(self, path: str, *, max_bytes: int) -> bytes:
        return await self.service.download(self._url(path, {}), max_bytes=max_bytes, with_token=True)

    async def write(self, shape: type[T], method: str, path: str, **body: object) -> T:
        """Send a write. Only a PATCH is tried again after an unclear failure: the others may have been applied."""
        call = Call(method, self._url(path, {}), body, writes=True, repeatable=method == "PATCH")
        return self.service.parse(shape, await self.service.send(call))

    async def graphql(self, shape: type[T], document: str, **variables: object) -> T:
        """The one top-level field of the answer. Every mutation that brevi sends is safe to repeat."""
        data = self.service.parse(dict[str, Any], (await self.graphql_answer(document, **variables)).get("data"))
        return self.service.parse(shape, next(iter(data.values()), None))

    async def graphql_answer(self, document: str, **variables: object) -> dict[str, Any]:
        """The whole answer, with the errors that a `partial` query puts up with."""
        body = {"query": document, "variables": variables}
        call = Call("POST", self._graphql_url, body, writes=document.startswith("mutation"), quota="graphql")
        return object_of(await self.service.send(call))

    def _url(self, path: str, query: dict[str, Any]) -> httpx.URL:
        return httpx.URL(self.rest_url + path).copy_merge_params(query)

    async def _permission(self, remote: str, login: str) -> str:
        path = f"{repo_path(remote)}/collaborators/{quote(login, safe='')}/permission"
        try:
            return (await self.get(RestPermission, path)).permission
        except RefusedError as error:
            if error.vendor_status != 404:
                raise
            return "none"


def repo_path(remote: str) -> str:
    """The start of a repository's REST paths. It refuses a remote that could lead anywhere else."""
    if not is_owner_and_name(remote) or {".", ".."} & set(remote.split("/")):
        # The remote is not quoted: as a URL it may hold a password.
        raise InvalidError("This repository is not on GitHub; give its remote as owner/name")
    return f"/repos/{remote}"


def no_reply_address(login: str, user_id: int | None, site: str) -> str:
    return f"{user_id}+{login}@users.noreply.{site}" if user_id else f"{login}@users.noreply.{site}"


def offered(repo: RestRepository) -> GithubRepo:
    return GithubRepo(
        full_name=repo.full_name,
        default_branch=repo.default_branch,
        private=repo.private,
        description=repo.description or "",
        pushed_at=with_milliseconds(repo.pushed_at or ""),
    )
