"""/sign-in at the team's address: off to a provider, and back with a session."""

import base64
import re

from quart import Blueprint, Response, request
from quart_trio.wrappers import TrioResponse

from brevi.api.http import answer, read_body
from brevi.api.management.admission import needs
from brevi.api.management.notice_page import notice_page
from brevi.protocol.errors import BreviError, ForbiddenError
from brevi.protocol.management.people import SignInRedirect, SignInStart, SignInWays
from brevi.services.access.callers import Caller
from brevi.services.access.sign_in import START_AGAIN, PendingSignIn
from brevi.services.api_wiring import ApiServices

# A browser takes a cookie of such a name only from this very host, so a neighbouring one cannot plant it.
SESSION_COOKIE = "__Host-brevi-session"
PENDING_COOKIE = "__Host-brevi-sign-in"
PENDING_SECONDS = 900
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


def team_sign_in_routes(api: ApiServices) -> Blueprint:
    routes = Blueprint("sign_in", __name__, url_prefix="/sign-in")

    @routes.get("")
    @needs("anyone")
    async def ways() -> Response:
        return answer(SignInWays(ways=api.sign_in.ways()))

    @routes.post("")
    @needs("anyone")
    async def start() -> Response:
        url, pending = await api.sign_in.start(await read_body(SignInStart), request.scope["state"]["caller"])
        response = answer(SignInRedirect(url=url))
        _set_cookie(response, PENDING_COOKIE, base64.urlsafe_b64encode(pending.to_json()).decode(), PENDING_SECONDS)
        return response

    @routes.get("/callback")
    @needs("anyone")
    async def callback() -> Response:
        try:
            return await _finish(api, request.scope["state"]["caller"])
        except BreviError as error:
            return notice_page("You are not signed in", str(error), error.status, is_in_dashboard=True)

    return routes


async def _finish(api: ApiServices, caller: Caller | None) -> Response:
    """Take the provider's answer, and send the browser on to the page that it first asked for."""
    try:
        pending = PendingSignIn.model_validate_json(base64.urlsafe_b64decode(request.cookies.get(PENDING_COOKIE, "")))
    except ValueError as error:
        raise ForbiddenError(START_AGAIN) from error
    if "code" not in request.args:  # the provider's own words are not shown, since a link could put any there
        raise ForbiddenError("The sign-in was cancelled, or the provider turned it down; start it again.")
    state = request.args.get("state", "")
    person = await api.sign_in.finish(pending, state=state, code=request.args["code"], caller=caller)
    page = pending.request.next if _OWN_PAGE.fullmatch(pending.request.next) else "/"
    response = TrioResponse(b"", 303, {"Location": page})
    _set_cookie(response, PENDING_COOKIE, "", 0)
    if pending.request.purpose == "sign-in":
        if caller and caller.session_id and not caller.is_revoked:
            api.sessions.end(caller, caller.session_id)  # its cookie is about to be replaced
        _, secret = api.sessions.start(person, request.headers.get("User-Agent", ""))
        _set_cookie(response, SESSION_COOKIE, secret, api.core.settings.config.team.session_days * 24 * 3600)
    await api.core.store.committed()
    return response


def _set_cookie(response: Response, name: str, value: str, seconds: int) -> None:
    response.set_cookie(name, value, max_age=seconds, secure=True, httponly=True, samesite="Lax")
