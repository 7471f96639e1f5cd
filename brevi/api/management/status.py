"""/api/health, /api/status and /api/usage: how the host stands, and what it has spent."""

import os

from quart import Blueprint, Response, request

from brevi import __version__
from brevi.api.http import answer, number_argument
from brevi.api.management.admission import needs
from brevi.protocol.management.health import Health
from brevi.services.status.summary import host_status
from brevi.services.wiring import Services
from brevi.system.task_tree import task_tree

USAGE_DAYS = 90


def status_routes(services: Services) -> Blueprint:
    routes = Blueprint("status", __name__, url_prefix="/api")

    @routes.get("/health")
    @needs("anyone")
    async def health() -> Response:
        state = request.scope["state"]
        if state["is_team"] and state["caller"] is None:
            return answer({"ok": services.store.problem is None})  # the rest describes the machine
        return answer(
            Health(
                ok=services.store.problem is None,
                version=__version__,
                host_mem_mib=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20,
                host_execution=services.local_runs.execution,
                storage_error=services.store.problem,
            )
        )

    @routes.get("/status")
    @needs("viewer")
    async def status() -> Response:
        return answer(host_status(services))

    @routes.get("/status/tree")
    @needs("admin")
    async def tree() -> Response:
        return answer(task_tree())

    return routes


def usage_routes(services: Services) -> Blueprint:
    routes = Blueprint("usage", __name__, url_prefix="/api/usage")

    @routes.get("")
    @needs("viewer")
    async def usage() -> Response:
        return answer(await services.ledger.report(number_argument("days") or USAGE_DAYS))

    return routes
