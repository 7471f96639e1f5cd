"""Group commit.

Services stage their writes without waiting. Whatever is staged between two of Trio's checkpoints lands in one
transaction or not at all. Files and logs are synced first, so a committed row never points at missing bytes. A commit
starts at once if something waits for it, and otherwise lingers, so that a stream of events does not sync without pause.

A disk that refuses holds every commit. A single file that refuses is left out of its commit, and its owner is told.
"""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import trio

from brevi.protocol.errors import UnavailableError
from brevi.store import event_log
from brevi.store.copies import Copies
from brevi.store.damage import DATABASE, DamagedDatabaseError, is_corruption, require_no_known_damage
from brevi.store.schema import NEWEST_FORMAT, open_database
from brevi.store.statements import Row, Statements, execute_all
from brevi.system.files import is_fault_of_path, replace_file, sync_directory
from brevi.system.reactions import Reactions, call_contained, contained
from brevi.system.space import Reserve, is_disk_full, what_can_go
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

T = TypeVar("T")
RunBlocking = Callable[[Callable[[], None]], Awaitable[None]]

MAX_STAGED_BYTES = 4 * 2**20
LINGER_SECONDS = 0.1
RETRY_SECONDS = 1


@dataclass(frozen=True, eq=False)
class Table(Generic[T]):
    """How the values of one kind are written: the SQL that stores a row, and the SQL that deletes one by its key."""

    upsert: str
    to_row: Callable[[T], Row]  # called once per commit, however often the value was staged
    delete: str = ""


@dataclass
class _Batch:
    """All that one commit writes, and the callbacks that wait for it."""

    values: dict[tuple[Table[Any], str], Any] = field(default_factory=dict)
    appends: dict[str, tuple[int, list[bytes]]] = field(default_factory=dict)
    files: dict[Path, Callable[[], bytes]] = field(default_factory=dict)
    callbacks: list[Callable[[], None]] = field(default_factory=list)
    refusals: dict[Path, OSError] = field(default_factory=dict)  # of the files that its commit had to leave out
    size: int = 0
    is_urgent: bool = False
    has_landed: bool = False
    changed: Wakeup = field(default_factory=Wakeup)  # when it lands, or when commits begin to fail

    def __bool__(self) -> bool:
        return bool(self.values or self.appends or self.files)


class Store:
    """The home's database and files. Reads are direct; writes are staged, and `write_forever` commits them."""

    def __init__(self, home: Path, run_blocking: RunBlocking = trio.to_thread.run_sync) -> None:
        self.home = home
        self.error: str | None = None  # set while commits fail
        self.urgent_commits = 0
        self.on_refused_lines = Reactions[[str, bytes, OSError]]()  # a run's id, and all that its file now lacks
        self.on_refused_file = Reactions[[Path, OSError]]()
        self._run_blocking = run_blocking
        self.damage: DamagedDatabaseError | None = None  # once it is set, nothing more is committed
        self.damage_found = trio.Event()
        self.reserve = Reserve(home)
        was_killed = self.reserve.remove() or (home / f"{DATABASE}-wal").exists()  # a clean stop leaves neither
        require_no_known_damage(home)
        self._writer = open_database(home)
        self._reader = open_database(home)
        self.copies = Copies(home, NEWEST_FORMAT, was_killed=was_killed)
        self._open = _Batch()
        self._writing = _Batch()
        self._staged = Wakeup()
        self._hurried = Wakeup()
        self._room_made = Wakeup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        self._writer.close()
        self.reserve.remove()

    def run_directory(self, run_id: str) -> Path:
        return self.home / "runs" / run_id

    def artifact_path(self, run_id: str, name: str) -> Path:
        return self.run_directory(run_id) / "artifacts" / name

    def log_path(self, run_id: str) -> Path:
        return self.home.joinpath("runs", run_id, "events.jsonl")

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows of a query. They are committed ones only: see `staged` and `caught_up`."""
        try:
            with closing(self._reader.execute(sql, parameters)) as cursor:
                return cursor.fetchall()
        except sqlite3.DatabaseError as error:
            if is_corruption(error):
                raise self._see_corruption(error) from error
            raise

    def see_damage(self, damage: DamagedDatabaseError) -> None:
        """Stop committing, since what is staged from now on may rest on a read that failed."""
        self.damage = damage
        self._begin_failing(str(damage))
        self.damage_found.set()

    def staged(self, table: Table[T], key: str) -> T | None:
        """The newest value that was put under this key, if it is not yet committed."""
        value: T | None = self._open.values.get((table, key)) or self._writing.values.get((table, key))
        return value

    def put(self, table: Table[T], key: str, value: T | None) -> None:
        """Stage a value under its key, in the place of any earlier one. None deletes the row."""
        self._open.values[table, key] = value
        self._staged.notify()

    def append(self, run_id: str, offset: int, block: bytes) -> None:
        """Add to a run's file, which is `offset` bytes long with everything staged before."""
        _, blocks = self._open.appends.setdefault(run_id, (offset, []))
        blocks.append(block)
        self._grow(len(block))

    def is_appending(self, run_id: str) -> bool:
        return run_id in self._open.appends

    def put_file(self, path: Path, render: Callable[[], bytes], size: int = 0) -> None:
        """Stage the replacing of a whole file.

        `render` is called at the commit, and `size` counts towards `is_full`.
        """
        self._open.files[path] = render
        self._grow(size)

    def after_commit(self, callback: Callable[[], None], *, is_urgent: bool = True) -> None:
        """Call back once everything staged so far is on disk: at once, if it already is."""
        if batch := self._open or self._writing:
            batch.callbacks.append(callback)
            if is_urgent:
                self._hurry(batch)
        else:
            callback()

    async def caught_up(self) -> bool:
        """Wait until everything staged so far is on disk. False as soon as the disk refuses it."""
        if self.error:
            return False
        if not (batch := self._open or self._writing):
            await trio.lowlevel.checkpoint()
            return True
        self._hurry(batch)
        await batch.changed.until(lambda: batch.has_landed or self.error)
        return batch.has_landed

    async def committed(self) -> None:
        """Wait until everything staged so far is on disk. Raises UnavailableError if the disk refuses it."""
        if not await self.caught_up():
            raise self.damage or UnavailableError(f"{self.error} The change is held in memory until then.")

    @property
    def problem(self) -> str | None:
        """Why the host takes no new work: commits fail, or they live on the reserve."""
        if self.error or not self.reserve.is_drawn_on:
            return self.error
        return (
            f"The disk of {self.home} is full, so no new work starts; "
            f"free some space and brevi goes on by itself. {what_can_go(self.home)}"
        )

    @property
    def refuses_reports(self) -> bool:
        """Must workers keep their reports for now? The reserve's second half is for cancels and the like."""
        return bool(self.error) or self.reserve.is_half_spent

    def require_writable(self) -> None:
        if problem := self.problem:
            raise UnavailableError(problem)

    @property
    def is_full(self) -> bool:
        """Is so much staged that those who produce it should wait for `room`?"""
        return self._open.size > MAX_STAGED_BYTES and not self.error

    async def room(self) -> None:
        await self._room_made.until(lambda: not self.is_full)

    async def write_forever(self) -> None:
        """Commit one batch after another, and call each one's callbacks once it is on disk."""
        while True:
            if not self._open:
                await self._staged.until(lambda: self._open)
            if not self._open.is_urgent:
                with trio.move_on_after(LINGER_SECONDS):
                    await self._hurried.until(lambda: self._open.is_urgent)
            await trio.lowlevel.checkpoint()  # lets the dispatcher join the commit of the run it is woken for
            self.urgent_commits += self._open.is_urgent
            self._writing = self._open
            self._open = _Batch()
            self._room_made.notify()
            await self._write_until_it_lands(self._writing)
            written = self._writing
            self._writing = _Batch()
            if written.refusals:
                self._tell_refusals(written)
            for callback in written.callbacks:
                call_contained(callback)
            written.has_landed = True
            await trio.lowlevel.checkpoint()  # what the callbacks have for workers goes out ahead of any answer
            written.changed.notify()

    def _tell_refusals(self, batch: _Batch) -> None:
        """Hand back what could not be written. Lines that were staged since go back too, or they would leave a hole."""
        for run_id, (_, blocks) in batch.appends.items():
            if error := batch.refusals.pop(self.log_path(run_id), None):
                _, later = self._open.appends.pop(run_id, (0, []))
                self.on_refused_lines.tell(run_id, b"".join([*blocks, *later]), error)
        for path, error in batch.refusals.items():
            log.error("Cannot write %s (%s); everything else is stored.", path, error.strerror)
            self.on_refused_file.tell(path, error)

    def _grow(self, size: int) -> None:
        self._open.size += size
        self._staged.notify()
        if self.is_full:
            self._hurry(self._open)

    def _hurry(self, batch: _Batch) -> None:
        batch.is_urgent = True
        self._hurried.notify()

    def _begin_failing(self, error: str) -> None:
        """Say why commits fail, and let go of all who wait for one."""
        self.error = error
        self._writing.changed.notify()
        self._open.changed.notify()
        self._room_made.notify()

    def _see_corruption(self, error: sqlite3.DatabaseError) -> DamagedDatabaseError:
        damage = DamagedDatabaseError(self.home, f"is damaged ({error})")
        self.see_damage(damage)
        return damage

    async def _write_until_it_lands(self, batch: _Batch) -> None:
        """Write the batch, trying again for as long as the disk refuses. `error` says so meanwhile."""
        statements, files = _render(batch)
        while not self.damage:
            try:
                await self._run_blocking(lambda: self._write(batch, files, statements))
            except (OSError, sqlite3.DatabaseError) as error:
                await self._recover_from(error)
            else:
                if self.error and not self.damage:
                    log.info("Writing to %s works again.", self.home)
                    self.error = None
                return
        await trio.sleep_forever()

    async def _recover_from(self, error: OSError | sqlite3.DatabaseError) -> None:
        """Deal with a commit that failed, and return when it is worth trying again."""
        if isinstance(error, sqlite3.DatabaseError) and is_corruption(error):
            self._see_corruption(error)
        elif not isinstance(error, OSError | sqlite3.OperationalError):
            raise error
        elif not (is_disk_full(error) and self.reserve.draw()):
            if not self.error:
                advice = "check its disk and its owner. brevi goes on by itself once it can."
                if is_disk_full(error):
                    advice = f"free some space and brevi goes on by itself. {what_can_go(self.home)}"
                self._begin_failing(f"Cannot write to {self.home} ({error}); {advice}")
                log.error(self.error)
            await trio.sleep(RETRY_SECONDS)

    def _write(self, batch: _Batch, files: dict[Path, bytes], statements: Statements) -> None:
        """Write one batch, off the event loop. It is safe to repeat after a failure at any point."""
        new_entries: set[Path] = set()
        batch.refusals.clear()
        for path, content in files.items():
            with self._left_out_if_refused(batch, path):
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, content)
                new_entries.update(parent for parent in path.parent.parents if parent.is_relative_to(self.home))
        for run_id, (offset, blocks) in batch.appends.items():
            path = self.log_path(run_id)
            with self._left_out_if_refused(batch, path):
                event_log.write_at(path, offset, blocks)
                if offset == 0:
                    new_entries.update((path.parent, path.parent.parent))
        for directory in new_entries:
            with self._left_out_if_refused(batch, directory):
                sync_directory(directory)
        with self.copies.recording(statements), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            execute_all(self._writer, statements)

    @contextmanager
    def _left_out_if_refused(self, batch: _Batch, path: Path) -> Iterator[None]:
        """Go on after a fault of this one path, unless it is at the top of the home, where the host's own files are."""
        try:
            yield
        except OSError as error:
            if not is_fault_of_path(error) or self.home in (path, path.parent):
                raise
            batch.refusals[path] = error


def _render(batch: _Batch) -> tuple[Statements, dict[Path, bytes]]:
    """A batch's rows by statement, and its files. A value that cannot be serialised is left out, and costs no other."""
    statements: defaultdict[str, list[Row]] = defaultdict(list)
    for (table, key), value in batch.values.items():
        if value is None:
            statements[table.delete].append((key,))
            continue
        try:
            row = table.to_row(value)
        except Exception:
            log.exception("%r cannot be stored; everything else is.", key)
        else:
            statements[table.upsert].append(row)
    files = {}
    for path, render in batch.files.items():
        with contained(f"Storing {path}"):
            files[path] = render()
    return statements, files
