"""Polling many pull requests, at a cost that does not grow with their number while nothing happens.

For each repository, one request lists the pull requests that have changed, and one reads each base branch. A commit
status changes nothing that can be listed, so a few heads take turns to have theirs read.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from urllib.parse import quote

import trio

from brevi.integrations.forges.interface import PolledPull
from brevi.integrations.forges.issue_tracker import RESYNC_SECONDS
from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.checks import read_checks
from brevi.integrations.gitea.conversation import Conversations
from brevi.integrations.gitea.pulls import Sighting, Sightings, state_of
from brevi.integrations.gitea.shapes import Branch, PullRequest, Repository
from brevi.integrations.http import RefusedError
from brevi.rules.pulls.ci import PENDING, RED

HEADS_PER_POLL = 5
YOUNG_SECONDS = 900  # in which CI may yet start on a new head
RESTING_SECONDS = 300  # by which a head whose checks have ended comes after the others
MOST_READ_SINGLY = 3  # with more, the list of open pull requests is cheaper


@dataclass
class _Repo:
    """How far one repository has been read."""

    name: str = ""
    resync_at: float = -inf
    since: str = "2100-01-01T00:00:00Z"  # at first only the server's clock is wanted, and a time to come lists nothing
    watched: set[int] = field(default_factory=set)  # those that were up to date at `since`
    gone: set[int] = field(default_factory=set)  # those that it did not have, until the next resync


@dataclass
class _Head:
    """How a head's checks stood when they were last read."""

    is_red: bool | None
    first_seen: float
    turn_at: float  # the lowest is read next


class PullPoller:
    """`Forge.poll` for one server."""

    def __init__(self, api: GiteaApi, sightings: Sightings, conversations: Conversations) -> None:
        self._api = api
        self._conversations = conversations
        self._sightings = sightings
        self._repos: dict[int, _Repo] = {}
        self._heads: dict[tuple[int, str], _Head] = {}  # by repository and commit

    async def poll(self, forge_ids: Mapping[str, str]) -> dict[str, PolledPull]:
        places = {url: place for url, forge_id in forge_ids.items() if (place := _place_in(forge_id))}
        numbers: defaultdict[int, set[int]] = defaultdict(set)
        for repo_id, number in places.values():
            numbers[repo_id].add(number)
        self._repos = {repo_id: repo for repo_id, repo in self._repos.items() if repo_id in numbers}
        for repo_id, watched in numbers.items():
            try:
                await self._catch_up(repo_id, watched)
            except RefusedError as error:
                if error.vendor_status != 404:
                    raise
                self._repos.pop(repo_id, None)  # deleted, or no longer the account's to see
        seen = {
            url: sighting
            for url, (repo_id, number) in places.items()
            if repo_id in self._repos and (sighting := self._sightings.find(repo_id, number))
        }
        await self._read_heads({_head_of(each) for each in seen.values() if each.pull.state == "open"})
        for sighting in seen.values():
            if sighting.objection_as_of != sighting.review_version:
                await self._read_objection(sighting)
        return {url: self._polled(sighting) for url, sighting in seen.items()}

    async def look(self, repo: str, number: int) -> PolledPull:
        """Read all of one pull request, out of turn."""
        seen = await self._sightings.read(repo, number)
        if seen.pull.state == "open":
            await self._read_head(repo, _head_of(seen))
        await self._read_objection(seen)
        return self._polled(seen)

    async def _read_objection(self, seen: Sighting) -> None:
        pull = seen.pull
        if pull.state == "open" and pull.review_comments:
            seen.objection = await self._conversations.objection(pull.base.repo.full_name, pull.number, seen.head_sha)
        else:
            seen.objection = None
        seen.objection_as_of = seen.review_version

    async def _catch_up(self, repo_id: int, watched: set[int]) -> None:
        """Read those of a repository's pull requests that may have changed."""
        repo = self._repos.setdefault(repo_id, _Repo())
        is_resync = repo.resync_at <= trio.current_time()
        if is_resync:
            repo.name = (await self._api.get(Repository, f"/repositories/{repo_id}")).full_name
            repo.gone = set()
        changed, since = await self._api.issues(repo.name, type="pulls", state="all", since=repo.since)
        known = {number: seen for number in watched & repo.watched if (seen := self._sightings.find(repo_id, number))}
        still_open = {number: seen for number, seen in known.items() if seen.pull.state == "open"}
        due = watched - known.keys()
        due |= watched & {issue.number for issue in changed}
        due |= {number for number, seen in still_open.items() if is_resync or not seen.is_settled}
        due |= await self._with_moved_base(repo.name, still_open)
        await self._read(repo_id, repo, due - repo.gone)
        repo.since = since
        repo.watched = watched
        if is_resync:
            repo.resync_at = trio.current_time() + RESYNC_SECONDS

    async def _with_moved_base(self, repo: str, pulls: Mapping[int, Sighting]) -> set[int]:
        tips = {}
        for base in {seen.pull.base.label for seen in pulls.values()}:
            with suppress(RefusedError):  # deleting a base closes its pull requests, or gives them another
                tips[base] = (await self._api.get(Branch, f"/repos/{repo}/branches/{quote(base)}")).commit.id
        return {number for number, seen in pulls.items() if tips.get(seen.pull.base.label) != seen.pull.base.sha}

    async def _read(self, repo_id: int, repo: _Repo, numbers: set[int]) -> None:
        if len(numbers) > MOST_READ_SINGLY:
            for pull in await self._api.get_all(list[PullRequest], f"/repos/{repo.name}/pulls", state="open"):
                # One that looks like a conflict is read by itself, since the server may have put off checking it.
                if pull.number in numbers and (pull.mergeable or state_of(pull) == "draft"):
                    await self._sightings.see(pull)
                    numbers.remove(pull.number)
        for number in numbers:
            try:
                await self._sightings.read(repo.name, number)
            except RefusedError as error:
                if error.vendor_status != 404:
                    raise
                self._sightings.forget(repo_id, number)
                repo.gone.add(number)

    async def _read_heads(self, heads: set[tuple[int, str]]) -> None:
        """Read the checks of each new head, and of the few whose turn it is."""
        self._heads = {key: head for key, head in self._heads.items() if key in heads}
        by_turn = sorted(self._heads, key=lambda key: self._heads[key].turn_at)
        for key in [*(heads - self._heads.keys()), *by_turn[:HEADS_PER_POLL]]:
            repo_id, _ = key
            await self._read_head(self._repos[repo_id].name, key)

    async def _read_head(self, repo: str, key: tuple[int, str]) -> None:
        _, sha = key
        checks = await read_checks(self._api, repo, sha)
        statuses = {check.status for check in checks.of_ci}
        now = trio.current_time()
        first_seen = self._heads[key].first_seen if key in self._heads else now
        is_busy = bool(statuses & set(PENDING)) or now - first_seen < YOUNG_SECONDS
        is_red = None if checks.unread else bool(statuses & {*RED, "cancelled"})
        self._heads[key] = _Head(is_red, first_seen, now if is_busy else now + RESTING_SECONDS)

    def _polled(self, seen: Sighting) -> PolledPull:
        pull = seen.pull
        head = self._heads.get(_head_of(seen))
        has_words = pull.comments or pull.review_comments
        return PolledPull(
            **self._sightings.status_fields(seen),
            base_sha=pull.base.sha or None,
            is_red=head.is_red if head else False,
            activity=(pull.updated_at, pull.comments, pull.review_comments) if has_words else None,
            objection=seen.objection,
        )


def _head_of(seen: Sighting) -> tuple[int, str]:
    return seen.pull.base.repo.id, seen.head_sha


def _place_in(forge_id: str) -> tuple[int, int] | None:
    """The repository's id and the number in a `PullStatus.forge_id`."""
    match = re.fullmatch(r"[^:]+:([0-9]+):([0-9]+)", forge_id)
    return (int(match[1]), int(match[2])) if match else None
