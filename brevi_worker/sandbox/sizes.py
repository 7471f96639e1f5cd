"""How much memory and disk one run may have: as the settings say, or else as a share of the machine."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from brevi.protocol.settings.config import SandboxConfig

MIB = 2**20
GIB = 2**30


class MemoryLimits(NamedTuple):
    """The limits of one sandbox."""

    memory_mib: int
    tmp_mib: int  # for each of its folders that live in memory


class DiskLimits(NamedTuple):
    """The limits on the disk that holds a worker's home."""

    run_bytes: int  # what one run's workspace may hold
    min_free_bytes: int  # with less, the worker takes no work


def memory_limits(config: SandboxConfig, machine_bytes: int) -> MemoryLimits:
    memory_mib = config.memory_mib or _share(machine_bytes * 3 // 4, config.concurrency, at_least=4 * GIB) // MIB
    return MemoryLimits(memory_mib, config.tmp_mib or max(memory_mib // 2, 1))


def disk_limits(config: SandboxConfig, disk_bytes: int) -> DiskLimits:
    run_bytes = _share(disk_bytes // 2, config.concurrency, at_least=20 * GIB)
    if config.run_disk_gib is not None:
        run_bytes = int(config.run_disk_gib * GIB)
    min_free_bytes = min(disk_bytes // 20, 2 * GIB)
    if config.min_free_gib is not None:
        min_free_bytes = int(config.min_free_gib * GIB)
    return DiskLimits(run_bytes, min_free_bytes)


def _share(whole: int, slots: int, *, at_least: int) -> int:
    """One slot's share. Runs seldom peak together, so many slots do not shrink it below what a real build needs."""
    return min(max(whole // slots, at_least), whole)


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """The bytes that this process may use: the machine's memory, or the lowest limit of a cgroup that it is in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _cgroup_limit_files(root):
        with suppress(OSError, ValueError):  # it is not there, or says `max`
            limits.append(int(file.read_text()))
    return min(limits)


def _cgroup_limit_files(root: Path) -> list[Path]:
    """Those of this process's cgroup and of each above it, in either version. A container may see only the top."""
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                if not controllers:
                    files.append(root / "sys/fs/cgroup" / level / "memory.max")
                elif controllers == "memory":
                    files.append(root / "sys/fs/cgroup/memory" / level / "memory.limit_in_bytes")
    return files


def describe_size(size: float) -> str:
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{size / MIB:,.0f} MiB"
