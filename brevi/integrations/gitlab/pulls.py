"""Turning GitLab's merge requests into the seam's pull requests."""

from brevi.integrations.forges.draft_titles import DraftTitles
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitlab.shapes import MergeRequest
from brevi.protocol.management.pulls import PullSummary
from brevi.protocol.work.runs import PrState

TITLES = DraftTitles("Draft: ", r"Draft:|\[Draft\]|\(Draft\)")

_MERGEABLE = {"can_be_merged": True, "cannot_be_merged": False}


def state_of(state: str, *, is_draft: bool) -> PrState:
    """A `locked` one is in the middle of its merge, which may yet fail."""
    if state == "merged":
        return "merged"
    if state == "closed":
        return "closed"
    return "draft" if is_draft else "open"


def mergeable_by(merge_status: str) -> bool | None:
    """Whether it is free of conflicts, by REST's or GraphQL's word."""
    return _MERGEABLE.get(merge_status.lower())


def mergeable_of(request: MergeRequest) -> bool | None:
    """`detailed_merge_status` names only the first obstacle, so being a draft would hide a conflict."""
    if request.detailed_merge_status == "commits_status":  # no branch or no commits, which is no conflict
        return None
    if request.merge_status:
        return mergeable_by(request.merge_status)
    return {"mergeable": True, "conflict": False}.get(request.detailed_merge_status)


def url_of(connector: NamedForgeConnector, remote: str, request: MergeRequest) -> str:
    """Its address under the project's present path, as a poll would give it."""
    path = request.references.full.rpartition("!")[0]
    return connector.pull_url(f"{connector.url}/{path}" if path else remote, request.iid)


def summary_of(connector: NamedForgeConnector, repo_key: str, remote: str, request: MergeRequest) -> PullSummary:
    return PullSummary(
        repo=repo_key,
        remote=remote,
        number=request.iid,
        url=url_of(connector, remote, request),
        title=TITLES.plain(request.title),
        state=state_of(request.state, is_draft=request.draft),
        author=request.author.username,
        base_branch=request.target_branch,
        head_branch=request.source_branch,
        created_at=request.created_at,
        updated_at=request.updated_at,
        merged_at=request.merged_at,
    )
