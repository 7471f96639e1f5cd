"""An agent that fills a disk. The disk is a small tmpfs, in a mount namespace that only its daemon has."""

import shutil
from pathlib import Path

import pytest

from tests.harness import Daemon, Host, eventually, free_port
from tests.isolation import PYTHON_BIN
from tests.network import git_daemon
from tests.repos import make_remote

AGENT = 'echo mine > work.txt; if grep -q "Fill the disk"; then cat /dev/zero > filler; sleep 600; fi'


def put_on_small_disk(daemon):
    """Have the daemon start with a disk of 160 MiB in place of its brevi home, which holds what that held."""
    seed = shutil.copytree(daemon.state, daemon.home / "seed")
    script = 'mount -t tmpfs -o size=160m,mode=700 small "$1" && cp -r "$2"/. "$1" && shift 2 && exec "$@"'
    daemon.command[:0] = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", daemon.state, seed]


def seen_by(daemon, path):
    return Path(f"/proc/{daemon.process.pid}/root{path}")


class HostOnSmallDisk(Host):
    def start(self):
        put_on_small_disk(self)
        return super().start()

    def _announced_port(self):
        self.state = seen_by(self, self.home / ".brevi")
        return super()._announced_port()


@pytest.fixture
def config(tmp_path):
    origin, _ = make_remote(tmp_path / "served" / "web.git")
    port = free_port()
    with git_daemon(origin.parent, port):
        yield {
            "repos": {"web": {"remote": f"git://127.0.0.1:{port}/web.git"}},
            "agent": {"command": "exec", "args": [AGENT]},
        }


def fill_with_a_queue_behind(host, queued):
    filler = host.add_task("Fill the disk")
    others = [host.add_task() for _ in range(queued)]
    run = host.finished(filler)
    assert run["errorCode"] == "disk", run
    assert "sandbox.runDiskGib" in run["error"]
    assert "Deleted agent/tree/filler" in host.console(filler)
    assert "The unpushed work is in the artifact" in host.console(filler)
    for run_id in others:
        assert host.finished(run_id)["status"] == "completed", host.console(run_id)


def test_an_agent_that_fills_the_hosts_own_disk_fails_alone(tmp_path, config):
    with HostOnSmallDisk(tmp_path / "host", config) as host:
        fill_with_a_queue_behind(host, 2)


def test_an_agent_that_fills_a_workers_disk_fails_alone_and_a_full_worker_waits_for_room(tmp_path, config):
    with Host(tmp_path / "host", config, local_worker=False) as host:
        arguments = host.post("/api/workers/pair")["command"].split()[1:]
        worker = Daemon(tmp_path / "worker", [PYTHON_BIN / "brevi-worker", *arguments])
        put_on_small_disk(worker)
        with worker:
            fill_with_a_queue_behind(host, 11)

            foreign = seen_by(worker, worker.state / "foreign")
            foreign.write_bytes(bytes(shutil.disk_usage(foreign.parent).free - 2**20))
            run_id = host.add_task()
            host.wait_for(run_id, lambda run: "sandbox.minFreeGib" in run.get("queueReason", ""))
            assert "MiB free" in host.online_workers()[0]["problem"]
            foreign.unlink()
            assert host.finished(run_id)["status"] == "completed"
            eventually(lambda: "problem" not in host.online_workers()[0])
