"""A cheap look at many pull requests: enough to tell which of them need a closer one.

REST would not do. Its answer for a pull request holds the whole repository, so any push or star spoils every ETag.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi
from brevi.integrations.github.pull import Standing, pull_state
from brevi.integrations.github.queries import Connection
from brevi.integrations.github.rest import Time
from brevi.protocol.base import Shape

PER_REQUEST = 50  # with two connections each, this costs one point


@dataclass(frozen=True)
class Glance(Standing):
    base_sha: str | None
    mergeable: bool | None  # None until GitHub has worked it out
    is_red: bool  # some check on the head has failed or was cancelled
    talk: tuple[str, int, int] | None  # changes when someone comments or reviews; None while nobody has


class _Rollup(Shape):
    state: str


class _Commit(Shape):
    oid: str
    status_check_rollup: _Rollup | None = None


class _Ref(Shape):
    target: _Commit | None = None


class _Node(Shape):
    id: str
    url: str
    closed: bool
    is_draft: bool
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    mergeable: str
    head_ref_oid: str
    head_ref: _Ref | None = None
    base_ref: _Ref | None = None
    comments: Connection[Shape]
    reviews: Connection[Shape] | None = None


async def read_glances(api: GithubApi, node_ids: Sequence[str]) -> dict[str, Glance]:
    """By node id, for up to PER_REQUEST. One that was deleted, or that the token cannot see, is left out."""
    nodes = await api.graphql(list[_Node | None], queries.GLANCES, ids=node_ids)
    return {node_id: _glance(node) for node_id, node in zip(node_ids, nodes, strict=True) if node}


def _glance(node: _Node) -> Glance:
    head, base = (ref.target if ref else None for ref in (node.head_ref, node.base_ref))
    rollup = head.status_check_rollup if head and head.oid == node.head_ref_oid else None
    comments, reviews = node.comments.total_count, node.reviews.total_count if node.reviews else 0
    return Glance(
        url=node.url,
        node_id=node.id,
        state=pull_state(is_merged=node.merged_at is not None, is_closed=node.closed, is_draft=node.is_draft),
        head_sha=node.head_ref_oid,
        opened_at=node.created_at,
        merged_at=node.merged_at,
        base_sha=base.oid if base else None,
        mergeable={"MERGEABLE": True, "CONFLICTING": False}.get(node.mergeable),
        is_red=rollup is not None and rollup.state in ("FAILURE", "ERROR"),
        talk=(node.updated_at, comments, reviews) if comments or reviews else None,
    )
