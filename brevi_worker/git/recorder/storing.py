"""Turning the agent's files into blobs, each in the form that the repository keeps it in."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from brevi_worker.git.recorder.attributes import conversions_in, conversions_now
from brevi_worker.git.recorder.files import LINK, FileVersion, is_large, link_target, mode_of, version_of
from brevi_worker.git.recorder.git import (
    CHECKOUT_INDEX,
    GitFailedError,
    blob_size,
    git_line,
    read_blob,
    write_blob,
    write_files,
)
from brevi_worker.git.recorder.lines import carry_edits
from brevi_worker.git.recorder.tracked import as_checked_out, lfs_pointer


class Draft(NamedTuple):
    """A file or link of the agent's, waiting to be stored."""

    stored: FileVersion | None = None  # what the commit has at its path
    content: bytes | None = None  # takes the place of what is on disk


class BlobWriter:
    """Stores drafts as blobs.

    `blobs` has an id for each that can be delivered, and `left_out` a reason for each of the others.
    """

    def __init__(self, drafts: Mapping[str, Draft], *, base_index: Path, removed: Mapping[str, FileVersion]) -> None:
        """`removed` are the tracked files that the agent deleted, or perhaps moved."""
        self.blobs = {path: write_blob(link_target(path)) for path in drafts if mode_of(path) == LINK}
        self.left_out: dict[str, str] = {}
        self._has_lfs = shutil.which("git-lfs") is not None
        files = {path: draft for path, draft in drafts.items() if path not in self.blobs}
        self._now = conversions_now(files)
        self._at_start = conversions_in(CHECKOUT_INDEX, [*files, *removed])
        self._on_base = self._at_start if base_index == CHECKOUT_INDEX else conversions_in(base_index, files)
        self._filtered_blobs = {(self._at_start[path].filter, version.id) for path, version in removed.items()}
        self._as_they_are: list[str] = []
        self._through_lfs: list[str] = []
        for path, draft in files.items():
            self._store(path, draft)
        self.blobs |= write_files(self._as_they_are, convert=False)
        self.blobs |= write_files(self._through_lfs, convert=True)
        self.uses_lfs = bool(self._through_lfs)

    def _store(self, path: str, draft: Draft) -> None:
        conversion = self._now[path]
        if missing := self._missing_filter(path):
            self._store_if_only_moved(path, missing)
        elif conversion.filter == "lfs" and not self._was_kept_out_of_lfs(path, draft):
            self._through_lfs.append(path)
        elif conversion.filter != "lfs" and conversion.may_alter(path):
            try:
                self.blobs[path] = self._convert(path, draft)
            except GitFailedError:
                self.left_out[path] = "it is not in the encoding that .gitattributes gives it"
        elif draft.content is None:
            self._as_they_are.append(path)
        else:
            self.blobs[path] = write_blob(draft.content)

    def _missing_filter(self, path: str) -> str | None:
        """The name of a filter that the path needs and brevi lacks.

        The agent cannot lift one: a filter that the base or the start gives the path still counts.
        """
        if path.rpartition("/")[2] == ".gitattributes":
            return None  # git could not read a filtered one
        names = (conversions[path].filter for conversions in (self._on_base, self._at_start, self._now))
        return next((name for name in names if name and not (name == "lfs" and self._has_lfs)), None)

    def _store_if_only_moved(self, path: str, filter_name: str) -> None:
        """Keep a filtered file only if it was merely moved, and so has been through the same filter already."""
        version = version_of(path)
        if version and (filter_name, version.id) in self._filtered_blobs:
            self.blobs[path] = version.id
        else:
            self.left_out[path] = f"it must go through the git filter {filter_name[:40]}, which brevi does not have"

    def _was_kept_out_of_lfs(self, path: str, draft: Draft) -> bool:
        """Whether the file should have been a pointer and was not.

        It stays so, as moving it into LFS would hide the edit.
        """
        if draft.stored is None or self._at_start[path].filter != "lfs" or is_large(path):
            return False
        return lfs_pointer(draft.stored.id) is None and blob_size(draft.stored.id) > 0

    def _convert(self, path: str, draft: Draft) -> str:
        """Store a file as git would, except that lines which the agent did not edit stay stored as they are."""
        if is_large(path):
            return write_files([path], convert=True)[path]
        content = Path(path).read_bytes() if draft.content is None else draft.content
        if draft.stored is None or not draft.stored.is_file or self._at_start[path].filter:
            return _clean(path, content)
        if is_large(as_checked_out(path)):
            return _clean(path, content)
        original = as_checked_out(path).read_bytes()
        try:
            original_again = _clean(path, original)
        except GitFailedError:
            original_again = None
        if original_again == draft.stored.id:
            return _clean(path, content)
        stored = read_blob(draft.stored.id)
        if stored == original:  # the checkout converted nothing, so neither does the commit
            return write_blob(content)
        if original_again is None:
            return _clean(path, content)
        edited = read_blob(_clean(path, content))
        return write_blob(carry_edits(found=read_blob(original_again), edited=edited, onto=stored).text)


def _clean(path: str, content: bytes) -> str:
    return git_line("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
