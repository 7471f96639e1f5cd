"""/api/runs, /api/tickets and /api/checks: starting runs, reading them and stopping them."""

import mimetypes

import trio
from pydantic_core import to_json
from quart import Blueprint, Response
from quart_trio.wrappers import TrioResponse

from brevi.api.http import ARTIFACT_HEADERS, answer, answer_array, number_argument, read_body
from brevi.api.management.admission import actor, caller, lent_credentials, needs
from brevi.protocol.management.dashboard import LatestChecks
from brevi.protocol.v1.tasks import RetryRequest, RunRequest
from brevi.protocol.work.errands import CheckRequest
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.services.api_wiring import ApiServices
from brevi.services.wiring import Services
from brevi.store.tables.runs import newest_runs

MAX_WAIT_SECONDS = 60


async def answer_saved(services: Services, state: RunState) -> Response:
    """Answer with the run as it is once the change to it is on disk."""
    await services.store.committed()
    return answer(services.runs.get(state.id).run)


def ticket_routes(api: ApiServices) -> Blueprint:
    services = api.core
    routes = Blueprint("tickets", __name__, url_prefix="/api/tickets")

    @routes.get("")
    @needs("viewer")
    async def list_tickets() -> Response:
        return answer(to_json(services.tickets.listing(), by_alias=True, exclude_none=True))

    @routes.post("/<path:ticket_id>/run")
    @needs("member", to="queue a ticket")
    async def queue_ticket(ticket_id: str) -> Response:
        if not services.tickets.is_polled(ticket_id) and (task := services.tasks.find(ticket_id)):
            api.permissions.check_task_control(caller(), task)
        return await answer_saved(services, services.tickets.queue_by_hand(ticket_id, actor()))

    return routes


def run_routes(services: Services) -> Blueprint:
    routes = Blueprint("runs", __name__, url_prefix="/api/runs")

    @routes.get("")
    @needs("viewer")
    async def list_runs() -> Response:
        await services.store.caught_up()
        pages = newest_runs(services.store, number_argument("limit"), with_archived=number_argument("archived") != 0)
        return answer_array(map(b",".join, pages))

    @routes.post("")
    @needs("operator", to="start a run in a checkout")
    async def start_run() -> Response:
        return await answer_saved(services, await services.local_runs.start(await read_body(RunRequest)))

    @routes.get("/<name>")
    @needs("viewer")
    async def get_run(name: str) -> Response:
        return answer(services.runs.find(name).run)

    @routes.post("/<name>/cancel")
    @needs("member", to="cancel a run", controls_run=True, works_on_full_disk=True)
    async def cancel_run(name: str) -> Response:
        state = await services.controls.cancel_and_wait(services.runs.find(name).id, actor())
        return await answer_saved(services, state)

    @routes.post("/<name>/retry")
    @needs("member", to="retry a run", controls_run=True)
    async def retry_run(name: str) -> Response:
        credentials = lent_credentials(await read_body(RetryRequest))
        state = await services.retries.retry(services.runs.find(name).id, actor(), credentials)
        return await answer_saved(services, state)

    @routes.post("/<name>/<any(archive, unarchive):action>")
    @needs("member", to="archive or unarchive a run")
    async def archive_run(name: str, action: str) -> Response:
        state = services.runs.apply(services.runs.find(name).id, events.Archive(action == "archive"), actor())
        return await answer_saved(services, state)

    @routes.get("/<name>/events")
    @needs("viewer")
    async def list_events(name: str) -> Response:
        state = services.runs.find(name)
        after, before, limit, wait = map(number_argument, ("after", "before", "limit", "wait"))
        if wait:
            with trio.move_on_after(min(wait, MAX_WAIT_SECONDS)):
                await services.history.wait_for_more(state.id, after or 0)
        blocks = await services.history.read(state.id, after=after, before=before, limit=limit)
        return answer_array(block[:-1].replace(b"\n", b",") for block in blocks)

    @routes.get("/<name>/artifacts/<path:file_name>")
    @needs("viewer")
    async def get_artifact(name: str, file_name: str) -> Response:
        path = await services.history.find_artifact(services.runs.find(name).id, file_name)
        guess = "text/plain" if path.suffix == ".log" else mimetypes.guess_type(path)[0]
        content = await trio.Path(path).read_bytes()
        return TrioResponse(content, headers=ARTIFACT_HEADERS, mimetype=guess or "application/octet-stream")

    return routes


def check_routes(services: Services) -> Blueprint:
    routes = Blueprint("checks", __name__, url_prefix="/api/checks")

    @routes.get("")
    @needs("viewer")
    async def latest_checks() -> Response:
        return answer(LatestChecks(repos=await services.errands.latest_checks()))

    @routes.post("")
    @needs("admin", to="check a repository")
    async def start_check() -> Response:
        request = await read_body(CheckRequest)
        await services.local_runs.problem()  # the worker of a host that has just started is on its way
        return await answer_saved(services, services.errands.check(request, actor()))

    return routes
