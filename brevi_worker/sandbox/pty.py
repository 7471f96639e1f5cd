"""A program on a pseudo-terminal in a sandbox, joined to a terminal on the host."""

import codecs
import math
import os
import signal
import termios
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import trio

from brevi_worker.concurrency import open_background
from brevi_worker.redactor import MIN_SECRET_LENGTH, Redactor
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.sandbox.commands import Sandbox

HUNG_UP = 128 + signal.SIGHUP
HANG_UP_SECONDS = 2
DRAIN_SECONDS = 1
CHUNK_BYTES = 32 * 2**10
# How long output that looks like the start of a secret waits for the rest: a key's echo, or something longer.
ECHO_SECONDS = 0.02
SUSPECT_SECONDS = 2

_ENV = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


async def run_on_pty(
    sandbox: Sandbox, argv: Sequence[str], env: Mapping[str, str], terminal: RemoteTerminal, redactor: Redactor
) -> int:
    """Run a program until it ends or the terminal is closed, and return its exit code."""
    ours, theirs = os.openpty()
    exit_code = HUNG_UP
    shown = trio.Event()
    with ExitStack() as program_end:
        program_end.callback(os.close, theirs)
        async with trio.lowlevel.FdStream(ours) as stream, open_background() as nursery:
            termios.tcsetwinsize(ours, terminal.size)
            nursery.start_soon(_follow_size, ours, terminal)
            nursery.start_soon(_pass_input, stream, terminal)
            nursery.start_soon(_pass_output, stream, terminal, redactor, shown)
            with trio.CancelScope() as running:
                nursery.start_soon(_hang_up_when_closed, sandbox, terminal, running)
                exit_code = await sandbox.run_in_terminal(argv, theirs, {**_ENV, **env})
            program_end.close()
            with trio.move_on_after(DRAIN_SECONDS):  # something left in the background may hold it open
                await shown.wait()
    return exit_code


async def _follow_size(pty: int, terminal: RemoteTerminal) -> None:
    while True:
        await terminal.changed.until(lambda: terminal.size != termios.tcgetwinsize(pty))
        termios.tcsetwinsize(pty, terminal.size)


async def _pass_input(stream: trio.lowlevel.FdStream, terminal: RemoteTerminal) -> None:
    try:
        while True:
            await stream.send_all(await terminal.read_typed())
    except trio.BrokenResourceError:  # the program has ended
        return


async def _pass_output(
    stream: trio.lowlevel.FdStream, terminal: RemoteTerminal, redactor: Redactor, shown: trio.Event
) -> None:
    """Show the program's output, masked.

    Nothing is read while the host is behind, so the program waits as it would for a slow terminal.
    """
    masking = redactor.stream()
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    chunk: bytes | None = None
    while chunk != b"":
        chunk = await _read(stream, _patience(masking.held_length))
        await terminal.show(decoder.decode(masking.feed_promptly(chunk) if chunk else masking.flush()))
    shown.set()


def _patience(held_length: int) -> float:
    """How many seconds output that may be the start of a secret waits for the rest."""
    if not held_length:
        return math.inf
    return ECHO_SECONDS if held_length < MIN_SECRET_LENGTH else SUSPECT_SECONDS


async def _read(stream: trio.lowlevel.FdStream, seconds: float) -> bytes | None:
    """None if nothing came in time, and empty at the end."""
    with trio.move_on_after(seconds):
        try:
            return await stream.receive_some(CHUNK_BYTES)
        except trio.BrokenResourceError:  # how a pseudo-terminal says that its other end is closed
            return b""
    return None


async def _hang_up_when_closed(sandbox: Sandbox, terminal: RemoteTerminal, running: trio.CancelScope) -> None:
    """Send SIGHUP once the terminal is closed. An agent saves its conversation on that signal."""
    await terminal.changed.until(lambda: terminal.is_closed)
    running.deadline = trio.current_time() + HANG_UP_SECONDS
    await sandbox.send_signal(signal.SIGHUP)
