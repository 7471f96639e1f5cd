import pytest

from brevi.protocol.settings.config import SandboxConfig
from brevi_worker.sandbox import limits, sizes
from brevi_worker.sandbox.spec import ProcessLimitError, shell
from tests.repos import write_files
from tests.worker.sandbox.bench import Bench, is_running, unique_sleep

HOLD = "python3 -c 'import os, time; kept = b\"x\" * (%d * 2**20); [os.fork() for _ in range(%d)]; time.sleep(%d)'"


async def run(bench, script):
    async with bench.sandboxes.open(bench.spec(), bench.log) as sandbox:
        return await sandbox.run(shell(script))


async def test_the_largest_process_is_killed_when_the_sandbox_is_over_its_memory(tmp_path):
    bench = Bench(tmp_path, memory_mib=64)
    assert await run(bench, f"{HOLD % (100, 0, 999)}; test $? = 137") == 0
    assert "Killed python3: the sandbox was over its 64 MiB" in bench.reports.text("system")


async def test_memory_that_processes_share_counts_once(tmp_path):
    bench = Bench(tmp_path, memory_mib=100)
    assert await run(bench, HOLD % (40, 2, 1)) == 0
    assert bench.reports.events == []


async def test_a_sandbox_cannot_start_processes_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TASKS", 20)
    script = f"for n in $(seq 40); do {(sleep := unique_sleep())} & done; wait"
    if limits.kernel_limits_tasks():
        assert await run(Bench(tmp_path), script) != 0
    else:
        with pytest.raises(ProcessLimitError, match="over 20 processes"):
            await run(Bench(tmp_path), script)
    assert not is_running(sleep)


async def test_by_default_a_sandbox_has_a_share_of_the_machines_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("brevi_worker.sandbox.launcher.machine_memory", lambda: 128 * 2**20)
    bench = Bench(tmp_path)
    assert (await bench.sh("df -m --output=size /tmp /dev/shm")).split()[1:] == ["48", "48"]
    assert await run(bench, "touch /dev/file") != 0
    assert (
        await run(
            bench, "python3 -c 'import mmap, time; kept = mmap.mmap(-1, 2**36, mmap.MAP_PRIVATE, 0); time.sleep(0.7)'"
        )
        == 0
    )
    fill = "head -c 40M /dev/zero | tee /tmp/a > /dev/shm/a"
    assert await run(bench, f"{fill}; {HOLD % (30, 0, 20)}") == 137
    assert "over its 96 MiB of sandbox.memoryMib" in bench.reports.text("system")


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
async def test_a_full_folder_in_memory_names_its_setting(tmp_path, folder):
    bench = Bench(tmp_path, tmp_mib=4)
    assert await run(bench, f"head -c 8M /dev/zero > {folder}/filler") != 0
    assert bench.reports.text("system") == f"{folder} is full: it holds the 4 MiB of sandbox.tmpMib."


@pytest.mark.parametrize(("machine_gib", "slots", "mib"), [(64, 1, 49152), (64, 4, 12288), (16, 8, 4096), (2, 4, 1536)])
def test_the_default_memory_follows_the_machine_and_its_slots(machine_gib, slots, mib):
    assert sizes.memory_limits(SandboxConfig(concurrency=slots), machine_gib * 2**30) == (mib, mib // 2)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": "5000"}),
        ("0::/", {"memory.max": "5000"}),
        ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_limit_counts_as_the_machines_memory(tmp_path, membership, files):
    write_files(tmp_path, {"proc/self/cgroup": membership})
    write_files(tmp_path / "sys/fs/cgroup", files)
    assert sizes.machine_memory(tmp_path) == 5000
