"""/api/settings, /api/connect, and the lists that a settings form chooses from."""

from html import escape

from quart import Blueprint, Response, request
from quart_trio.wrappers import TrioResponse

from brevi.api.http import answer, answer_array, read_body
from brevi.protocol.connect import ConnectRequest, CredentialsUpdate, SettingsUpdate, SignInProgress
from brevi.services.assembly import Services

LINEAR_CALLBACK = "/api/connect/linear/callback"

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>brevi: {title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 17px/1.5 system-ui, sans-serif; max-width: 32em; margin: 22vh auto; padding: 0 1.5em }}
h1 {{ font-size: 1.5em; margin: 0 }}
p {{ overflow-wrap: anywhere }}
</style>
<h1>{title}</h1>
<p>{detail}</p>
<p>You can close this window.</p>
</html>
"""
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def settings_routes(services: Services) -> Blueprint:
    routes = Blueprint("settings", __name__, url_prefix="/api")
    accounts = services.accounts

    @routes.put("/settings")
    async def update_settings() -> Response:
        return answer(services.settings.update((await read_body(SettingsUpdate)).patch))

    @routes.put("/settings/credentials")
    async def update_credentials() -> Response:
        return answer(await services.connect.credentials.update(await read_body(CredentialsUpdate)))

    @routes.get("/github/repos")
    async def github_repos() -> Response:
        with accounts.require("github").in_use():
            return answer_array(repo.to_json() for repo in await accounts.github_api().repos())

    @routes.get("/linear/projects")
    async def linear_projects() -> Response:
        with accounts.require("linear").in_use():
            return answer_array(project.to_json() for project in await accounts.linear_api().projects())

    return routes


def connect_routes(services: Services) -> Blueprint:
    routes = Blueprint("connect", __name__, url_prefix="/api/connect")
    connect = services.connect

    @routes.get("")
    async def statuses() -> Response:
        return answer(connect.statuses())

    @routes.post("/<provider>")
    async def start(provider: str) -> Response:
        assert request.server
        return answer(await connect.start(provider, await read_body(ConnectRequest), request.server[1] or 0))

    @routes.post("/github/poll")
    async def poll_github() -> Response:
        return answer(await connect.poll(connect.github))

    @routes.post("/linear/poll")
    async def poll_linear() -> Response:
        return answer(await connect.poll(connect.linear))

    @routes.get("/linear/callback")
    async def linear_callback() -> Response:
        state, code, error = (request.args.get(name, "") for name in ("state", "code", "error"))
        return _page(await connect.linear.finish(state, code, error))

    @routes.get("/r2")
    async def r2_status() -> Response:
        return answer(await services.r2.status())

    @routes.post("/r2")
    async def connect_r2() -> Response:
        return answer(await services.r2.connect())

    return routes


def _page(outcome: SignInProgress) -> Response:
    status, title = (200, "Linear is connected") if outcome.status == "connected" else (400, "The sign-in failed")
    page = PAGE.format(title=title, detail=escape((outcome.detail or "").rstrip(".") + "."))
    return TrioResponse(page, status, PAGE_HEADERS, content_type="text/html; charset=utf-8")
