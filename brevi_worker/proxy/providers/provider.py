"""What the model proxy needs to know about one model API: its routes, credential, metering and errors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic_core

from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.settings.model_access import CloudAccess
from brevi.protocol.work.runs import CostModelUsage
from brevi.rules.refusals import Refusal, RefusalCause

_USUAL_CAUSES: dict[int, RefusalCause] = {
    401: "login",
    402: "no-credit",
    403: "login",
    408: "outage",
    429: "usage-limit",
}
# The types and codes of Anthropic's and OpenAI's errors that mean "not now". Gateways use either's.
_PASSING_ERRORS = frozenset(
    {"overloaded_error", "api_error", "timeout_error", "server_error", "service_unavailable_error"}
    | {"server_is_overloaded", "slow_down", "rate_limit_exceeded"}
)


@dataclass(frozen=True)
class Client:
    """The one program that may use a login."""

    program: str  # its file's name
    user_agent: bytes  # how its User-Agent header starts


@dataclass(frozen=True)
class Login:
    """A real credential, with the address where it is good and the headers that present it."""

    base_url: str
    secret: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    is_subscription: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)  # what else its sandbox must know. No secrets
    cloud: CloudAccess | None = field(default=None, repr=False)  # if it names an identity, each call is signed
    only_for: Client | None = None


@dataclass(frozen=True)
class PlaceholderForm:
    """How a sandbox is given its stand-in for the credential: in which variable, and starting with what."""

    variable: str
    prefix: str


@dataclass(frozen=True)
class Operation:
    """What a POST to one path of a model API does."""

    is_billed: bool
    model: str = ""  # if the path names it
    base_url: str = ""  # if it is not the login's


class ReplyReader:
    """Turns a reply into server-sent events or one JSON document. This base is for one that already is either."""

    def feed(self, chunk: bytes) -> bytes:
        """Take in a piece, which may be cut anywhere, and return what can be read so far."""
        return chunk


class Provider(ABC):
    """One model API."""

    name: str  # how agents refer to it, and its path on the sandbox's port
    price_list: str  # its id in genai-prices
    url_variable: str  # where its SDKs look for a base URL
    stands_in_for: str | None = None  # the provider whose agents it serves, once it has a login
    has_own_prices = False  # they are not the model maker's, by which an agent reckons its cost
    billed_paths: tuple[str, ...] = ()  # below the base URL; see `find_operation`
    free_paths: tuple[str, ...] = ()
    last_events: tuple[str, ...]  # the types of event that end a streamed reply
    failure_events: tuple[str, ...]  # those that refuse a call inside a stream

    @abstractmethod
    def find_login(self, saved: AgentCredentials) -> Login | None:
        """The saved credential that its calls use. An API key comes before a subscription."""

    @abstractmethod
    def placeholder_form(self, login: Login) -> PlaceholderForm:
        """How to dress the stand-in for this login, so that an agent takes it for a real one."""

    def find_operation(self, login: Login, path: str) -> Operation | None:
        """What a POST to this path below the base URL does. None for any that a sandbox may not call."""
        is_billed = path in self.billed_paths
        return Operation(is_billed) if is_billed or path in self.free_paths else None

    def new_reply_reader(self) -> ReplyReader:
        return ReplyReader()

    def priced_model(self, asked: str, answered: str) -> str:
        """Which of the request's and the reply's names for the model its price goes by."""
        return answered

    @abstractmethod
    def read_usage(self, model: str, counts: Mapping[str, int]) -> CostModelUsage | None:
        """Turn the counts of a reply, under the API's own names, into brevi's. None if they hold no token count."""

    @abstractmethod
    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        """Say what an error answer means. The body may hold anything."""

    def read_stream_failure(self, record: bytes) -> Refusal:
        """Say what one of the `failure_events` means."""
        event = json_object(record)
        response = event.get("response")
        error = (response if isinstance(response, dict) else event).get("error") or event
        return Refusal("outage" if is_passing(error) else "other", text_in(error, "message"))


def is_passing(error: object) -> bool:
    """Whether an error object says that the API is overloaded or failing, or is being called too fast."""
    return not _PASSING_ERRORS.isdisjoint([text_in(error, "type"), text_in(error, "code")])


def is_over_budget(error: object) -> bool:
    """Whether an error object is a gateway's word that the key's own budget is spent."""
    return text_in(error, "type") == "budget_exceeded"


def usual_cause(status: int) -> RefusalCause:
    """What an HTTP status means when the body says no more."""
    return "outage" if status >= 500 else _USUAL_CAUSES.get(status, "other")


def bearer(secret: str) -> dict[str, str]:
    return {"authorization": f"Bearer {secret}"}


def json_object(text: str | bytes) -> dict[str, Any]:
    """The object in a JSON text. Empty for any other text."""
    try:
        document = pydantic_core.from_json(text)
    except (ValueError, TypeError):
        return {}
    return document if isinstance(document, dict) else {}


def text_in(part: object, key: str) -> str:
    """The string under `key` of what may be a JSON object. Empty if there is none."""
    value = part.get(key) if isinstance(part, dict) else None
    return value.strip() if isinstance(value, str) else ""
