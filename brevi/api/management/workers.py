"""/api/workers for the operator, and /api/worker for a worker's own supervisor or a pool's autoscaler."""

from quart import Blueprint, Response, request

from brevi.api.http import answer, read_body
from brevi.api.management.admission import needs
from brevi.api.management.provisioning import provisioning_routes
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.fleet import FleetListener, NameRequest
from brevi.protocol.worker.frames import WorkerState
from brevi.services.fleet.roster import Worker
from brevi.services.status.demand import fleet_demand, pool_demand
from brevi.services.wiring import Services

STATES: dict[str, WorkerState] = {"active": "active", "draining": "draining"}


def worker_routes(services: Services) -> Blueprint:
    routes = Blueprint("workers", __name__, url_prefix="/api/workers")
    routes.register_blueprint(provisioning_routes(services))
    routes.register_blueprint(_pool_routes(services))

    async def answer_saved() -> Response:
        await services.store.committed()
        return answer(services.roster.listing())

    @routes.get("")
    @needs("viewer")
    async def list_workers() -> Response:
        return answer(services.roster.listing())

    @routes.get("/listener")
    @needs("admin")
    async def listener() -> Response:
        return answer(FleetListener(is_on=services.joining.address.is_remote))

    @routes.post("/pair")
    @needs("admin", to="pair a worker")
    async def pair() -> Response:
        return answer(services.joining.pair())

    @routes.post("/<worker_id>/rename")
    @needs("admin", to="rename a worker")
    async def rename(worker_id: str) -> Response:
        services.roster.rename(worker_id, (await read_body(NameRequest)).name)
        return await answer_saved()

    @routes.post("/<worker_id>/drain")
    @needs("admin", to="drain a worker", works_on_full_disk=True)
    async def drain(worker_id: str) -> Response:
        services.roster.set_state(worker_id, "draining")
        return await answer_saved()

    @routes.post("/<worker_id>/enable")
    @needs("admin", to="enable a worker")
    async def enable(worker_id: str) -> Response:
        services.roster.set_state(worker_id, "active")
        return await answer_saved()

    @routes.delete("/<worker_id>")
    @needs("admin", to="revoke a worker")
    async def revoke(worker_id: str) -> Response:
        services.roster.revoke(worker_id)
        return await answer_saved()

    return routes


def _pool_routes(services: Services) -> Blueprint:
    routes = Blueprint("pools", __name__, url_prefix="/pools")
    pools = services.joining.pools

    @routes.get("")
    @needs("admin")
    async def list_pools() -> Response:
        return answer(pools.listing())

    @routes.post("")
    @needs("admin", to="create a pool")
    async def create() -> Response:
        issued = services.joining.create_pool((await read_body(NameRequest)).name)
        await services.store.committed()
        return answer(issued, 201)

    @routes.delete("/<pool_id>")
    @needs("admin", to="revoke a pool")
    async def revoke(pool_id: str) -> Response:
        pools.revoke(pool_id)
        await services.store.committed()
        return answer(pools.listing())

    return routes


def supervisor_routes(services: Services) -> Blueprint:
    """The routes that take a worker's own credential or a pool's demand token, and not the launch token."""
    routes = Blueprint("supervisor", __name__, url_prefix="/api/worker")

    def bearer() -> str:
        return (request.authorization.token if request.authorization else None) or ""

    def caller() -> Worker:
        return services.roster.identify(request.args.get("workerId", ""), bearer())

    @routes.get("/demand")
    @needs("anyone")
    async def demand() -> Response:
        if "workerId" not in request.args:
            return answer(pool_demand(services, services.joining.pools.of_demand_token(bearer())))
        return answer(fleet_demand(services, caller()))

    @routes.post("/state")
    @needs("anyone")
    async def set_state() -> Response:
        worker = caller()
        state = STATES.get(request.args.get("state", ""))
        if state is None:
            raise InvalidError("state: must be active or draining")
        services.roster.set_state(worker.id, state)
        await services.store.committed()
        return answer(fleet_demand(services, worker))

    return routes
