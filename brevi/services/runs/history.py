"""A run's events and artifacts: adding to them, and reading them back."""

import logging
from collections.abc import Iterator
from math import inf
from pathlib import Path

import trio
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.actors import Actor
from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.work.events import Event, LogEvent, StatusEvent
from brevi.protocol.work.runs import FileName, RunStatus
from brevi.rules.activity import STEERING_LABEL
from brevi.services.feeds.broadcast import Broadcast
from brevi.store import event_log
from brevi.store.event_log import LogExtent, Place
from brevi.store.store import Store
from brevi.store.tables.runs import LOGS, committed_log
from brevi.system.clock import timestamp

logger = logging.getLogger(__name__)

# While a log's file cannot be written, its lines stay in the database, which rewrites them all at each commit.
MAX_UNFILED_BYTES = 256 * 2**10
REFILE_SECONDS = 60
BOOKMARKED_LOGS = 256

_FILE_NAME: TypeAdapter[str] = TypeAdapter(FileName)


class History:
    """The logs and files of all runs. The log of an unfinished run is open: its length is kept in memory."""

    def __init__(self, store: Store, broadcast: Broadcast) -> None:
        self.files_at_once = False  # keep no line in the database alone, as a host that is about to leave must not
        self._store = store
        self._broadcast = broadcast
        self._open: dict[str, LogExtent] = {}
        self._logged_status: dict[str, RunStatus] = {}  # of each open log's newest status line, if this process saw it
        self._grew: dict[str, trio.Event] = {}
        self._refile_at: dict[str, float] = {}  # by run whose file refused its lines: when to try it again
        self._bookmarks: dict[str, list[Place]] = {}  # of the logs that were last read, the latest last
        store.on_refused_lines.add(self._take_back_lines)
        store.on_refused_file.add(self._note_lost_artifact)

    def start(self, run_id: str) -> None:
        """Open the log of a new run."""
        self._open[run_id] = LogExtent()

    def open(self, run_id: str) -> None:
        """Open a log that exists, after making its file and its committed length agree."""
        known = self.log_of(run_id)
        self._open[run_id] = known
        if self._store.staged(LOGS, run_id):
            return
        found = self._reconcile(run_id, known)
        self._open[run_id] = found
        if found.lines != known.lines:
            self.note(run_id, f"This run's log was damaged on disk: {known.lines - found.lines} events are missing.")

    def close(self, run_id: str) -> None:
        """Forget the length of a finished run's log, and wake whoever waits for more of it."""
        self._open.pop(run_id, None)
        self._logged_status.pop(run_id, None)
        self._wake_followers(run_id)

    def log_of(self, run_id: str) -> LogExtent:
        """The log's length, with all that is staged."""
        if log := self._open.get(run_id):
            return log
        staged = self._store.staged(LOGS, run_id)
        return staged[1] if staged else committed_log(self._store, run_id)

    def _log_to_write(self, run_id: str) -> LogExtent:
        """`log_of`, but a finished run's file is measured first: its folder may have been deleted to free space."""
        log = self.log_of(run_id)
        if run_id in self._open or self._store.staged(LOGS, run_id) is not None:
            return log
        return self._reconcile(run_id, log)

    def _reconcile(self, run_id: str, committed: LogExtent) -> LogExtent:
        self._bookmarks.pop(run_id, None)  # a damaged file is cut, and its new lines will start elsewhere
        return event_log.reconcile(self._store.log_path(run_id), committed)

    def append(self, run_id: str, events: list[bytes]) -> None:
        """Add lines, each one event's JSON, to the log.

        Dashboards get them at once, and the disk at the next commit.
        """
        log = self._log_to_write(run_id)
        if len(log.tail) <= MAX_UNFILED_BYTES or not self._is_unfileable(run_id):
            self._extend(run_id, log, events)

    def _extend(self, run_id: str, log: LogExtent, events: list[bytes]) -> None:
        block = b"\n".join([*events, b""])
        self._broadcast.send_events(run_id, log, events, len(block))
        log.size += len(block)
        log.lines += len(events)
        log.tail += block
        self._store.put(LOGS, run_id, (run_id, log))
        if len(log.tail) > event_log.MAX_TAIL_BYTES or self.files_at_once or self._store.is_appending(run_id):
            self.file_tail(run_id)
        self._wake_followers(run_id)

    def file_tail(self, run_id: str) -> None:
        """Move the log's last lines from the database to its file."""
        log = self._log_to_write(run_id)
        if log.tail and not self._is_unfileable(run_id):
            self._store.append(run_id, log.filed_size, log.tail)
            log.tail = b""
            self._store.put(LOGS, run_id, (run_id, log))

    def _is_unfileable(self, run_id: str) -> bool:
        return run_id in self._refile_at and trio.current_time() < self._refile_at[run_id]

    def _take_back_lines(self, run_id: str, lines: bytes, error: OSError) -> None:
        """Keep in the database the lines that the log's file refused, and say so unless that was just said."""
        now = trio.current_time()
        is_news = now > self._refile_at.get(run_id, -inf) + REFILE_SECONDS
        self._refile_at[run_id] = now + REFILE_SECONDS
        log = self.log_of(run_id)
        log.tail = lines + log.tail
        self._store.put(LOGS, run_id, (run_id, log))
        if is_news:
            text = (
                f"Cannot write {self._store.log_path(run_id)} ({error.strerror}); check its owner. Until then "
                f"{MAX_UNFILED_BYTES // 2**10} KiB of this log are kept in the database, and the rest is dropped."
            )
            logger.error("%s", text, extra={"run_id": run_id})
            self._extend(run_id, log, [LogEvent(run_id=run_id, ts=timestamp(), stream="system", text=text).to_json()])

    def _note_lost_artifact(self, path: Path, error: OSError) -> None:
        run_id = path.parent.parent.name
        if path == self._store.artifact_path(run_id, path.name):
            self.note(run_id, f"Cannot write {path} ({error.strerror}), so that artifact is lost; check its owner.")

    def add(self, event: Event) -> None:
        self.append(event.run_id, [event.to_json()])

    def note(self, run_id: str, text: str, by: Actor | None = None) -> None:
        """Add a sentence of the host's own to the log."""
        self.add(LogEvent(run_id=run_id, ts=timestamp(), stream="system", text=text, by=by))

    def note_steering(self, run_id: str, message: str, by: Actor) -> None:
        """Log a person's message to the agent."""
        text = STEERING_LABEL + message
        self.add(LogEvent(run_id=run_id, ts=timestamp(), stream="system", text=text, steering=True, by=by))

    def add_status(self, run_id: str, status: RunStatus, by: Actor) -> None:
        """Add a status line, unless the newest one says the same."""
        if self._logged_status.get(run_id) != status:
            self.see_status(run_id, status)
            self.add(StatusEvent(run_id=run_id, ts=timestamp(), status=status, by=by))

    def see_status(self, run_id: str, status: RunStatus) -> None:
        """Remember the status of a line that is about to be appended, so that `add_status` does not repeat it."""
        self._logged_status[run_id] = status

    async def wait_for_more(self, run_id: str, after: int) -> None:
        """Wait until the log has more than `after` lines, unless its run has finished."""
        log = self._open.get(run_id)
        if log and log.lines <= after:
            await self._grew.setdefault(run_id, trio.Event()).wait()

    async def read(self, run_id: str, *, after: int | None, before: int | None, limit: int | None) -> Iterator[bytes]:
        """Blocks of JSON lines. With `before` alone, `limit` keeps the newest; otherwise the oldest."""
        await self._store.caught_up()  # so that history meets the live events a dashboard has already seen
        log = committed_log(self._store, run_id)
        first = after or 0
        last = log.lines if before is None else min(before - 1, log.lines)
        if limit is not None and after is None and before is not None:
            first = max(last - limit, 0)
        elif limit is not None:
            last = min(last, first + limit)
        path = self._store.log_path(run_id)
        return event_log.read_lines(path, log, skip=first, count=last - first, bookmarks=self._bookmarks_of(run_id))

    def read_on(self, run_id: str, start: Place) -> tuple[list[bytes], Place | None]:
        """The next lines that are on disk from this place, and where to go on. That is None at the log's end.

        It waits for no commit, so a reader that is far behind hurries none.
        """
        committed = committed_log(self._store, run_id)
        block = event_log.read_from(self._store.log_path(run_id), committed, start.offset)
        lines = block.split(b"\n")[:-1]
        end = Place(start.lines + len(lines), start.offset + len(block))
        is_damaged = not block and start.offset < committed.size
        return lines, None if is_damaged or end.offset >= self.log_of(run_id).size else end

    def _bookmarks_of(self, run_id: str) -> list[Place]:
        bookmarks = self._bookmarks.pop(run_id, [])
        self._bookmarks[run_id] = bookmarks
        if len(self._bookmarks) > BOOKMARKED_LOGS:
            del self._bookmarks[next(iter(self._bookmarks))]
        return bookmarks

    def add_artifact(self, run_id: str, name: str, data: bytes) -> None:
        self._store.put_file(self._artifact_path(run_id, name), lambda: data, len(data))

    async def find_artifact(self, run_id: str, name: str) -> Path:
        """The path of an artifact, once all that is staged is on disk. Raises NotFoundError."""
        path = self._artifact_path(run_id, name)
        await self._store.caught_up()
        if not path.is_file():
            raise NotFoundError(f"Run {run_id} has no artifact named {name}.")
        return path

    def _wake_followers(self, run_id: str) -> None:
        if (grew := self._grew.pop(run_id, None)) is not None:
            grew.set()

    def _artifact_path(self, run_id: str, name: str) -> Path:
        try:
            return self._store.artifact_path(run_id, _FILE_NAME.validate_python(name))
        except ValidationError as error:
            raise InvalidError("An artifact's name is one file name, not a path.") from error
