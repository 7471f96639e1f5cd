"""Turning Ctrl-C into a cancel of the run that a command is following."""

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType
from typing import Self

from brevi.cli.host.client import Host, route
from brevi.cli.host.runs import RUNS
from brevi.cli.output.progress import ProgressView


class RequestInterrupted(BaseException):
    """A signal cut a read short, so that the cancel can go first."""


class StopSignals:
    """The signal handlers of a command that follows a run.

    The first Ctrl-C, SIGTERM or SIGHUP asks for a cancel, and another Ctrl-C or SIGTERM leaves at once. The first
    interrupts nothing but a read, so a run is never placed and then lost track of.
    """

    def __init__(self) -> None:
        self._asked = False
        self._sent = False
        self._impatient = False
        self._waking = False
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if (
                number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
            ):  # nohup asks for SIGHUP to be ignored
                self._restore.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    @property
    def was_asked(self) -> bool:
        return self._asked

    @contextlib.contextmanager
    def waking(self) -> Iterator[None]:
        """Let a signal cut the block short with RequestInterrupted, until the cancel has been sent."""
        self._waking = not self._sent
        try:
            if self._waking and self._asked:
                raise RequestInterrupted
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
        except RequestInterrupted:
            return None

    def cancel_if_asked(self, host: Host, run_id: str, progress: ProgressView) -> None:
        """Cancel the run, once, if a signal has come."""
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
            raise RequestInterrupted
