"""The files of a base and of a change to it, read from the mirror within a fixed amount of memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from brevi_worker.git import history
from brevi_worker.git.repository import Repository

MAX_FILE_BYTES = 2 * 2**20
MAX_TOTAL_BYTES = 64 * 2**20

_NO_FILE = "000000"
_SUBMODULE = "160000"


class Blob(NamedTuple):
    """A file's mode and object id in one commit."""

    mode: str
    id: str


class ChangedFile(NamedTuple):
    """One file before and after the change."""

    old: Blob | None  # None if the change adds it
    new: Blob | None  # None if the change deletes it


Content = Blob | str | None  # of a file in a tree that is being made: as git has it, as text, or absent


@dataclass
class Files:
    """The files of a base and a change.

    Text keeps its odd bytes as surrogates, so that it can be written back unharmed.
    """

    repo: Repository
    base: str
    head: str
    in_base: dict[str, Blob]
    changed: dict[str, ChangedFile]
    _texts: dict[str, str]  # by blob id
    _room: int = MAX_TOTAL_BYTES

    async def load(self, blobs: Iterable[Blob | None]) -> None:
        """Makes their text available, except for those that are past the limits."""
        ids = {blob.id for blob in blobs if blob and blob.mode != _SUBMODULE} - self._texts.keys()
        if not ids:
            return
        listing = "".join(f"{blob_id}\n" for blob_id in ids).encode()
        done = await self.repo.git("cat-file", "--batch-check=%(objectsize) %(objectname)", stdin=listing)
        chosen = []
        for size, blob_id in sorted((int(size), name) for size, name in map(str.split, done.text.splitlines())):
            if size <= min(MAX_FILE_BYTES, self._room):
                self._room -= size
                chosen.append(blob_id)
        for blob_id, content in (await self.repo.read_blobs(chosen)).items():
            self._texts[blob_id] = content.decode(errors="surrogateescape")

    async def load_changed(self, paths: Iterable[str]) -> None:
        await self.load(blob for path in paths for blob in self.changed[path])

    def text(self, blob: Blob | None) -> str:
        """A blob's text. Empty for a file that is absent, or was not loaded."""
        return self._texts.get(blob.id, "") if blob else ""

    def texts(self, path: str) -> tuple[str, str]:
        """A changed file's old and new text."""
        old, new = self.changed[path]
        return self.text(old), self.text(new)

    def is_loaded(self, path: str) -> bool:
        return all(blob is None or blob.id in self._texts for blob in self.changed[path])

    async def make_tree(self, onto: str, contents: Mapping[str, Content]) -> str:
        """The tree of the commit `onto`, with these changed files replaced."""
        entries = []
        for path, content in contents.items():
            blob = await self._store(path, content) if isinstance(content, str) else content
            mode, blob_id = blob or Blob("0", "0" * len(onto))
            entries.append(os.fsencode(f"{mode} {blob_id}\t{path}\0"))
        return await history.edit_tree(self.repo, onto, b"".join(entries))

    async def _store(self, path: str, text: str) -> Blob:
        like = self.changed[path].old or self.changed[path].new
        assert like is not None
        done = await self.repo.git("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))
        return Blob(like.mode, done.text)


async def list_files(repo: Repository, base: str, head: str) -> Files:
    in_base = {}
    for row in os.fsdecode((await repo.git("ls-tree", "-r", "-z", base)).stdout).split("\0")[:-1]:
        details, _, path = row.partition("\t")
        mode, _, blob_id = details.split()
        in_base[path] = Blob(mode, blob_id)
    changed = {}
    fields = os.fsdecode((await repo.git("diff-tree", "-r", "-z", base, head)).stdout).split("\0")[:-1]
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, blob_id, _ = details.split()
        changed[path] = ChangedFile(in_base.get(path), None if mode == _NO_FILE else Blob(mode, blob_id))
    return Files(repo, base, head, in_base, changed, {})
