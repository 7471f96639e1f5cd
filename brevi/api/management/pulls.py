"""/api/pulls, and the routes of a run that concern its pull request."""

from contextlib import suppress

import trio
from quart import Blueprint, Response

from brevi.api.http import answer, read_body
from brevi.api.management.admission import actor, caller, lent_credentials, needs
from brevi.api.management.repeats import once_per_key
from brevi.api.management.runs import answer_saved
from brevi.protocol.errors import BreviError
from brevi.protocol.management.pulls import (
    PullCommentRequest,
    PullMergeRequest,
    PullReplyRequest,
    PullResolveThreadRequest,
    PullReviewRequest,
    PullStateResponse,
)
from brevi.protocol.work.follow_ups import AutopilotSwitch
from brevi.protocol.work.steering import FollowUpRequest
from brevi.services.accounts.forges import PullAddress
from brevi.services.api_wiring import ApiServices
from brevi.services.pulls.writes import PullWriter, StateChange

PULL = "/pulls/<path:repo>/<int(min=1, max=9999999999):number>"


def pull_routes(api: ApiServices) -> Blueprint:
    routes = Blueprint("pulls", __name__, url_prefix="/api")
    services = api.core
    actions = services.pull_requests
    rights = api.forge_rights

    @routes.get("/runs/<name>/pr")
    @needs("viewer")
    async def pull_status(name: str) -> Response:
        return answer(await actions.status(services.runs.find(name)))

    @routes.post("/runs/<name>/followup")
    @needs("member", to="follow up on a run", controls_run=True)
    @once_per_key
    async def follow_up(name: str) -> Response:
        body = await read_body(FollowUpRequest)
        state = await actions.follow_up(services.runs.find(name).id, actor(), lent_credentials(body), text=body.text)
        return await answer_saved(services, state)

    @routes.post("/runs/<name>/autopilot")
    @needs("member", to="switch autopilot", controls_run=True)
    async def switch_autopilot(name: str) -> Response:
        enabled = (await read_body(AutopilotSwitch)).enabled
        state = services.autopilot.switch(services.runs.find(name).id, actor(), enabled=enabled)
        return await answer_saved(services, state)

    @routes.get("/pulls")
    @needs("viewer")
    async def list_pulls() -> Response:
        return answer(await actions.listing())

    @routes.get(PULL)
    @needs("viewer")
    async def pull_detail(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        detail = await actions.page(repo, number)
        if detail.pull.state in ("open", "draft"):
            # If this cannot be learnt, the page is still worth showing, and a verdict can still be tried.
            with suppress(BreviError), rights.acting(caller(), site) as forge:
                detail.verdicts = await forge.verdicts(remote, number, detail.pull.author)
        detail.missing_link = rights.missing_link(caller(), site)
        return answer(detail)

    @routes.post(f"{PULL}/merge")
    @needs("member", to="merge a pull request")
    async def merge(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        body = await read_body(PullMergeRequest)
        with rights.acting(caller(), site) as forge:
            merged = await PullWriter(forge, remote, number).merge(body.method, body.sha)
        await actions.see_merged(PullAddress(site, remote, number))
        return answer(merged)

    @routes.post(f"{PULL}/<any(close, reopen, ready):action>")
    @needs("member", to="change a pull request")
    async def change_state(repo: str, number: int, action: StateChange) -> Response:
        site, remote = actions.repo_called(repo)
        with rights.acting(caller(), site) as forge:
            changed = await PullWriter(forge, remote, number).change_state(action)
        actions.see(site, changed, trio.current_time())  # the answer to a write is as new as its arrival
        return answer(PullStateResponse(state=changed.state))

    @routes.post(f"{PULL}/comment")
    @needs("member", to="comment on a pull request")
    @once_per_key
    async def comment(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        body = await read_body(PullCommentRequest)
        with rights.speaking(caller(), PullAddress(site, remote, number), body.body) as (forge, text):
            await PullWriter(forge, remote, number).comment(text)
        return answer({"ok": True})

    @routes.post(f"{PULL}/review")
    @needs("member", to="review a pull request")
    @once_per_key
    async def review(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        body = await read_body(PullReviewRequest)
        with rights.acting(caller(), site) as forge:
            await PullWriter(forge, remote, number).review(body.event, body.body)
        return answer({"ok": True})

    @routes.post(f"{PULL}/reply")
    @needs("member", to="reply on a pull request")
    @once_per_key
    async def reply(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        body = await read_body(PullReplyRequest)
        with rights.speaking(caller(), PullAddress(site, remote, number), body.body) as (forge, text):
            await PullWriter(forge, remote, number).reply(body.comment_id, text)
        return answer({"ok": True})

    @routes.post(f"{PULL}/resolve-thread")
    @needs("member", to="resolve or reopen a thread")
    async def resolve_thread(repo: str, number: int) -> Response:
        site, remote = actions.repo_called(repo)
        body = await read_body(PullResolveThreadRequest)
        with rights.acting(caller(), site) as forge:
            await forge.resolve_thread(remote, number, body.thread_id, resolved=body.resolved)
        return answer({"ok": True})

    return routes
