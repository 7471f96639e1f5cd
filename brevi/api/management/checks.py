"""/api/checks: running a configured repository's recipe on its base."""

from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.runs import answer_saved
from brevi.protocol.dashboard import LatestChecks
from brevi.protocol.errands import CheckRequest
from brevi.services.wiring import Services


def check_routes(services: Services) -> Blueprint:
    routes = Blueprint("checks", __name__, url_prefix="/api/checks")

    @routes.get("")
    async def latest_checks() -> Response:
        return answer(LatestChecks(repos=await services.errands.latest_checks()))

    @routes.post("")
    async def start_check() -> Response:
        request = await read_body(CheckRequest)
        await services.local_runs.problem()  # the worker of a host that has just started is on its way
        return await answer_saved(services, services.errands.check(request))

    return routes
