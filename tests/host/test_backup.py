import json
import os
import sqlite3
import subprocess
import threading
import zipfile
from contextlib import closing
from itertools import count

from tests.harness import Host
from tests.sockets import Puppet, frame, line, printed


def brevi(home, *arguments):
    environment = os.environ | {"HOME": str(home)}
    return subprocess.run(["brevi", *arguments], env=environment, capture_output=True, text=True)


def test_a_backup_taken_under_load_restores_to_a_working_host(host, tmp_path):
    worker, finished = Puppet(host), host.add_task()
    lease = worker.take()
    worker.send(frame(lease, "run-artifact", seq=1, artifact={"name": "a.txt", "type": "log", "size": 2}, data="aGk="))
    worker.complete(lease, 2)
    busy, stop = host.add_task(), threading.Event()
    lease = worker.take()

    def pour():
        for first in count(1, 20):
            worker.send({"type": "batch", "frames": [line(lease, seq, str(seq)) for seq in range(first, first + 20)]})
            host.add_task()
            if stop.is_set():
                return

    loader = threading.Thread(target=pour)
    loader.start()
    done = brevi(host.home, "backup", tmp_path, "--json")
    stop.set()
    loader.join()
    saved = json.loads(done.stdout)
    assert os.stat(saved["file"]).st_mode & 0o777 == 0o600  # noqa: PTH116

    assert brevi(tmp_path / "new", "restore", saved["file"]).returncode == 0
    with Host(tmp_path / "new", local_worker=False) as restored:
        assert len(restored.get("/api/runs")) == saved["runs"] > 2
        assert restored.http.get(f"/api/runs/{finished}/artifacts/a.txt").text == "hi"
        lines = printed(restored, busy)
        assert lines == [str(seq) for seq in range(1, max(len(lines), 20) + 1)]
        returning = Puppet(restored, worker.auth, leases=[lease])
        assert returning.until("lease-lost")["leaseId"] == lease["id"]
        returning.complete(returning.take())
        assert restored.run(busy)["status"] == "completed"


def test_restore_overwrites_nothing_and_refuses_what_it_cannot_use(host, tmp_path):
    backup, new = tmp_path / "backup.zip", tmp_path / "new"
    assert brevi(host.home, "backup", backup).returncode == 0
    assert "--force" in brevi(host.home, "backup", backup).stderr
    host.stop()
    assert "already has brevi.db" in brevi(host.home, "restore", backup).stderr
    (tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-50])
    assert "not a whole brevi backup" in brevi(new, "restore", tmp_path / "cut.zip").stderr

    database = host.state / "brevi.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version=999")
    from_the_future = database.read_bytes()
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as archive:
        archive.write(database, "brevi.db")
    assert "newer.zip was written by a newer brevi" in brevi(new, "restore", tmp_path / "newer.zip").stderr
    assert [path.name for path in (new / ".brevi").iterdir()] == ["host.lock"]
    assert "written by a newer brevi" in brevi(host.home, "serve").stderr
    assert database.read_bytes() == from_the_future
