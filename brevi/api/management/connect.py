"""/api/connect and /api/connectors: signing in to outside services."""

from functools import partial

from pydantic_core import to_json
from quart import Blueprint, Response, request

from brevi.api.http import answer, answer_array, read_body
from brevi.api.management.admission import needs
from brevi.api.management.notice_page import notice_page
from brevi.integrations.oauth import callback_path
from brevi.integrations.registry import FORGE_KINDS
from brevi.protocol.errors import NotFoundError
from brevi.protocol.management.connect import ConnectRequest
from brevi.services.accounts.sign_ins import RedirectSignIn
from brevi.services.wiring import Services


def connect_routes(services: Services) -> Blueprint:
    routes = Blueprint("connect", __name__)
    connecting = services.connecting
    storage = services.accounts.storage

    @routes.get("/api/connectors")
    @needs("viewer")
    async def connectors() -> Response:
        return answer_array(info.to_json() for info in connecting.offered())

    @routes.get("/api/forge-kinds")
    @needs("viewer")
    async def forge_kinds() -> Response:
        return answer({kind: connector.vendor for kind, connector in FORGE_KINDS.items()})

    @routes.get("/api/forges/<name>/repos")
    @needs("admin")
    async def repos_on(name: str) -> Response:
        site = next((site for site in services.accounts.forges.sites if site.name == name), None)
        if site is None:
            raise NotFoundError("There is no such forge; GET /api/connectors lists them.")
        with site.account.require().in_use():
            return answer_array(repo.to_json() for repo in await site.connector.choices(site.account))

    @routes.get("/api/connect")
    @needs("viewer")
    async def statuses() -> Response:
        return answer(to_json(services.accounts.statuses(), exclude_none=True))

    @routes.post("/api/connect/<provider>")
    @needs("admin", to="connect a service")
    async def start(provider: str) -> Response:
        assert request.server
        own_port = None if request.scope["state"]["is_team"] else request.server[1]
        return answer(await connecting.start(provider, await read_body(ConnectRequest), own_port))

    @routes.get(f"/api/connect/{storage.name}")
    @needs("admin")
    async def storage_status() -> Response:
        return answer(await storage.status())

    @routes.post(f"/api/connect/{storage.name}")
    @needs("admin", to="connect storage")
    async def connect_storage() -> Response:
        return answer(await storage.connect())

    async def poll(name: str) -> Response:
        return answer(await connecting.poll(name))

    for name, sign_in in connecting.sign_ins.items():
        routes.add_url_rule(
            f"/api/connect/{name}/poll", f"{name}_poll", needs("admin")(partial(poll, name)), methods=["POST"]
        )
        if isinstance(sign_in, RedirectSignIn):
            title = services.accounts.connectors[name].title
            take_callback = needs("anyone")(partial(_take_callback, sign_in, title))  # the browser brings no token
            routes.add_url_rule(callback_path(name), f"{name}_callback", take_callback)
    return routes


async def _take_callback(sign_in: RedirectSignIn, service_title: str) -> Response:
    """End a sign-in that the browser has come back from, and show the person how it went."""
    state, code, error = (request.args.get(name, "") for name in ("state", "code", "error"))
    outcome = await sign_in.finish(state, code, error)
    is_connected = outcome.status == "connected"
    title = f"{service_title} is connected" if is_connected else "The sign-in failed"
    return notice_page(title, outcome.detail or "", 200 if is_connected else 400)
