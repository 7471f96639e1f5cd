"""Short programs that the worker runs outside the sandbox: git, and the tools that copy and delete."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import trio

from brevi_worker.kernel import memory_file, open_pidfd

STOP_GRACE_SECONDS = 2
MAX_STDERR_BYTES = 16 * 2**10

Argument = str | Path


@dataclass(frozen=True)
class ProgramResult:
    """How a program ended, and what it printed."""

    code: int
    stdout: bytes
    stderr: str  # its end only

    @property
    def text(self) -> str:
        """The output as ids, refs or paths, decoded so that it survives being passed to another program."""
        return os.fsdecode(self.stdout).strip()


async def run_program(
    argv: Sequence[Argument],
    *,
    env: Mapping[str, str] | None = None,
    stdin: bytes | BinaryIO = b"",
    cwd: Argument = "/",
    stdout: BinaryIO | None = None,
) -> ProgramResult:
    """Run to the end. A cancel, or the worker's death, ends it and its children.

    A run launches dozens of these, so there are no threads and no pumps: the streams are files in memory.
    Output that may be large should go to a file on disk, `stdout`, and is then not returned.
    """
    await trio.lowlevel.checkpoint_if_cancelled()
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(memory_file(stdin)) if isinstance(stdin, bytes) else stdin
        output = stack.enter_context(memory_file())
        stderr = stack.enter_context(memory_file())
        process = _launch(stack, argv, env, cwd, (source, stdout or output, stderr))
        code = await _wait(process)
        output.seek(0)
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - MAX_STDERR_BYTES))
        return ProgramResult(code, output.read(), stderr.read().decode(errors="replace"))


def _launch(
    stack: contextlib.ExitStack,
    argv: Sequence[Argument],
    env: Mapping[str, str] | None,
    cwd: Argument,
    streams: tuple[BinaryIO, BinaryIO, BinaryIO],
) -> subprocess.Popen[bytes]:
    lifeline, held_end = os.pipe()
    stack.callback(os.close, held_end)
    try:
        process = subprocess.Popen(
            argv,
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", **(env or {})},
            cwd=cwd,
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            pass_fds=[lifeline],
            start_new_session=True,
        )
        # When our end of the pipe closes, even by kill -9, the kernel signals the program's whole group.
        # That needs its pid, so a kill just before these lines leaves the program to finish by itself.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -process.pid)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGTERM)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    finally:
        os.close(lifeline)
    return process


async def _wait(process: subprocess.Popen[bytes]) -> int:
    exited = open_pidfd(process.pid)
    try:
        await trio.lowlevel.wait_readable(exited)
    except BaseException:
        # SIGTERM comes first because git then removes its lock files, which may be in a person's repository.
        for request in (signal.SIGTERM, signal.SIGKILL):
            os.killpg(process.pid, request)
            with trio.move_on_after(STOP_GRACE_SECONDS, shield=True):
                await trio.lowlevel.wait_readable(exited)
        raise
    finally:
        os.close(exited)
        process.poll()
    return process.wait()
