"""One bwrap process, and the promise that nothing in it outlives its block."""

import json
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import trio

from brevi_worker.kernel import open_pidfd, signal_pidfd
from brevi_worker.sandbox.layout import OWN_FILES
from brevi_worker.sandbox.pipes import memory_descriptor
from brevi_worker.sandbox.spec import SandboxError

CLEAN_UP_SECONDS = 10


class Bwrap:
    """A running bwrap, and the sandbox's process 1 within it."""

    def __init__(self, process: subprocess.Popen[bytes], status_pipe: int, closing: ExitStack) -> None:
        self.init_pid: int | None = None  # the sandbox's process 1, by its number outside
        self._process = process
        self._closing = closing
        self._status_pipe = status_pipe
        self._status = b""
        self._pidfd = self._open_pidfd(process.pid)
        self._init_pidfd: int | None = None

    @property
    def command_ran(self) -> bool:
        """After `wait`: false when the exit code is that of bwrap failing to build the sandbox or start the command."""
        return b'"exit-code"' in self._status

    async def wait(self) -> int:
        await trio.lowlevel.wait_readable(self._pidfd)
        with suppress(BlockingIOError):
            self._status += os.read(self._status_pipe, 4096)
        exit_code = self._process.wait()
        return exit_code if exit_code >= 0 else 128 - exit_code

    async def find_init(self) -> None:
        """Wait until bwrap names the sandbox's process 1, or ends without one."""
        while b"\n" not in self._status:
            await trio.lowlevel.wait_readable(self._status_pipe)
            chunk = os.read(self._status_pipe, 4096)
            if not chunk:
                return
            self._status += chunk
        self.init_pid = int(json.loads(self._status.partition(b"\n")[0])["child-pid"])
        with suppress(ProcessLookupError):
            self._init_pidfd = self._open_pidfd(self.init_pid)

    async def kill(self) -> None:
        """Kill process 1 and wait for it.

        The kernel reports its death only after every other process in the sandbox is gone.
        """
        if self._init_pidfd is None:
            self._process.kill()
        else:
            with suppress(ProcessLookupError):
                signal_pidfd(self._init_pidfd, signal.SIGKILL)
            await trio.lowlevel.wait_readable(self._init_pidfd)
        await self.wait()

    def _open_pidfd(self, pid: int) -> int:
        pidfd = open_pidfd(pid)
        self._closing.callback(os.close, pidfd)
        return pidfd


@asynccontextmanager
async def open_bwrap(
    program: str, arguments: Sequence[str], argv: Sequence[str], stdio: Sequence[int], inherit: Sequence[int] = ()
) -> AsyncIterator[Bwrap]:
    """Run `argv` under bwrap for the length of the block."""
    await trio.lowlevel.checkpoint()
    with ExitStack() as closing:
        bwrap = _spawn(program, arguments, argv, stdio, inherit, closing)
        try:
            # Shielded: bwrap killed this early would leave its child behind, not yet tied to it.
            with trio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                await bwrap.find_init()
            yield bwrap
        finally:
            with trio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                await bwrap.kill()


def _spawn(
    program: str,
    arguments: Sequence[str],
    argv: Sequence[str],
    stdio: Sequence[int],
    inherit: Sequence[int],
    closing: ExitStack,
) -> Bwrap:
    """Start bwrap. Trio's open_process would fork from a passing thread, whose end would set off --die-with-parent."""
    status_pipe, status_write_end = os.pipe()
    closing.callback(os.close, status_pipe)
    os.set_blocking(status_pipe, False)
    with ExitStack() as handed_over:
        handed_over.callback(os.close, status_write_end)
        files = {memory_descriptor(text.encode(), handed_over): path for path, text in OWN_FILES.items()}
        options = [*arguments, *(word for file, path in files.items() for word in ("--file", str(file), path))]
        options += ["--remount-ro", "/", "--json-status-fd", str(status_write_end)]
        if any("\0" in word for word in (*options, *argv)):
            raise SandboxError("A command, path or variable holds a NUL character; remove it.")
        # Options go through a file and the environment is empty, since both are readable under /proc.
        options_file = memory_descriptor(b"".join(os.fsencode(option) + b"\0" for option in options), handed_over)
        try:
            process = subprocess.Popen(
                [program, "--args", str(options_file), "--", *argv],
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                pass_fds=[options_file, status_write_end, *files, *inherit],
                env={},
                cwd="/",
                start_new_session=True,  # Ctrl-C in the worker's terminal is the worker's to handle
            )
        except OSError as error:
            raise SandboxError(f"Cannot start {program} ({error.strerror}); run `brevi doctor`.") from error
    return Bwrap(process, status_pipe, closing)
