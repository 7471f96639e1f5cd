"""The index that a sandbox gets."""

import os

import pytest

from brevi_worker.git.index import set_index_owner
from tests.repos import commit, git


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_only_the_owner_of_its_entries_changes(tmp_path, object_format):
    git(tmp_path, "init", "--quiet", f"--object-format={object_format}")
    head = commit(tmp_path, {"n" * length: "" for length in range(1, 18)})
    index = tmp_path / ".git/index"
    before = git(tmp_path, "ls-files", "--stage", "--debug")
    written = index.stat().st_mtime_ns
    set_index_owner(index, like=head, owner=4321)
    expected = before.replace(f"uid: {os.getuid()}\tgid: {os.getgid()}", "uid: 4321\tgid: 4321")
    assert git(tmp_path, "ls-files", "--stage", "--debug") == expected != before
    assert index.stat().st_mtime_ns == written
    git(tmp_path, "fsck")  # which checks the index's checksum
