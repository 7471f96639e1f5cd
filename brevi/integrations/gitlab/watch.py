"""Polling many merge requests, at a cost that does not grow with their number.

For each project, one query has them all and one request reads each target branch. A second query sorts out the
pipelines that have not passed, and one more request starts the checks for conflicts that GitLab has put off.
The history of one whose reviewer asks for changes is read when it changes.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime

from brevi.integrations.forges.interface import PolledPull
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitlab import queries
from brevi.integrations.gitlab.api import TOUCH_INTERVAL, GitlabApi, branch_path, project_path
from brevi.integrations.gitlab.objections import Objections
from brevi.integrations.gitlab.pulls import mergeable_by, state_of
from brevi.integrations.gitlab.queries import Head, HeadPipeline, Polled, Projects, project_gid
from brevi.integrations.gitlab.shapes import Branch
from brevi.rules.pulls.ci import PROOF_CHECK

_NOT_RED = ("SUCCESS", "SKIPPED")


def forge_id_of(connector: NamedForgeConnector, project_id: int, iid: int) -> str:
    return f"{connector.name}:{project_id}:{iid}"


async def poll(
    api: GitlabApi, connector: NamedForgeConnector, objections: Objections, forge_ids: Mapping[str, str]
) -> dict[str, PolledPull]:
    iids: defaultdict[int, list[int]] = defaultdict(list)
    for forge_id in forge_ids.values():
        if place := re.fullmatch(r"[^:]+:([0-9]+):([0-9]+)", forge_id):
            iids[int(place[1])].append(int(place[2]))
    found = []
    for project_id in iids:
        found += await _poll_project(api, connector, objections, project_id, iids[project_id])
    by_id = {polled.forge_id: polled for polled in found}
    return {url: by_id[forge_id] for url, forge_id in forge_ids.items() if forge_id in by_id}


async def read_heads(api: GitlabApi, project_id: int, iids: Collection[int]) -> list[Head]:
    """These merge requests' heads, each with its pipeline and that pipeline's failed jobs."""
    if not iids:
        return []
    variables = {"project": project_gid(project_id), "iids": [str(iid) for iid in iids]}
    answer, _ = await api.graphql(Projects[Head], queries.PIPELINES, **variables)
    return answer.merge_requests


async def _poll_project(
    api: GitlabApi, connector: NamedForgeConnector, objections: Objections, project_id: int, iids: list[int]
) -> list[PolledPull]:
    variables = {"project": project_gid(project_id), "iids": [str(iid) for iid in iids]}
    answer, now = await api.graphql(Projects[Polled], queries.POLL, **variables)
    if not answer.merge_requests:
        await api.viewer()  # GraphQL may take a dead token for a visitor, who sees nothing
        return []
    path = answer.projects.seen[0].full_path
    remote = f"{connector.url}/{path}"
    still_open = [each for each in answer.merge_requests if each.state == "opened"]
    tips = {}
    for name in {each.target_branch for each in still_open}:
        if branch := await api.find(Branch, branch_path(project_id, name)):
            tips[name] = branch.commit.id
    unclear = [each.iid for each in still_open if each.head_pipeline and each.head_pipeline.status not in _NOT_RED]
    red = {head.iid for head in await read_heads(api, project_id, unclear) if _is_red(head.head_pipeline)}
    if unchecked := [each.iid for each in still_open if mergeable_by(each.merge_status_enum) is None]:
        query = {"iids[]": unchecked, "with_merge_status_recheck": True}
        await api.get_all(list[object], f"{project_path(project_id)}/merge_requests", query)
    return [
        PolledPull(
            url=connector.pull_url(remote, each.iid),
            forge_id=forge_id_of(connector, project_id, each.iid),
            state=state_of(each.state, is_draft=each.draft),
            head_sha=each.diff_head_sha,
            mergeable=mergeable_by(each.merge_status_enum),
            opened_at=each.created_at,
            merged_at=each.merged_at,
            merged_by=each.merge_user.username if each.merge_user and each.state == "merged" else None,
            base_sha=tips.get(each.target_branch),
            is_red=each.iid in red,
            activity=_activity_of(each, now) if each.user_notes_count else None,
            objection=await objections.of(path, each, _activity_of(each, now)),
        )
        for each in answer.merge_requests
    ]


def _is_red(pipeline: HeadPipeline | None) -> bool:
    """A pipeline's own status will not do: it counts brevi's status, and hides a failure while other jobs wait."""
    if pipeline is None:
        return False
    failed = {job.name for job in (pipeline.jobs.seen if pipeline.jobs else ()) if not job.allow_failure}
    return bool(failed - {PROOF_CHECK}) if failed else pipeline.status in ("FAILED", "CANCELED")


def _activity_of(request: Polled, now: datetime) -> tuple[str, int | None, bool]:
    """It changes once more when the time has passed in which a change may not have shown."""
    is_settled = now - datetime.fromisoformat(request.updated_at) > TOUCH_INTERVAL
    return request.updated_at, request.user_notes_count, is_settled
