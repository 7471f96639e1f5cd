"""Storing, finding and retiring the entries of one cache.

An entry is a folder laid out like a site, with `home/` and `tree/`, beside a manifest. It appears whole, by a rename,
and its files never change, so any number of sandboxes may have it under an overlay. Whoever reads it shares its
lock, and it is retired only when that is free.
"""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from brevi_worker.caches.authorship import is_base_an_agents_work
from brevi_worker.git.locks import hold_if_free
from brevi_worker.workspace.disk import SandboxSite
from brevi_worker.workspace.job import Job

MANIFEST = "manifest.json"


class CacheManifest(msgspec.Struct, frozen=True):
    """What every stored entry says of itself."""

    key: str  # stands for all that must be the same for the entry to serve
    commit: str  # that it was made from


M = TypeVar("M", bound=CacheManifest)


@dataclass(frozen=True)
class CacheEntry(Generic[M]):
    """One stored entry: its folder and its manifest."""

    path: Path
    manifest: M


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]


def lock_of(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.lock")


def most_recent_first(folder: Path) -> list[Path]:
    used = {}
    for entry in folder.glob("[!.]*"):
        with contextlib.suppress(FileNotFoundError):  # another run has just retired it
            used[entry] = entry.stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


class Entries(Generic[M]):
    """One repository's entries of one kind. Those made from an agent's work are seen by their own run alone."""

    def __init__(self, job: Job, kind: str, shape: type[M], *, kept: int) -> None:
        self._job = job
        self._shape = shape
        self._kept = kept
        self.shared_folder = job.disk.caches / job.mirror.path.name / kind
        self._own_folder = job.workspace.bundles / "caches" / kind

    def __iter__(self) -> Iterator[CacheEntry[M]]:
        """The run's own come first, and then the most recently used."""
        for path in (*most_recent_first(self._own_folder), *most_recent_first(self.shared_folder)):
            try:
                manifest = msgspec.json.decode((path / MANIFEST).read_bytes(), type=self._shape)
            except (FileNotFoundError, msgspec.DecodeError):
                continue
            yield CacheEntry(path, manifest)

    def borrow(self, entry: CacheEntry[M]) -> bool:
        """Keep the entry in place until the run ends. Returns False if it has just been retired."""
        is_held = self._job.held.enter_context(hold_if_free(lock_of(entry.path), shared=True))
        if not is_held or not (entry.path / MANIFEST).exists():
            return False
        os.utime(entry.path)
        return True

    async def publish(self, draft: SandboxSite, manifest: M) -> CacheEntry[M]:
        """Turn `draft` into an entry. It replaces any with the same key and commit."""
        folder = self._own_folder if await is_base_an_agents_work(self._job) else self.shared_folder
        for old in self:
            if old.path.parent == folder and (old.manifest.key, old.manifest.commit) == (manifest.key, manifest.commit):
                (old.path / MANIFEST).unlink(missing_ok=True)
        entry = CacheEntry(folder / secrets.token_hex(8), manifest)
        draft.path.mkdir(parents=True, exist_ok=True)
        (draft.path / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.path.rename(entry.path)
        self.borrow(entry)
        self._retire_oldest(folder)
        return entry

    def _retire_oldest(self, folder: Path) -> None:
        wanted = [entry.path for entry in self if entry.path.parent == folder][: self._kept]
        for path in most_recent_first(folder):
            if path not in wanted:
                with hold_if_free(lock_of(path)) as is_idle:
                    if is_idle:
                        self._job.disk.throw_away(path)
                        lock_of(path).unlink()
