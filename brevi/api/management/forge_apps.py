"""Setting up a forge's App: /api/connect/{name}/app, and the two pages that a browser passes on its way.

The pages lie outside /api, where a team's address refuses a signed-in browser that another site has sent.
"""

import secrets
from html import escape

from quart import Blueprint, Response, request
from quart_trio.wrappers import TrioResponse

from brevi.api.http import answer, read_body
from brevi.api.management.admission import needs
from brevi.api.management.notice_page import PAGE, PAGE_HEADERS, notice_page
from brevi.integrations.forges.app import AppForm, AppKey
from brevi.protocol.errors import BreviError, NotFoundError
from brevi.protocol.management.connect import AppRequest, Connected, ExistingApp, Redirect
from brevi.services.accounts.app_setup import AppSetup
from brevi.services.wiring import Services

FAILED = "No App was set up"


def app_routes(services: Services) -> Blueprint:
    routes = Blueprint("forge_apps", __name__, url_prefix="/api/connect/<provider>/app")

    def done(provider: str, detail: str) -> Response:
        return answer(Connected(provider=provider, detail=detail, config=services.settings.shown()))

    @routes.post("")
    @needs("admin", to="create an App")
    async def start(provider: str) -> Response:
        setup = _setup_of(services, provider)
        body = await read_body(AppRequest)
        origin = services.settings.config.team.url if request.scope["state"]["is_team"] else f"http://{request.host}"
        state = setup.start(body.organization, f"{origin}/apps/{provider}/created")
        return answer(Redirect(provider=provider, url=f"{origin}/apps/{provider}/new?state={state}"))

    @routes.post("/poll")
    @needs("admin")
    async def poll(provider: str) -> Response:
        return answer(await _setup_of(services, provider).poll())

    @routes.put("")
    @needs("admin", to="connect an App")
    async def take(provider: str) -> Response:
        setup = _setup_of(services, provider)
        body = await read_body(ExistingApp)
        return done(provider, await setup.take(AppKey(body.app_id, body.private_key)))

    @routes.delete("")
    @needs("admin", to="disconnect an App")
    async def forget(provider: str) -> Response:
        return done(provider, _setup_of(services, provider).forget())

    return routes


def app_pages(services: Services) -> Blueprint:
    """The browser brings no credential to these but the `state` that an admin was given."""
    routes = Blueprint("forge_app_pages", __name__, url_prefix="/apps/<provider>")

    @routes.get("/new")
    @needs("anyone")
    async def send_on(provider: str) -> Response:
        try:
            setup = _setup_of(services, provider)
            return _form_page(setup.form(request.args.get("state", "")), setup.connector.vendor)
        except BreviError as error:
            return notice_page(FAILED, str(error), error.status)

    @routes.get("/created")
    @needs("anyone")
    async def take_return(provider: str) -> Response:
        try:
            setup = _setup_of(services, provider)
            profile = await setup.finish(request.args.get("state", ""), request.args.get("code", ""))
        except BreviError as error:
            return notice_page(FAILED, str(error), error.status)
        return TrioResponse("", 303, PAGE_HEADERS | {"Location": profile.install_url})

    return routes


def _setup_of(services: Services, provider: str) -> AppSetup:
    setups = services.connecting.app_setups
    if provider not in setups:
        raise NotFoundError(f"Only {' and '.join(setups)} has Apps.")
    return setups[provider]


def _form_page(form: AppForm, vendor: str) -> Response:
    """A page that posts the form at once. The dashboard's own policy lets it post nowhere.

    This one's has no `form-action`, which would also bind the forge's redirects to wherever its people sign in.
    """
    nonce = secrets.token_urlsafe(16)
    inputs = [f'<input type="hidden" name="{name}" value="{escape(value)}">' for name, value in form.fields.items()]
    way_on = (
        f'<form method="post" action="{escape(form.action)}">{"".join(inputs)}<button>Go to {vendor}</button></form>'
        f'<script nonce="{nonce}">document.forms[0].submit()</script>'
    )
    page = PAGE.format(
        title="Create an App", detail=f"{vendor} asks you to name it, and where to install it.", way_on=way_on
    )
    policy = f"{PAGE_HEADERS['Content-Security-Policy']}; script-src 'nonce-{nonce}'"
    headers = PAGE_HEADERS | {"Content-Security-Policy": policy, "Referrer-Policy": "origin"}
    return TrioResponse(page, 200, headers, content_type="text/html; charset=utf-8")
