"""Who may call each route. Each says so with `needs`, and one that does not is the operator's alone."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from quart import Request, Response, current_app, g, request
from quart_trio import QuartTrio

from brevi.api.http import answer_error, describe_error, new_app
from brevi.protocol.actors import Actor
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.roles import Role
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.tasks import RetryRequest
from brevi.services.access.callers import Caller
from brevi.services.api_wiring import ApiServices

Handler = TypeVar("Handler", bound=Callable[..., object])
# `anyone` needs no credential, or checks one of its own. `operator` is the launch token alone.
Access = Role | Literal["anyone", "operator"]

NO_CREDENTIAL = "This needs the host's launch token, which is in server.json, as a bearer token."
SIGNED_OUT = "You are not signed in; sign in, or send a token from `brevi token create --user NAME`."


class Permission(NamedTuple):
    """What a route or a socket asks of its caller."""

    access: Access
    action: str | None = None  # as it reads after "may". Each request for an action goes into the audit
    controls_run: bool = False  # it gives a say in the run that is called `name`
    works_on_full_disk: bool = False


def needs(
    access: Access, *, to: str | None = None, controls_run: bool = False, works_on_full_disk: bool = False
) -> Callable[[Handler], Handler]:
    """A decorator that declares a route's permission: `@needs("member", to="cancel a run")`."""

    def declare(handler: Handler) -> Handler:
        handler.__dict__["permission"] = Permission(access, to, controls_run, works_on_full_disk)
        return handler

    return declare


def permission_of(handler: object) -> Permission | None:
    permission: Permission | None = getattr(handler, "permission", None)
    return permission


def check(api: ApiServices, permission: Permission, caller: Caller, run_name: str) -> None:
    """Raise a BreviError unless the caller has the permission."""
    if caller.is_operator or permission.access == "anyone":
        return
    action = permission.action or "see this"
    if permission.access == "operator":
        raise ForbiddenError(f"Only the operator, on the host's own machine, may {action}.")
    caller.require_role(permission.access, action)
    if permission.controls_run:
        api.permissions.check_control(caller, api.core.runs.find(run_name))


def guarded_app(api: ApiServices) -> QuartTrio:
    """An application that holds each request to its route's permission."""
    app = new_app(partial(_answer_refusal, api))
    app.extensions["brevi"] = api
    app.before_request(partial(_admit, api))
    return app


def require_within_rate(api: ApiServices, caller: Caller) -> None:
    """Each action, even a refused one, is a line of the audit, which nobody may flood."""
    quota = api.core.settings.config.api.requests_per_minute
    if not caller.is_operator and not api.limiter.spend(f"actions of {caller.id}", quota).is_granted:
        raise ProblemError("rate_limited", f"The limit is {quota} actions a minute; wait a moment.")


async def _admit(api: ApiServices) -> None:
    """Before each request: refuse it unless its caller may make it, and put an action into the audit."""
    asked = request._get_current_object()  # type: ignore[attr-defined]  # each use of the proxy is a look-up
    permission = permission_of(current_app.view_functions.get(asked.endpoint)) or Permission("operator")
    if asked.method == "OPTIONS" or permission.access == "anyone":
        return
    state = asked.scope["state"]
    caller: Caller | None = state["caller"]
    if caller is None:
        raise ForbiddenError(SIGNED_OUT if state["is_team"] else NO_CREDENTIAL)
    if asked.routing_exception:
        caller.require_role("viewer", "see this")
        return
    if not caller.is_operator or _has_body(asked):
        # Rights that are lost while the body arrives are then lost for this request too. And a connection whose
        # answer went out before its body came in would never get another.
        await asked.get_data()
    if permission.action:
        require_within_rate(api, caller)
        g.audit_entry = api.audit.record(caller.actor, permission.action, " ".join(map(str, asked.view_args.values())))
    check(api, permission, caller, asked.view_args.get("name", ""))
    if asked.method not in ("GET", "HEAD") and not permission.works_on_full_disk:
        api.core.store.require_writable()


def _has_body(asked: Request) -> bool:
    return bool(asked.content_length) or "Transfer-Encoding" in asked.headers


async def _answer_refusal(api: ApiServices, error: Exception) -> Response:
    """Answer with an error, and have the audit say that the action did not happen."""
    status, sentence = describe_error(error)
    add_to_audit(api, refusal=sentence)
    response = answer_error(status, sentence)
    if request.scope["state"]["caller"] is None and request.content_length:
        response.headers["Connection"] = "close"  # a stranger's body is not read, and hypercorn hangs up unannounced
    return response


def add_to_audit(api: ApiServices, **texts: str | None) -> None:
    """Set the `subject`, `detail` or `refusal` of this request's entry."""
    if entry := g.get("audit_entry"):
        g.audit_entry = api.audit.amend(entry, **texts)


def caller() -> Caller:
    """Who made this request, on a route that needs a role."""
    admitted: Caller = request.scope["state"]["caller"]
    return admitted


def actor() -> Actor:
    return caller().actor


def lent_credentials(body: RetryRequest) -> AgentCredentials | None:
    """The logins that a request lends to a run. They also say where model calls go, so only the operator may."""
    if body.credentials and not caller().is_operator:
        raise ForbiddenError("Only the operator may lend credentials to a run; leave `credentials` out.")
    return body.credentials
