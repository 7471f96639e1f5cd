import os
import sqlite3
import subprocess
import zipfile
from contextlib import closing


def brevi(home, *arguments):
    environment = os.environ | {"HOME": str(home)}
    return subprocess.run(["brevi", *arguments], env=environment, capture_output=True, text=True)


def test_restore_overwrites_nothing_and_refuses_what_it_cannot_use(host, tmp_path):
    backup = tmp_path / "backup.zip"
    new = tmp_path / "new"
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
