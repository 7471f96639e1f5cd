"""The short-lived tokens that workers get on a forge where brevi is an App.

They are issued ahead of need, since a dispatch makes no outside call. Asking for one that is missing or half spent
has it issued. `after_change` follows that, and also comes when a token is half spent: whoever still needs it then asks
again, and one that nobody asks for lapses. So nothing is stored, and an idle host makes no request.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.forges.app import ForgeApp, ShortLivedToken, app_of
from brevi.integrations.http import CredentialError, TryLaterError
from brevi.protocol.errors import BreviError
from brevi.services.accounts.account import Account
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

RENEW_AT_SHARE = 0.5  # of its life. The rest is for an outage, or for a host that is down
START_WITH_SHARE = 0.25  # no run starts on a token that has less left
CHECK_SECONDS = 15
ISSUE_SECONDS = 30


class _Use(NamedTuple):
    """What a token is for."""

    app: ForgeApp
    remote: str
    may_push: bool


@dataclass
class _Slot:
    """The newest token for one use, and how its renewal stands."""

    token: ShortLivedToken | None = None
    is_wanted: bool = False
    failure: str | None = None
    retry_at: float = -inf

    def has_left(self, share: float) -> bool:
        return self.token is not None and self.token.share_left > share


class GitTokens:
    """One forge's tokens for workers: one for each repository, and another that only reads it."""

    def __init__(self, connector: ForgeConnector, account: Account, after_change: Callable[[], None]) -> None:
        self._connector = connector
        self._account = account
        self._after_change = after_change
        self._slots: dict[_Use, _Slot] = {}
        self._asked = Wakeup()
        self._tried = Wakeup()

    def current(self, app: ForgeApp, remote: str, *, may_push: bool) -> ShortLivedToken | None:
        """The newest token, unless it has expired."""
        slot = self._ask(_Use(app, remote, may_push))
        return slot.token if slot.has_left(0) else None

    def problem(self, app: ForgeApp, remote: str, *, may_push: bool) -> str | None:
        """Why there is no token for a run to start on."""
        slot = self._ask(_Use(app, remote, may_push))
        if slot.has_left(START_WITH_SHARE):
            return None
        return slot.failure or f"Asking {self._connector.title} for a token for {remote}."

    async def wait_for(self, app: ForgeApp, remote: str, *, may_push: bool) -> bool:
        """Wait until there is a token, or the forge has failed to issue one. Returns whether there is."""
        slot = self._ask(_Use(app, remote, may_push))
        with trio.move_on_after(ISSUE_SECONDS):
            await self._tried.until(lambda: slot.has_left(START_WITH_SHARE) or slot.failure)
        return slot.has_left(START_WITH_SHARE)

    async def issue_forever(self) -> None:
        while True:
            with trio.move_on_after(CHECK_SECONDS if self._slots else inf):
                await self._asked.take()
            if any(not slot.has_left(RENEW_AT_SHARE) for slot in self._slots.values()):
                self._after_change()
            for use, slot in [*self._slots.items()]:
                if use.app is not app_of(self._connector) or not (slot.is_wanted or slot.has_left(0)):
                    del self._slots[use]
                elif slot.is_wanted and slot.retry_at <= trio.current_time() and self._account.is_worth_trying:
                    await self._issue(use, slot)

    def _ask(self, use: _Use) -> _Slot:
        slot = self._slots.setdefault(use, _Slot())
        if not (slot.is_wanted or slot.has_left(RENEW_AT_SHARE)):
            slot.is_wanted = True
            if slot.retry_at <= trio.current_time():
                self._asked.notify()
        return slot

    async def _issue(self, use: _Use, slot: _Slot) -> None:
        """Try once. After a failure the old token stays in use, for as long as it lasts."""
        try:
            with self._account.in_use():
                slot.token = await self._request(use)
            slot.failure = None
        except BreviError as error:
            if slot.failure is None and not isinstance(
                error, TryLaterError | CredentialError
            ):  # the account logs those
                log.warning("No token for %s. %s", use.remote, error)
            slot.failure = f"There is no token for {use.remote} yet. {error}"
            slot.retry_at = trio.current_time() + (error.delay if isinstance(error, TryLaterError) else CHECK_SECONDS)
        slot.is_wanted = False
        self._tried.notify()
        self._after_change()

    async def _request(self, use: _Use) -> ShortLivedToken:
        with trio.move_on_after(ISSUE_SECONDS):
            return await use.app.git_token(use.remote, may_push=use.may_push)
        raise TryLaterError(f"{self._connector.title} issued none within {ISSUE_SECONDS} s")
