"""A host whose own disk fills: a small tmpfs, in a mount namespace of the host's own."""

import json
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path

from brevi.system.space import RESERVE_BYTES
from tests.harness import Host, eventually
from tests.isolation import scratch_environment
from tests.services.rig import Rig
from tests.sockets import Puppet, line, printed
from tests.store.test_damage import CONFIG, await_copy

MOUNT = 'mount -t tmpfs -o size=80m,mode=700 tmpfs .brevi && cp config.json .brevi && exec "$@"'


class HostOnSmallDisk(Host):
    def __init__(self, home):
        super().__init__(home, CONFIG, local_worker=False)
        (self.state / "config.json").rename(home / "config.json")
        self.command[:0] = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]

    def _announced_port(self):
        self.state = Path(f"/proc/{self.process.pid}/root{self.home}/.brevi")
        with suppress(PermissionError):  # while it changes its namespaces
            return super()._announced_port()

    def fill_disk(self):
        with suppress(OSError), (self.state / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**20))


def test_on_a_full_disk_the_host_records_what_happens_cancels_runs_and_says_what_to_free(home):
    with HostOnSmallDisk(home) as host, closing(Puppet(host)) as worker:
        await_copy(host)
        await_reserve(host)
        working = host.add_task()
        lease = worker.take()
        unwanted = host.add_task()
        queued = host.add_task()
        host.fill_disk()
        worker.send(line(lease, 1, "x" * 9000))
        assert worker.watermark(lease) == 1
        worker.complete(lease, seq=2)
        assert host.run(working)["status"] == "completed"
        assert printed(host, working) == ["x" * 9000]

        host.fill_disk()  # as an agent would, taking all that the host has given up
        assert host.post(f"/api/runs/{unwanted}/cancel")["status"] == "cancelled"
        assert "is full" in host.run(queued)["queueReason"]
        refusal = host.http.post("/api/v1/tasks", json={"title": "No room"})
        assert refusal.status_code == 503
        for message in (refusal.text, host.get("/api/health")["storageError"], eventually(lambda: told(host))):
            assert f"{home}/.brevi is full" in message
            assert "finished runs' folders in runs/" in message

        (host.state / "filler").unlink()
        eventually(lambda: host.get("/api/health")["ok"])
        assert (host.state / "reserve").stat().st_size == RESERVE_BYTES
        assert worker.take()["runId"] == queued


def test_a_flood_of_reports_leaves_half_of_the_reserve_for_cancels(home):
    with HostOnSmallDisk(home) as host, closing(Puppet(host)) as worker:
        await_reserve(host)
        host.add_task()
        lease = worker.take()
        unwanted = host.add_task()
        host.fill_disk()
        for seq in range(1, 71):
            worker.send(line(lease, seq, "x" * 2**19))
            worker.watermark(lease)
        assert 0 < worker.watermark(lease) < 40
        assert host.post(f"/api/runs/{unwanted}/cancel")["status"] == "cancelled"


def test_a_command_that_finds_the_disk_full_names_the_folder(home):
    (home / ".brevi").mkdir()
    script = "mount -t tmpfs -o size=1m tmpfs .brevi && { cat /dev/zero > .brevi/filler; exec brevi runs; }"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    done = subprocess.run(command, cwd=home, env=scratch_environment(home), capture_output=True, text=True)
    assert f"Error: Cannot write to {home}/.brevi" in done.stderr


def await_reserve(host):
    reserve = host.state / "reserve"
    eventually(lambda: reserve.exists() and reserve.stat().st_size == RESERVE_BYTES)


def told(host):
    return next((text for text in host.log.splitlines() if "is full" in text), None)


async def test_a_finished_runs_folder_can_be_deleted_as_advised(home, autojump_clock):
    async with Rig(home).running() as rig:
        history = rig.services.history
        run_id = await rig.task()
        history.note(run_id, "x" * 9000)
        await rig.services.store.committed()
        rig.cancel(run_id)
        await rig.services.store.committed()
        shutil.rmtree(home / "runs" / run_id)
        history.note(run_id, "Afterwards.")
        history.file_tail(run_id)
        await rig.services.store.committed()
        events = [json.loads(text) for text in rig.console(run_id).splitlines()]
        assert events[-1]["text"] == "Afterwards."
