"""Which key signs, and that none can make brevi wait for a person."""

import tempfile
from pathlib import Path

import pytest
import trio

from brevi.cli.commands.doctor.signing import examine_signing
from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.settings.config import Config
from brevi.protocol.worker.dispatch import Author
from brevi_worker.git import history, signing
from brevi_worker.git.repository import Repository
from brevi_worker.git.sealing import seal_commits
from brevi_worker.git.signing import SigningError, find_signer
from tests.keys import configure_git, gpg, locked_gpg_key, make_ssh_key, sign_with_ssh, ssh_agent
from tests.repos import PERSON, git, make_repo, write_files

AUTHOR = Author(name=PERSON[0], email=PERSON[1])


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo")


async def signature(repo, **settings):
    """git's verdict on a commit that brevi seals in `repo`: G for a good signature, and N for none."""
    mirror = Repository(repo / ".git")
    signer = await find_signer(CommitsConfig(**settings), AUTHOR, repo)
    draft = await history.commit_tree(mirror, "HEAD^{tree}", ["HEAD"], "Work", AUTHOR)
    commit = await seal_commits(mirror, draft, ["HEAD"], str.strip, signer)
    assert await seal_commits(mirror, commit, ["HEAD"], str.strip, signer) == commit
    return git(repo, "log", "-1", "--format=%G?", commit)


async def test_a_locked_gpg_key_fails_without_a_prompt_and_signs_once_unlocked(repo):
    configure_git(commit_gpgsign="true")
    with locked_gpg_key("sesame"):
        with pytest.raises(SigningError, match=r"GPG key Pat Person .*\(it is locked\)"):
            await signature(repo)
        with pytest.raises(SigningError, match="No secret key"):
            await signature(repo, signing_key="0123456789ABCDEF")
        gpg("--sign", passphrase="sesame")
        assert await signature(repo) == "G"
    assert not (Path.home() / "prompted").exists()


async def test_a_locked_ssh_key_fails_without_a_prompt(repo, monkeypatch):
    write_files(Path.home(), {"askpass": "#!/bin/sh\necho sesame"})
    monkeypatch.setenv("SSH_ASKPASS", str(Path.home() / "askpass"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    sign_with_ssh("sesame")
    with pytest.raises(SigningError, match=r"passphrase.*ssh-add"):
        await signature(repo)


async def test_a_key_that_only_the_ssh_agent_has_signs(repo, monkeypatch):
    key = make_ssh_key()
    with tempfile.TemporaryDirectory() as folder, ssh_agent(f"{folder}/socket", key):
        monkeypatch.setenv("SSH_AUTH_SOCK", f"{folder}/socket")
        key.unlink()
        assert await signature(repo, signing_key=f"{key}.pub") == "G"
        assert await signature(repo, signing_key=key.with_suffix(".pub").read_text()) == "G"


async def test_the_setting_wins_over_the_checkout_and_that_over_the_user(repo):
    sign_with_ssh()
    assert await signature(repo, sign="never") == "N"
    git(repo, "config", "commit.gpgsign", "off")
    assert await signature(repo) == "N"
    assert await find_signer(CommitsConfig(), AUTHOR, repo, host_signs=True) is None
    assert await signature(repo, sign="always") == "G"


async def test_a_signing_program_that_never_answers_is_stopped(repo):
    write_files(repo, {"signer": "#!/bin/sh\ntouch asked; exec sleep 600"})
    configure_git(gpg_program=repo / "signer")
    clock = trio.testing.MockClock()

    async def let_time_pass():
        while not (repo / "asked").exists():
            await trio.lowlevel.checkpoint()
        clock.rate = 100 * signing.SIGN_SECONDS

    async def sign():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(let_time_pass)
            with pytest.raises(SigningError, match="no answer in 30 seconds"):
                await signature(repo, sign="always")

    await trio.to_thread.run_sync(lambda: trio.run(sign, clock=clock))


async def test_doctor_tries_each_key_once(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert await examine_signing(Config()) == []
    sign_with_ssh()
    repos = {"same": {"remote": "a/b"}, "other": {"remote": "a/c", "commits": {"signingKey": "/missing"}}}
    works, missing = await examine_signing(Config(repos=repos))
    assert works == ("signing", "ok", "the SSH key ~/.ssh/signing")
    assert missing[1] == "problem"
    assert missing[2].startswith("For other: Cannot sign commits")
