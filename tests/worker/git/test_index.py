"""The index that the recorder gets."""

import os

import pytest

from brevi_worker.git.index import copy_index
from tests.repos import commit, git


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_copy_differs_only_in_the_owner_of_its_entries(tmp_path, object_format):
    git(tmp_path, "init", "--quiet", f"--object-format={object_format}")
    head = commit(tmp_path, {"n" * length: "" for length in range(1, 18)})
    index = tmp_path / ".git/index"
    before = git(tmp_path, "ls-files", "--stage", "--debug")
    original = index.rename(tmp_path / ".git/original")
    copy_index(original, index, like=head, owner=4321)
    expected = before.replace(f"uid: {os.getuid()}\tgid: {os.getgid()}", "uid: 4321\tgid: 4321")
    assert git(tmp_path, "ls-files", "--stage", "--debug") == expected != before
    assert index.stat().st_mtime_ns == original.stat().st_mtime_ns
    git(tmp_path, "fsck")  # which checks the index's checksum
