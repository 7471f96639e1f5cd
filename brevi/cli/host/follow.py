"""Reading a run's events from the host, and cancelling the run when its watcher is told to stop."""

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType
from typing import Any, Self

from brevi.cli.host.client import Host, HostLostError, route
from brevi.cli.output.progress import Progress
from brevi.protocol.documents import Json
from brevi.protocol.errors import UnavailableError

RUNS = "/api/runs"
FINISHED = ("completed", "failed", "cancelled")
PAGE = 1000
POLL_SECONDS = 1  # also how often the clock on the status row moves
RESTART_SECONDS = 15


class _Woken(BaseException):
    """A signal cut a request short, so that the cancel can go first."""


class EventReader:
    def __init__(self, host: Host, run_id: str, *, is_errand: bool = False) -> None:
        self.is_errand = is_errand
        self._host = host
        self.run_id = run_id
        self._read = 0

    def next_page(self, *, wait: int | None = None, stop: "StopSignals | None" = None) -> list[Json]:
        path = route(RUNS, self.run_id, "events", after=self._read, limit=PAGE, wait=wait)
        page: list[Json] = _get(self._host, path, stop)
        self._read += len(page)
        return page

    def so_far(self) -> Iterator[Json]:
        while page := self.next_page():
            yield from page


def follow(host: Host, reader: EventReader, progress: Progress, stop: "StopSignals | None" = None) -> Json:
    """Show events until the run has finished or waits for approval. With `stop`, a signal cancels the run."""
    temporary = host.temporary
    while True:
        try:
            if stop:
                stop.cancel_if_asked(host, reader.run_id, progress)
            if run := _advance(host, reader, progress, stop):
                return run
        except _Woken:
            continue
        except HostLostError as error:
            progress.flush()
            if temporary or not host.rejoin(RESTART_SECONDS):
                if reader.is_errand:
                    raise UnavailableError("The host stopped before the answer came; try again.") from error
                fix = f"`brevi retry -f {reader.run_id}`" if temporary else "`brevi serve`"
                raise UnavailableError(
                    f"The host stopped before the run ended; take it up again with {fix}."
                ) from error


def _get(host: Host, path: str, stop: "StopSignals | None") -> Any:
    with stop.waking() if stop else contextlib.nullcontext():
        return host.get(path)


def _advance(host: Host, reader: EventReader, progress: Progress, stop: "StopSignals | None") -> Json | None:
    page = reader.next_page(wait=POLL_SECONDS, stop=stop)
    for event in page:
        progress.show(event)
    # A final status may be an earlier attempt's, so only the run itself can say that it is over.
    if not page or page[-1].get("status") in (*FINISHED, "waiting"):
        run: Json = _get(host, route(RUNS, reader.run_id), stop)
        if run["status"] in FINISHED or "awaiting" in run:
            for event in reader.so_far():
                progress.show(event)
            progress.flush()
            return run
        if host.temporary and run.get("wait", {}).get("kind") == "host":
            # Staying connected would keep the temporary host alive, and so keep the real one from starting.
            progress.flush()
            raise UnavailableError("This run is waiting for a host; start `brevi serve`, then follow it again.")
        progress.show_delay(run)
    progress.tick()
    return None


class StopSignals:
    """The first Ctrl-C, SIGTERM or SIGHUP asks for a cancel. Another Ctrl-C or SIGTERM leaves at once.

    The first interrupts nothing but a read, so a run is never placed and then lost track of.
    """

    def __init__(self) -> None:
        self._asked = False
        self._sent = False
        self._impatient = False
        self._waking = False
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup means it
                self._restore.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    @property
    def was_asked(self) -> bool:
        return self._asked

    @contextlib.contextmanager
    def waking(self) -> Iterator[None]:
        self._waking = not self._sent
        try:
            if self._waking and self._asked:
                raise _Woken
            yield
        finally:
            self._waking = False

    def ask(self, prompt: str) -> str | None:
        """A line from the terminal, empty at its end. None if a signal came first."""
        try:
            with self.waking():
                return input(prompt).strip()
        except (EOFError, OSError):
            return ""
        except _Woken:
            return None

    def cancel_if_asked(self, host: Host, run_id: str, progress: Progress) -> None:
        if not self._asked or self._sent:
            return
        host.send("POST", route(RUNS, run_id, "cancel"))
        self._sent = True
        if self._impatient:
            raise KeyboardInterrupt
        progress.flush()
        progress.screen.paragraph("", "Cancelling; press Ctrl-C again to leave without waiting.", "warn")
        host.receive()

    def _note(self, number: int, _frame: FrameType | None) -> None:
        self._impatient |= self._asked and number != signal.SIGHUP  # a closing terminal sends several
        self._asked = True
        if self._impatient and self._sent:
            raise KeyboardInterrupt
        if self._waking:
            self._waking = False
            raise _Woken
