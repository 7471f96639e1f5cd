"""A pull request as the host sees it."""

import re
from dataclasses import dataclass
from typing import Self

from brevi.integrations.github import rest
from brevi.protocol.errors import InvalidError
from brevi.protocol.pulls import PullSummary
from brevi.protocol.runs import PrState


@dataclass(frozen=True)
class Standing:
    url: str
    node_id: str
    state: PrState
    head_sha: str
    opened_at: str
    merged_at: str | None

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")


@dataclass(frozen=True)
class Pull(Standing):
    remote: str
    number: int
    title: str
    body: str
    base_branch: str
    head_remote: str | None  # differs from `remote` for a fork; None once the fork is deleted
    head_branch: str
    mergeable: bool | None  # None until GitHub has worked it out

    @classmethod
    def of(cls, remote: str, pull: rest.Pull) -> Self:
        return cls(
            remote=remote,
            number=pull.number,
            url=pull.html_url,
            node_id=pull.node_id,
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
        )


def summarise(repo_key: str, remote: str, pull: rest.Pull) -> PullSummary:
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


def locate_pull(url: str) -> tuple[str, int]:
    """The remote and the number in a run's `prUrl`."""
    match = re.fullmatch(r"https?://[^/]+/([\w.-]+/[\w.-]+)/pull/(\d{1,10})/?", url, re.ASCII)
    if match is None:
        raise InvalidError(f"{url!r} is not the address of a GitHub pull request")
    return match[1], int(match[2])


def pull_state(*, is_merged: bool, is_closed: bool, is_draft: bool) -> PrState:
    if is_merged:
        return "merged"
    if is_closed:
        return "closed"
    return "draft" if is_draft else "open"


def _state(pull: rest.Pull) -> PrState:
    return pull_state(is_merged=bool(pull.merged_at), is_closed=pull.state == "closed", is_draft=pull.draft)
