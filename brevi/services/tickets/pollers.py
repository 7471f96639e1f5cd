"""Asking the trackers which tickets wait, and what has become of those that run."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import trio

from brevi.integrations.attachments import Attachment
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.integrations.tracker import TrackedComment, TrackedTicket, Tracker
from brevi.protocol.actors import Actor
from brevi.protocol.errors import BreviError, ConflictError
from brevi.rules.lifecycle import events
from brevi.rules.pulls.question_text import REPLY_DAYS
from brevi.rules.pulls.remarks import asks_for_work
from brevi.services.accounts.directory import Accounts
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.hold_notices import HoldNotices
from brevi.services.tickets.intake import TicketIntake, tracker_actor, unseen_comments
from brevi.services.tickets.retries import Retries
from brevi.store.store import Store
from brevi.store.tables.runs import runs_with_last_words
from brevi.store.ticket_files import save_files
from brevi.system.clock import timestamp
from brevi.system.poll_trigger import PollTrigger
from brevi.system.reactions import contained

log = logging.getLogger(__name__)


class _FetchedFiles(NamedTuple):
    """The files of one ticket that were last downloaded, and what went wrong with any of them."""

    attachments: tuple[Attachment, ...]
    warnings: list[str]


class Poller:
    """Polls one tracker: it queues the tickets that wait, and passes on what people do to those that have started."""

    def __init__(
        self,
        source: str,
        store: Store,
        settings: Settings,
        accounts: Accounts,
        tickets: TicketIntake,
        hold_notices: HoldNotices,
        retries: Retries,
        runs: Runs,
        history: History,
        trigger: PollTrigger,
    ) -> None:
        self.source = source  # the tracker's name
        self._store = store
        self._settings = settings
        self._accounts = accounts
        self._account = accounts.trackers[source]
        self._tickets = tickets
        self._hold_notices = hold_notices
        self._retries = retries
        self._runs = runs
        self._history = history
        self._warnings: set[str] = set()
        self._fetched: dict[str, _FetchedFiles] = {}  # by ticket
        self._trigger = trigger

    async def poll_forever(self) -> None:
        while True:
            config = self._settings.config
            pause = 0.0
            if not self._accounts.is_watched(self.source):
                self._tickets.forget(self.source)
            elif self._account.is_worth_trying:
                pause = await self._poll_once()
            next_poll = trio.current_time() + config.poll_interval_seconds
            await trio.sleep(pause)
            await self._trigger.wait(next_poll)

    async def _poll_once(self) -> float:
        """Poll, and return for how many seconds the service wants to be left alone."""
        try:
            with suppress(CredentialError), self._account.in_use():
                await self._poll(self._accounts.tracker(self.source))
        except TryLaterError as error:
            return error.delay if error.rate_limited else 0
        except RefusedError as error:
            self._warn({str(error)})
        return 0

    async def _poll(self, tracker: Tracker) -> None:
        poll = await tracker.poll()
        self._warn(set(poll.warnings))
        waiting = {tracked.ticket.id for tracked in poll.tickets}
        self._fetched = {
            key: fetched for key, fetched in self._fetched.items() if key in waiting or self._runs.of_ticket(key)
        }
        for tracked in poll.tickets:
            if tracked.attachments and self._tickets.is_new(tracked):
                await self._fetch_files(tracker, tracked)
        for state in await self._tickets.take_poll(self.source, poll.tickets, is_whole=not poll.warnings):
            if fetched := self._fetched.get(state.run.ticket.id):
                for warning in fetched.warnings:
                    self._history.note(state.id, warning)
        self._hold_notices.see_poll(self.source)
        await self._follow_started(tracker, poll.tickets)

    async def _fetch_files(self, tracker: Tracker, tracked: TrackedTicket) -> None:
        """Download a ticket's files ahead of its run, since a dispatch makes no outside call."""
        key = tracked.ticket.id
        earlier = self._fetched.get(key)
        if earlier is None or earlier.attachments != tracked.attachments:
            downloads = await tracker.download_attachments(tracked.attachments)
            save_files(self._store, key, downloads.files)
            self._fetched[key] = _FetchedFiles(tracked.attachments, downloads.warnings)
            await self._store.room()

    async def _follow_started(self, tracker: Tracker, waiting: list[TrackedTicket]) -> None:
        """Give runs their tickets' new comments, and cancel those whose ticket was closed."""
        tickets = (state.run.ticket for state in self._runs.unfinished.values())
        started = {ticket.id for ticket in tickets if ticket.source == self.source}
        comments = {tracked.ticket.id: tracked.comments for tracked in waiting}
        unchanged = runs_with_last_words(self._store, self.source, timestamp(seconds_ahead=-REPLY_DAYS * 86_400))
        followed = await tracker.follow((started | unchanged.keys()) - comments.keys())
        for ticket_id, all_comments in (comments | followed.comments).items():
            if ticket_id in unchanged and not self._runs.of_ticket(ticket_id):
                await self._retry_on_reply(tracker, unchanged[ticket_id], all_comments)
                continue
            now = await self._read_for_comments(tracker, ticket_id, all_comments)
            if state := self._runs.of_ticket(ticket_id):
                with contained(f"Passing comments on to run {state.id}"):
                    self._tickets.take_comments(state.id, all_comments, now)
        for ticket_id in followed.closed:
            state = self._runs.of_ticket(ticket_id)
            if state and not state.notes.follow_up and state.stage != "delivering":
                cancel = events.Cancel("Its ticket was closed, so the run is cancelled.")
                with contained(f"Cancelling run {state.id}"):
                    self._runs.apply(state.id, cancel, tracker_actor(self.source))

    async def _retry_on_reply(self, tracker: Tracker, run_id: str, comments: Sequence[TrackedComment]) -> None:
        """Retry a run whose agent changed nothing, if someone has replied. Its last words may have asked for that."""
        state = self._runs.get(run_id)
        replies = [comment for comment in unseen_comments(state, comments) if asks_for_work(comment.body)]
        if not (replies and state.run.last_words):
            return
        by = Actor(kind="tracker", name=replies[0].author)
        now = await tracker.read(state.run.ticket.id)
        label = self._settings.config.trigger.label
        try:
            if now is None or label.casefold() not in map(str.casefold, now.ticket.labels):
                raise ConflictError(f"Its ticket, as it now reads, has no trusted `{label}` label.")
            await self._retries.retry(run_id, by)
        except BreviError as error:
            self._history.note(run_id, f"A comment by {by.name} was not passed on. {error}")
            self._runs.apply(run_id, events.CommentsSeen(tuple(reply.id for reply in replies)), by)

    async def _read_for_comments(
        self, tracker: Tracker, ticket_id: str, comments: Sequence[TrackedComment]
    ) -> TrackedTicket | None:
        """The ticket with its files fetched, if new comments answer a question or may link to a file."""
        state = self._runs.of_ticket(ticket_id)
        news = unseen_comments(state, comments) if state else []
        if not (state and any(state.run.question or "://" in comment.body for comment in news)):
            return None
        now = await tracker.read(ticket_id)
        if now is None or not now.attachments:
            return now
        earlier = self._fetched.get(ticket_id, _FetchedFiles((), []))
        await self._fetch_files(tracker, now)
        warnings = [warning for warning in self._fetched[ticket_id].warnings if warning not in earlier.warnings]
        state = self._runs.get(state.id)
        if state.notes.is_leased and now.attachments != earlier.attachments:
            warnings.append("A file that is attached while the agent works reaches it only in the run's next attempt.")
        if not state.is_finished:
            for warning in warnings:
                self._history.note(state.id, warning)
        return now

    def _warn(self, warnings: set[str]) -> None:
        """Log those that the poll before did not have."""
        for warning in warnings - self._warnings:
            log.warning("%s", warning)
        self._warnings = warnings
