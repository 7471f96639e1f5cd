"""What happened to tasks, runs and workers, in one order that survives a crash.

An event is written in the transaction of its cause, and shown only once that is on disk. So no id is given out twice.
"""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial

from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.tasks import Task
from brevi.protocol.v1.timeline import Subject, TimelineEvent
from brevi.rules.lifecycle.change import Change
from brevi.store.store import Store
from brevi.store.tables import timeline as stored
from brevi.store.tables.timeline import TIMELINE, EventFilter, TimelineRow
from brevi.system.clock import format_time, timestamp
from brevi.system.wakeup import Wakeup

KEPT_EVENTS = 100_000
PRUNE_EVERY = 1000


def event_id(position: int) -> str:
    return f"evt_{position}"


def event_of(entry: TimelineRow) -> TimelineEvent:
    """A stored row as /api/v1 and webhooks show it."""
    subject = Subject(repo=entry.repo, task_id=entry.task_id, run_id=entry.run_id, worker_id=entry.worker_id)
    return TimelineEvent(id=event_id(entry.position), type=entry.type, timestamp=entry.at, data=subject)


class Timeline:
    """Writes an event for each change to a task, a run or a worker, and reads them back by position."""

    def __init__(self, store: Store, online_workers: Callable[[], set[str]]) -> None:
        self.staged = stored.last_position(store)  # the position of the newest event
        self.committed = self.staged  # and of the newest that is on disk
        self.changed = Wakeup()
        self._store = store
        self._online_workers = online_workers
        self._online: set[str] = set()

    @property
    def pruned_through(self) -> int:
        return stored.pruned_through(self._store)

    def position_of(self, since: str) -> int:
        """The position of an event's id, or of a time. Raises ProblemError unless all that follows it is still kept."""
        named = re.fullmatch(r"evt_([0-9]{1,15})", since)
        position = int(named[1]) if named else stored.position_before(self._store, _moment(since))
        if named and position > self.committed:
            raise ProblemError("invalid_cursor", f"This host has no event {since}.")
        if position < self.pruned_through:
            raise ProblemError("cursor_expired", f"Only the newest {KEPT_EVENTS:,} events are kept; that is older.")
        return position

    def read(self, wanted: EventFilter, after: int, limit: int) -> tuple[list[TimelineRow], int]:
        """The next matching events, and the position that the search has reached."""
        found = stored.entries(self._store, wanted, after, self.committed, limit)
        return found, found[-1].position if len(found) == limit else max(self.committed, after)

    def see_task(self, task: Task, change: str) -> None:
        self._add(f"task.{change}", task.repo, task.id, task.run_id, None)

    def see_change(self, change: Change) -> None:
        if not change.has_new_status:
            return
        run = change.after.run
        ticket = run.ticket
        task_id = ticket.id if ticket.source == "task" else None
        self._add(f"run.{run.status}", ticket.repo, task_id, run.id, run.sandbox.worker_id)

    def see_workers(self) -> None:
        online = self._online_workers()
        for worker_id in sorted(online ^ self._online):
            self._add("worker.online" if worker_id in online else "worker.offline", None, None, None, worker_id)
        self._online = online

    def _add(self, kind: str, repo: str | None, task_id: str | None, run_id: str | None, worker_id: str | None) -> None:
        position = self.staged + 1
        self.staged = position
        self._store.put(
            TIMELINE, str(position), TimelineRow(position, timestamp(), kind, repo, task_id, run_id, worker_id)
        )
        if position % PRUNE_EVERY == 0 and position > KEPT_EVENTS:
            self._store.put(TIMELINE, str(position - KEPT_EVENTS), None)
        self._store.after_commit(partial(self._publish, position))

    def _publish(self, position: int) -> None:
        self.committed = position
        self.changed.notify()


def _moment(text: str) -> str:
    """A time with a zone, in the form that the timeline stores. Raises ProblemError for anything else."""
    try:
        moment = datetime.fromisoformat(text.replace(" ", "+"))  # a URL turns an unescaped + into a space
        if moment.tzinfo:
            return format_time(moment)
    except (ValueError, OverflowError):
        pass
    raise ProblemError("invalid_cursor", "since: must be an event's id, or a time such as 2027-01-31T09:00:00Z")
