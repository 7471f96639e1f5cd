"""What there is to tell. A topic is a run, an alert, a stall or the digest.

An entry in the outbox says only "bring this URL up to date on this topic". The notice is written when its turn
comes, from how things stand then and what the URL has been told. So a need that was met meanwhile is never sent, and
an entry too many is harmless.
"""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

import trio

from brevi.protocol.management.usage import Alert
from brevi.protocol.work.runs import Run
from brevi.rules import notices as rules
from brevi.rules.lifecycle.change import Change
from brevi.rules.notices import Notice
from brevi.services.feeds.alerts import Alerts
from brevi.services.money.budgets import Budgets
from brevi.services.notices.stalls import DISK_STALL, Stalls
from brevi.services.notices.urls import NoticeUrls, Recipient
from brevi.services.outbox import Outbox
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.notices import ids_of_runs_in_need
from brevi.store.tables.runs import newest_run_of
from brevi.system.calendar import LOOK_SECONDS, Calendar

ALERT_PREFIX = "alert:"  # and a stall's, which is told in the same way
DISK_TOPIC = ALERT_PREFIX + DISK_STALL
DIGEST_TOPIC = "digest"
# An alert must stay away this long for its all-clear. One that flaps, or that a restart raises again, is one trouble.
CLEAR_SECONDS = 120


class News(NamedTuple):
    """What one URL has yet to hear of one topic."""

    notices: list[Notice]
    words: str | None  # what it has been told once it has them; None if that ends the topic


class Topics:
    """Puts topics into each URL's queue as runs, alerts and the clock change, and says what is new about one."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        outbox: Outbox,
        urls: NoticeUrls,
        runs: Runs,
        alerts: Alerts,
        stalls: Stalls,
        budgets: Budgets,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._settings = settings
        self._outbox = outbox
        self._urls = urls
        self._runs = runs
        self._alerts = alerts
        self._stalls = stalls
        self._budgets = budgets
        self._calendar = calendar
        self._is_listening = False
        self._missed_since: dict[str, float] = {}  # by topic: when an alert that was told was first seen to be gone
        self._stalled_since: dict[str, float] = {}  # by topic: when a stall that stands was first seen
        self.see_settings()

    def see_settings(self) -> None:
        """Listen to runs from the first URL on, so that a host with none does no work for them."""
        if self._urls.all and not self._is_listening:
            self._is_listening = True
            self._runs.reactions.add(self._see_change)

    def see_alert(self, alert: Alert) -> None:
        """Queue an alert that has begun. `watch_forever` sees to the all-clear."""
        if alert.resolved_at:
            return
        topic = ALERT_PREFIX + alert.id
        self._missed_since.pop(topic, None)
        for recipient in self._urls.all:
            self._outbox.put(recipient.kind, topic)

    def _see_change(self, change: Change) -> None:
        run = change.after.run
        before = change.before.run if change.before else None
        if run.need == (before.need if before else None):
            return
        for recipient in self._urls.all:
            if rules.ends_need(change):
                recipient.remember(run.id, None)
            elif run.need and before and before.archived_at:
                recipient.remember(run.id, run.need.label)  # whoever brought it back knows of it
            elif run.need and not rules.is_told_by_alert(run):
                self._outbox.put(recipient.kind, run.id)

    def catch_up(self, recipient: Recipient) -> None:
        """Queue all that stands and that this URL has not heard, such as what the URL that it replaces never took."""
        alerts = [ALERT_PREFIX + alert_id for alert_id in self._alerts.standing]
        runs = [run_id for run_id in ids_of_runs_in_need(self._store) if run_id not in recipient.told]
        self._put_if_new(recipient, alerts + runs)

    async def watch_forever(self) -> None:
        """Queue stalls, all-clears and the digest as they fall due. It looks often, as the machine may have slept."""
        while True:
            await self._urls.changed.until(lambda: self._urls.all)
            stalls = self._lasting_stalls()
            for recipient in self._urls.all:
                alerts = [topic for topic in recipient.told if topic.startswith(ALERT_PREFIX)]
                self._put_if_new(recipient, [*stalls, *alerts])
                if self._digest_day() == self._calendar.today() and self._is_digest_owed(recipient):
                    self._outbox.put(recipient.kind, DIGEST_TOPIC)
            await trio.sleep(LOOK_SECONDS)

    def news(self, recipient: Recipient, topic: str) -> News | None:
        """What the URL has yet to hear of the topic, if anything."""
        if topic == DIGEST_TOPIC:
            return News(self._digest(), str(self._digest_day())) if self._is_digest_owed(recipient) else None
        if topic.startswith(ALERT_PREFIX):
            return self._news_of_alert(topic, recipient.told.get(topic))
        run = self._current_run(topic)
        notice = rules.notice_of(run) if run and not rules.is_told_by_alert(run) else None
        return News([notice], notice.label) if notice and notice.label != recipient.told.get(topic) else None

    def _put_if_new(self, recipient: Recipient, topics: Iterable[str]) -> None:
        for topic in topics:
            if self.news(recipient, topic):
                self._outbox.put(recipient.kind, topic)

    def _lasting_stalls(self) -> list[str]:
        """The topics of the stalls that have stood for long enough to be told."""
        now = trio.current_time()
        stalls = {ALERT_PREFIX + stall_id: stall for stall_id, stall in self._stalls.standing().items()}
        self._stalled_since = {topic: self._stalled_since.get(topic, now) for topic in stalls}
        return [topic for topic, since in self._stalled_since.items() if now - since >= stalls[topic].patience_seconds]

    def _holds(self) -> dict[str, str]:
        """The message of each alert and stall that stands, by its id."""
        return {key: hold.message for key, hold in (self._alerts.standing | self._stalls.standing()).items()}

    def _news_of_alert(self, topic: str, told: str | None) -> News | None:
        """The alert, if it is untold. Its all-clear, if it was told and has been gone for long enough."""
        message = self._holds().get(topic.removeprefix(ALERT_PREFIX))
        if message:
            self._missed_since.pop(topic, None)
            return None if told else News([Notice(rules.HELD, message)], message)
        if told is None:
            return None
        now = trio.current_time()
        if now - self._missed_since.setdefault(topic, now) < CLEAR_SECONDS:
            return None
        return News([Notice(rules.ALL_CLEAR, f"This is over: {told}")], None)

    def _current_run(self, run_id: str) -> Run | None:
        """The run, unless a newer one has taken over its ticket."""
        state = self._runs.get_if_readable(run_id)
        if state is None or not state.is_finished:
            return state.run if state else None
        ticket_id = state.run.ticket.id
        newest = newest_run_of(self._store, ticket_id) or run_id
        return state.run if newest == run_id and not self._runs.of_ticket(ticket_id) else None

    def _digest_day(self) -> date | None:
        """The last day whose digest is due, or None if there is no digest."""
        at = self._settings.config.notify.digest_at
        return rules.digest_day(datetime.fromisoformat(self._calendar.stamp()).astimezone(), at) if at else None

    def _is_digest_owed(self, recipient: Recipient) -> bool:
        day = self._digest_day()
        return day is not None and recipient.told.get(DIGEST_TOPIC, "") < str(day)

    def _digest(self) -> list[Notice]:
        runs = [run for run in map(self._current_run, ids_of_runs_in_need(self._store)) if run]
        holds = [*self._holds().values()]
        yesterday = self._calendar.today() - timedelta(days=1)
        return rules.digest_of(runs, holds, self._budgets.spent_in(yesterday), self._budgets.spent_today())
