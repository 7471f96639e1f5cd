"""Declaring a route. A handler's annotations are both what it validates with and what openapi.json says of it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_type_hints

from werkzeug.datastructures import Headers
from werkzeug.http import parse_etags

from brevi.protocol.v1.entity import Entity, V1Shape
from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.scopes import Scope
from brevi.rules.scheduling.routing import repo_key
from brevi.services.access.callers import Caller
from brevi.services.api_wiring import ApiServices
from brevi.services.wiring import Services

BASE = "/api/v1"

RouteAccess = Scope | Literal["open", "person"]  # `person` is the operator, or someone with a role
Handler = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class ApiCall:
    """What a handler knows of its request: the services, who is calling, and the headers."""

    api: ApiServices
    caller: Caller
    headers: Headers

    @property
    def core(self) -> Services:
        return self.api.core

    def repo_filter(self, name: str | None) -> str | None:
        """The key of the repository that a query names.

        A person may also name a checkout of the operator's, or a repository that is no longer configured.
        """
        try:
            return name and repo_key(self.core.settings.config, name)
        except ProblemError:
            if self.caller.role:
                return name
            raise

    def require_unchanged(self, entity: Entity) -> None:
        """Refuse the request if its If-Match is not the entity's ETag. Nothing may wait between this and the change."""
        expected = self.headers.get("If-Match")
        if expected is not None and not parse_etags(expected).contains(entity.etag()):
            raise ProblemError("conflict_version", f"{entity.id} has changed since the ETag in If-Match was read.")


@dataclass(frozen=True)
class Route:
    """One operation of the API, with its handler.

    A handler takes the path's {names}, and any of `call` (`api` if it is open), `query` and `body`. A write must not
    wait after its change, so that its Idempotency-Key joins the same transaction.
    """

    method: str
    path: str
    access: RouteAccess
    handler: Handler
    hints: dict[str, Any]
    status: int = 200
    media: str = "application/json"
    has_precondition: bool = False
    works_on_full_disk: bool = False
    action: str | None = None  # of a write, as the audit calls it

    @property
    def is_write(self) -> bool:
        return self.method != "GET"

    @property
    def entity(self) -> str:
        return self.path.split("/")[1]

    @property
    def returned(self) -> Any:
        """The type of the answer, or of a page's items."""
        return next(iter(get_args(self.hints["return"])), self.hints["return"])

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def query(self) -> type[V1Shape]:
        shape: type[V1Shape] = self.hints.get("query", V1Shape)
        return shape

    @property
    def body(self) -> type[V1Shape] | None:
        return self.hints.get("body")


def route(method: str, path: str, access: RouteAccess, **options: Any) -> Callable[[Handler], Route]:
    """A decorator that turns a handler into a Route."""
    return lambda handler: Route(method, path, access, handler, get_type_hints(handler), **options)
