"""Keeps one sandbox within its memory and its number of processes."""

import os
import re
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from brevi_worker.kernel import signal_pidfd
from brevi_worker.sandbox.spec import SandboxError

MAX_TASKS = 4096
POLL_SECONDS = 0.5

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem):\s*(\d+) kB", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem):\s*(\d+) kB", re.MULTILINE)


def kernel_limits_tasks() -> bool:
    """Whether RLIMIT_NPROC applies. The kernel excuses root from it."""
    return os.geteuid() != 0


def limit_tasks(init_pid: int) -> None:
    """Limit the sandbox's processes. Call it before process 1 starts anything, as its children inherit the limit."""
    _, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    most = MAX_TASKS if hard == resource.RLIM_INFINITY else min(hard, MAX_TASKS)
    resource.prlimit(init_pid, resource.RLIMIT_NPROC, (most, most))


async def watch_limits(init_pid: int, memory_mib: int | None, tell: Callable[[str], object]) -> None:
    """Measure the sandbox twice a second, and kill its largest process when it is over its memory.

    This needs no cgroup, so it works for every user on every machine. A short peak can pass unseen.
    """
    root = Path(f"/proc/{init_pid}/root")
    while memory_mib or not kernel_limits_tasks():
        await trio.sleep(POLL_SECONDS)
        with suppress(OSError):  # the sandbox, or one of its processes, has just ended
            processes = [path for path in (root / "proc").iterdir() if path.name.isdigit() and path.name != "1"]
            if len(processes) > MAX_TASKS:
                raise SandboxError(f"The sandbox started over {MAX_TASKS} processes; see the run's log for what did.")
            if not memory_mib:
                continue
            if largest := await trio.to_thread.run_sync(_largest_if_over, root, processes, memory_mib):
                tell(f"Killed {_kill(largest)}: the sandbox was over its {memory_mib} MiB of sandbox.memoryMib.")


def _largest_if_over(root: Path, processes: list[Path], memory_mib: int) -> Path | None:
    tmp = os.statvfs(root / "tmp")
    room_kib = memory_mib * 1024 - (tmp.f_blocks - tmp.f_bfree) * tmp.f_frsize // 1024
    sizes = {process: _kib(process / "status", _RESIDENT) for process in processes}
    if sum(sizes.values()) <= room_kib:
        return None
    # The quick figure counts a page once for each process that shares it.
    shares = sum(_kib(process / "smaps_rollup", _PROPORTIONAL) or size for process, size in sizes.items())
    return max(sizes, key=sizes.__getitem__, default=None) if shares > room_kib else None


def _kib(file: Path, figures: re.Pattern[bytes]) -> int:
    try:
        return sum(map(int, figures.findall(file.read_bytes())))
    except OSError:
        return 0


def _kill(process: Path) -> str:
    """Kill a process and return its name. Its folder serves as its pidfd, so its number outside is not needed."""
    name = (process / "comm").read_bytes().decode(errors="replace").strip()
    descriptor = os.open(process, os.O_RDONLY | os.O_DIRECTORY)
    try:
        signal_pidfd(descriptor, signal.SIGKILL)
    finally:
        os.close(descriptor)
    return name
