"""/api/workers for the operator, and /api/worker for a worker's own supervisor."""

from quart import Blueprint, Response, request

from brevi.api.http import answer, read_body
from brevi.api.provisioning import provisioning_routes
from brevi.protocol.errors import InvalidError
from brevi.protocol.fleet import RenameRequest
from brevi.protocol.frames import WorkerState
from brevi.services.assembly import Services
from brevi.services.roster import Worker

STATES: dict[str, WorkerState] = {"active": "active", "draining": "draining"}


def worker_routes(services: Services) -> Blueprint:
    routes = Blueprint("workers", __name__, url_prefix="/api/workers")
    routes.register_blueprint(provisioning_routes(services))

    async def answer_saved() -> Response:
        await services.store.committed()
        return answer(services.roster.listing())

    @routes.get("")
    async def list_workers() -> Response:
        return answer(services.roster.listing())

    @routes.post("/pair")
    async def pair() -> Response:
        return answer(services.fleet.pair())

    @routes.post("/<worker_id>/rename")
    async def rename(worker_id: str) -> Response:
        services.roster.rename(worker_id, (await read_body(RenameRequest)).name)
        return await answer_saved()

    @routes.post("/<worker_id>/drain")
    async def drain(worker_id: str) -> Response:
        services.roster.set_state(worker_id, "draining")
        return await answer_saved()

    @routes.post("/<worker_id>/enable")
    async def enable(worker_id: str) -> Response:
        services.roster.set_state(worker_id, "active")
        return await answer_saved()

    @routes.delete("/<worker_id>")
    async def revoke(worker_id: str) -> Response:
        services.roster.revoke(worker_id)
        return await answer_saved()

    return routes


def supervisor_routes(services: Services) -> Blueprint:
    routes = Blueprint("supervisor", __name__, url_prefix="/api/worker")

    def caller() -> Worker:
        credential = request.authorization.token if request.authorization else None
        return services.fleet.identify(request.args.get("workerId", ""), credential or "")

    @routes.get("/demand")
    async def demand() -> Response:
        return answer(services.fleet.demand(caller()))

    @routes.post("/state")
    async def set_state() -> Response:
        worker = caller()
        if not (state := STATES.get(request.args.get("state", ""))):
            raise InvalidError("state: must be active or draining")
        services.roster.set_state(worker.id, state)
        await services.store.committed()
        return answer(services.fleet.demand(worker))

    return routes
