"""Starts a recipe's `start` commands, each once the one before it is ready."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.pipes import Tail
from brevi_worker.sandbox.spec import ServiceError, shell

POLL_SECONDS = 0.02
IDLE_SECONDS = 3
READY_SECONDS = 60

_TCP_LISTENING = b"0A"
_UNIX_LISTENING = b"00010000"


@dataclass(frozen=True)
class _Census:
    """A sandbox's listening sockets and processes at one moment."""

    listeners: frozenset[bytes]
    cpu_ticks: dict[str, int]  # by process


async def start_service(
    command: str, sandbox: Sandbox, init_pid: int, nursery: trio.Nursery, log: RunLog | None
) -> None:
    """Return once the service listens on a socket, has ended leaving nothing behind, or has settled down."""
    proc = Path(f"/proc/{init_pid}/root/proc")
    before = _take_census(proc)
    latest = before
    tail = Tail()
    exited, exits = trio.open_memory_channel[int](1)
    nursery.start_soon(_serve, command, sandbox, tail, exited, log)
    exit_code = None
    with trio.move_on_after(READY_SECONDS), trio.move_on_after(IDLE_SECONDS) as idle:
        while True:
            with trio.move_on_after(POLL_SECONDS):
                exit_code = await exits.receive()
            if exit_code:
                await trio.sleep(POLL_SECONDS)  # for its last words
                raise ServiceError(
                    _failure(command, exit_code, log.redactor.redact_bytes(tail.data) if log else tail.data)
                )
            previous = latest
            latest = _take_census(proc)
            left_nothing = exit_code == 0 and latest.cpu_ticks.keys() <= before.cpu_ticks.keys()
            if left_nothing or latest.listeners - before.listeners:
                return
            if latest != previous:
                idle.relative_deadline = IDLE_SECONDS
    if log:
        log.system(f"`{command}` is not listening on any port; going on.")


async def _serve(
    command: str, sandbox: Sandbox, tail: Tail, exited: trio.MemorySendChannel[int], log: RunLog | None
) -> None:
    if log is None:
        await sandbox.run_service(shell(command), tail.write, exited)
        return
    log.system(f"Starting `{command}`")
    with log.output("stderr") as output:

        async def write(chunk: bytes) -> None:
            await tail.write(chunk)
            await output.write(chunk)

        await sandbox.run_service(shell(command), write, exited)


def _failure(command: str, exit_code: int, output: bytes) -> str:
    last_line = output.decode(errors="replace").strip().rpartition("\n")[2][-300:]
    said = f" ({last_line})" if last_line else ""
    return f"The service `{command}` exited with code {exit_code}{said}; correct `start` in brevi.toml."


def _take_census(proc: Path) -> _Census:
    listeners = {row[9] for table in ("tcp", "tcp6") for row in _rows(proc, table) if row[3:4] == [_TCP_LISTENING]}
    listeners |= {row[6] for row in _rows(proc, "unix") if len(row) > 6 and row[3] == _UNIX_LISTENING}
    cpu_ticks = {}
    with suppress(OSError):
        for process in proc.glob("[0-9]*"):
            with suppress(OSError):  # it has just ended
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                cpu_ticks[process.name] = sum(map(int, fields[11:13]))
    return _Census(frozenset(listeners), cpu_ticks)


def _rows(proc: Path, table: str) -> list[list[bytes]]:
    try:
        return [line.split() for line in (proc / "1/net" / table).read_bytes().splitlines()]
    except OSError:  # no IPv6 on this machine, or the sandbox is gone
        return []
