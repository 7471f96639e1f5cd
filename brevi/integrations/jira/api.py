"""One authenticated connection to version 3 of Jira Cloud's REST API.

A plain API token works at the site. One with scopes works only at Atlassian's gateway, and nothing in a token tells
which kind it is. So the first call tries the site, and then the gateway.
"""

import base64
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import httpx

from brevi.integrations.http import (
    Call,
    CredentialError,
    Fault,
    Pace,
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
from brevi.integrations.jira.shapes import (
    Change,
    ChangesPage,
    Comment,
    CommentPage,
    Fetched,
    Project,
    ProjectPage,
    SearchPage,
    Tenant,
    TokenPage,
    User,
)
from brevi.protocol.settings.config import JiraConfig

T = TypeVar("T")
PageT = TypeVar("PageT", bound=TokenPage)

MAX_PAGES = 100
PAGE_SIZE = 100  # the most of anything that has fields
IDS_PAGE_SIZE = 5000
RATE_LIMIT_SECONDS = 5  # when Jira names no wait. Its limits for API tokens are by the second
WRITE_PACE = Pace(burst=20, interval=0.5)  # one issue takes 20 writes in 2 s, and 100 in 30 s
_FAILED_LOGINS = ("AUTHENTICATED_FAILED", "AUTHENTICATION_DENIED")


class JiraApi:
    """Takes the site and the email from `config`; the token comes from `tokens`."""

    def __init__(
        self, client: httpx.AsyncClient, config: JiraConfig, tokens: TokenSource, patience: Patience | None = None
    ) -> None:
        def authorization(token: str) -> str:
            return "Basic " + base64.b64encode(f"{config.email}:{token}".encode()).decode()

        vendor = Vendor("Jira", _find_fault, authorization, {"Accept": "application/json"}, (WRITE_PACE,))
        self.service = Service(client, vendor, tokens, patience)
        self.site = config.site
        self.root = ""  # what the URL of each call starts with, once `myself` has found that out
        self._anonymous = Service(client, vendor, None, patience)
        self._gateway = config.gateway_url
        self._user: User | None = None

    async def myself(self) -> User:
        """The user whose token it is. Only the first call asks."""
        if self._user is None:
            try:
                self._user = await self._sign_in_at(self.site)
            except CredentialError as rejection:
                try:
                    answer = await self._anonymous.send(Call("GET", httpx.URL(f"{self.site}/_edge/tenant_info")))
                except RefusedError:
                    raise rejection from None
                tenant = self.service.parse(Tenant, answer)
                self._user = await self._sign_in_at(f"{self._gateway}/ex/jira/{tenant.cloud_id}")
        return self._user

    async def get(self, shape: type[T], path: str, **query: Any) -> T:
        return self.service.parse(shape, await self.service.send(Call("GET", await self._url(path, query))))

    async def write(self, method: str, path: str, body: object) -> httpx.Response:
        """A POST is sent once, since a second one would add a second comment or make a second move."""
        url = await self._url(path, {})
        return await self.service.send(Call(method, url, body, writes=True, repeatable=method == "PUT"))

    async def projects(self) -> list[Project]:
        """Every project that the user can browse, by name."""
        projects: list[Project] = []
        for _ in range(MAX_PAGES):
            query = {"startAt": len(projects), "maxResults": PAGE_SIZE, "orderBy": "name", "action": "browse"}
            page = await self.get(ProjectPage, "project/search", **query)
            projects += page.values
            if page.is_last or not page.values:
                break
        return projects

    async def search_page(self, jql: str, fields: Sequence[str], token: str | None) -> SearchPage:
        """One page of a search, which may be some seconds or minutes behind the issues."""
        body = {"jql": jql, "fields": fields, "maxResults": PAGE_SIZE}
        return await self._page(SearchPage, "search/jql", body, token)

    async def search_ids(self, jql: str) -> list[str]:
        """The ids of all that a search finds. Asked for nothing else, Jira sends thousands to a page."""
        pages = await self._pages(SearchPage, "search/jql", {"jql": jql, "fields": ["id"], "maxResults": IDS_PAGE_SIZE})
        return [issue.id for page in pages for issue in page.issues]

    async def fetch(self, ids: Collection[str], fields: Sequence[str]) -> list[dict[str, Any]]:
        """Those of the issues that exist and can be seen, as they are now, and still unread."""
        issues: list[dict[str, Any]] = []
        left = sorted(ids)
        while left:
            asked = left[:PAGE_SIZE]
            answer = await self._query(Fetched, "issue/bulkfetch", {"issueIdsOrKeys": asked, "fields": fields})
            failed = {error.id for error in answer.issue_errors}.intersection(asked)
            if len(failed) == len(asked):
                raise TryLaterError(f"Jira could not send the issue with the id {asked[0]}")
            issues += answer.issues
            left = sorted(failed) + left[PAGE_SIZE:]
        return issues

    async def comments(self, issue_id: str) -> list[Comment]:
        """All of an issue's comments, oldest first."""
        comments: list[Comment] = []
        for _ in range(MAX_PAGES):
            query = {"startAt": len(comments), "maxResults": PAGE_SIZE, "orderBy": "created"}
            page = await self.get(CommentPage, f"issue/{issue_id}/comment", **query)
            comments += page.comments
            if len(comments) >= page.total or not page.comments:
                break
        return comments

    async def histories(self, ids: Sequence[str], fields: Sequence[str]) -> dict[str, list[Change]]:
        """The changes to these fields of up to 1,000 issues, by issue."""
        changes = defaultdict[str, list[Change]](list)
        body = {"issueIdsOrKeys": ids, "fieldIds": fields}
        for page in await self._pages(ChangesPage, "changelog/bulkfetch", body):
            for log in page.issue_change_logs:
                changes[log.issue_id] += log.change_histories
        return changes

    async def _sign_in_at(self, base: str) -> User:
        root = f"{base}/rest/api/3"
        user = self.service.parse(User, await self.service.send(Call("GET", httpx.URL(f"{root}/myself"))))
        if not user.account_id:
            raise RefusedError("Jira", 400, f"{self.site} does not answer as Jira Cloud does; check jira.site")
        self.root = root
        return user

    async def _url(self, path: str, query: Mapping[str, Any]) -> httpx.URL:
        await self.myself()
        return httpx.URL(f"{self.root}/{path}", params=query or None)

    async def _query(self, shape: type[T], path: str, body: object) -> T:
        """A POST that changes nothing."""
        return self.service.parse(shape, await self.service.send(Call("POST", await self._url(path, {}), body)))

    async def _page(self, shape: type[PageT], path: str, body: Mapping[str, object], token: str | None) -> PageT:
        return await self._query(shape, path, {**body, "nextPageToken": token} if token else body)

    async def _pages(self, shape: type[PageT], path: str, body: Mapping[str, object]) -> list[PageT]:
        """Every page of a list. One that is short, or even empty, is the last only if it has no token."""
        pages = [await self._page(shape, path, body, None)]
        while token := pages[-1].next_page_token:
            if len(pages) == MAX_PAGES:
                raise TryLaterError(f"Jira's list runs past {MAX_PAGES} pages; narrow it with jira.projects")
            pages.append(await self._page(shape, path, body, token))
        return pages


def jql_string(text: str) -> str:
    """`text` as one JQL value, whatever quotes, operators or reserved words it holds."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(each if each >= " " else f"\\u{ord(each):04x}" for each in escaped) + '"'


def _find_fault(response: httpx.Response) -> Fault | None:
    # With a dead token a search answers 200, and finds what an anonymous visitor would: nothing.
    if any(reason in response.headers.get("x-seraph-loginreason", "") for reason in _FAILED_LOGINS):
        return Fault(401, "the token has expired, was revoked, or is not that of jira.email")
    if response.is_success:
        return None
    status = response.status_code
    message = _message_in(response)
    wait = number_header(response, "retry-after")
    if status == 429 or (status == 503 and wait):
        return Fault(429, message, wait=wait or RATE_LIMIT_SECONDS, guessed=not wait)
    if status == 401 and "scope does not match" in message:  # the token is alive
        return Fault(403, "the token needs the scopes read:jira-user, read:jira-work and write:jira-work")
    if status == 409:  # someone else was changing the issue
        return Fault(503, message)
    return Fault(status, message)


def _message_in(response: httpx.Response) -> str:
    """Jira's own errors have a list, and a message for each field at fault. The gateway's have one message."""
    body = object_of(response)
    general = body.get("errorMessages")
    by_field = body.get("errors")
    parts = [*general] if isinstance(general, list) else []
    parts += by_field.values() if isinstance(by_field, dict) else []
    return " ".join(map(str, parts)) or str(body.get("message") or body.get("errorMessage") or status_line(response))
