"""/api/memories: what agents have learned about each repository."""

from quart import Blueprint, Response
from werkzeug.routing import PathConverter

from brevi.api.http import answer, read_body
from brevi.api.management.admission import needs
from brevi.protocol.management.memories import ForgetRequest
from brevi.services.wiring import Services


class _RemoteConverter(PathConverter):
    """A part of a URL that is a repository's remote, slashes and all."""

    regex = ".+?"  # a local repository's remote starts with a slash
    part_isolating = False


def memory_routes(services: Services) -> Blueprint:
    routes = Blueprint("memories", __name__, url_prefix="/api/memories")

    @routes.get("")
    @needs("viewer")
    async def list_memories() -> Response:
        return answer(services.memories.listing())

    routes.record_once(lambda state: state.app.url_map.converters.update(remote=_RemoteConverter))

    @routes.post("/<remote:remote>/<any(forget, clear):action>")
    @needs("member", to="drop memories")
    async def drop(remote: str, action: str) -> Response:
        memory_id = (await read_body(ForgetRequest)).id if action == "forget" else None
        services.memories.forget(remote, memory_id)
        await services.store.committed()
        return answer(services.memories.listing())

    return routes
