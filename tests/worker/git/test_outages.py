"""Real git against remotes that are down: the run waits, and keeps its work."""

import os
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from brevi_worker.git import remote
from brevi_worker.phases.deliver import pushing
from tests.doubles.git_server import GitServer, reset
from tests.harness import free_port
from tests.repos import git, list_files, write_files
from tests.worker.phases.rig import BRANCH, Rig, probe, recipe

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1\n"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(pushing, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(remote, "SECOND_TRY_SECONDS", 0)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, recipe(verify="true"))


@pytest.fixture
def server(rig):
    with GitServer(rig.remote) as server:
        yield server


@contextmanager
def listener(treat):
    """The port of a server that does `treat` to each connection."""

    def serve():
        with suppress(OSError):
            while True:
                treat(server.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


def hang_up(connection):
    with connection:
        connection.recv(2**16)


def assert_outage(done, dependency):
    assert done.error_code == "outage", done.error
    assert done.outage.dependency == dependency
    assert "credentials" not in done.error


@pytest.mark.parametrize("fault", [500, 503, 429, "reset", "cut"])
async def test_a_fetch_that_fails_for_now_is_an_outage(rig, server, fault):
    server.fault = lambda request: fault
    assert_outage(await rig.run("touch new", repo={"remote": server.url}), "fetch")


@pytest.mark.parametrize("scheme", ["http", "https", "git", "ssh"])
@pytest.mark.parametrize("fault", ["refused", "reset", "closed"])
async def test_so_is_a_connection_that_fails(rig, scheme, fault):
    os.environ["GIT_SSH_COMMAND"] = "ssh -F /dev/null -o IdentityFile=none -o UserKnownHostsFile=/dev/null"
    with listener(reset if fault == "reset" else hang_up) as port:
        url = f"{scheme}://127.0.0.1:{free_port() if fault == 'refused' else port}/repo.git"
        assert_outage(await rig.run("touch new", repo={"remote": url}), "fetch")


@pytest.mark.parametrize("scheme", ["http", "git", "ssh"])
async def test_so_is_a_name_that_does_not_resolve(rig, scheme):
    os.environ["GIT_SSH_COMMAND"] = "ssh -F /dev/null"
    host = f"{'x' * 64}.invalid"  # a label too long for DNS, so no query leaves the machine
    assert_outage(await rig.run("touch new", repo={"remote": f"{scheme}://{host}/repo.git"}), "fetch")


async def test_so_is_silence(rig, monkeypatch):
    monkeypatch.setattr(remote, "LIST_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/repo.git"
        assert_outage(await rig.run("true", repo={"remote": url}, plan_only=True), "fetch")


@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_lasting_no_is_no_outage(rig, server, status):
    server.fault = lambda request: status
    assert (await rig.run("touch new", repo={"remote": server.url})).error_code == "git"


@pytest.mark.parametrize(
    ("status", "ending"),
    [(401, "=git-upload-pack"), (403, "/git-upload-pack"), (403, "=git-receive-pack"), (401, "/git-receive-pack")],
)
async def test_one_stray_refusal_is_not_believed(rig, server, status, ending):
    strays = [status]
    server.fault = lambda request: strays.pop() if strays and request.endswith(ending) else None
    await rig.complete("touch new", repo={"remote": server.url})
    assert not strays


async def test_nor_is_one_that_ends_an_outage_at_the_last_try_of_a_push(rig, server):
    faults = [503, 503, 401]
    server.fault = lambda request: faults.pop(0) if request.endswith("/git-receive-pack") else None
    assert_outage(await rig.run("touch new", repo={"remote": server.url}), "push")


@pytest.mark.parametrize("fault", [503, "reset"])
async def test_after_an_outage_at_the_push_the_work_is_pushed_without_the_agent(rig, server, fault):
    repo = {"remote": server.url}
    server.fault = lambda request: fault if request.endswith("/git-receive-pack") else None
    done = await rig.run("touch work", repo=repo)
    assert_outage(done, "push")
    assert done.outage.has_unpushed_work

    assert_outage(await rig.run("exit 1", repo=repo, **probe(2)), "push")
    assert "push" not in rig.host.patched("reached")

    server.fault = lambda request: None
    await rig.complete("exit 1", repo=repo, **probe(3))
    assert "push" in rig.host.patched("reached")
    assert "work" in list_files(rig.remote, BRANCH)


async def test_a_verified_change_is_not_checked_again_while_it_waits_to_be_delivered(rig, server):
    def go_down():
        server.fault = lambda request: 503

    done = await rig.run("touch work", repo={"remote": server.url}, at={"deliver": go_down})
    assert_outage(done, "fetch")
    assert not done.outage.has_unpushed_work
    server.fault = lambda request: None
    done = await rig.complete("exit 1", repo={"remote": server.url}, **probe(2))
    assert rig.host.phases == ["prepare", "deliver"]
    assert done.proof.commit == rig.head()


async def test_a_hook_that_speaks_of_an_outage_still_refuses(rig, server):
    write_files(rig.remote, {"hooks/pre-receive": "#!/bin/sh\necho 'Connection refused; try again later'; exit 1"})
    assert (await rig.run("touch new", repo={"remote": server.url})).error_code == "git"


async def test_a_submodule_that_is_down_is_an_outage_until_it_too_is_fetched(rig, tmp_path):
    inner = Rig(tmp_path / "inner")
    with GitServer(inner.remote) as server:
        write_files(rig.clone, {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {server.url}\n'})
        git(rig.clone, "add", ".gitmodules")
        git(rig.clone, "update-index", "--add", "--cacheinfo", f"160000,{inner.head('main')},lib")
        git(rig.clone, "commit", "-m", "Add lib")
        git(rig.clone, "push", "origin", "main")
        server.fault = lambda request: 503
        assert_outage(await rig.run("touch new", **probe(2)), "fetch")
        assert rig.host.patched("reached") == []
        server.fault = lambda request: None
        await rig.complete("touch new", **probe(3))
        assert "fetch" in rig.host.patched("reached")


@pytest.mark.parametrize("fault", [500, 503, "reset"])
async def test_so_is_an_lfs_server(tmp_path, fault):
    rig = Rig(tmp_path, {".gitattributes": "*.bin filter=lfs\n", "a.bin": LFS_POINTER})
    write_files(rig.folder, {"gitconfig": '[lfs "transfer"]\nmaxretries = 1\n'})
    os.environ["GIT_CONFIG_GLOBAL"] = str(rig.folder / "gitconfig")
    with GitServer(rig.remote) as server:
        server.fault = lambda request: fault if "/lfs/" in request else None
        assert_outage(await rig.run("touch new", repo={"remote": server.url}), "fetch")


async def test_and_one_that_takes_no_upload(tmp_path):
    rig = Rig(tmp_path, {".gitattributes": "*.bin filter=lfs\n"})
    with GitServer(rig.remote) as server:
        server.fault = lambda request: 503 if "/lfs/" in request else None
        assert_outage(await rig.run("echo data > a.bin", repo={"remote": server.url}), "push")


async def test_work_that_was_cut_off_just_before_a_wait_is_gone_on_with(rig):
    await rig.interrupt("touch work", "checkpoint")
    await rig.complete("exit 1", **probe(2))
    assert "work" in list_files(rig.remote, BRANCH)
