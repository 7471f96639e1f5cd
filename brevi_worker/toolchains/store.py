"""The worker's cache of installed tools, and of what it has learnt about tools.

An install is made in a draft folder and renamed into place, so one that exists is whole. Whoever makes or uses one
holds its lock shared, and it is removed only under that lock held alone.
"""

import contextlib
import hashlib
import os
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TypeVar

import msgspec

from brevi.system.files import replace_file
from brevi_worker.git.locks import hold, hold_if_free
from brevi_worker.toolchains.tools import INSTALLS
from brevi_worker.workspace.disk import Disk

NOTE_SECONDS = 30 * 24 * 3600  # after which a sweep deletes it

T = TypeVar("T")


class ToolStore:
    """The tools that this worker has installed, shared by its runs."""

    def __init__(self, disk: Disk) -> None:
        self.index_cache = disk.tools / "index"  # the channel's list of packages
        self._disk = disk
        self._installs = disk.tools / INSTALLS
        self._drafts = disk.tools / "drafts"
        self._locks = disk.tools / "locks"
        self._notes = disk.tools / "notes"

    def path(self, install: str) -> Path:
        return self._installs / install

    def versions(self, name: str, source: str) -> list[str]:
        """Those of a tool that are installed from this source."""
        before, _, after = install_name(name, "*", source).partition("*")
        found = self._installs.glob(f"{before}*{after}")
        return [path.name.removeprefix(before).removesuffix(after) for path in found]

    async def use(self, install: str, held: AsyncExitStack) -> bool:
        """Keep an install from being removed until `held` closes. Returns whether it exists."""
        await held.enter_async_context(hold(self._use_lock(install), shared=True))
        self._use_lock(install).touch()  # the least recently used is the first to go
        return self.path(install).is_dir()

    async def add(self, install: str, make: Callable[[Path], Awaitable[Path]]) -> None:
        """Make an install that the caller `use`s, unless another run does so first.

        `make` gets an empty folder to work in, and returns the folder within it that is to be kept.
        """
        async with hold(self._locks / f"{install}.making"):
            if self.path(install).is_dir():
                return
            # The name is new each time, as a killed worker's installer may take a moment to die.
            draft = self._drafts / install / secrets.token_hex(4)
            draft.mkdir(parents=True)
            try:
                made = await make(draft)
                self._installs.mkdir(exist_ok=True)
                made.rename(self.path(install))
            finally:
                self._disk.throw_away(draft.parent)

    def least_recently_used(self) -> list[Path]:
        return sorted(self._installs.glob("*"), key=lambda path: _modified(self._use_lock(path.name)))

    def remove_if_idle(self, folder: Path) -> bool:
        """`folder` is an install, or holds the drafts of one."""
        with hold_if_free(self._use_lock(folder.name)) as is_idle:
            if is_idle:
                self._disk.throw_away(folder)
            return is_idle

    def tidy(self) -> None:
        """Remove the drafts that a killed worker left, and old notes."""
        for drafts in list(self._drafts.glob("*")):
            self.remove_if_idle(drafts)
        for note in list(self._notes.glob("*")):
            if time.time() - _modified(note) > NOTE_SECONDS:
                note.unlink(missing_ok=True)

    def recall(self, key: object, shape: type[T], *, within: float = NOTE_SECONDS) -> T | None:
        """What was noted under this key in the last `within` seconds."""
        note = self._notes / digest(key)
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            if time.time() - note.stat().st_mtime < within:
                return msgspec.json.decode(note.read_bytes(), type=shape)
        return None

    def note(self, key: object, value: object) -> None:
        self._notes.mkdir(parents=True, exist_ok=True)
        replace_file(self._notes / digest(key), msgspec.json.encode(value))

    def _use_lock(self, install: str) -> Path:
        return self._locks / f"{install}.using"


def install_name(name: str, version: str, source: str) -> str:
    """The same every time, since virtual environments in the set-up cache hold the path of their Python."""
    return f"{name}-{version}-{digest([name, source])[:8]}"


def digest(key: object) -> str:
    return hashlib.sha256(os.fsencode(repr(key))).hexdigest()[:32]


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
