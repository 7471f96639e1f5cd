import pytest

from brevi_worker.sandbox import limits
from brevi_worker.sandbox.spec import SandboxError, shell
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
        with pytest.raises(SandboxError, match="over 20 processes"):
            await run(Bench(tmp_path), script)
    assert not is_running(sleep)
