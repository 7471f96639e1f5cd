"""The operator's own checkout may lack most of its history, or most of its files."""

import shutil
import subprocess

import pytest

from brevi.cli.inputs.checkout import inspect_checkout
from tests.harness import eventually, free_port
from tests.network import git_daemon
from tests.repos import commit, git, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

CLONES = {
    "blobless": ["--filter=blob:none"],
    "treeless": ["--filter=tree:0"],
    "shallow": ["--depth=1"],
    "sparse": ["--filter=blob:none", "--sparse"],
    "worktree": ["--filter=blob:none"],
}
AGENT = "echo mine >> deep/b.txt; git log --format=%s -p -- deep > /out/history.txt"


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "git", recipe(verify="grep mine deep/b.txt") | {"deep/b.txt": "oldest\n"})
    git(rig.remote, "tag", "v1", "main")
    git(rig.remote, "config", "uploadpack.allowFilter", "true")
    push_commit(rig.clone, "main", {"deep/b.txt": "older\n"})
    push_commit(rig.clone, "main", {"deep/b.txt": "a long line, so that an edit is sent as a delta\n" * 50})
    return rig


def clone(rig, kind):
    path = rig.folder / "mine"
    git(rig.folder, "clone", "--quiet", *CLONES[kind], rig.remote.as_uri(), path)
    if kind != "worktree":
        return path
    git(path, "worktree", "add", "--quiet", rig.folder / "feature")
    return rig.folder / "feature"


def is_served(url):
    return subprocess.run(["git", "ls-remote", url], capture_output=True).returncode == 0


def state(checkout):
    refs = [line for line in git(checkout, "for-each-ref").splitlines() if BRANCH not in line]
    return refs, git(checkout, "status", "--porcelain", "--branch")


def as_brevi_run(checkout, remote=None):
    return {
        "repo": {"remote": remote or str(checkout), "path": str(checkout)},
        "base_commit": inspect_checkout(checkout).commit,
    }


@pytest.mark.parametrize("kind", CLONES)
async def test_a_run_delivers_into_the_checkout(rig, kind):
    checkout = clone(rig, kind)
    head = commit(checkout, {"unpushed": ""})
    before = state(checkout)
    await rig.complete(AGENT, **as_brevi_run(checkout))
    assert read_file(checkout, BRANCH, "deep/b.txt").endswith("mine")
    assert git(checkout, "rev-parse", f"{BRANCH}^") == head
    assert state(checkout) == before
    assert (b"+oldest" in rig.host.artifacts["history.txt"]) == (kind != "shallow")


@pytest.mark.parametrize("kind", CLONES)
@pytest.mark.parametrize("use", ["seed", "pull request", "remote"])
async def test_the_checkout_serves_as_a_repositorys_path(rig, kind, use):
    checkout = clone(rig, kind)
    commit(checkout, {"unpushed": ""})
    before = state(checkout)
    port = free_port()
    url = f"git://127.0.0.1:{port}/remote.git"
    options = {
        "seed": {"repo": {"remote": url, "path": str(checkout)}},
        "pull request": as_brevi_run(checkout, url),
        "remote": {"repo": {"remote": str(checkout)}},
    }
    with git_daemon(rig.folder, port):
        eventually(lambda: is_served(url))
        await rig.complete(AGENT, **options[use])
    assert read_file(checkout if use == "remote" else rig.remote, BRANCH, "deep/b.txt").endswith("mine")
    assert state(checkout) == before


async def test_a_partial_clone_whose_origin_is_away_runs_without_its_history_until_that_is_back(rig):
    checkout = clone(rig, "blobless")
    away = shutil.move(rig.remote, rig.folder / "away")
    await rig.complete(AGENT, **as_brevi_run(checkout))
    assert read_file(checkout, BRANCH, "deep/b.txt").endswith("mine")
    assert b"+oldest" not in rig.host.artifacts["history.txt"]

    shutil.move(away, rig.remote)
    commit(checkout, {"later": ""})
    await rig.complete(AGENT, key="T-2", **as_brevi_run(checkout))
    assert b"+oldest" in rig.host.artifacts["history.txt"]


async def test_files_that_neither_the_clone_nor_its_origin_gives_stop_the_run_with_the_cause(rig):
    checkout = clone(rig, "sparse")
    shutil.rmtree(rig.remote)
    done = await rig.run(AGENT, **as_brevi_run(checkout))
    assert "is a partial clone" in done.error
    assert str(rig.remote) in done.error


def test_a_recipe_outside_a_sparse_checkout_still_counts(rig):
    checkout = clone(rig, "blobless")
    git(checkout, "sparse-checkout", "set", "--no-cone", "/deep/")
    assert inspect_checkout(checkout).recipe.verify == ["grep mine deep/b.txt"]
