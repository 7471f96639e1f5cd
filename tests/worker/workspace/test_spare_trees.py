"""A large repository's trees start from checkouts that were made ahead."""

import os

import pytest

from tests.repos import git, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

FILES = {"same.txt": "same\n", "edited.txt": "old\n", "gone/deep/file": "", "swap": "a file\n", "run.sh": "true\n"}
# Each path with its kind, mode and content, as text that is the same for any two equal trees.
DESCRIBE = "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} ';' | sort"


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    """A worker that has had one run, which spoiled each tree that it had, and has made spares since."""
    monkeypatch.setattr("brevi_worker.workspace.job.LEAST_FILES", 1)
    rig = Rig(tmp_path, recipe(verify="test ! -e left && touch left && echo spoiled >> edited.txt") | FILES)
    await rig.complete("echo spoiled > same.txt", key="T-0")
    await rig.executor.sweep(thorough=False)
    return rig


def spares(rig):
    """The inode of one file in each spare."""
    return {path.stat().st_ino for path in rig.home.glob("caches/*/trees/ready/*/same.txt")}


async def described_tree(rig, key):
    await rig.complete(f"{DESCRIBE} > /out/tree.txt; stat -c %i same.txt > a.txt", key=key)
    return rig.host.artifacts["tree.txt"].decode()


async def test_a_spare_serves_one_tree_and_becomes_just_what_a_fresh_checkout_is(rig):
    ready = spares(rig)
    assert len(ready) == 3
    for file in rig.home.glob("caches/*/trees/ready/*/brevi.toml"):
        os.truncate(file, 0)  # as a power cut may leave it
    (rig.clone / "link").symlink_to("same.txt")
    (rig.clone / "run.sh").chmod(0o755)
    git(rig.clone, "rm", "--quiet", "swap")
    push_commit(rig.clone, "main", {"edited.txt": "new\n", "gone/deep/file": None, "swap/inner": "now a folder\n"})

    from_spare = await described_tree(rig, "T-ABC123")
    assert int(read_file(rig.remote, BRANCH, "a.txt")) in ready
    assert git(rig.remote, "diff", "--name-only", "main", BRANCH) == "a.txt"
    assert spares(rig) == set()  # the agent, the base's trial and the change's each took one

    assert from_spare == await described_tree(rig, "T-2")
    assert {"./link", "./swap/inner"} < set(from_spare.split())


async def test_spares_written_under_other_attributes_are_replaced(rig):
    push_commit(rig.clone, "main", {".gitattributes": "same.txt text eol=crlf\n"})
    await rig.complete("printf 'same\\r\\n' | cmp - same.txt && touch saw-crlf")
    assert "saw-crlf" in list_files(rig.remote, BRANCH)
    await rig.executor.sweep(thorough=False)
    assert [path.read_bytes() for path in rig.home.glob("caches/*/trees/ready/*/same.txt")] == [b"same\r\n"] * 3


async def test_no_spare_is_made_past_a_quarter_of_the_disk_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("brevi_worker.workspace.job.LEAST_FILES", 1)
    rig = Rig(tmp_path, {"same.txt": "x" * 2**20}, max_disk_gib=6 / 1024)
    # The agent's git must trust its index, or its first command would read every file.
    await rig.complete("git ls-files --debug | grep -q uid:.$(id -u) && touch owned")
    await rig.executor.sweep(thorough=False)
    assert len(spares(rig)) == 1
