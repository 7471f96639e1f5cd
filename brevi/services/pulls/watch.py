"""Watching one forge's open pull requests, at one request per poll interval however many there are."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from math import ceil, inf

import trio

from brevi.integrations.forges.interface import PolledPull
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.protocol.errors import InvalidError
from brevi.services.accounts.forges import ForgeSite, PullAddress
from brevi.services.pulls.actions import PullActions
from brevi.services.pulls.autopilot import AutopilotRounds
from brevi.services.pulls.records import PullRecords
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.pulls import watched_pulls
from brevi.system.calendar import Calendar
from brevi.system.poll_trigger import PollTrigger

log = logging.getLogger(__name__)

MAX_WATCHED = 500
MERGEABLE_SECONDS = 3  # a forge may start to work that out only when it is asked


class PullWatch:
    """Polls one forge, and passes what it finds to the records and to autopilot."""

    def __init__(
        self,
        site: ForgeSite,
        store: Store,
        settings: Settings,
        actions: PullActions,
        records: PullRecords,
        autopilot: AutopilotRounds,
        calendar: Calendar,
        trigger: PollTrigger,
    ) -> None:
        self.site = site
        self._trigger = trigger
        self._store = store
        self._settings = settings
        self._actions = actions
        self._records = records
        self._autopilot = autopilot
        self._calendar = calendar
        self._due = inf  # when the next poll is, on Trio's clock
        self._watched: dict[str, str | None] = {}  # by URL: the forge's id, once that is known
        self._asked: dict[str, tuple[str | None, str]] = {}  # by URL: the base and head last asked about twice
        self._refusals: dict[str, str] = {}  # by URL, or by "" for the whole poll: the last one that was logged

    async def watch_forever(self) -> None:
        while True:
            await self._store.caught_up()
            self._choose_watched()
            cost = max(ceil(len(self._watched) / self.site.connector.pulls_per_poll), 1)
            self._due = trio.current_time() + cost * self._settings.config.poll_interval_seconds
            try:
                with suppress(CredentialError):  # the connector's status shows it
                    await self._sweep()
            except TryLaterError as error:
                await trio.sleep(error.delay if error.rate_limited else 0)
            await self._trigger.wait(self._due, cost=cost)

    def _choose_watched(self) -> None:
        """Take this forge's newest pull requests from the store, and forget all about the others."""
        watched = {}
        if self.site.account.is_worth_trying:
            of_every_forge = watched_pulls(self._store, self._calendar.stamp())
            ours = ((url, forge_id) for url, forge_id in of_every_forge if self._address_of(url))
            watched = dict(islice(ours, MAX_WATCHED))
        self._autopilot.forget(self._watched.keys() - watched)
        self._asked = {url: commits for url, commits in self._asked.items() if url in watched}
        self._refusals = {url: refusal for url, refusal in self._refusals.items() if url in watched or not url}
        self._watched = watched

    async def _sweep(self) -> None:
        """Look at each watched pull request once."""
        for url, forge_id in self._watched.items():
            if forge_id is None and url not in self._refusals:
                await self._learn_id(url)
        known = [(url, forge_id) for url, forge_id in self._watched.items() if forge_id]
        size = self.site.connector.pulls_per_poll
        for start in range(0, len(known), size):
            await self._poll(dict(known[start : start + size]))

    async def _learn_id(self, url: str) -> None:
        """Read an imported pull request, so that the next poll can ask for it by its id."""
        try:
            if address := self._address_of(url):
                await self._actions.refresh(address)
        except (RefusedError, InvalidError) as error:
            self._warn(url, error)

    async def _poll(self, forge_ids: Mapping[str, str]) -> None:
        """Look at these in one request. A fault in one of them does not keep the others from being seen."""
        asked_at = trio.current_time()
        try:
            with self.site.in_use() as forge:
                found = await forge.poll(forge_ids)
        except (RefusedError, InvalidError) as error:  # the latter if it was disconnected during the sweep
            self._warn("", error)
            return
        for url, polled in found.items():
            try:
                await self._see(url, polled, asked_at)
            except (RefusedError, TryLaterError, InvalidError) as error:
                if isinstance(error, TryLaterError) and error.rate_limited:
                    raise
                self._warn(url, error)  # the fault may be this one's alone
            except CredentialError:
                raise
            except Exception:
                log.exception("Watching %s met a fault of brevi's own; the others are still watched.", url)

    async def _see(self, url: str, polled: PolledPull, asked_at: float) -> None:
        """Record one pull request, and bring the next poll forward if its conflicts or its feedback call for that."""
        pull = self._records.see(polled, asked_at, known_as=url)
        commits = (polled.base_sha, polled.head_sha)
        if polled.is_open and polled.mergeable is None and self._asked.get(url) != commits:
            self._asked[url] = commits
            self._due = min(self._due, trio.current_time() + MERGEABLE_SECONDS)
        address = self._address_of(polled.url)
        if pull and address:
            next_look = await self._autopilot.look(address, pull, polled)
            self._due = min(self._due, next_look)

    def _address_of(self, url: str) -> PullAddress | None:
        """None for a pull request of another forge."""
        found = self.site.connector.pull_at(url)
        return PullAddress(self.site, *found) if found else None

    def _warn(self, url: str, error: Exception) -> None:
        """Log why something cannot be watched, once for as long as the reason stays the same."""
        if self._refusals.get(url) != str(error):
            self._refusals[url] = str(error)
            log.warning("Cannot watch %s. %s", url or f"the pull requests on {self.site.connector.title}", error)
