"""A run's events and artifacts: adding to them, and reading them back."""

from collections.abc import Iterator
from pathlib import Path

import trio
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.errors import InvalidError, NotFoundError
from brevi.protocol.events import Event, LogEvent, StatusEvent
from brevi.protocol.runs import FileName
from brevi.rules.activity import STEERING_LABEL
from brevi.rules.run_states import FINISHED
from brevi.services.broadcast import Broadcast
from brevi.store import event_log
from brevi.store.runs import LOGS, RunRecord, committed_log
from brevi.store.store import Store
from brevi.system.clock import timestamp

_FILE_NAME: TypeAdapter[str] = TypeAdapter(FileName)


class History:
    def __init__(self, store: Store, broadcast: Broadcast) -> None:
        self._store = store
        self._broadcast = broadcast
        self._grew: dict[str, trio.Event] = {}

    def append(self, record: RunRecord, events: list[bytes]) -> None:
        run_id, log, block = record.run.id, record.log, b"\n".join([*events, b""])
        self._broadcast.send_events(run_id, log.lines + 1, events, len(block))
        log.size, log.lines, log.tail = log.size + len(block), log.lines + len(events), log.tail + block
        self._store.put(LOGS, run_id, record)
        if len(log.tail) > event_log.MAX_TAIL_BYTES or self._store.is_appending(run_id):
            self.file_tail(record)
        if (grew := self._grew.pop(run_id, None)) is not None:
            grew.set()

    def file_tail(self, record: RunRecord) -> None:
        if record.log.tail:
            self._store.append(record.run.id, record.log.filed_size, record.log.tail)
            record.log.tail = b""
            self._store.put(LOGS, record.run.id, record)

    def add(self, record: RunRecord, event: Event) -> None:
        self.append(record, [event.to_json()])

    def note(self, record: RunRecord, text: str) -> None:
        self.add(record, LogEvent(run_id=record.run.id, ts=timestamp(), stream="system", text=text))

    def note_steering(self, record: RunRecord, message: str) -> None:
        """Log a person's message to the agent."""
        text = STEERING_LABEL + message
        self.add(record, LogEvent(run_id=record.run.id, ts=timestamp(), stream="system", text=text, steering=True))

    def add_status(self, record: RunRecord) -> None:
        if record.logged_status != record.run.status:
            record.logged_status = record.run.status
            self.add(record, StatusEvent(run_id=record.run.id, ts=timestamp(), status=record.run.status))

    def reconcile(self, record: RunRecord) -> None:
        """Make the log on disk and its committed length agree, before anything more is appended."""
        if self._store.staged(LOGS, record.run.id):
            return
        committed = record.log
        record.log = event_log.reconcile(self._store.log_path(record.run.id), committed)
        if lost := committed.lines - record.log.lines:
            self.note(record, f"This run's log was damaged on disk: {lost} events are missing.")

    async def wait_for_more(self, record: RunRecord, after: int) -> None:
        if record.log.lines <= after and record.run.status not in FINISHED:
            await self._grew.setdefault(record.run.id, trio.Event()).wait()

    async def read(self, run_id: str, *, after: int | None, before: int | None, limit: int | None) -> Iterator[bytes]:
        """Blocks of JSON lines. With `before` alone, `limit` keeps the newest; otherwise the oldest."""
        await self._store.caught_up()  # so that history meets the live events a dashboard has already seen
        log = committed_log(self._store, run_id)
        first, last = after or 0, log.lines if before is None else min(before - 1, log.lines)
        if limit is not None and after is None and before is not None:
            first = max(last - limit, 0)
        elif limit is not None:
            last = min(last, first + limit)
        return event_log.read_lines(self._store.log_path(run_id), log, skip=first, count=last - first)

    def add_artifact(self, record: RunRecord, name: str, data: bytes) -> None:
        self._store.put_file(self._artifact_path(record, name), lambda: data, len(data))

    async def find_artifact(self, record: RunRecord, name: str) -> Path:
        path = self._artifact_path(record, name)
        await self._store.caught_up()
        if not path.is_file():
            raise NotFoundError(f"Run {record.run.id} has no artifact named {name}.")
        return path

    def _artifact_path(self, record: RunRecord, name: str) -> Path:
        try:
            return self._store.run_directory(record.run.id) / "artifacts" / _FILE_NAME.validate_python(name)
        except ValidationError as error:
            raise InvalidError("An artifact's name is one file name, not a path.") from error
