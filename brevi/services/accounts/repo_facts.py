"""The account's rights and each repository's rules, kept at hand since a dispatch makes no outside call."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.forges.preflight import RepoFacts, RepoQuery, read_facts
from brevi.integrations.http import ServiceError
from brevi.rules.pulls.push_rules import Rights
from brevi.services.accounts.account import Account
from brevi.system.wakeup import Wakeup

LOOKUP_SECONDS = 10
FRESH_SECONDS = 600
RECHECK_SECONDS = 60  # while they hold a run


@dataclass(frozen=True)
class _Answer:
    """One lookup's result, with the token that it was for and its time on Trio's clock."""

    facts: RepoFacts
    token: str
    at: float


class RepoFactsCache:
    """Asks one forge about a repository when a run needs that, and otherwise makes no request."""

    def __init__(self, connector: ForgeConnector, account: Account, after_lookup: Callable[[], None]) -> None:
        self._connector = connector
        self._account = account
        self._after_lookup = after_lookup
        self._answers: dict[RepoQuery, _Answer] = {}
        self._due: dict[RepoQuery, float] = {}
        self._asked = Wakeup()

    def known(self, query: RepoQuery) -> RepoFacts | None:
        """What the forge last said under the present token, however long ago."""
        answer = self._answers.get(query)
        return answer.facts if answer and answer.token == self._account.token else None

    def fresh(self, query: RepoQuery) -> RepoFacts | None:
        """What the forge has said lately. With None it is being asked, and `after_lookup` follows."""
        facts = self.known(query)
        if facts and trio.current_time() < self._answers[query].at + FRESH_SECONDS:
            return facts
        self._ask_at(query, -inf)
        return None

    def recheck(self, query: RepoQuery) -> None:
        """Ask again soon, since a person may be mending what the last answer said."""
        self._ask_at(query, self._answers[query].at + RECHECK_SECONDS)

    async def look_up_forever(self) -> None:
        while True:
            query = min(self._due, key=self._due.__getitem__, default=None)
            due = self._due[query] if query else inf
            if query is None or due > trio.current_time():
                with trio.move_on_at(due):
                    await self._asked.take()
                continue
            await self._look_up(query)

    async def _look_up(self, query: RepoQuery) -> None:
        """A forge that cannot say leaves things as they were, so its outage alone holds no run."""
        token = self._account.token
        facts = self.known(query) or RepoFacts()
        try:
            with trio.move_on_after(LOOKUP_SECONDS), suppress(ServiceError):
                facts = await self._read(query)
        finally:
            self._answers[query] = _Answer(facts, token, trio.current_time())
            del self._due[query]
            self._after_lookup()

    async def _read(self, query: RepoQuery) -> RepoFacts:
        forge = self._connector.forge(self._account)
        with self._account.in_use():
            facts = await read_facts(forge, query)
            everywhere = await forge.rights(None)
        rights = Rights(facts.rights.denial or everywhere.denial, (*everywhere.limits, *facts.rights.limits))
        return replace(facts, rights=rights)

    def _ask_at(self, query: RepoQuery, time: float) -> None:
        if time < self._due.get(query, inf):
            self._due[query] = time
            self._asked.notify()
