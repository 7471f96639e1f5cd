"""What a browser gets outside /api: the dashboard's files, which hold no data, and the sign-in."""

from pathlib import Path

import trio
from quart import Blueprint, Response
from quart_trio import QuartTrio
from quart_trio.wrappers import TrioResponse
from werkzeug.security import safe_join

from brevi.api.http import answer, read_body
from brevi.api.management.admission import guarded_app, needs
from brevi.api.management.forge_apps import app_pages
from brevi.protocol.errors import NotFoundError, UnavailableError
from brevi.protocol.management.dashboard import Challenge, SignInRequest
from brevi.services.access.passes import BrowserPasses
from brevi.services.api_wiring import ApiServices
from brevi.system.home import find_home

STATIC = Path(__file__).parents[2] / "static"
PAGES = ("", "runs", "pulls", "train", "workers", "usage", "settings", "account")
TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # xterm.js writes its own style elements
    "img-src 'self' blob: data:",
    "media-src blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def pages_app(api: ApiServices, sign_in_routes: Blueprint) -> QuartTrio:
    """The dashboard's page and assets, with the routes by which a browser signs in at this address."""
    app = guarded_app(api)
    app.register_blueprint(sign_in_routes)
    app.register_blueprint(app_pages(api.core))

    @app.get("/assets/<name>")
    @needs("anyone")
    async def asset(name: str) -> Response:
        path = trio.Path(safe_join(str(STATIC / "assets"), name) or STATIC)
        if path.suffix not in TYPES or not await path.is_file():
            raise NotFoundError("The dashboard has no such file; reload the page.")
        forever = {"Cache-Control": "max-age=31536000, immutable"}  # an asset's name holds its digest
        return TrioResponse(await path.read_bytes(), headers=forever, mimetype=TYPES[path.suffix])

    @app.get("/")
    @app.get("/<path:address>")
    @needs("anyone")
    async def page(address: str = "") -> Response:
        try:
            content = await trio.Path(STATIC / "index.html").read_bytes()
        except FileNotFoundError as error:
            raise UnavailableError("The dashboard is not built; run scripts/setup in brevi's checkout.") from error
        return TrioResponse(content, 200 if address.partition("/")[0] in PAGES else 404, mimetype="text/html")

    @app.after_request
    async def protect(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def loopback_sign_in_routes(token: str) -> Blueprint:
    """/sign-in on the operator's own machine, which ends in the launch token."""
    passes = BrowserPasses(find_home(), token)
    routes = Blueprint("sign_in", __name__, url_prefix="/sign-in")

    @routes.get("")
    @needs("anyone")
    async def challenge() -> Response:
        return answer(Challenge(challenge=passes.challenge))

    @routes.post("")
    @needs("anyone")
    async def sign_in() -> Response:
        return answer(passes.sign_in(await read_body(SignInRequest)))

    @routes.post("/code")
    @needs("operator", to="make a link to the dashboard", works_on_full_disk=True)
    async def new_code() -> Response:
        return answer({"code": passes.new_code()})

    return routes
