"""brevi attach: this terminal, joined to a session in a run's sandbox."""

import codecs
import contextlib
import json
import math
import os
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator, Iterator

import click
import trio
from trio_websocket import ConnectionClosed, HandshakeError, WebSocketConnection, open_websocket

from brevi.cli.host.client import Host, route
from brevi.cli.host.locate import Address
from brevi.cli.host.runs import find_run, post_lending
from brevi.cli.output.screen import Screen
from brevi.cli.output.words import command_name
from brevi.protocol.documents import Json
from brevi.protocol.errors import BreviError, InvalidError
from brevi.system.wakeup import Wakeup

DETACH_KEYS = (b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~")  # Ctrl-], in each key encoding that an agent may turn on
CTRL_C = b"\x03"
MAX_MESSAGE_BYTES = 8 * 2**20
MAX_BEHIND_BYTES = 2**20
SCREENFUL_BYTES = 2**15
WRITE_BYTES = 2**12  # keys are read between writes
HURRY_SECONDS = 1  # for output that was already on its way when Ctrl-C was pressed
HOST_LOST = "The host stopped answering or took your rights away, which ended the terminal; attach again."
ENTER_ALTERNATE = b"\x1b[?1049h"
LEAVE_ALTERNATE = b"\x1b[?1049l"
# What a full-screen program turns on: colours, a hidden cursor, paste, focus and mouse reports, and key encodings.
RESET_MODES = b"\x1b[0m\x1b[?25h\x1b[?1;1000;1002;1003;1004;1006;2004;2026;2031l\x1b[<u\x1b[>4m"


@click.command()
@click.argument("name", metavar="RUN")
def attach(name: str) -> None:
    """Take over a finished run's conversation, in its sandbox. A run of `--exec` opens a shell.

    Every key goes to the sandbox, Ctrl-C included; Ctrl-] leaves. Exits with the session's own code.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InvalidError("`brevi attach` needs a terminal; run it without a pipe or a redirection.")
    screen = Screen(optional=True)
    with Host() as host:
        resumed = post_lending(host, find_run(host, name)["id"], "resume")
        run = resumed["run"]
        address = host.address
        ticket = run["ticket"]["identifier"]
        screen.line((f"Attaching to {ticket} on {resumed['attach']['workerName']}; Ctrl-] leaves.", "dim"))
        relay = _TerminalRelay()
        with relay.raw_terminal():
            trio.run(relay.hold, address, run["id"])
    if relay.ending["type"] == "error":
        raise BreviError(relay.ending["message"])
    delivery = (
        f" `brevi followup {command_name(run)}` delivers what you changed."
        if run.get("prState") not in ("merged", "closed")
        else ""
    )
    screen.line((f"Left {ticket}.{delivery}", "dim"))
    sys.exit(relay.ending["code"] if 0 <= relay.ending["code"] < 256 else 1)


class _Display:
    """The sandbox's output on its way to the terminal.

    A terminal that cannot keep up skips ahead, since a flood that was left in the sockets would take minutes to play
    out.
    """

    def __init__(self) -> None:
        self._behind = bytearray()
        self._changed = Wakeup()
        self._hurry_until = -math.inf
        self._last_written = b""
        self._is_on_alternate_screen = False

    def add(self, data: bytes) -> None:
        self._behind += data
        del self._behind[: -SCREENFUL_BYTES if trio.current_time() < self._hurry_until else -MAX_BEHIND_BYTES]
        self._changed.notify()

    def hurry(self) -> None:
        """Skip to the last screenful, and keep doing so for a moment, so that Ctrl-C shows its effect at once."""
        if len(self._behind) > SCREENFUL_BYTES:
            self._hurry_until = trio.current_time() + HURRY_SECONDS
            del self._behind[:-SCREENFUL_BYTES]

    async def write_forever(self) -> None:
        while True:
            await self._changed.until(lambda: self._behind)
            await trio.lowlevel.wait_writable(sys.stdout)
            piece = bytes(self._behind[:WRITE_BYTES])
            del self._behind[:WRITE_BYTES]
            _write(piece)
            self._last_written = self._last_written[-len(ENTER_ALTERNATE) :] + piece  # a sequence may span two writes
            entered = self._last_written.rfind(ENTER_ALTERNATE)
            left = self._last_written.rfind(LEAVE_ALTERNATE)
            if entered != left:
                self._is_on_alternate_screen = entered > left
            self._changed.notify()

    async def catch_up(self) -> None:
        await self._changed.until(lambda: not self._behind)

    def reset(self) -> None:
        """Turn off the modes that a full-screen program may have left on."""
        _write(LEAVE_ALTERNATE * self._is_on_alternate_screen + RESET_MODES + b"\n")


class _TerminalRelay:
    """One attached session: keys and resizes go to the host, and output comes back. `ending` says how it ended."""

    def __init__(self) -> None:
        self.ending: Json = {"type": "error", "message": HOST_LOST}
        self._display = _Display()
        self._scope = trio.CancelScope()

    @contextlib.contextmanager
    def raw_terminal(self) -> Iterator[None]:
        """Pass every key through while the block runs, and restore the terminal afterwards."""
        saved = termios.tcgetattr(sys.stdin)
        try:
            tty.setraw(sys.stdin)
            yield
        finally:
            with contextlib.suppress(OSError, termios.error):  # the terminal has hung up
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)
                self._display.reset()

    async def hold(self, address: Address, run_id: str) -> None:
        """Relay until the session ends, the person detaches, a signal comes or the host is lost."""
        stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
        path = route("/ws/runs", run_id, "attach", **_size())
        headers = [(b"Authorization", f"Bearer {address.token}".encode())]
        with trio.open_signal_receiver(signal.SIGWINCH, *stops) as signals, self._scope:
            try:
                async with (
                    open_websocket(
                        address.name,
                        address.port,
                        path,
                        use_ssl=address.is_tls,
                        extra_headers=headers,
                        max_message_size=MAX_MESSAGE_BYTES,
                    ) as socket,
                    trio.open_nursery() as nursery,
                ):
                    nursery.start_soon(self._display.write_forever)
                    nursery.start_soon(self._send_keys, socket)
                    nursery.start_soon(self._take_signals, socket, signals)
                    await _send(
                        socket, {"type": "resize", **_size()}
                    )  # this viewer may be joining another viewer's session
                    await self._show_output(socket)
            except* (ConnectionClosed, HandshakeError, OSError):
                pass

    async def _show_output(self, socket: WebSocketConnection) -> None:
        while (message := json.loads(await socket.get_message()))["type"] == "data":
            self._display.add(message["data"].encode(errors="replace"))
        await self._display.catch_up()
        self._leave(message)

    async def _send_keys(self, socket: WebSocketConnection) -> None:
        decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        while True:
            await trio.lowlevel.wait_readable(sys.stdin)
            keys = os.read(sys.stdin.fileno(), 2**16)
            if not keys or any(form in keys for form in DETACH_KEYS):
                return self._leave({"type": "exit", "code": 0})
            if CTRL_C in keys:
                self._display.hurry()
            await _send(socket, {"type": "input", "data": decode(keys)})

    async def _take_signals(self, socket: WebSocketConnection, signals: AsyncIterator[int]) -> None:
        async for number in signals:
            if number != signal.SIGWINCH:
                self._leave({"type": "exit", "code": 128 + number})
            else:
                await _send(socket, {"type": "resize", **_size()})

    def _leave(self, ending: Json) -> None:
        self.ending = ending
        self._scope.cancel()


def _size() -> dict[str, int]:
    columns, lines = os.get_terminal_size()
    return {"cols": min(columns, 1000) or 80, "rows": min(lines, 1000) or 24}


async def _send(socket: WebSocketConnection, message: Json) -> None:
    with contextlib.suppress(ConnectionClosed):  # the reader has yet to see why it closed
        await socket.send_message(json.dumps(message))


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
