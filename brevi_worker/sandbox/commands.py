"""Runs commands in a sandbox that is already open, by asking its process 1 (see init.py)."""

import itertools
import marshal
import os
import signal
import socket
from array import array
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import trio

from brevi_worker.sandbox.pipes import Stdio, memory_descriptor
from brevi_worker.sandbox.spec import SandboxError, Sink


class Sandbox:
    """An open sandbox. Its commands share files, /tmp, the network and the services."""

    def __init__(self, control: trio.socket.SocketType, env: Mapping[str, str]) -> None:
        self._control = control
        self.env = env
        self._ids = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[int]] = {}
        self._commands: set[int] = set()
        self._stopped = False

    async def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | int = b"",
        stdout: Sink | None = None,
        stderr: Sink | None = None,
        env: Mapping[str, str] | None = None,
    ) -> int:
        """Run a command to its end and return its exit code: 127 if it cannot start, 128 + N after signal N.

        `stdin` is the whole input, or a descriptor. With no `stderr` sink, that output goes to `stdout` too.
        When the command ends or this call is cancelled, its process group is killed.
        """
        with ExitStack() as closing:
            stdio = Stdio(stdin, stdout, stderr, closing)
            async with self._running(argv, env or {}, stdio.descriptors) as exits:
                return await stdio.pump_until(lambda: _exit_code(exits))

    async def run_in_terminal(self, argv: Sequence[str], terminal: int, env: Mapping[str, str]) -> int:
        """Like `run`, on the program's end of a pseudo-terminal."""
        async with self._running(argv, env, [terminal] * 3) as exits:
            return await _exit_code(exits)

    async def send_signal(self, number: signal.Signals) -> None:
        """Signal the process group of each running command but the services."""
        for command in [*self._commands]:
            await self._signal(command, number)

    async def run_service(self, argv: Sequence[str], output: Sink, exited: trio.MemorySendChannel[int]) -> None:
        """Like `run`, but what the command leaves in the background lives on and is heard until this is cancelled."""

        async def report_exit() -> int:
            exited.send_nowait(await _exit_code(exits))
            await trio.sleep_forever()

        with ExitStack() as closing:
            stdio = Stdio(b"", output, None, closing)
            exits = await self._start(next(self._ids), argv, {}, stdio.descriptors)
            await stdio.pump_until(report_exit)

    async def receive_exits(self) -> None:
        """The task that listens to process 1 for as long as the sandbox is open."""
        with suppress(OSError, ValueError):
            while message := await self._control.recv(64):
                command, exit_code = map(int, message.split())
                if waiting := self._waiting.pop(command, None):
                    waiting.send_nowait(exit_code)
        self._stopped = True
        for waiting in self._waiting.values():
            waiting.close()

    @asynccontextmanager
    async def _running(
        self, argv: Sequence[str], env: Mapping[str, str], stdio: Sequence[int]
    ) -> AsyncIterator[trio.MemoryReceiveChannel[int]]:
        command = next(self._ids)
        self._commands.add(command)
        try:
            yield await self._start(command, argv, env, stdio)
        finally:
            self._commands.remove(command)
            self._waiting.pop(command, None)
            with trio.move_on_after(1, shield=True):
                await self._signal(command, signal.SIGKILL)

    async def _signal(self, command: int, number: signal.Signals) -> None:
        with suppress(OSError):
            await self._control.send(marshal.dumps((command, int(number))))

    async def _start(
        self, command: int, argv: Sequence[str], env: Mapping[str, str], stdio: Sequence[int]
    ) -> trio.MemoryReceiveChannel[int]:
        if self._stopped:
            raise _stopped_error()
        self._waiting[command], exits = trio.open_memory_channel[int](1)
        variables = {os.fsencode(name): os.fsencode(value) for name, value in {**self.env, **env}.items()}
        with ExitStack() as closing:
            request = memory_descriptor(marshal.dumps(([os.fsencode(word) for word in argv], variables)), closing)
            attached = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", [*stdio, request]))
            try:
                await self._control.sendmsg([marshal.dumps((command, 0))], [attached])
            except OSError as error:
                raise _stopped_error() from error
        return exits


async def _exit_code(exits: trio.MemoryReceiveChannel[int]) -> int:
    try:
        return await exits.receive()
    except trio.EndOfChannel:
        raise _stopped_error() from None


def _stopped_error() -> SandboxError:
    return SandboxError("The sandbox was killed from outside; check whether the machine ran out of memory.")
