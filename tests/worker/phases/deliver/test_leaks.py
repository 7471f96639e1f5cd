"""A commit that holds one of brevi's credentials reaches no ref of the remote."""

import shutil
import subprocess

import pytest

from brevi.protocol.settings.config import AgentConfig, Config, LinearConfig
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.worker.dispatch import RunConfig
from brevi.rules.settings.secrets import fingerprints_of, withheld_from
from brevi_worker.redactor import PIECE_BYTES
from tests.harness import eventually, free_port
from tests.network import git_daemon
from tests.repos import commit, git, list_files
from tests.worker.phases.rig import BRANCH, KEY, Rig, recipe

LINEAR_KEY = "lin_api_0123456789abcdef"
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def with_key(command):
    return AgentConfig(command="exec", args=[command], codex_api_key=KEY)


def refs(rig):
    return git(rig.remote, "for-each-ref")


def assert_refused(rig, done, before, place):
    assert done.error_code == "secret"
    assert refs(rig) == before
    assert rig.bundles() == []
    assert place in done.error
    assert KEY not in done.model_dump_json() + rig.host.console
    assert any(rig.workspace().glob("unpushed-*.bundle"))


@pytest.mark.parametrize(
    ("agent", "place"),
    [
        (f"mkdir deep; printf '\\0key={KEY}' > deep/.env", "deep/.env"),
        (f"echo user:{KEY} | base64 > auth", "auth"),
        (f"truncate -s {9 * PIECE_BYTES - 5} large; echo {KEY} >> large", "large"),
        (f"touch {KEY}", "A file's name"),
        (f"touch new; echo 'Use {LINEAR_KEY}' > notes", "notes"),
    ],
    ids=["binary", "base64", "across two pieces", "name", "not in the dispatch"],
)
async def test_a_credential_is_not_pushed(tmp_path, agent, place):
    rig = Rig(tmp_path)
    withheld = withheld_from(RunConfig(), fingerprints_of(Config(linear=LinearConfig(api_key=LINEAR_KEY))))
    before = refs(rig)
    assert_refused(rig, await rig.run(with_key(agent), withheld=withheld), before, place)
    assert LINEAR_KEY[4:] not in withheld[0].model_dump_json()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
async def test_nor_is_it_uploaded_through_lfs(tmp_path):
    rig = Rig(tmp_path, LFS)
    before = refs(rig)
    assert_refused(rig, await rig.run(with_key(f"echo {KEY} > large.bin")), before, "Git LFS file")
    assert not [path for path in rig.remote.glob("lfs/objects/**/*") if path.is_file()]


async def test_nor_to_a_side_ref(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch new")
    before = refs(rig)
    request = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback="More.")
    done = await rig.run(with_key(f"echo {KEY} > key"), attempt=2, follow_up=request, run={"pr_state": "open"})
    assert_refused(rig, done, before, "key")


@pytest.mark.parametrize("where", ["file", "message"])
async def test_nor_in_an_earlier_commit_that_the_push_would_carry(tmp_path, where):
    rig = Rig(tmp_path / "git")
    port = free_port()
    first = commit(rig.clone, {"key": KEY if where == "file" else ""}, KEY if where == "message" else "Add a key")
    before = refs(rig)
    head = commit(rig.clone, {"key": None})
    with git_daemon(rig.folder, port):
        repo = {"remote": f"git://127.0.0.1:{port}/remote.git", "path": str(rig.clone)}
        eventually(lambda: subprocess.run(["git", "ls-remote", repo["remote"]], capture_output=True).returncode == 0)
        done = await rig.run(with_key("touch new"), repo=repo, base_commit=head)
    assert done.error_code == "secret"
    assert ("key" if where == "file" else first[:12]) in done.error
    assert refs(rig) == before
    assert rig.host.phases == ["prepare"]


async def test_a_value_that_the_repository_already_shows_holds_nothing_up(tmp_path):
    rig = Rig(tmp_path, recipe() | {"lock": "https://packages.example/a\n"})
    secrets = {"setup_secrets": {"REGISTRY": "https://packages.example"}}
    await rig.complete("echo https://packages.example/b | tee -a lock other-lock", repo=secrets)
    assert "other-lock" in list_files(rig.remote, BRANCH)
