"""/api/pulls, and the routes of a run that concern its pull request."""

import trio
from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.runs import answer_saved
from brevi.protocol.actors import OPERATOR
from brevi.protocol.follow_ups import AutopilotSwitch
from brevi.protocol.pulls import (
    PullCommentRequest,
    PullMergeRequest,
    PullReplyRequest,
    PullResolveThreadRequest,
    PullReviewRequest,
)
from brevi.protocol.tasks import RetryRequest
from brevi.services.wiring import Services

PULL = "/pulls/<path:repo>/<int(min=1, max=9999999999):number>"


def pull_routes(services: Services) -> Blueprint:
    routes = Blueprint("pulls", __name__, url_prefix="/api")
    requests = services.pull_requests

    @routes.get("/runs/<name>/pr")
    async def pull_status(name: str) -> Response:
        return answer(await requests.status(services.runs.find(name)))

    @routes.post("/runs/<name>/followup")
    async def follow_up(name: str) -> Response:
        credentials = (await read_body(RetryRequest)).credentials
        return await answer_saved(
            services, await requests.follow_up(services.runs.find(name).id, OPERATOR, credentials)
        )

    @routes.post("/runs/<name>/autopilot")
    async def switch_autopilot(name: str) -> Response:
        enabled = (await read_body(AutopilotSwitch)).enabled
        state = services.autopilot.switch(services.runs.find(name).id, OPERATOR, enabled=enabled)
        return await answer_saved(services, state)

    @routes.get("/pulls")
    async def list_pulls() -> Response:
        return answer(await requests.listing())

    @routes.get(PULL)
    async def pull_detail(repo: str, number: int) -> Response:
        async with requests.github() as pulls:
            return answer(await pulls.detail(repo, requests.remote_of(repo), number))

    @routes.post(f"{PULL}/merge")
    async def merge(repo: str, number: int) -> Response:
        remote = requests.remote_of(repo)
        body = await read_body(PullMergeRequest)
        return answer(await requests.merge(remote, number, body))

    @routes.post(f"{PULL}/<any(close, reopen, ready):action>")
    async def change_state(repo: str, number: int, action: str) -> Response:
        async with requests.github() as pulls:
            change = {"close": pulls.close, "reopen": pulls.reopen, "ready": pulls.mark_ready}[action]
            changed = await change(requests.remote_of(repo), number)
        requests.see(changed, trio.current_time())  # the answer to a write is as new as its arrival
        return answer({"ok": True})

    @routes.post(f"{PULL}/comment")
    async def comment(repo: str, number: int) -> Response:
        async with requests.github() as pulls:
            await pulls.comment(requests.remote_of(repo), number, (await read_body(PullCommentRequest)).body)
        return answer({"ok": True})

    @routes.post(f"{PULL}/review")
    async def review(repo: str, number: int) -> Response:
        async with requests.github() as pulls:
            body = await read_body(PullReviewRequest)
            await pulls.review(requests.remote_of(repo), number, body.event, body.body)
        return answer({"ok": True})

    @routes.post(f"{PULL}/reply")
    async def reply(repo: str, number: int) -> Response:
        async with requests.github() as pulls:
            body = await read_body(PullReplyRequest)
            await pulls.reply(requests.remote_of(repo), number, body.comment_id, body.body)
        return answer({"ok": True})

    @routes.post(f"{PULL}/resolve-thread")
    async def resolve_thread(repo: str, number: int) -> Response:
        async with requests.github() as pulls:
            requests.remote_of(repo)
            body = await read_body(PullResolveThreadRequest)
            await pulls.resolve_thread(body.thread_id, resolved=body.resolved)
        return answer({"ok": True})

    return routes
