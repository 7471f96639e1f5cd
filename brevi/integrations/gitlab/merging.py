"""Merging, and saying why GitLab will not. Its own refusal is only "Method Not Allowed"."""

import trio

from brevi.integrations.forges.interface import BehindError
from brevi.integrations.gitlab.api import GitlabApi, project_path
from brevi.integrations.gitlab.shapes import MergeRequest, Project
from brevi.integrations.http import RefusedError
from brevi.protocol.management.pulls import MergeMethod

CHECK_PAUSES = (0.5, 1, 2, 3)  # in seconds, while GitLab works out whether it can be merged
UNDECIDED = ("unchecked", "checking", "preparing", "approvals_syncing")

# By `detailed_merge_status`.
_OBSTACLES = {
    "ci_must_pass": "its pipeline must pass first",
    "ci_still_running": "its pipeline is still running",
    "commits_status": "its branch is gone, or has no commits",
    "conflict": "it has conflicts",
    "discussions_not_resolved": "its threads must be resolved first",
    "draft_status": "it is a draft",
    "merge_request_blocked": "another merge request must be merged first",
    "need_rebase": "it must be rebased first",
    "not_approved": "it needs approval",
    "not_open": "it is not open",
    "requested_changes": "a reviewer has asked for changes",
} | dict.fromkeys(UNDECIDED, "it is still being checked; try again")


async def merge(api: GitlabApi, path: str, route: str, method: MergeMethod, sha: str | None) -> None:
    if objection := _objection_to(method, await api.get(Project, project_path(path))):
        raise RefusedError(api.title, 405, objection)
    request = await api.get(MergeRequest, route)  # which starts a check that was put off
    for pause in CHECK_PAUSES:
        if request.detailed_merge_status in UNDECIDED:
            await trio.sleep(pause)
            request = await api.get(MergeRequest, route)
    denial = f"its account may not merge into {request.target_branch}; merge it there, or give that account the right"
    try:
        request = await api.act(
            MergeRequest, "PUT", f"{route}/merge", denial, sha=sha or request.sha, squash=method == "squash"
        )
    except RefusedError as error:
        if error.vendor_status not in (405, 406, 422):
            raise
        request = await api.get(MergeRequest, route)
        refusal = BehindError if request.detailed_merge_status == "need_rebase" else RefusedError
        raise refusal(api.title, 405, _obstacle_of(request) or error.vendor_message) from None
    if request.state != "merged":
        raise RefusedError(api.title, 405, _obstacle_of(request) or "it was not merged; see its own page")


def _objection_to(method: MergeMethod, project: Project) -> str:
    """A project's settings choose how it merges. A person who asked for another way is told, and not surprised."""
    if method == "squash":
        return "this project never squashes; choose another method" if project.squash_option == "never" else ""
    if project.squash_option == "always":
        return "this project always squashes; choose squash"
    if project.merge_method == "ff":
        return "this project makes no merge commits; choose rebase or squash" if method == "merge" else ""
    return "this project makes merge commits; choose merge or squash" if method == "rebase" else ""


def _obstacle_of(request: MergeRequest) -> str:
    status = request.detailed_merge_status
    if status in ("mergeable", ""):
        return request.merge_error
    return _OBSTACLES.get(status, f"a rule of the project is not met ({status})")
