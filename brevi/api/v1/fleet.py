"""/api/v1/workers, /repos and /metrics: where work runs, and how. None shows an address, a path or a secret."""

from quart import Response
from quart_trio.wrappers import TrioResponse

from brevi.api.v1.paging import EntityPage, PageQuery, View, page_by_id
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.errors import NotFoundError
from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.v1.views import Repo, WorkerSummary
from brevi.rules.remotes import is_owner_and_name
from brevi.services.fleet.roster import Worker

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@route("GET", "/workers", "workers:read")
async def list_workers(call: ApiCall, query: PageQuery) -> EntityPage[WorkerSummary]:
    """List the enrolled workers."""
    workers = call.core.roster.workers
    after = query.key("workers") or ""
    nearest = sorted(worker_id for worker_id in workers if worker_id > after)[: query.limit + 1]  # of maybe hundreds
    return page_by_id("workers", (_worker(workers[worker_id]) for worker_id in nearest), query)


@route("GET", "/workers/{worker_id}", "workers:read")
async def get_worker(call: ApiCall, query: View, worker_id: str) -> WorkerSummary:
    """Read a worker."""
    return _worker(call.core.roster.get(worker_id))


@route("GET", "/repos", "repos:read")
async def list_repos(call: ApiCall, query: PageQuery) -> EntityPage[Repo]:
    """List the repositories that a task may name."""
    return page_by_id("repos", (_repo(*each) for each in call.core.settings.config.repos.items()), query)


@route("GET", "/repos/{key}", "repos:read")
async def get_repo(call: ApiCall, query: View, key: str) -> Repo:
    """Read a repository."""
    if repo := call.core.settings.config.repos.get(key):
        return _repo(key, repo)
    raise NotFoundError(f"There is no repository {key}; GET /api/v1/repos lists them.")


@route("GET", "/metrics", "metrics:read", media="text/plain")
async def get_metrics(call: ApiCall) -> Response:
    """Read the host's metrics, in Prometheus's text format."""
    return TrioResponse(await call.api.metrics.scrape(), content_type=PROMETHEUS_TEXT)


def _worker(worker: Worker) -> WorkerSummary:
    view = worker.view()
    offers = {
        "max_concurrency": view.capabilities and view.capabilities.max_concurrency,
        "agents": view.capabilities.agent_commands if view.capabilities else [],
    }
    return WorkerSummary.model_validate(dict(view) | offers)


def _repo(key: str, repo: RepoConfig) -> Repo:
    return Repo(
        id=key, github=repo.remote if is_owner_and_name(repo.remote) else None, default_branch=repo.default_branch
    )
