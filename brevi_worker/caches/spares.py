"""Copies of an entry that are made while the worker has time, so that a tree gets one by a rename.

A spare lies inside its entry, so it counts towards the disk limit and is retired with it. No sandbox sees it until
it is taken, and it never comes back.
"""

import contextlib
import secrets
from pathlib import Path

from brevi_worker.caches.entries import MANIFEST, lock_of, most_recent_first
from brevi_worker.git.locks import hold_if_free
from brevi_worker.git.mirror import Mirror
from brevi_worker.workspace.disk import Disk, copy_into, has_room_for_spare, measure

KINDS = ("setup", "builds")


def ask_for_spares(disk: Disk, entry: Path, count: int) -> None:
    """Have the worker's sweep keep at least this many ready from now on."""
    wanted = entry / "spares/wanted"
    wanted.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (wanted / str(number)).touch()
    disk.changed.notify()


def take_spare(entry: Path, target: Path) -> bool:
    """Move a spare to `target`. Returns False if there is none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for spare in entry.glob("spares/ready/*"):
        with contextlib.suppress(FileNotFoundError):  # another process was quicker
            spare.rename(target)
            return True
    return False


async def make_spares(disk: Disk, max_disk_gib: float) -> None:
    """Top up the spares of the entry that each cache used last, and throw away those of its other entries."""
    for folder in [folder for kind in KINDS for folder in disk.caches.glob(f"*/{kind}")]:
        entries = most_recent_first(folder)
        for older in entries[1:]:
            disk.throw_away(*older.glob("spares/ready/*"))
        if not entries or _missing(entries[0]) <= 0:
            continue
        latest = entries[0]
        with (
            hold_if_free(Mirror(disk.mirrors / folder.parent.name).use_lock, shared=True) as has_cache,
            hold_if_free(lock_of(latest), shared=True) as has_entry,
            hold_if_free(folder / ".spares.lock") as is_alone,
        ):
            if has_cache and has_entry and is_alone and (latest / MANIFEST).exists():
                await _top_up(disk, latest, max_disk_gib)


def _missing(entry: Path) -> int:
    return len(list(entry.glob("spares/wanted/*"))) - len(list(entry.glob("spares/ready/*")))


async def _top_up(disk: Disk, entry: Path, max_disk_gib: float) -> None:
    sides = [side for side in ("home", "tree") if (entry / side).exists()]
    size = sum((await measure([entry / side for side in sides])).values())
    draft = entry / "spares/draft"
    ready = entry / "spares/ready"
    ready.mkdir(exist_ok=True)
    for _ in range(_missing(entry)):
        if not has_room_for_spare(entry, size, len(list(ready.iterdir())), max_disk_gib):
            disk.throw_away(entry / "spares/wanted")  # or every sweep would measure it again
            return
        disk.throw_away(draft)
        await copy_into(draft, *sides, relative_to=entry)
        draft.rename(ready / secrets.token_hex(4))
