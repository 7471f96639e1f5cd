"""Giving disk back, without losing work that was never pushed."""

import errno
import os
import time

import pytest
import trio

from brevi_worker.workspace.disk import Disk
from tests.repos import read_file
from tests.worker.phases.rig import Rig, recipe
from tests.worker.sandbox.bench import is_running, unique_sleep, until


def age(workspace, hours):
    then = time.time() - hours * 3600
    os.utime(workspace / "journal.json", (then, then))


def folders(path):
    return sorted(entry.name for entry in path.glob("[!.]*") if entry.is_dir())


async def test_a_finished_runs_disk_goes_after_the_retention_time(tmp_path):
    rig = Rig(tmp_path, retention_hours=2)
    for key, hours in {"old": 3, "new": 1}.items():
        await rig.complete("touch new; mkdir ~/locked; touch ~/locked/a; chmod 0 ~/locked", key=key)
        age(rig.workspace(key), hours)
    await rig.executor.sweep()
    assert folders(rig.home / "workspaces") == ["run-new"]
    await rig.executor.discard("run-new")
    assert [path.name for path in (rig.home / "workspaces").rglob("*")] == [".trash"]


@pytest.mark.parametrize("has_come_back", [False, True])
async def test_a_discard_that_met_a_full_disk_is_done_later_unless_the_run_came_back(
    tmp_path, monkeypatch, has_come_back
):
    def find_no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    rig = Rig(tmp_path)
    await rig.complete("touch new")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Disk, "throw_away", find_no_room)
        await rig.executor.discard("run-T-ABC123")
    if has_come_back:
        await rig.run("touch more")
    await rig.new_executor().sweep()  # the worker has been restarted
    assert rig.workspace().exists() == has_come_back


async def test_over_the_disk_limit_the_oldest_goes_first(tmp_path):
    rig = Rig(tmp_path, max_disk_gib=6 / 1024)
    for key, hours in {"old": 2, "new": 1}.items():
        await rig.complete("touch new; head -c 4M /dev/urandom > ~/big", key=key)
        age(rig.workspace(key), hours)
    await rig.executor.sweep()
    assert folders(rig.home / "workspaces") == ["run-new"]
    assert len(folders(rig.home / "mirrors")) == 1

    rig.settings.max_disk_gib = 1e-9
    await rig.executor.sweep()
    assert folders(rig.home / "workspaces") == folders(rig.home / "mirrors") == []


async def test_a_sweep_spares_a_running_run_and_bundles_what_a_killed_one_left(tmp_path):
    rig = Rig(tmp_path, retention_hours=0, max_disk_gib=1e-9)
    sleep = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.run, f"echo half > work; {sleep}")
        await until(lambda: is_running(sleep))
        await rig.executor.sweep()
        await rig.executor.discard("run-T-ABC123")
        assert (rig.workspace() / "agent/tree/work").exists()
        await trio.run_process(["cp", "-a", rig.home, tmp_path / "killed"])  # as kill -9 would leave it
        nursery.cancel_scope.cancel()

    rig.home = tmp_path / "killed"
    await rig.new_executor().sweep()
    [bundle] = rig.workspace().glob("*.bundle")
    assert folders(rig.workspace()) == []
    assert read_file(rig.clone, rig.unbundle(bundle.read_bytes()), "work") == "half"


async def test_the_background_task_clears_up_after_each_run(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"), retention_hours=0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.executor.serve)
        await rig.complete("touch new")
        with trio.fail_after(30):  # less than the time between sweeps
            await until(lambda: not rig.workspace().exists())
        nursery.cancel_scope.cancel()
