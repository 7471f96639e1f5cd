"""/api/dashboard: views that save a browser from reading whole histories, and the sample run."""

from functools import cache

import trio
from pydantic_core import to_json
from quart import Blueprint, Response, request

from brevi.api.http import answer, number_argument
from brevi.api.management.admission import actor, needs
from brevi.api.management.repeats import once_per_key
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.management.dashboard import RunPage, TicketSpend
from brevi.protocol.v1.tasks import RunRequest
from brevi.rules.settings.form import settings_form
from brevi.services.runs.activity import ActivityReader
from brevi.services.wiring import Services
from brevi.store.tables.notices import ids_of_runs_in_need
from brevi.store.tables.run_search import CONDITIONS
from brevi.store.tables.runs import newest_run_of
from brevi.system.sample import DESCRIPTION, TITLE, make_sample

PAGE_RUNS = 100
MAX_NEEDS = 500


def dashboard_routes(services: Services) -> Blueprint:
    routes = Blueprint("dashboard", __name__, url_prefix="/api/dashboard")
    reader = ActivityReader(services.history)
    form = cache(settings_form)

    @routes.get("/runs")
    @needs("viewer")
    async def find_runs() -> Response:
        kind = next((kind for kind in CONDITIONS if kind == request.args.get("filter", "all")), None)
        if kind is None:
            raise InvalidError(f"filter: must be one of {', '.join(CONDITIONS)}")
        rows = await services.search.find(kind, request.args.get("q", ""), number_argument("before"), PAGE_RUNS + 1)
        # This is a RunPage, spliced so that the stored runs need not be parsed.
        more = b',"next":%b' % to_json(rows[PAGE_RUNS - 1][0]) if len(rows) > PAGE_RUNS else b""
        return answer(b'{"runs":[%b]%b}' % (b",".join(body for _, body in rows[:PAGE_RUNS]), more))

    @routes.get("/runs/<name>/activity")
    @needs("viewer")
    async def activity(name: str) -> Response:
        after = number_argument("after")
        before = number_argument("before")
        return answer(await reader.page(services.runs.find(name).id, after=after, before=before))

    @routes.get("/runs/<name>/outline")
    @needs("viewer")
    async def outline(name: str) -> Response:
        return answer(await reader.outline(services.runs.find(name).id))

    @routes.get("/runs/<name>/spend")
    @needs("viewer")
    async def ticket_spend(name: str) -> Response:
        ticket = services.runs.find(name).run.ticket
        return answer(TicketSpend(spent_usd=services.budgets.spent_on(ticket.budget_id)))

    @routes.get("/needs")
    @needs("viewer")
    async def runs_in_need() -> Response:
        await services.store.caught_up()
        states = map(services.runs.get_if_readable, ids_of_runs_in_need(services.store)[-MAX_NEEDS:])
        runs = [state.run for state in states if state]
        return answer(RunPage(runs=[run for run in runs if newest_run_of(services.store, run.ticket.id) == run.id]))

    @routes.get("/settings-form")
    @needs("admin")
    async def describe_settings() -> Response:
        return answer(form())

    @routes.post("/sample")
    @needs("admin", to="start the sample run")
    @once_per_key
    async def start_sample() -> Response:
        if problem := await services.local_runs.problem():
            raise ConflictError(problem)
        order = await trio.to_thread.run_sync(make_sample, services.store.home)
        sample = RunRequest(title=TITLE, description=DESCRIPTION, order=order)
        state = await services.local_runs.start(sample, actor())
        await services.store.committed()
        return answer(services.runs.get(state.id).run)

    return routes
