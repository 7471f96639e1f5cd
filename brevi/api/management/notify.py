"""/api/notify: the URLs that notices go to, and a test of them. No answer holds a URL."""

from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.admission import add_to_audit, needs
from brevi.protocol.management.notices import NewNotifyUrl
from brevi.services.api_wiring import ApiServices


def notify_routes(api: ApiServices) -> Blueprint:
    urls = api.core.notice_urls
    routes = Blueprint("notify", __name__, url_prefix="/api/notify")

    @routes.get("")
    @needs("admin")
    async def list_urls() -> Response:
        return answer(urls.view())

    @routes.post("/urls")
    @needs("admin", to="add a URL for notices")
    async def add_url() -> Response:
        await urls.add((await read_body(NewNotifyUrl)).url)
        add_to_audit(api, subject=urls.all[-1].name)
        return answer(urls.view())

    @routes.delete("/urls/<url_id>")
    @needs("admin", to="remove a URL for notices")
    async def remove_url(url_id: str) -> Response:
        add_to_audit(api, subject=urls.remove(url_id))
        return answer(urls.view())

    @routes.post("/test")
    @needs("admin", to="send a test notice")
    async def send_test() -> Response:
        await api.core.notice_sender.send_test()
        return answer(urls.view())

    return routes
