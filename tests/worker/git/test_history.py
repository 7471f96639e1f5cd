"""Whether a change has reached the base, however it got there."""

import pytest

from brevi_worker.git.history import is_in_base
from brevi_worker.git.repository import Repository
from tests.repos import commit, git, make_repo


def merge(repo):
    git(repo, "merge", "--no-edit", "work")


def squash(repo):
    git(repo, "merge", "--squash", "work")
    commit(repo, {})


def rebase(repo):
    git(repo, "cherry-pick", "main..work")


def take_half(repo):
    git(repo, "cherry-pick", "work^")


@pytest.mark.parametrize("edited_since", [False, True])
@pytest.mark.parametrize("land", [merge, squash, rebase, take_half, None])
async def test_a_change_is_in_the_base_only_when_all_of_it_landed(tmp_path, land, edited_since):
    repo = make_repo(tmp_path / "repo", {"a": "old\n"})
    git(repo, "switch", "--quiet", "--create", "work")
    commit(repo, {"a": "new\n"})
    head = commit(repo, {"b": "new\n"})
    git(repo, "switch", "--quiet", "main")
    commit(repo, {"elsewhere": "1"})
    if land:
        land(repo)
    base = commit(repo, {"a": "newer\n"} if edited_since else {})
    assert await is_in_base(Repository(repo / ".git"), head, base) == (land in (merge, squash, rebase))
