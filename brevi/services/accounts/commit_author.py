"""Whose commits a run makes on a host where git has no identity: those of a forge's connected user."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.http import ServiceError
from brevi.protocol.worker.dispatch import Author
from brevi.services.accounts.account import Account

LOOKUP_SECONDS = 10
AFTER_SUCCESS_SECONDS = 3600
AFTER_FAILURE_SECONDS = 60


class CommitAuthor:
    """Asks the forge who the account is, ahead of need, since a dispatch makes no outside call."""

    def __init__(self, connector: ForgeConnector, account: Account, after_lookup: Callable[[], None]) -> None:
        self.author: Author | None = None
        self._connector = connector
        self._account = account
        self._after_lookup = after_lookup
        self._has_asked = False

    @property
    def problem(self) -> str | None:
        """Why a run that needs the author should wait: only until the first lookup has ended, well or not."""
        if self._account.token and not self._has_asked:
            return f"Asking {self._connector.title} whose commits these will be."
        return None

    async def look_up_forever(self) -> None:
        """Ask now, again whenever the token changes, and otherwise now and then."""
        account = self._account
        while True:
            await account.changed.until(lambda: account.is_worth_trying)
            token = account.token
            with trio.move_on_after(LOOKUP_SECONDS), suppress(ServiceError), account.in_use():
                self.author = await self._connector.forge(account).author()
            self._has_asked = True
            self._after_lookup()
            has_succeeded = self.author and not account.status.error
            with trio.move_on_after(AFTER_SUCCESS_SECONDS if has_succeeded else AFTER_FAILURE_SECONDS):
                await account.changed.until(partial(self._has_other_token, token))

    def _has_other_token(self, token: str) -> bool:
        return self._account.token != token
