"""Mirrors, and the remotes that they copy."""

import base64
import os

import pytest
import trio

from brevi.protocol.worker.dispatch import Author, GitAccess
from brevi_worker.controls import Controls
from brevi_worker.git.identity import find_author
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Remote
from brevi_worker.git.repository import GitError
from tests.doubles.github.double import GithubDouble
from tests.repos import PERSON, commit, git, list_files, make_repo, push_commit, write_files
from tests.worker.phases.rig import BRANCH, Host, Rig, recipe


@pytest.fixture
def github():
    with GithubDouble() as double:
        double.add_repo("acme/web", {"README.md": "Hello"})
        yield double


def text_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("form", ["owner/name", "URL with a password"])
async def test_a_token_is_only_ever_in_gits_environment(tmp_path, home, github, form):
    rig = Rig(tmp_path)
    os.environ["GIT_TRACE"] = str(trace := tmp_path / "trace")  # lists the arguments of git and its helpers
    write_files(home, {".gitconfig": f"[core]\nhooksPath = {home}/hooks\n"})
    write_files(home, {"hooks/reference-transaction": f"#!/bin/sh\nenv >> {trace}\n"})
    url = github.url.replace("://", f"://me:{github.token}@") + "/acme/web.git"
    remote, settings = ("acme/web", github.settings) if form == "owner/name" else (url, {})
    await rig.complete("env > seen", repo={"remote": remote}, config={"github": GitAccess(**settings)})

    assert BRANCH in github.repos[0].branches
    assert b"git-remote-http" in trace.read_bytes()
    visible = trace.read_bytes() + text_under(rig.home) + b"".join(rig.host.raw)
    encoded = [base64.b64encode(f"{user}:{github.token}".encode()) for user in ("me", "x-access-token")]
    assert [secret for secret in (github.token.encode(), *encoded) if secret in visible] == []


async def test_a_refused_token_is_one_clear_error_and_erases_no_stored_login(tmp_path, home, github):
    stored = github.url.replace("://", "://me:mine@") + "\n"
    write_files(home, {".gitconfig": "[credential]\nhelper = store\n", ".git-credentials": stored})
    settings = GitAccess(token="ghp_wrong-token", web_url=github.url)
    done = await Rig(tmp_path).run("touch new", repo={"remote": "acme/web"}, config={"github": settings})
    assert done.error_code == "git"
    assert done.error.startswith(f"Cannot read {github.url}/acme/web.git (")
    assert done.error.endswith("check the address and the credentials for it.")
    assert (home / ".git-credentials").read_text() == stored


async def test_any_other_url_is_reached_with_the_workers_own_credentials(tmp_path, home, github):
    helper = f"!f() {{ echo username=me; echo password={github.token}; }}; f"
    write_files(home, {".gitconfig": f'[credential]\nhelper = "{helper}"\n[core]\nautocrlf = true\n'})
    config = {"github": GitAccess(token="not-for-this-remote", web_url=github.url[:-1])}
    await Rig(tmp_path).complete("touch new", repo={"remote": f"{github.url}/acme/web"}, config=config)
    assert set(github.git_tokens) == {github.token}


async def test_a_url_on_the_forges_site_is_reached_with_the_forges_token(tmp_path, github):
    config = {"github": GitAccess(token=github.token, user="oauth2", web_url=github.url)}
    await Rig(tmp_path).complete("touch new", repo={"remote": f"{github.url}/acme/web"}, config=config)
    assert set(github.git_tokens) == {github.token}


async def test_runs_share_one_mirror_at_once(tmp_path):
    rig = Rig(tmp_path, recipe(setup="true", verify="true"))
    outcomes = []

    async def run(key):
        host = Host()
        dispatch = rig.dispatch(f"touch {key}", key=key)
        done = await rig.executor.execute(dispatch, host, Controls(dispatch))
        outcomes.append((done.error, "to fill the cache" in host.console))

    async with trio.open_nursery() as nursery:
        for key in "wxyz":
            nursery.start_soon(run, key)
    assert sorted(outcomes) == [(None, False)] * 3 + [(None, True)]
    assert [list_files(rig.remote, f"brevi/{key}")[2:] for key in "wxyz"] == [[key] for key in "wxyz"]
    assert len([path for path in (rig.home / "mirrors").iterdir() if path.is_dir()]) == 1


async def test_what_a_killed_git_left_blocks_nothing(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch new")
    mirror = Mirror.of(rig.home / "mirrors", Remote(str(rig.remote))).path
    for name in [*mirror.glob("refs/fetched/*"), mirror / "packed-refs", mirror / "shallow", mirror / "config"]:
        name.with_name(f"{name.name}.lock").touch()
    base = push_commit(rig.clone, "main", {"later": ""})
    await rig.complete("touch new", key="T-2")
    assert rig.host.patched("base_commit") == [base]


async def test_repacking_keeps_the_commits_that_only_a_run_knows(tmp_path):
    rig = Rig(tmp_path)
    await rig.interrupt("touch new", "checkpoint")
    mirror = Mirror.of(rig.home / "mirrors", Remote(str(rig.remote))).path
    git(mirror, "config", "gc.autoPackLimit", "1")
    for path in (mirror / "objects").rglob("*"):
        os.utime(path, (1e9, 1e9))
    await rig.executor.sweep()
    assert "count: 0" in git(mirror, "count-objects", "-v")
    await rig.complete("exit 1")
    assert "new" in list_files(rig.remote, BRANCH)


async def test_a_checkout_seeds_the_mirror_without_its_private_work(tmp_path):
    rig = Rig(tmp_path)
    elsewhere = commit(rig.clone, {"on-another-branch": ""})
    git(rig.clone, "push", "--quiet", "origin", "HEAD:refs/heads/other")
    private = commit(rig.clone, {"private": ""})
    await rig.complete(
        f"git cat-file -e {elsewhere} && ! git cat-file -e {private} && touch new", repo={"path": str(rig.clone)}
    )
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == rig.head("main")


async def test_a_shallow_repository_works(tmp_path):
    rig = Rig(tmp_path)
    shallow = tmp_path / "shallow clone"
    push_commit(rig.clone, "main", {"second": ""})
    git(tmp_path, "clone", "--quiet", "--depth=1", rig.remote.as_uri(), shallow)
    await rig.complete("git log > log", repo={"remote": shallow.as_uri()})
    assert "log" in list_files(shallow, BRANCH)


async def test_a_sha256_repository_works(tmp_path):
    os.environ["GIT_DEFAULT_HASH"] = "sha256"
    rig = Rig(tmp_path, recipe(verify="git log"))
    del os.environ["GIT_DEFAULT_HASH"]
    assert len((await rig.complete("touch new")).result.commit) == 64


async def test_a_bundle_with_a_git_folder_in_its_tree_is_refused(tmp_path):
    repo = make_repo(tmp_path / "repo")
    blob = git(repo, "hash-object", "-w", "--stdin", stdin="[core]")
    inner = git(repo, "mktree", stdin=f"100644 blob {blob}\tconfig\n")
    bad = git(repo, "commit-tree", "-m", "Bad", git(repo, "mktree", stdin=f"040000 tree {inner}\t.git\n"))
    git(repo, "branch", "bad", bad)
    git(repo, "bundle", "create", tmp_path / "bundle", "bad")
    mirror = Mirror(tmp_path / "mirrors/m")
    await mirror.create(like=bad)
    with (tmp_path / "bundle").open("rb", buffering=0) as bundle, pytest.raises(GitError, match="hasDotgit"):
        await mirror.take_bundle(bundle)
    assert await mirror.missing([bad]) == {bad}


async def test_the_author_is_the_nearest_identity(tmp_path, home):
    repo = make_repo(tmp_path / "repo")
    operator = Author(name="Olive", email="olive@example.com")
    assert (await find_author(None, None)).name == "brevi"
    write_files(home, {".gitconfig": "[user]\nname = Wéndy\nemail = wendy@example.com\n"})
    assert (await find_author(None, None)).name == "Wéndy"
    assert await find_author(None, operator) == operator
    assert await find_author(Remote(str(repo)), operator) == Author(name=PERSON[0], email=PERSON[1])
    git(repo, "config", "--unset", "user.name")
    assert await find_author(Remote(str(repo)), operator) == Author(name="Wéndy", email=PERSON[1])
    git(repo, "config", "--unset", "user.email")
    assert await find_author(Remote(str(repo)), operator) == operator
