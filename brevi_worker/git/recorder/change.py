"""The agent's change: what differs in the tree since set-up ended, put on the commit that was checked out."""

import os
import re
import shutil
from pathlib import Path
from typing import TypedDict

from brevi_worker.git.recorder import ignored
from brevi_worker.git.recorder.attributes import conversions_in
from brevi_worker.git.recorder.baseline import load_baseline, text_left_by_set_up
from brevi_worker.git.recorder.files import SUBMODULE, FileVersion, is_mergeable, mode_of
from brevi_worker.git.recorder.git import (
    AGENT_INDEX,
    CHECKOUT_INDEX,
    GIT_DIR,
    SCRATCH,
    clear_scratch,
    git_line,
    join_fields,
    run_git,
    split_fields,
)
from brevi_worker.git.recorder.lines import carry_edits
from brevi_worker.git.recorder.new_files import NewFiles
from brevi_worker.git.recorder.storing import BlobWriter, Draft
from brevi_worker.git.recorder.tracked import Difference, as_checked_out, find_differences
from brevi_worker.git.recorder.untracked import Untracked

_INDEX = SCRATCH / "change"
_REFUSED_PATH = re.compile(r"^Ignoring path (.*)$", re.MULTILINE)


class RecordedChange(TypedDict):
    """The answer that the worker reads: the commit, and what it lacks."""

    commit: str
    uses_lfs: bool  # it has new LFS files
    left_out: dict[str, str]  # path: reason
    overlaps: list[str]  # files in which set-up and the agent changed the same lines


def record_change(start: str, base: str) -> RecordedChange:
    """Commit the agent's change.

    Nothing is carried from one call to the next, so a file that has since been ignored leaves the change.
    """
    clear_scratch()
    if (GIT_DIR / "info/exclude").exists():
        # A workspace of brevi's first release, which had its ignore rules there and its snapshots in this index.
        run_git("read-tree", "--reset", start)
    return _Change(start, base).record()


class _Change:
    """Gathers the agent's edits, new files and deletions into one commit."""

    def __init__(self, start: str, base: str) -> None:
        self._start = start
        self._base = base
        self._baseline = load_baseline()
        self._entries: dict[str, FileVersion] = {}
        self._removed: dict[str, FileVersion] = {}
        self._drafts: dict[str, Draft] = {}
        self._modes: dict[str, str] = {}  # of the drafts
        self._left_out: dict[str, str] = {}
        self._overlaps: list[str] = []

    def record(self) -> RecordedChange:
        differences = find_differences()
        for path, difference in differences.items():
            self._take_tracked(path, difference)
        self._keep_files_hidden_by_git()
        deleted = (path for path, difference in differences.items() if difference.found is None)
        set_ups_folders = [*self._baseline.output_folders, *(path.rstrip("/") for path in self._baseline.dependencies)]
        untracked = Untracked(deleted, passed_over=set_ups_folders)
        self._take_new(NewFiles(untracked, self._baseline))

        store = BlobWriter(self._drafts, base_index=self._base_index(), removed=self._removed)
        self._entries |= {path: FileVersion(self._modes[path], blob) for path, blob in store.blobs.items()}
        self._left_out |= store.left_out
        tree = self._write_tree()
        for path in ignored.find_needed_files(untracked, self._baseline, index=_INDEX, start=self._start, tree=tree):
            self._left_out.setdefault(path, ignored.REASON)
        commit = self._bundle(tree)
        return RecordedChange(commit=commit, uses_lfs=store.uses_lfs, left_out=self._left_out, overlaps=self._overlaps)

    def _take_tracked(self, path: str, difference: Difference) -> None:
        stored, found = difference
        before = self._baseline.changed.get(path, stored)
        if found == before:
            return
        if found is None:
            self._removed[path] = stored
        elif found.mode == SUBMODULE:
            self._entries[path] = found
        elif before and before.is_file and found.is_file and stored.is_file:
            self._take_edit(path, stored=stored, before=before, found=found)
        else:
            self._add_draft(path, found.mode, Draft())

    def _take_edit(self, path: str, *, stored: FileVersion, before: FileVersion, found: FileVersion) -> None:
        """`before` is the file as the agent got it, which is `stored` unless set-up changed it."""
        mode = stored.mode if found.mode == before.mode else found.mode
        if found.id in (before.id, stored.id):
            self._entries[path] = FileVersion(mode, stored.id)
        elif before.id == stored.id:
            self._add_draft(path, mode, Draft(stored))
        elif _can_merge(path, before):
            merged = carry_edits(
                found=text_left_by_set_up(before).read_bytes(),
                edited=Path(path).read_bytes(),
                onto=as_checked_out(path).read_bytes(),
            )
            self._add_draft(path, mode, Draft(stored, merged.text))
            self._overlaps += [path] if merged.overlaps else []
        else:
            self._left_out[path] = "set-up changed it too, and the two changes cannot be told apart in such a file"

    def _keep_files_hidden_by_git(self) -> None:
        """Keep the files that `git sparse-checkout` took out of the tree, since the agent has not deleted those."""
        if self._removed:
            rows = set(split_fields(run_git("ls-files", "-z", "-t", index=AGENT_INDEX, check=False).stdout))
            self._removed = {path: version for path, version in self._removed.items() if f"S {path}" not in rows}

    def _take_new(self, new: NewFiles) -> None:
        for path in new.files:
            if mode := mode_of(path):
                self._add_draft(path, mode, Draft())
        self._entries |= new.submodules
        self._left_out |= new.left_out

    def _add_draft(self, path: str, mode: str, draft: Draft) -> None:
        self._drafts[path] = draft
        self._modes[path] = mode

    def _base_index(self) -> Path:
        if self._base == self._start:
            return CHECKOUT_INDEX
        run_git("read-tree", self._base, index=SCRATCH / "base")
        return SCRATCH / "base"

    def _write_tree(self) -> str:
        rows = [f"0 {version.id}\t{path}" for path, version in self._removed.items()]
        rows += [f"{version.mode} {version.id}\t{path}" for path, version in self._entries.items()]
        shutil.copy2(CHECKOUT_INDEX, _INDEX)
        done = run_git("update-index", "-z", "--replace", "--index-info", stdin=join_fields(rows), index=_INDEX)
        for path in _REFUSED_PATH.findall(os.fsdecode(done.stderr)):
            self._left_out[path] = "git does not allow this name"
        return git_line("write-tree", index=_INDEX)

    def _bundle(self, tree: str) -> str:
        commit = git_line("commit-tree", "-p", self._start, "-m", "Snapshot", tree)
        (GIT_DIR / "refs/heads/snapshot").write_text(f"{commit}\n")
        run_git("bundle", "create", "--quiet", GIT_DIR / "bundle", "snapshot", f"^{self._start}")
        return commit


def _can_merge(path: str, before: FileVersion) -> bool:
    """Whether all three versions are text of a modest size, and not behind a filter."""
    if not text_left_by_set_up(before).exists() or not is_mergeable(path):
        return False
    return conversions_in(CHECKOUT_INDEX, [path])[path].filter is None and is_mergeable(as_checked_out(path))
