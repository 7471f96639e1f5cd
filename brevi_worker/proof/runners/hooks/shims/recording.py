"""Runs the real program behind a shim, and keeps a report of it wherever the check sends its output.

The shims run on the worker's own Python, which every sandbox has.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

STDOUT = 1
STDERR = 2

_FORWARDED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_POLL_SECONDS = 0.1
_PIPE_BYTES = 2**20  # the most that a pipe holds


class Recording:
    """One run of the program. Its report is a file of lines, the last of which gives the exit code."""

    def __init__(self, command: list[str], *, merges_streams: bool = False, env: dict[str, str] | None = None) -> None:
        folder = Path(os.environ["BREVI_SHIM_REPORTS"], command[0])
        folder.mkdir(exist_ok=True)
        self._report = (folder / f"{time.time_ns()}-{os.getpid()}").open("wb")
        self._process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merges_streams else subprocess.PIPE,
            env=_original_environment() | (env or {}),
            close_fds=False,  # make hands down its job server as open descriptors
        )
        for number in _FORWARDED_SIGNALS:
            signal.signal(number, lambda received, _: self._process.send_signal(received))

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line that the program prints, with its stream. A daemon that it leaves behind is not waited for."""
        pipes = {STDOUT: self._process.stdout, STDERR: self._process.stderr}
        streams = {pipe.fileno(): stream for stream, pipe in pipes.items() if pipe}
        unfinished = {stream: bytearray() for stream in pipes}
        has_exited = False
        while streams and not has_exited:
            has_exited = self._process.poll() is not None
            ready, _, _ = select.select(list(streams), [], [], 0 if has_exited else _POLL_SECONDS)
            for descriptor in ready:
                stream = streams[descriptor]
                chunk = os.read(descriptor, _PIPE_BYTES)
                if not chunk:
                    del streams[descriptor]
                *ended, rest = chunk.split(b"\n")
                for line in ended:
                    yield stream, bytes(unfinished[stream]) + line + b"\n"
                    unfinished[stream].clear()
                unfinished[stream] += rest
            self._report.flush()  # the check may be killed at its time limit
        for stream, last in unfinished.items():
            if last:
                yield stream, bytes(last) + b"\n"

    def keep(self, line: bytes) -> None:
        self._report.write(line)

    def wait(self) -> int:
        """The exit code, as a shell would give it."""
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def exit(self) -> NoReturn:
        code = self.wait()
        self.keep(b"brevi: exit code %d\n" % code)
        self._report.close()
        sys.exit(code)


def show(stream: int, text: bytes) -> None:
    """Prints for whoever runs the check. A reader that has left, such as `head`, does not end the run."""
    with contextlib.suppress(OSError):
        while text:
            select.select([], [stream], [])  # another program may have made the stream non-blocking
            with contextlib.suppress(BlockingIOError):
                text = text[os.write(stream, text) :]


def run_unchanged(command: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, _original_environment())


def _original_environment() -> dict[str, str]:
    """In the C locale Python adds LC_CTYPE to its own environment, which the tests must not get."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)
