"""Watching the open pull requests, at one point of GitHub's quota per poll interval however many there are."""

import logging
from contextlib import suppress
from math import ceil, inf

import trio

from brevi.integrations.github.glances import PER_REQUEST, Glance
from brevi.integrations.github.pull import locate_pull
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.protocol.errors import InvalidError
from brevi.services.accounts.directory import Accounts
from brevi.services.pulls.actions import PullRequests
from brevi.services.pulls.autopilot import Autopilot
from brevi.services.pulls.records import PullChange, PullRecords
from brevi.services.settings import Settings
from brevi.store.pulls import watched_pulls
from brevi.store.store import Store
from brevi.system.calendar import Calendar
from brevi.system.poll_trigger import PollTrigger

log = logging.getLogger(__name__)

MAX_WATCHED = 500
MERGEABLE_SECONDS = 3  # GitHub starts to work that out only when it is asked


class PullWatch:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        accounts: Accounts,
        requests: PullRequests,
        records: PullRecords,
        autopilot: Autopilot,
        calendar: Calendar,
        trigger: PollTrigger,
    ) -> None:
        self.trigger = trigger
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._requests = requests
        self._records = records
        self._autopilot = autopilot
        self._calendar = calendar
        self._due = inf
        self._asked: dict[str, tuple[str | None, str]] = {}  # by URL: the base and head last asked about twice
        self._refusals: dict[str, str] = {}

    def see_pull_change(self, change: PullChange) -> None:
        if change.has_ended:
            self.trigger.ring()  # the others may conflict now

    async def watch_forever(self) -> None:
        while True:
            await self._store.caught_up()
            watched = {}
            if self._accounts.forge.is_worth_trying:
                watched = watched_pulls(self._store, self._calendar.stamp(), MAX_WATCHED)
            cost = max(ceil(len(watched) / PER_REQUEST), 1)
            self._due = trio.current_time() + cost * self._settings.config.poll_interval_seconds
            self._autopilot.forget_all_but(watched)
            try:
                with suppress(CredentialError):  # the connector's status shows it
                    await self._sweep(watched)
            except TryLaterError as error:
                await trio.sleep(error.delay if error.rate_limited else 0)
            await self.trigger.wait(self._due, cost=cost)

    async def _sweep(self, watched: dict[str, str | None]) -> None:
        self._asked = {url: commits for url, commits in self._asked.items() if url in watched}
        self._refusals = {url: refusal for url, refusal in self._refusals.items() if url in watched or not url}
        for url in [url for url, node_id in watched.items() if node_id is None and url not in self._refusals]:
            try:
                await self._requests.refresh(*locate_pull(url))  # an imported one; this learns its id
            except (RefusedError, InvalidError) as error:
                self._warn(url, error)
        known = [(url, node_id) for url, node_id in watched.items() if node_id]
        for start in range(0, len(known), PER_REQUEST):
            await self._sweep_some(dict(known[start : start + PER_REQUEST]))

    async def _sweep_some(self, node_ids: dict[str, str]) -> None:
        asked_at = trio.current_time()
        try:
            async with self._requests.github() as pulls:
                glances = await pulls.glances([*node_ids.values()])
        except RefusedError as error:
            self._warn("", error)
            return
        for url, node_id in node_ids.items():
            try:
                if glance := glances.get(node_id):
                    await self._see(url, glance, asked_at)
            except (RefusedError, TryLaterError) as error:
                if isinstance(error, TryLaterError) and error.rate_limited:
                    raise
                self._warn(url, error)  # the fault may be this one's alone
            except CredentialError:
                raise
            except Exception:
                log.exception("Watching %s met a fault of brevi's own; the others are still watched.", url)

    async def _see(self, url: str, glance: Glance, asked_at: float) -> None:
        pull = self._records.see(glance, asked_at, known_as=url, is_red=glance.is_red)
        commits = (glance.base_sha, glance.head_sha)
        if glance.is_open and glance.mergeable is None and self._asked.get(url) != commits:
            self._asked[url] = commits
            self._due = min(self._due, trio.current_time() + MERGEABLE_SECONDS)
        if pull:
            self._due = min(self._due, await self._autopilot.look(pull, glance))

    def _warn(self, url: str, error: Exception) -> None:
        if self._refusals.get(url) != str(error):
            self._refusals[url] = str(error)
            log.warning("Cannot watch %s. %s", url or "the pull requests", error)
