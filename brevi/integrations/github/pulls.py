"""Turning GitHub's two descriptions of a pull request, by REST and by GraphQL, into the seam's."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Generic, TypeVar

from brevi.integrations.forges.interface import PolledPull, Pull
from brevi.integrations.github import queries
from brevi.integrations.github.api import GithubApi, NotInstalledError
from brevi.integrations.github.queries import ActorNode, NodePage
from brevi.integrations.github.rest import RestPull, Time
from brevi.protocol.base import Shape
from brevi.protocol.management.pulls import PullSummary
from brevi.protocol.work.runs import PrState
from brevi.rules.pulls.ci import PROOF_CHECK
from brevi.rules.pulls.troubles import objection_among

T = TypeVar("T")

# The states of a check run or of a status that make their sum red.
_RED = {"FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED", "STARTUP_FAILURE"}


class _StateNode(Shape):
    """A state, and how many of a commit's checks are in it."""

    state: str
    count: int = 1


class _CountsNode(Shape):
    """A commit's checks, by their states."""

    check_run_counts_by_state: list[_StateNode] | None = None
    status_context_counts_by_state: list[_StateNode] | None = None


class _RollupNode(Shape):
    """The sum of a commit's checks."""

    state: str
    contexts: _CountsNode = _CountsNode()


class _CountedPullNode(Shape):
    """A pull request, as `queries.CHECK_COUNTS` asks for it."""

    status_check_rollup: _RollupNode | None = None


class _StatusNode(Shape):
    """brevi's own status of a commit."""

    context: _StateNode | None = None


class _CommitNode(Shape):
    """The commit at the tip of a branch."""

    oid: str
    status: _StatusNode | None = None
    status_check_rollup: _RollupNode | None = None


class _RefNode(Shape):
    """A branch."""

    target: _CommitNode | None = None


class _VerdictNode(Shape):
    """A reviewer's last approval, or request for changes. `reviewDecision` is null unless a rule requires reviews."""

    state: str
    commit: _CommitNode | None = None


class _PullNode(Shape):
    """A pull request, as `queries.POLL` asks for it."""

    id: str
    url: str
    closed: bool
    is_draft: bool
    created_at: Time
    updated_at: Time
    merged_at: Time | None = None
    merged_by: ActorNode | None = None
    mergeable: str
    head_ref_oid: str
    head_ref: _RefNode | None = None
    base_ref: _RefNode | None = None
    comments: NodePage[Shape]
    reviews: NodePage[Shape] | None = None
    latest_opinionated_reviews: NodePage[_VerdictNode] | None = None


class _PollData(Shape, Generic[T]):
    """The pull requests that were asked for, in order, with a hole for each that is gone."""

    partial: list[T | None]


class _PollAnswer(Shape, Generic[T]):
    """The answer to a query about many pull requests."""

    data: _PollData[T]


def pull_of(remote: str, pull: RestPull) -> Pull:
    return Pull(
        remote=remote,
        number=pull.number,
        url=pull.html_url,
        forge_id=pull.node_id,
        state=_state(pull),
        title=pull.title,
        body=pull.body or "",
        base_branch=pull.base.ref,
        head_remote=pull.head.repo.full_name if pull.head.repo else None,
        head_branch=pull.head.ref,
        head_sha=pull.head.sha,
        mergeable=pull.mergeable,
        opened_at=pull.created_at,
        merged_at=pull.merged_at,
        merged_by=pull.merged_by.login if pull.merged_by else None,
    )


def summary_of(repo_key: str, remote: str, pull: RestPull) -> PullSummary:
    return PullSummary(
        repo=repo_key,
        remote=remote,
        number=pull.number,
        url=pull.html_url,
        title=pull.title,
        state=_state(pull),
        author=pull.author,
        base_branch=pull.base.ref,
        head_branch=pull.head.ref,
        created_at=pull.created_at,
        updated_at=pull.updated_at,
        merged_at=pull.merged_at,
    )


async def poll_pulls(api: GithubApi, node_ids: Mapping[str, str]) -> dict[str, PolledPull]:
    """Look at pull requests, by their URLs. An App must ask each of its installations apart."""
    remotes = {url: "/".join(url.split("/")[3:5]) for url in node_ids}
    polled: dict[str, PolledPull] = {}
    for group in await api.by_token(dict.fromkeys(remotes.values())):
        reached = {url: node_id for url, node_id in node_ids.items() if remotes[url] in group}
        with suppress(NotInstalledError):  # it was removed since it was found
            polled |= await _poll_together(api.on(group[0]), reached) if reached else {}
    return polled


async def _poll_together(api: GithubApi, node_ids: Mapping[str, str]) -> dict[str, PolledPull]:
    """Look at many pull requests in one GraphQL request, or in two if brevi's own status fails on some.

    REST would not do. Its answer for a pull request holds the whole repository, so any push or star spoils every ETag.
    """
    answer = await api.graphql_answer(queries.POLL, ids=[*node_ids.values()], proof=PROOF_CHECK)
    nodes = api.service.parse(_PollAnswer[_PullNode], answer).data.partial
    # Checks that the token may not read look like no checks at all, but for an error that points at them.
    paths = [error["path"] for error in answer.get("errors") or ()]
    hidden = {path[1] for path in paths if "statusCheckRollup" in path}
    polled = {
        url: _polled(node, are_checks_hidden=place in hidden)
        for place, (url, node) in enumerate(zip(node_ids, nodes, strict=True))
        if node
    }
    unclear = {url: node.id for url, node in zip(node_ids, nodes, strict=True) if node and _fails_its_proof(node)}
    if unclear:
        answer = await api.graphql_answer(queries.CHECK_COUNTS, ids=[*unclear.values()])
        counted = api.service.parse(_PollAnswer[_CountedPullNode], answer).data.partial
        for url, each in zip(unclear, counted, strict=True):
            polled[url] = replace(polled[url], is_red=_has_second_failure(each))
    return polled


def _fails_its_proof(node: _PullNode) -> bool:
    """Is brevi's own status enough to make the sum of the head's checks red?"""
    head = node.head_ref.target if node.head_ref else None
    return bool(head and head.status and head.status.context and head.status.context.state in _RED)


def _has_second_failure(node: _CountedPullNode | None) -> bool | None:
    """Has any check failed besides brevi's own status? None if the checks are hidden."""
    if node is None or node.status_check_rollup is None:
        return None
    counts = node.status_check_rollup.contexts
    states = [*(counts.check_run_counts_by_state or ()), *(counts.status_context_counts_by_state or ())]
    return sum(each.count for each in states if each.state in _RED) > 1


def _polled(node: _PullNode, *, are_checks_hidden: bool) -> PolledPull:
    head = node.head_ref.target if node.head_ref else None
    base = node.base_ref.target if node.base_ref else None
    rollup = head.status_check_rollup if head and head.oid == node.head_ref_oid else None
    comments = node.comments.total_count
    reviews = node.reviews.total_count if node.reviews else 0
    verdicts = node.latest_opinionated_reviews.items if node.latest_opinionated_reviews else []
    objected = [each.commit.oid if each.commit else None for each in verdicts if each.state == "CHANGES_REQUESTED"]
    return PolledPull(
        url=node.url,
        forge_id=node.id,
        state=_state_from(is_merged=node.merged_at is not None, is_closed=node.closed, is_draft=node.is_draft),
        head_sha=node.head_ref_oid,
        opened_at=node.created_at,
        merged_at=node.merged_at,
        merged_by=node.merged_by.account if node.merged_by else None,
        base_sha=base.oid if base else None,
        mergeable={"MERGEABLE": True, "CONFLICTING": False}.get(node.mergeable),
        is_red=None if are_checks_hidden else rollup is not None and rollup.state in _RED,
        activity=(node.updated_at, comments, reviews) if comments or reviews else None,
        objection=objection_among(commit == node.head_ref_oid for commit in objected),
    )


def _state_from(*, is_merged: bool, is_closed: bool, is_draft: bool) -> PrState:
    if is_merged:
        return "merged"
    if is_closed:
        return "closed"
    return "draft" if is_draft else "open"


def _state(pull: RestPull) -> PrState:
    return _state_from(is_merged=bool(pull.merged_at), is_closed=pull.state == "closed", is_draft=pull.draft)
