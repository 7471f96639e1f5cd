"""Keeps one sandbox within its memory and its number of processes."""

import os
import re
import resource
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from brevi_worker.kernel import signal_pidfd
from brevi_worker.sandbox.sizes import MemoryLimits
from brevi_worker.sandbox.spec import ProcessLimitError

MAX_TASKS = 4096
POLL_SECONDS = 0.5
MEMORY_FOLDERS = ("tmp", "dev/shm")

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


def offer_to_oom_killer(init_pid: int) -> None:
    """Should the machine run out of memory after all, have the kernel end a sandbox's process before any other."""
    with suppress(OSError):
        Path(f"/proc/{init_pid}/oom_score_adj").write_text("1000")


class MemoryWatch:
    """Measures a sandbox twice a second, and kills its largest process when it is over its memory.

    This needs no cgroup, so it works for every user on every machine. It counts the memory that is in use, and not
    address space, of which a JVM, Node, Go and Chromium reserve far more. A short peak can pass unseen.
    """

    def __init__(self, init_pid: int, limits: MemoryLimits, tell: Callable[[str], object]) -> None:
        self._root = Path(f"/proc/{init_pid}/root")
        self._limits = limits
        self._tell = tell
        self._full_folders: set[str] = set()

    async def poll(self) -> None:
        memory_mib = self._limits.memory_mib
        while True:
            await trio.sleep(POLL_SECONDS)
            self.tell_of_full_folders()
            with suppress(OSError):  # the sandbox, or one of its processes, has just ended
                proc = self._root / "proc"
                processes = [path for path in proc.iterdir() if path.name.isdigit() and path.name != "1"]
                if len(processes) > MAX_TASKS:
                    raise ProcessLimitError(
                        f"The sandbox started over {MAX_TASKS} processes; see the run's log for what did."
                    )
                if largest := await trio.to_thread.run_sync(_largest_if_over, self._root, processes, memory_mib):
                    name = _kill(largest)
                    self._tell(f"Killed {name}: the sandbox was over its {memory_mib} MiB of sandbox.memoryMib.")

    def tell_of_full_folders(self) -> None:
        """Name the setting behind a `No space left on device`, once for each folder."""
        for folder in MEMORY_FOLDERS:
            with suppress(OSError):
                if folder not in self._full_folders and not os.statvfs(self._root / folder).f_bfree:
                    self._full_folders.add(folder)
                    self._tell(f"/{folder} is full: it holds the {self._limits.tmp_mib} MiB of sandbox.tmpMib.")


def _largest_if_over(root: Path, processes: list[Path], memory_mib: int) -> Path | None:
    room_kib = memory_mib * 1024 - sum(shutil.disk_usage(root / folder).used for folder in MEMORY_FOLDERS) // 1024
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
