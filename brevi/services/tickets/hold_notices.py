"""Telling a labelled ticket why it is held: one comment, edited when the reason changes and when the hold ends."""

import logging
from collections import defaultdict
from functools import partial
from math import inf

import trio

from brevi.integrations.http import RefusedError
from brevi.rules.pulls.defuse import defuse
from brevi.services.accounts.directory import Accounts
from brevi.services.outbox import Outbox
from brevi.services.runs.writer import Runs
from brevi.services.tickets.intake import TicketIntake
from brevi.store.store import Store
from brevi.store.tables.hold_notices import HOLD_NOTICES, HoldNotice, load_hold_notices

log = logging.getLogger(__name__)

COMMENT_KEY = "hold"
# A person often labels a ticket first and assigns it next, so a reason must outlast the poll that found it.
SETTLE_SECONDS = 5
# A backlog of held tickets must leave the tracker's allowance of writes to the runs.
BURST = 20
INTERVAL_SECONDS = 30


class HoldNotices:
    """Remembers what each held ticket has been told, so that neither a poll nor a restart tells it again."""

    def __init__(self, store: Store, accounts: Accounts, outbox: Outbox, runs: Runs, tickets: TicketIntake) -> None:
        self._store = store
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs
        self._tickets = tickets
        self._notices = defaultdict[str, dict[str, HoldNotice]](dict)  # by source, then ticket
        for notice in load_hold_notices(store):
            self._notices[notice.source][notice.ticket_id] = notice
        self._unsettled: dict[str, dict[tuple[str, str], float]] = {}  # by source: when a ticket first had a reason
        self._pace_clear_at = defaultdict[str, float](lambda: -inf)  # by source

    async def send_forever(self, source: str) -> None:
        await self._outbox.send_forever(_kind(source), self._accounts.trackers[source], partial(self._send, source))

    def see_poll(self, source: str) -> None:
        """Take up the tickets that the intake has just been given."""
        polled = self._tickets.polled(source)
        notices = self._notices[source]
        now = trio.current_time()
        earlier = self._unsettled.get(source, {})
        unsettled = {}
        for ticket_id, tracked in polled.items():
            reason = tracked.ticket.hold_reason
            notice = notices.get(ticket_id)
            if not reason or (notice and notice.reason == reason):
                continue
            if self._runs.of_ticket(ticket_id) or not self._tickets.is_new(tracked):
                continue  # it would not be queued anyway
            since = earlier.get((ticket_id, reason), now)
            if now - since < SETTLE_SECONDS:
                unsettled[ticket_id, reason] = since
            else:
                self._ask_to_tell(HoldNotice(ticket_id, source, reason, bool(notice and notice.has_comment)))
        self._unsettled[source] = unsettled
        for notice in [*notices.values()]:
            now_polled = polled.get(notice.ticket_id)
            is_free = now_polled is not None and not now_polled.ticket.hold_reason
            is_gone_untold = now_polled is None and not notice.has_comment
            if notice.reason and (is_free or is_gone_untold or self._runs.of_ticket(notice.ticket_id)):
                self._ask_to_tell(notice._replace(reason=""))

    def _ask_to_tell(self, notice: HoldNotice) -> None:
        self._keep(notice)
        self._outbox.put(_kind(notice.source), notice.ticket_id)

    def _keep(self, notice: HoldNotice) -> None:
        self._notices[notice.source][notice.ticket_id] = notice
        self._store.put(HOLD_NOTICES, notice.ticket_id, notice)

    async def _send(self, source: str, ticket_id: str) -> None:
        """Bring the ticket's comment up to date. A hold that ended before it was told gets none."""
        await trio.sleep_until(self._pace_clear_at[source] - (BURST - 1) * INTERVAL_SECONDS)
        notices = self._notices[source]
        notice = notices.get(ticket_id)
        if notice is None:
            return
        if notice.reason or notice.has_comment:
            self._keep(notice._replace(has_comment=True))
            await self._store.caught_up()
            try:
                await self._accounts.tracker(source).set_status_comment(ticket_id, COMMENT_KEY, _text(notice.reason))
            except RefusedError as error:
                log.warning("Could not tell ticket %s about its hold. %s", ticket_id, error)
            self._pace_clear_at[source] = max(self._pace_clear_at[source], trio.current_time()) + INTERVAL_SECONDS
        if not notice.reason and not notices[ticket_id].reason:
            del notices[ticket_id]
            self._store.put(HOLD_NOTICES, ticket_id, None)


def _kind(source: str) -> str:
    """The name of a tracker's queue of notices in the outbox, whose entries name a ticket and not a run."""
    return f"{source}:holds"


def _text(reason: str) -> str:
    if not reason:
        return "brevi is no longer holding this ticket."
    return defuse(f"brevi is holding this ticket. {reason.rstrip('.')}.")
