"""The one HTTP layer for outside services.

Every failure is one of three kinds, and none of them holds a secret:

    ServiceError
    ├─ CredentialError   dead until a person reconnects
    ├─ TryLaterError     worth repeating after `delay` seconds
    └─ RefusedError      repeating it will not help

Short waits happen here. A longer one is raised as TryLaterError, so no caller is held for minutes.
Limits and ETags are remembered per `Service`: keep one for as long as its settings stand.
"""

import json
import math
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol, TypeVar

import httpx
import trio
from pydantic import TypeAdapter, ValidationError

from brevi import __version__
from brevi.protocol.base import explain
from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import MASK
from brevi.protocol.worker.codec import well_formed
from brevi.rules.backoff import backoff

T = TypeVar("T")

MAX_ANSWER_BYTES = 64 * 2**20
MAX_CACHE_BYTES = 32 * 2**20
MAX_MESSAGE_CHARS = 500
CONFIRM_REJECTION_SECONDS = 1  # a good token gets a stray 401 now and then, so only a second one counts
MAX_REDIRECTS = 5
MAX_DELAY_SECONDS = 3660  # every quota here is hourly, so a longer wait is a wrong clock or header
OUTAGE_DELAY_SECONDS = 15

_pacing_listener = ContextVar[Callable[[str], None] | None]("pacing_listener", default=None)


@contextmanager
def hearing_of_pacing(listener: Callable[[str], None]) -> Iterator[None]:
    """Give `listener` the reason whenever a call in this block has to wait for its turn."""
    token = _pacing_listener.set(listener)
    try:
        yield
    finally:
        _pacing_listener.reset(token)


class ServiceError(BreviError):
    """A call to an outside service failed."""

    status = 400


class CredentialError(ServiceError):
    """The service has rejected the credential twice in a row, or there is none."""


class TryLaterError(ServiceError):
    """Unless `rate_limited`, a write that ends this way may have been applied."""

    status = 503
    concerns_account = True  # False where the service answers well, and only one repository has to wait

    def __init__(self, message: str, delay: float = OUTAGE_DELAY_SECONDS, *, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.delay = min(max(delay, 1), MAX_DELAY_SECONDS)
        self.rate_limited = rate_limited


class RefusedError(ServiceError):
    """`status` is what brevi's own API should answer; `vendor_status` is what the vendor did."""

    def __init__(self, service: str, vendor_status: int, vendor_message: str) -> None:
        super().__init__(f"{service} refused the request: {vendor_message}")
        self.vendor_status = vendor_status
        self.vendor_message = vendor_message
        self.status = {404: 404, 410: 404, 405: 409, 409: 409}.get(vendor_status, 400)


class TokenSource(Protocol):
    """Where a `Service` gets its token for each call."""

    async def __call__(self, rejected: str | None = None) -> str:
        """The current token, or "" when there is none.

        After a 401 it is called once more, with the token that was `rejected`. Refresh only if that
        is still the current one: then ten callers at once cause one refresh. If it comes back unchanged,
        it gets one more try. A ServiceError raised here reaches the caller as it is.
        """


def fixed_token(token: str) -> TokenSource:
    async def source(rejected: str | None = None) -> str:
        return token

    return source


@dataclass(frozen=True)
class Patience:
    """How long and how often a call is tried before it fails."""

    timeout: float = 30  # for one whole exchange, so that a trickle cannot hold it open
    tries: int = 3
    backoff: float = 0.5  # before the second try; doubles
    longest_wait: float = 15


@dataclass(frozen=True)
class Pace:
    """`burst` writes at once, then one every `interval` seconds."""

    burst: int
    interval: float


@dataclass(frozen=True)
class Fault:
    """What went wrong with one exchange. `status` is in HTTP's terms, even when the vendor answered 200."""

    status: int
    message: str
    wait: float | None = None  # set for a rate limit
    guessed: bool = False  # the vendor named no wait, so it doubles each time in a row


@dataclass(frozen=True)
class Vendor:
    """What is particular to one service's HTTP: its errors, its headers and its limits on writes."""

    name: str
    find_fault: Callable[[httpx.Response], Fault | None]
    authorization: Callable[[str], str] = "Bearer {}".format
    headers: Mapping[str, str] = field(default_factory=dict)
    write_paces: tuple[Pace, ...] = ()
    has_useful_etags: bool = True  # False to keep no answers


@dataclass(frozen=True)
class Call:
    """One request, and what may be done with it."""

    method: str
    url: httpx.URL
    json: object = None
    form: Mapping[str, str] | None = None
    writes: bool = False
    repeatable: bool = True  # False when a second copy would do harm
    quota: str = ""  # calls that share a rate limit share this name
    afresh: bool = False  # its answer's headers matter, which an ETag does not cover
    secrets: tuple[str, ...] = ()  # in the body; masked if the vendor quotes them


class Service:
    """Sends calls to one vendor, with retries, rate limits and ETags."""

    def __init__(
        self, client: httpx.AsyncClient, vendor: Vendor, tokens: TokenSource | None, patience: Patience | None = None
    ) -> None:
        self.name = vendor.name
        self._client = client
        self._vendor = vendor
        self._tokens = tokens
        self._patience = patience or Patience()
        self._cache = EtagCache(MAX_CACHE_BYTES)
        self._limited_until: dict[tuple[str, str], float] = {}
        self._guesses: Counter[tuple[str, bool]] = Counter()
        self._pace_clear_at = dict.fromkeys(vendor.write_paces, -math.inf)
        self._one_write = trio.Lock()

    def with_tokens(self, tokens: TokenSource) -> "Service":
        """A service that sends other tokens, and shares this one's ETags, limits and pace."""
        other = copy(self)
        other._tokens = tokens
        return other

    async def send(self, call: Call) -> httpx.Response:
        token = await self._token()
        try:
            return await self._send_with_retries(call, token)
        except CredentialError:
            fresh = await self._token(rejected=token)
            if fresh == token:
                await trio.sleep(CONFIRM_REJECTION_SECONDS)
        return await self._send_with_retries(call, fresh)

    async def pages(self, url: httpx.URL, *, size: int = 100, most: int = 100) -> list[httpx.Response]:
        """Up to `most` pages of a list that is paged by Link headers."""
        url = url.copy_set_param("per_page", size)
        pages: list[httpx.Response] = []
        while len(pages) < most:
            page = await self.send(Call("GET", url))
            pages.append(page)
            if "next" in page.links:
                url = self._on_same_origin(url, page.links["next"]["url"])
            elif isinstance(items := json_of(page), list) and len(items) == size:
                # An ETag covers the body alone: a full page can gain a successor and still answer 304.
                url = url.copy_set_param("page", len(pages) + 1)
            else:
                break
        return pages

    async def download(self, url: httpx.URL, *, max_bytes: int, with_token: bool) -> bytes:
        """One try at a file. The token stays behind when a redirect leaves the first origin."""
        headers = self._credentials(await self._token()) if with_token else {}
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._exchange(self._client.build_request("GET", url, headers=headers), max_bytes)
            if response.is_success:
                return response.content
            if not response.has_redirect_location:
                raise RefusedError(self.name, response.status_code, f"HTTP {response.status_code}")
            target = url.join(response.headers["location"])
            if url.scheme == "https" and target.scheme != "https":
                raise RefusedError(self.name, response.status_code, "it redirected to an address without TLS")
            if not same_origin(url, target):
                headers = {}
            url = target
        raise RefusedError(self.name, 310, "too many redirects")

    def parse(self, shape: type[T], data: object) -> T:
        """Reads a response, or JSON taken from one."""
        adapter = _adapter_for(shape)
        try:
            parsed: T = adapter.validate_python(json_of(data) if isinstance(data, httpx.Response) else data)
        except ValidationError as error:
            raise TryLaterError(f"{self.name} sent an answer that brevi cannot read ({explain(error)})") from None
        return parsed

    async def _token(self, rejected: str | None = None) -> str:
        if self._tokens is None:
            return ""
        token = await self._tokens(rejected)
        if not token:
            raise CredentialError(f"{self.name} is not connected; connect it first")
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise CredentialError(f"The {self.name} credential holds a space or a stray character; paste it again")
        return token

    def _credentials(self, token: str) -> dict[str, str]:
        return {"Authorization": self._vendor.authorization(token)} if token else {}

    async def _send_with_retries(self, call: Call, token: str) -> httpx.Response:
        for earlier_tries in range(self._patience.tries - 1):
            await self._wait_for_turn(call, token)
            try:
                return await self._send_once(call, token)
            except TryLaterError as error:
                if not (call.repeatable or error.rate_limited or isinstance(error, _NeverSentError)):
                    raise
                if not error.rate_limited:
                    await trio.sleep(backoff(self._patience.backoff, earlier_tries))
        await self._wait_for_turn(call, token)
        return await self._send_once(call, token)

    async def _wait_for_turn(self, call: Call, token: str) -> None:
        now = trio.current_time()
        paces = self._vendor.write_paces if call.writes else ()
        paced = (self._pace_clear_at[pace] - (pace.burst - 1) * pace.interval for pace in paces)
        turn = max(now, self._limited_until.get((call.quota, token), now), *paced)
        if turn - now > self._patience.longest_wait:
            message = f"{self.name}'s rate limit is used up; try again in {math.ceil(turn - now)} s"
            raise TryLaterError(message, turn - now, rate_limited=True)
        for pace in paces:
            self._pace_clear_at[pace] = max(self._pace_clear_at[pace], turn) + pace.interval
        if turn > now and (listener := _pacing_listener.get()):
            listener(f"{self.name} takes only so many writes, so brevi spaces them out.")
        await trio.sleep_until(turn)

    async def _send_once(self, call: Call, token: str) -> httpx.Response:
        if call.writes:
            async with self._one_write:
                response = await self._follow_redirects(call, token)
        else:
            response = await self._follow_redirects(call, token)
        fault = self._vendor.find_fault(response)
        if fault is None:
            del self._guesses[call.quota, call.writes]
            return response
        if fault.wait and fault.guessed:
            fault = replace(fault, wait=backoff(fault.wait, self._guesses[call.quota, call.writes], 64 * fault.wait))
            self._guesses[call.quota, call.writes] += 1
        error = self._error_for(fault, (token, *call.secrets))
        if isinstance(error, TryLaterError) and error.rate_limited:
            self._limited_until[call.quota, token] = trio.current_time() + error.delay
        raise error

    def _error_for(self, fault: Fault, secrets: Iterable[str]) -> ServiceError:
        message = fault.message
        for secret in filter(None, secrets):
            message = message.replace(secret, MASK)
        message = " ".join(message.split())[:MAX_MESSAGE_CHARS]
        if fault.wait is not None:
            return TryLaterError(f"{self.name} asked brevi to slow down: {message}", fault.wait, rate_limited=True)
        if fault.status == 401:
            return CredentialError(f"{self.name} rejected this credential ({message}); connect it again")
        if fault.status >= 500 or fault.status == 408:
            return TryLaterError(f"{self.name} is having trouble: {message}")
        return RefusedError(self.name, fault.status, message)

    async def _follow_redirects(self, call: Call, token: str) -> httpx.Response:
        """httpx's own following would turn a POST into a GET on 301, and so lose the write."""
        url = call.url
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._ask_if_changed(call, url, token)
            if not response.has_redirect_location:
                return response
            url = self._on_same_origin(url, response.headers["location"])
        raise RefusedError(self.name, 310, "too many redirects")

    def _on_same_origin(self, url: httpx.URL, reference: str) -> httpx.URL:
        target = url.join(reference)
        if not same_origin(url, target):
            raise RefusedError(self.name, 421, f"it pointed to another host, {target.host}; check its URL setting")
        return target

    async def _ask_if_changed(self, call: Call, url: httpx.URL, token: str) -> httpx.Response:
        headers = {"User-Agent": f"brevi/{__version__}", **self._vendor.headers, **self._credentials(token)}
        known = self._cache.get((url, token)) if call.method == "GET" and not call.afresh else None
        if known is not None:
            headers["If-None-Match"] = known.headers["etag"]
        request = self._client.build_request(call.method, url, headers=headers, json=call.json, data=call.form)
        response = await self._exchange(request, MAX_ANSWER_BYTES)
        if known is not None and response.status_code == 304:
            return known
        is_worth_keeping = self._vendor.has_useful_etags and "etag" in response.headers
        if call.method == "GET" and response.status_code == 200 and is_worth_keeping:
            self._cache.put((url, token), response)
        return response

    async def _exchange(self, request: httpx.Request, max_bytes: int) -> httpx.Response:
        request.extensions["timeout"] = httpx.Timeout(None).as_dict()  # the cancel scope is the only deadline
        # Causes are not chained: httpx's exceptions carry the request, and so the token.
        try:
            with trio.move_on_after(self._patience.timeout):
                return await self._read_bounded(request, max_bytes)
        except httpx.ConnectError as error:
            raise _NeverSentError(f"Could not reach {self.name} at {request.url.host}: {error}") from None
        except httpx.UnsupportedProtocol:
            raise RefusedError(self.name, 400, "its address is not an http(s) URL; check its URL setting") from None
        except httpx.RequestError as error:
            raise TryLaterError(f"The connection to {self.name} broke ({type(error).__name__})") from None
        raise TryLaterError(f"{self.name} did not answer within {self._patience.timeout:g} s")

    async def _read_bounded(self, request: httpx.Request, max_bytes: int) -> httpx.Response:
        response = await self._client.send(request, stream=True, follow_redirects=False)
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > max_bytes:
                    raise RefusedError(self.name, 413, f"its answer is larger than {max_bytes:,} bytes")
        finally:
            await response.aclose()
        response.headers.pop("content-encoding", None)  # already undone
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(body))


class _NeverSentError(TryLaterError):
    """The connection failed before the request left, so even a write may be repeated."""


class EtagCache:
    """The most recently used answers, within `max_bytes`."""

    _OVERHEAD_BYTES = 4096  # about what the headers take

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._answers: OrderedDict[object, httpx.Response] = OrderedDict()

    def get(self, key: object) -> httpx.Response | None:
        if key in self._answers:
            self._answers.move_to_end(key)
        return self._answers.get(key)

    def put(self, key: object, answer: httpx.Response) -> None:
        if key in self._answers:
            self._forget(key)
        self._answers[key] = answer
        self._room -= len(answer.content) + self._OVERHEAD_BYTES
        while self._room < 0:
            self._forget(next(iter(self._answers)))

    def _forget(self, key: object) -> None:
        self._room += len(self._answers.pop(key).content) + self._OVERHEAD_BYTES


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def json_of(response: httpx.Response) -> Any:
    """None for a body that is not JSON, such as a proxy's error page."""
    try:
        # Half of a surrogate pair is legal in JSON, but in no text that brevi can store or send.
        return json.loads(well_formed(response.content))
    except ValueError:
        return None


def object_of(response: httpx.Response) -> dict[str, Any]:
    body = json_of(response)
    return body if isinstance(body, dict) else {}


def number_header(response: httpx.Response, name: str) -> float | None:
    value = response.headers.get(name, "")
    return float(value) if value.isascii() and value.isdigit() else None


def status_line(response: httpx.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}"


_adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
