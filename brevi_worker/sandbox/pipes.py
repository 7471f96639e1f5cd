"""The descriptors that a sandboxed command reads from and writes to."""

import fcntl
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

import trio

from brevi_worker.concurrency import open_background
from brevi_worker.kernel import memory_file
from brevi_worker.sandbox.spec import Sink

CHUNK_BYTES = 64 * 2**10


class Tail:
    """A sink that keeps the end of what it is given."""

    def __init__(self, limit: int = CHUNK_BYTES) -> None:
        self.data = b""
        self._limit = limit

    async def write(self, chunk: bytes) -> None:
        self.data = (self.data + chunk)[-self._limit :]


def memory_descriptor(data: bytes, closing: ExitStack) -> int:
    return closing.enter_context(memory_file(data)).fileno()


class Stdio:
    """A command's three standard descriptors. With no `stderr` sink, both outputs share one pipe and keep their order.

    The write ends stay open here too. What ends the reading is the command's exit, never the end of
    a pipe, which a process left in the background could put off for ever.
    """

    def __init__(self, stdin: bytes | int, stdout: Sink | None, stderr: Sink | None, closing: ExitStack) -> None:
        self._closing = closing
        self._pumps: list[_Pump] = []
        source = stdin if isinstance(stdin, int) else memory_descriptor(stdin, closing)
        output = self._open_pipe(stdout or _discard)
        self.descriptors = (source, output, self._open_pipe(stderr) if stderr else output)

    async def pump_until(self, exited: Callable[[], Awaitable[int]]) -> int:
        """Feed the sinks until `exited` returns the exit code, and then with what is left in the pipes."""
        async with open_background() as nursery:
            for pump in self._pumps:
                nursery.start_soon(pump.run)
            exit_code = await exited()
            for pump in self._pumps:
                await pump.finish()
        return exit_code

    def _open_pipe(self, sink: Sink) -> int:
        read_end, write_end = os.pipe()
        self._closing.callback(os.close, read_end)
        self._closing.callback(os.close, write_end)
        self._pumps.append(_Pump(read_end, sink))
        return write_end


class _Pump:
    """Feeds one pipe to a sink. It stops only between chunks, so that no sink is interrupted in the middle of one."""

    def __init__(self, pipe: int, sink: Sink) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._sink = sink
        self._waiting = trio.CancelScope()
        self._finishing = False
        self._finished = trio.Event()

    async def run(self) -> None:
        while not self._finishing:
            with trio.CancelScope() as self._waiting:
                await trio.lowlevel.wait_readable(self._pipe)
            await self._move(CHUNK_BYTES)
        await self._move(fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ))
        self._finished.set()

    async def finish(self) -> None:
        self._finishing = True
        self._waiting.cancel()
        await self._finished.wait()

    async def _move(self, most: int) -> None:
        try:
            chunk = os.read(self._pipe, most)
        except BlockingIOError:
            return
        await self._sink(chunk)


async def _discard(chunk: bytes) -> None:
    pass
