"""Turning Gitea's pull requests into the seam's, which takes more than one look where Gitea's answer is vague."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import trio

from brevi.integrations.forges.draft_titles import DraftTitles
from brevi.integrations.forges.interface import Pull
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.shapes import PullRequest, Ref
from brevi.integrations.http import RefusedError
from brevi.protocol.management.pulls import PullSummary
from brevi.protocol.work.runs import Objection, PrState

TITLES = DraftTitles("WIP: ", r"WIP:|\[WIP\]")
SETTLE_SECONDS = 20  # for the server to check a pull request for conflicts
MAX_REMEMBERED = 2000


@dataclass
class Sighting:
    """A pull request as it was last read."""

    pull: PullRequest
    head_sha: str  # of one that has ended, the head that it ended with
    since: float  # when its commits, its state or `mergeable` were first seen as they are now
    last: float
    objection: Objection | None = None
    objection_as_of: object = None  # the `review_version` at which that was read

    @property
    def review_version(self) -> object:
        """It changes with each review, dismissal and push."""
        return (self.pull.updated_at, self.pull.review_comments, self.head_sha)

    @property
    def is_settled(self) -> bool:
        """Whether it has stayed the same for long enough that no check for conflicts can be under way."""
        return self.pull.state != "open" or self.last - self.since >= SETTLE_SECONDS

    @property
    def mergeable(self) -> bool | None:
        """Gitea says "not mergeable" of a conflict, of any draft, and of a pull request that it is still checking."""
        pull = self.pull
        if pull.mergeable or pull.merge_base == pull.base.sha:
            return True
        return False if self.is_settled and state_of(pull) == "open" else None


class Sightings:
    """What was last read of each pull request, by whoever read it."""

    def __init__(self, api: GiteaApi, forge_name: str) -> None:
        self._api = api
        self._forge_name = forge_name
        self._seen: OrderedDict[tuple[int, int], Sighting] = OrderedDict()

    def find(self, repo_id: int, number: int) -> Sighting | None:
        return self._seen.get((repo_id, number))

    def forget(self, repo_id: int, number: int) -> None:
        self._seen.pop((repo_id, number), None)

    async def read(self, repo: str, number: int) -> Sighting:
        """Ask for one. That also starts a check for conflicts that the server has put off."""
        return await self.see(await self._api.get(PullRequest, f"/repos/{repo}/pulls/{number}"))

    async def see(self, pull: PullRequest) -> Sighting:
        """Take in an answer."""
        key = (pull.base.repo.id, pull.number)
        known = self._seen.get(key)
        # So the answer to a closing needs no second request, whose failure would hide that it has worked.
        was_open_there = known and known.pull.state == "open" and known.head_sha == pull.head.sha
        head_sha = pull.head.sha if pull.state == "open" or was_open_there else await self._last_head(pull)
        now = trio.current_time()
        before = self._seen.pop(key, None)
        since = before.since if before and _standing(before.pull) == _standing(pull) else now
        objection = (before.objection, before.objection_as_of) if before else ()
        self._seen[key] = Sighting(pull, head_sha, since, now, *objection)
        if len(self._seen) > MAX_REMEMBERED:
            self._seen.popitem(last=False)
        return self._seen[key]

    def status_fields(self, seen: Sighting) -> dict[str, Any]:
        """The fields of a `PullStatus`."""
        pull = seen.pull
        return {
            "url": url_of(self._api, pull),
            "forge_id": f"{self._forge_name}:{pull.base.repo.id}:{pull.number}",
            "state": state_of(pull),
            "head_sha": seen.head_sha,
            "mergeable": seen.mergeable,
            "opened_at": pull.created_at,
            "merged_at": pull.merged_at,
            "merged_by": pull.merged_by.login if pull.merged_by else None,
        }

    def described(self, remote: str, seen: Sighting) -> Pull:
        pull = seen.pull
        head = pull.head.repo
        is_fork = head is not None and head.id != pull.base.repo.id
        return Pull(
            **self.status_fields(seen),
            remote=remote,
            number=pull.number,
            title=TITLES.plain(pull.title),
            body=pull.body,
            base_branch=pull.base.label,
            head_remote=(f"{self._api.url}/{head.full_name}" if is_fork else remote) if head else None,
            head_branch=pull.head.label,
        )

    async def _last_head(self, pull: PullRequest) -> str:
        """The `head` of an ended pull request goes on following its branch. Its own ref does not."""
        with suppress(RefusedError):
            path = f"/repos/{pull.base.repo.full_name}/git/refs/pull/{pull.number}/head"
            for ref in await self._api.get(list[Ref], path):
                return ref.object.sha
        return pull.head.sha


def _standing(pull: PullRequest) -> object:
    return (pull.head.sha, pull.base.sha, state_of(pull), pull.mergeable)


def url_of(api: GiteaApi, pull: PullRequest) -> str:
    return f"{api.url}/{pull.base.repo.full_name}/pulls/{pull.number}"


def state_of(pull: PullRequest) -> PrState:
    if pull.merged:
        return "merged"
    if pull.state != "open":
        return "closed"
    return "draft" if pull.draft or TITLES.is_draft(pull.title) else "open"


def summary_of(api: GiteaApi, repo_key: str, remote: str, pull: PullRequest) -> PullSummary:
    return PullSummary(
        repo=repo_key,
        remote=remote,
        number=pull.number,
        url=url_of(api, pull),
        title=TITLES.plain(pull.title),
        state=state_of(pull),
        author=pull.author.login,
        base_branch=pull.base.label,
        head_branch=pull.head.label,
        created_at=pull.created_at,
        updated_at=pull.updated_at,
        merged_at=pull.merged_at,
    )
