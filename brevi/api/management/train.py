"""/api/trains: the train's page, and merging what a person accepts there."""

import trio
from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.admission import actor, add_to_audit, caller, needs
from brevi.protocol.management.merging import MergingRequest
from brevi.services.api_wiring import ApiServices

TRAIN = "/trains/<path:repo>"
LOOK_SECONDS = 10  # for which a refresh waits. The work goes on after that


def train_routes(api: ApiServices) -> Blueprint:
    routes = Blueprint("train", __name__, url_prefix="/api")
    services = api.core
    pages = services.train_pages
    requests = services.mergings

    @routes.get("/trains")
    @needs("viewer")
    async def list_trains() -> Response:
        return answer(pages.listing())

    @routes.get(f"{TRAIN}/page")
    @needs("viewer")
    async def train_page(repo: str) -> Response:
        return answer(pages.page(repo, caller()))

    @routes.get(f"{TRAIN}/ci")
    @needs("viewer")
    async def train_ci(repo: str) -> Response:
        return answer(await pages.ci(repo))

    @routes.post(f"{TRAIN}/refresh")
    @needs("member", to="prove a train")
    async def refresh(repo: str) -> Response:
        with trio.move_on_after(LOOK_SECONDS):
            await services.trains.fresh(pages.page(repo, caller()).repo)
        return answer(pages.page(repo, caller()))

    @routes.post(f"{TRAIN}/merge")
    @needs("member", to="merge a train")
    async def merge(repo: str) -> Response:
        merging = requests.ask(repo, await read_body(MergingRequest), caller())
        add_to_audit(api, detail=f"{merging.method}: {', '.join(step.identifier for step in merging.steps)}")
        await services.store.committed()
        return answer(merging, 202)

    @routes.post(f"{TRAIN}/stop")
    @needs("member", to="stop merging a train", works_on_full_disk=True)
    async def stop(repo: str) -> Response:
        merging = requests.stop(repo, actor())
        await services.store.committed()
        return answer(merging)

    return routes
