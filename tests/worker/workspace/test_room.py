"""A run's share of the disk, and a worker that cannot work."""

import os

import pytest
import trio

from brevi_worker import executor
from tests.repos import read_file
from tests.worker.phases.rig import Rig, recipe
from tests.worker.sandbox.bench import until, write_program

MORE_THAN_ANY_DISK_GIB = 2**20


async def test_a_run_over_its_disk_limit_loses_its_bulk_and_keeps_its_work(tmp_path):
    rig = Rig(tmp_path, {"large.txt": "tracked\n" * 2**20}, run_disk_gib=20 / 1024)
    done = await rig.run(
        "echo mine > work; for n in $(seq 60); do head -c 2M /dev/zero > part$n; sleep 0.05; done; sleep 60"
    )
    assert done.error_code == "disk"
    assert "over the 20 MiB of sandbox.runDiskGib" in done.error
    tree = rig.workspace() / "agent/tree"
    assert (tree / "large.txt").exists()
    assert not (tree / "part1").exists()
    assert read_file(rig.clone, rig.unbundle(rig.bundles()[0]), "work") == "mine"


async def test_a_short_disk_costs_finished_workspaces_but_no_work(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch new", key="pushed")
    await rig.run("echo mine > work; exit 1", key="failed")
    await rig.interrupt("touch new", "verify", key="interrupted")
    rig.settings = rig.settings.model_copy(update={"min_free_gib": MORE_THAN_ANY_DISK_GIB})
    await rig.executor.sweep(thorough=False)
    assert "sandbox.minFreeGib" in rig.executor.problem()
    assert not rig.workspace("pushed").exists()
    assert not (rig.workspace("failed") / "agent").exists()
    assert list(rig.workspace("failed").glob("unpushed-*.bundle"))
    assert (rig.workspace("interrupted") / "agent").exists()


async def test_a_disk_that_something_else_filled_is_the_workers_fault(tmp_path):
    done = await Rig(tmp_path, min_free_gib=MORE_THAN_ANY_DISK_GIB).run("sleep 60")
    assert done.error_code == "internal"
    assert "sandbox.minFreeGib" in done.error


async def test_a_broken_sandbox_stops_the_worker_until_it_is_mended_and_the_run_goes_on(tmp_path, monkeypatch):
    broken = tmp_path / "broken"
    write_program(
        tmp_path / "bin/bwrap", f'[ -e {broken} ] && echo "bwrap: no way" >&2 && exit 1; exec /usr/bin/bwrap "$@"'
    )
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(executor, "REPROBE_SECONDS", 0.05)
    rig = Rig(tmp_path, recipe(verify="true"))
    agent = "echo turn >> work"
    done = await rig.run(agent, at={"verify": broken.touch})
    assert done.error_code == "sandbox"
    assert "no way" in rig.executor.problem()
    told = []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.executor.serve, lambda: told.append(rig.executor.problem()))
        await until(lambda: told)
        broken.unlink()
        await until(lambda: told[-1] is None)
        nursery.cancel_scope.cancel()
    await rig.complete(agent)
    assert read_file(rig.remote, rig.head(), "work") == "turn"


async def test_a_worker_that_cannot_write_its_folders_takes_no_work(tmp_path):
    rig = Rig(tmp_path)
    rig.home.mkdir()
    (rig.home / "workspaces").touch()
    with pytest.raises(FileExistsError):
        await rig.run("touch new")
    assert "workspaces cannot be written" in rig.executor.problem()
