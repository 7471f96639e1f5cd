import errno
import json
import os
from pathlib import Path

from brevi_worker.link import spool as spool_module
from brevi_worker.link.spool import Spool

EVENT = b'{"type":"run-event","event":"%b"}' % (b"x" * 100)


def drain(spool):
    frames = []
    while spool.has_unsent:
        frames += spool.take(500)
    return [json.loads(frame) for frame in frames]


def test_a_full_spool_sheds_events_behind_a_gap_and_never_a_patch(tmp_path):
    spool = Spool(tmp_path / "spool", "lease", "run", capacity=400)
    for _ in range(5):
        spool.add_or_shed(EVENT)
    spool.add(b'{"type":"run-patch"}')
    assert [(frame["type"], frame.get("seq"), frame.get("dropped")) for frame in drain(spool)] == [
        ("run-event", 1, None),
        ("run-event", 2, None),
        ("lease-gap", None, 3),
        ("run-patch", 6, None),
    ]


def test_the_file_stays_small_however_much_passes_through(tmp_path, monkeypatch):
    monkeypatch.setattr(spool_module, "COMPACT_AFTER_BYTES", 2000)
    spool = Spool(tmp_path / "spool", "lease", "run")
    for seq in range(1, 201):
        spool.add(EVENT)
        spool.trim(seq - 3)
        spool.rewind()
        assert [frame["seq"] for frame in drain(spool)] == list(range(max(seq - 2, 1), seq + 1))
    assert (tmp_path / "spool").stat().st_size < 3000


def test_recovery_keeps_whole_lines_only(tmp_path):
    path = tmp_path / "spool"
    spool = Spool(path, "lease", "run")
    spool.add(EVENT)
    spool.add(b'{"type":"run-complete"}')
    assert Spool.recover(path).is_complete
    path.write_bytes(path.read_bytes()[:-5])
    cut = Spool.recover(path)
    assert cut.is_complete is False
    assert cut.run_id == "run"
    assert [frame["seq"] for frame in drain(cut)] == [1]


def test_on_a_full_disk_the_last_report_still_goes_out(tmp_path, monkeypatch):
    spool = Spool(tmp_path / "spool", "lease", "run")
    for _ in range(2):
        spool.add(EVENT)
    spool.trim(1)
    write = os.pwrite

    def write_unless_on_disk(file, *rest):
        if Path(f"/proc/self/fd/{file}").readlink().parent == tmp_path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, *rest)

    monkeypatch.setattr(os, "pwrite", write_unless_on_disk)
    spool.add(b'{"type":"run-complete"}')
    assert [frame["seq"] for frame in drain(spool)] == [2, 3]
