"""The routes by which a person joins a run: steering, approvals and the terminal."""

from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.admission import actor, lent_credentials, needs
from brevi.api.management.repeats import once_per_key
from brevi.api.management.runs import answer_saved
from brevi.protocol.v1.tasks import RetryRequest
from brevi.protocol.work.steering import ApproveRequest, SteerRequest
from brevi.services.wiring import Services


def session_routes(services: Services) -> Blueprint:
    routes = Blueprint("sessions", __name__, url_prefix="/api/runs")

    @routes.post("/<name>/steer")
    @needs("member", to="steer a run", controls_run=True)
    @once_per_key
    async def steer(name: str) -> Response:
        body = await read_body(SteerRequest)
        state = services.controls.steer(services.runs.find(name).id, body.text, actor(), lent_credentials(body))
        return await answer_saved(services, state)

    @routes.post("/<name>/approve")
    @needs("member", to="approve a run", controls_run=True)
    async def approve(name: str) -> Response:
        body = await read_body(ApproveRequest)
        state = services.controls.approve(
            services.runs.find(name).id, actor(), lent_credentials(body), commit=body.commit, attempt=body.attempt
        )
        return await answer_saved(services, state)

    @routes.post("/<name>/resume")
    @needs("member", to="resume a sandbox", controls_run=True)
    async def resume(name: str) -> Response:
        body = await read_body(RetryRequest)
        local = services.roster.local_worker()
        if local and services.runs.find(name).run.sandbox.worker_id == local.id:
            await services.local_runs.problem()  # a host that has just started is still waiting for its worker
        return answer(services.terminals.resume(services.runs.find(name), lent_credentials(body)))

    @routes.post("/<name>/release")
    @needs("member", to="release a sandbox", controls_run=True, works_on_full_disk=True)
    async def release(name: str) -> Response:
        run_id = services.runs.find(name).run.id
        await services.terminals.release(run_id)
        return await answer_saved(services, services.runs.get(run_id))

    return routes
