"""Keeping a run or a terminal from filling the worker's disk.

Asking the disk how much is free costs one system call, and measuring a workspace reads every folder in it. So a
workspace is measured only when the disk is nearly full, or has lost enough room for the run to be over its limit.
"""

import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import SandboxConfig
from brevi.rules.lifecycle.failures import class_of
from brevi_worker.concurrency import open_background
from brevi_worker.failure import RunFailedError, as_failure
from brevi_worker.sandbox.sizes import describe_size, disk_limits
from brevi_worker.workspace.bulk import delete_bulk
from brevi_worker.workspace.disk import Disk, Workspace, measure
from brevi_worker.workspace.job import RunContext

POLL_SECONDS = 0.25
MEASURE_SECONDS = 2  # the least time between two measurements


def disk_problem(disk: Disk, config: SandboxConfig) -> str | None:
    """Why the worker has no room for another run, if it has none."""
    try:
        usage = shutil.disk_usage(disk.home)
    except OSError as error:
        return f"{disk.home} cannot be read ({error.strerror}); check its disk."
    needed = disk_limits(config, usage.total).min_free_bytes
    if usage.free >= needed:
        return None
    return f"The disk of {disk.home} has under {describe_size(needed)} free (sandbox.minFreeGib); free some space."


def write_problem(disk: Disk) -> str | None:
    """Why one of the worker's folders takes no file, as on a disk that is read-only or out of inodes."""
    for folder in (disk.workspaces, disk.mirrors, disk.caches):
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            return f"{folder} cannot be written ({error.strerror}); check its disk and its owner."
    return None


@asynccontextmanager
async def watch_room(context: RunContext) -> AsyncIterator[None]:
    """Stop the block if its run takes too much disk, or the disk runs out.

    A run that is to blame fails as `disk`, and its bulk is deleted. Any other failure on a full disk is the worker's.
    """
    watch = _RoomWatch(context.disk, context.sandboxes.config, context.workspace.path)
    context.disk.growing.add(context.workspace.path)
    try:
        try:
            async with open_background() as nursery:
                nursery.start_soon(watch.poll)
                yield
        except (BreviError, OSError) as error:
            failure = await watch.explain(as_failure(error))
            if failure.code == "disk" and (deleted := await delete_bulk(context.disk, context.workspace)):
                context.log.system(deleted)
            raise failure from error
    finally:
        context.disk.growing.discard(context.workspace.path)


@asynccontextmanager
async def watch_terminal_room(disk: Disk, config: SandboxConfig, workspace: Workspace) -> AsyncIterator[None]:
    """Hold a terminal to the limits of a run, once it has written much. A person may have come to make room."""
    watch = _RoomWatch(disk, config, workspace.path)
    opening_size = await watch.measure()
    try:
        async with open_background() as nursery:
            nursery.start_soon(watch.poll_once_grown, opening_size)
            yield
    except RunFailedError as failure:
        if failure.code != "disk":
            raise
        raise RunFailedError("disk", f"{failure} {await delete_bulk(disk, workspace)}".strip()) from failure
    finally:
        disk.growing.discard(workspace.path)


class _RoomWatch:
    """What one run knows of the disk, and of its own part in it."""

    def __init__(self, disk: Disk, config: SandboxConfig, path: Path) -> None:
        usage = shutil.disk_usage(disk.home)
        self._disk = disk
        self._config = config
        self._path = path
        self._limits = disk_limits(self._config, usage.total)
        self._free = usage.free
        self._most_bytes = 0  # its size when last measured, and all that the disk has lost since
        self._shortage: str | None = None  # set once the disk has been nearly full

    async def poll(self) -> None:
        while True:
            await trio.sleep(POLL_SECONDS)
            if self._look():
                if failure := await self._judge():
                    raise failure
                await trio.sleep(MEASURE_SECONDS)

    async def poll_once_grown(self, opening_size: int) -> None:
        """`poll`, from the time that the workspace has grown by enough to be blamed for a lack of room."""
        blameless_size = opening_size + self._limits.min_free_bytes / 2
        while True:
            await trio.sleep(POLL_SECONDS)
            if self._look():
                if await self.measure() > blameless_size:
                    break
                await trio.sleep(MEASURE_SECONDS)
        self._disk.growing.add(self._path)
        await self.poll()

    async def measure(self) -> int:
        sizes = await measure([self._path])
        self._most_bytes = sizes.get(self._path, 0)
        return self._most_bytes

    async def explain(self, failure: RunFailedError) -> RunFailedError:
        """The run's failure, or the lack of room that probably caused it. A disk can fill between two looks."""
        if failure.code == "disk" or class_of(failure.code) == "passing":
            return failure
        verdict = await self._judge() if self._look() else None
        return verdict or (self._workers_fault() if self._shortage else failure)

    def _look(self) -> bool:
        """Take in the disk's free space. Returns whether the workspace should be measured."""
        free = shutil.disk_usage(self._disk.home).free
        self._most_bytes += max(self._free - free, 0)
        if free < self._limits.min_free_bytes <= self._free:
            self._disk.changed.notify()  # retention may make room in time
        self._free = free
        if self._is_nearly_full:
            self._shortage = disk_problem(self._disk, self._config)
        return self._is_nearly_full or self._most_bytes > self._limits.run_bytes

    @property
    def _is_nearly_full(self) -> bool:
        return self._free < self._limits.min_free_bytes / 2

    async def _judge(self) -> RunFailedError | None:
        """Why this run must stop, if it must. On a disk that is nearly full, the largest run stops first."""
        sizes: dict[Path, int] = await measure([*self._disk.growing] if self._is_nearly_full else [self._path])
        size = sizes.get(self._path, 0)
        self._most_bytes = size
        took = f"The run's files took {describe_size(size)}"
        if size > self._limits.run_bytes:
            limit = describe_size(self._limits.run_bytes)
            return RunFailedError("disk", f"{took}, over the {limit} of sandbox.runDiskGib; write less, or raise that.")
        if not self._is_nearly_full or size < max(sizes.values(), default=0):
            return None
        if size > 2 * self._limits.min_free_bytes:
            advice = "write less, or give the worker room for sandbox.runDiskGib"
            return RunFailedError("disk", f"{took}, and filled the worker's disk; {advice}.")
        return self._workers_fault()

    def _workers_fault(self) -> RunFailedError:
        return RunFailedError("internal", f"The worker ran out of room. {self._shortage or ''}")
