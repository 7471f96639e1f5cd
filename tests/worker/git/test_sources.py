"""Submodules and Git LFS."""

import hashlib
import json
import os
import shutil

import pytest

from brevi.protocol.worker.dispatch import GitAccess
from tests.doubles.github.double import GithubDouble
from tests.repos import commit, git, list_branches, make_remote, push_commit, read_file
from tests.worker.phases.registry import Registry, RegistryHandler
from tests.worker.phases.rig import BRANCH, Rig, recipe


def add_submodule(clone, url, path):
    git(clone, "submodule", "--quiet", "add", url, path)
    commit(clone, {})
    git(clone, "push", "--quiet", "origin", "HEAD:main")


@pytest.fixture
def rig(tmp_path):
    """Its check lives in a submodule, and needs a submodule of that."""
    rig = Rig(tmp_path, recipe(setup="git submodule update --init --recursive", verify="'the tests/run'"))
    make_remote(tmp_path / "data.git", {"expected": "hi\n"})
    _, rig.suite = make_remote(tmp_path / "suite.git", {"run": "#!/bin/sh\ncmp hi.txt 'the tests/data/expected'\n"})
    add_submodule(rig.suite, str(tmp_path / "data.git"), "data")
    add_submodule(rig.clone, "../suite.git", "the tests")
    return rig


async def test_tests_in_a_submodule_run(rig):
    done = await rig.complete("echo hi > hi.txt; touch 'the tests/built.o'; git status && git -C 'the tests' log")
    assert "Left out the tests/built.o" in rig.host.console
    assert done.proof.status == "green"
    assert done.result.diffstat.files == 1


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ("echo true > 'the tests/run'", "edited a submodule (the tests: M run)"),
        ("cd 'the tests'; git commit -q --allow-empty -m mine", "The submodule the tests is not to be had"),
    ],
)
async def test_an_edit_inside_a_submodule_stops_the_run_and_says_why(rig, edit, says):
    done = await rig.run(f"echo hi > hi.txt; {edit}")
    assert says in done.error
    assert list_branches(rig.remote) == ["main"]


async def test_a_submodules_address_comes_from_the_base_alone(rig, tmp_path):
    private, _ = make_remote(tmp_path / "private.git", {"run": "#!/bin/sh\n"})
    move = f"git config -f .gitmodules 'submodule.the tests.url' {private}"
    assert (await rig.complete(f"echo hi > hi.txt; {move}")).proof.status == "green"
    assert not list(rig.home.glob("mirrors/private*"))


@pytest.mark.parametrize(("url", "error"), [("../lib.git", None), ("git@127.0.0.1:acme/lib.git", None), ("/", "path")])
async def test_a_submodule_on_github_shares_the_token_but_cannot_name_a_path(tmp_path, url, error):
    rig = Rig(tmp_path)
    with GithubDouble() as github:
        web = github.add_repo("acme/web")
        lib = github.add_repo("acme/lib", {"lib.txt": ""})
        commit(rig.clone, {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n'})
        git(rig.clone, "update-index", "--add", "--cacheinfo", f"160000,{lib.branches['main']},lib")
        git(rig.clone, "commit", "--quiet", "--message", "Add lib")
        git(rig.clone, "push", "--quiet", web.git.path, "main")
        config = {"github": GitAccess(**github.settings)}
        done = await rig.run("cp lib/lib.txt .", repo={"remote": "acme/web"}, config=config)
    assert done.error is None if error is None else "points at a path on the worker" in done.error


@pytest.fixture
def lfs_rig(tmp_path):
    rig = Rig(tmp_path, recipe(verify="grep -q 'old and new' art/big.bin && grep -q kept art/other.bin"))
    git(rig.clone, "lfs", "install", "--local")
    git(rig.clone, "remote", "set-url", "origin", rig.remote.as_uri())
    attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
    push_commit(rig.clone, "main", {"art/.gitattributes": attributes, "art/big.bin": "old", "art/other.bin": "kept"})
    return rig


async def test_an_lfs_file_is_read_edited_and_delivered(lfs_rig):
    done = await lfs_rig.complete("printf ' and new' >> art/big.bin; git status --short > /out/status.txt")
    oid = hashlib.sha256(b"old and new").hexdigest()
    assert done.proof.status == "green"
    assert done.result.diffstat.files == 1
    assert oid in read_file(lfs_rig.remote, BRANCH, "art/big.bin")
    assert (lfs_rig.remote / "lfs/objects" / oid[:2] / oid[2:4] / oid).read_text() == "old and new"
    assert lfs_rig.host.artifacts["status.txt"] == b" M art/big.bin\n"


async def test_an_lfs_file_reaches_the_operators_own_repository(lfs_rig):
    local = {"remote": str(lfs_rig.clone), "path": str(lfs_rig.clone)}
    await lfs_rig.complete("printf ' and new' >> art/big.bin", repo=local, base_commit=lfs_rig.head("main"))
    git(lfs_rig.clone, "switch", "--quiet", BRANCH)
    assert (lfs_rig.clone / "art/big.bin").read_text() == "old and new"


class LfsServer(Registry):
    """The batch API and the basic transfer of git-lfs, for a remote that is not a folder."""

    def __init__(self, files):
        super().__init__(files)
        self.RequestHandlerClass = LfsHandler


class LfsHandler(RegistryHandler):
    def do_POST(self):  # noqa: N802
        batch = json.loads(self.rfile.read(int(self.headers["content-length"])))
        for entry in batch["objects"]:
            entry["actions"] = {batch["operation"]: {"href": f"{self.server.url}/{entry['oid']}"}}
        self.reply(json.dumps({"objects": batch["objects"]}).encode())

    def do_PUT(self):  # noqa: N802
        self.server.files[self.path] = self.rfile.read(int(self.headers["content-length"]))
        self.reply(b"{}")

    def reply(self, body):
        self.send_response(200)
        self.send_header("content-type", "application/vnd.git-lfs+json")
        self.end_headers()
        self.wfile.write(body)


async def test_lfs_files_travel_by_the_server_that_the_base_names(lfs_rig):
    def stored(*contents):
        return {f"/{hashlib.sha256(content).hexdigest()}": content for content in contents}

    with GithubDouble() as github, LfsServer(stored(b"old", b"kept")) as server:
        commit(lfs_rig.clone, {".lfsconfig": f"[lfs]\nurl = {server.url}\n"})
        git(
            lfs_rig.clone,
            "push",
            "--quiet",
            "--no-verify",
            github.add_repo("acme/web").git.path,
            "HEAD:refs/heads/main",
        )
        agent = f"printf ' and new' >> art/big.bin; git config -f .lfsconfig lfs.url {github.url}/elsewhere"
        await lfs_rig.complete(agent, repo={"remote": "acme/web"}, config={"github": GitAccess(**github.settings)})
        assert github.count("elsewhere") == 0
    assert server.files == stored(b"old", b"kept", b"old and new")


async def test_missing_lfs_content_stops_the_run_before_the_agent(lfs_rig):
    shutil.rmtree(lfs_rig.remote / "lfs")
    done = await lfs_rig.run("touch new")
    assert done.error.startswith("Cannot get the Git LFS files")
    assert lfs_rig.host.phases == ["prepare"]


async def test_a_worker_without_git_lfs_says_so(lfs_rig, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    os.environ["PATH"] = str(tmp_path / "bin")
    assert "install git-lfs" in (await lfs_rig.run("touch new")).error
