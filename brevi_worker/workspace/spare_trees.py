"""Checkouts of a large repository that are made while the worker has time, so that a site gets one by a rename.

A spare is the files of a recent base with their index, as the worker's own git wrote them. The checkout that follows
then writes only the files that differ. No sandbox sees a spare until it is taken, and it never comes back.
"""

import contextlib
import os
import secrets
from pathlib import Path

from brevi_worker.git.checkout import can_update, check_out_ahead, checkout_bytes
from brevi_worker.git.locks import hold_if_free
from brevi_worker.git.mirror import Mirror
from brevi_worker.workspace.disk import Disk, has_room_for_spare

LEAST_FILES = 5000  # fewer are checked out in about a tenth of a second
SPARES = 3  # a proof has up to three trials at once


class SpareTrees:
    """One repository's spares. They lie in its cache, so they count towards the disk limit and go with it."""

    def __init__(self, disk: Disk, mirror: Mirror) -> None:
        self._disk = disk
        self._mirror = mirror
        self._folder = disk.caches / mirror.path.name / "trees"
        self._wanted = self._folder / "wanted"  # holds the commit that new spares are made of

    def ask_for(self, base: str) -> None:
        """Have the worker's sweep make good those that are taken, with checkouts of `base`."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._wanted.write_text(base)
        self._disk.changed.notify()

    async def take(self, commit: str, tree: Path) -> None:
        """Move to `tree` a spare that can be made into `commit`, if there is one."""
        for spare in self._ready():
            if await can_update(self._mirror, _commit_of(spare), commit):
                with contextlib.suppress(FileNotFoundError):  # another run was quicker
                    spare.rename(tree)
                    # git reads again each file that is as new as its index, though nobody could have changed these.
                    os.utime(tree / ".git/index")
                    return

    async def top_up(self, max_disk_gib: float) -> None:
        """Make the missing spares, if any were asked for and there is room."""
        with (
            hold_if_free(self._mirror.use_lock, shared=True) as has_mirror,
            hold_if_free(self._folder / ".lock") as is_alone,
        ):
            if not (has_mirror and is_alone and self._wanted.exists()):
                return
            base = self._wanted.read_text()
            self._wanted.unlink()  # so a base that cannot be checked out is tried once, and not at every sweep
            for spare in self._ready():
                if not await can_update(self._mirror, _commit_of(spare), base):
                    self._disk.throw_away(spare)
            size = await checkout_bytes(self._mirror, base)
            for held in range(len(self._ready()), SPARES):
                if has_room_for_spare(self._folder, size, held, max_disk_gib):
                    await self._make(base)

    async def _make(self, base: str) -> None:
        draft = self._folder / "draft"
        self._disk.throw_away(draft)  # a killed worker's
        await check_out_ahead(self._mirror, base, draft)
        (self._folder / "ready").mkdir(exist_ok=True)
        draft.rename(self._folder / "ready" / f"{base}-{secrets.token_hex(4)}")

    def _ready(self) -> list[Path]:
        return list(self._folder.glob("ready/*"))


async def make_spare_trees(disk: Disk, max_disk_gib: float) -> None:
    """Top up the spares of each repository that a run has asked for since the last time."""
    for wanted in list(disk.caches.glob("*/trees/wanted")):
        await SpareTrees(disk, Mirror(disk.mirrors / wanted.parent.parent.name)).top_up(max_disk_gib)


def _commit_of(spare: Path) -> str:
    return spare.name.partition("-")[0]
