"""/api/health, /api/status and /api/usage: how the host stands, and what it has spent."""

import os

from quart import Blueprint, Response

from brevi import __version__
from brevi.api.http import answer, number_argument
from brevi.protocol.health import Health
from brevi.services.status.summary import host_status
from brevi.services.wiring import Services
from brevi.system.task_tree import task_tree

USAGE_DAYS = 90


def status_routes(services: Services) -> Blueprint:
    routes = Blueprint("status", __name__, url_prefix="/api")

    @routes.get("/health")
    async def health() -> Response:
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
    async def status() -> Response:
        return answer(host_status(services))

    @routes.get("/status/tree")
    async def tree() -> Response:
        return answer(task_tree())

    return routes


def usage_routes(services: Services) -> Blueprint:
    routes = Blueprint("usage", __name__, url_prefix="/api/usage")

    @routes.get("")
    async def usage() -> Response:
        return answer(await services.ledger.report(number_argument("days") or USAGE_DAYS))

    return routes
