import os
import signal
import socket
import sys
from pathlib import Path

import pytest
import trio

from brevi_worker.sandbox.pipes import Tail
from brevi_worker.sandbox.spec import Bind, Egress, SandboxError, ServiceError, shell
from tests.isolation import ROOT
from tests.worker.sandbox.bench import Bench, is_running, unique_sleep, until

SERVE = "python -m http.server 8000 --bind 127.0.0.1"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, environ={"WORKER_SECRET": "only-the-worker-knows"})


@pytest.fixture(params=["alone", "with the port"])
def way(request):
    """The two ways of launching must behave alike."""
    return {} if request.param == "alone" else {"egress": Egress()}


async def test_streams_and_exit_code(bench, way):
    done = await bench.sandboxes.capture(bench.spec(**way), shell("cat; echo oops >&2; exit 3"), stdin=b"x" * 2**20)
    assert done.exit_code == 3
    assert done.stdout == b"x" * 2**20
    assert done.stderr == b"oops\n"


@pytest.mark.parametrize(("argv", "exit_code"), [(["no-such-program"], 127), (shell("kill -9 $$"), 137)])
async def test_exit_codes_follow_the_shell(bench, way, argv, exit_code):
    assert await bench.sandboxes.run(bench.spec(**way), argv) == exit_code


async def test_one_sink_keeps_the_order_of_both_streams(bench, way):
    both = Tail()
    await bench.sandboxes.run(bench.spec(**way), shell("echo 1; echo 2 >/dev/stderr; echo 3"), stdout=both.write)
    assert both.data == b"1\n2\n3\n"


async def test_commands_start_with_no_privilege_signal_setting_or_stray_descriptor(bench, way):
    facts = await bench.sh("id -un; id -u; grep -E 'CapEff|SigIgn' /proc/self/status; ls /proc/self/fd", **way)
    assert facts.split() == ["sandbox", "1000", "SigIgn:", "0" * 16, "CapEff:", "0" * 16, "0", "1", "2", "3"]


async def test_an_agent_can_be_hung_up_on_though_its_worker_runs_under_nohup(bench):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        ignored = await bench.sh("grep SigIgn /proc/self/status", egress=Egress())
    finally:
        signal.signal(signal.SIGHUP, before)
    assert ignored.split() == ["SigIgn:", "0" * 16]


async def test_only_its_own_folders_are_writable(bench, way, tmp_path):
    (out := tmp_path / "out").mkdir()
    places = "/ /etc /etc/passwd /usr/bin /proc/sys/kernel/core_pattern /workspace /home/sandbox /out /tmp"
    writable = await bench.sh(f"for p in {places}; do test -w $p && echo $p; done; touch a ~/b /out/c", out=out, **way)
    assert writable.split() == ["/workspace", "/home/sandbox", "/out", "/tmp"]
    assert all(path.exists() for path in (bench.workspace / "a", bench.home / "b", out / "c"))


async def test_the_workers_files_and_environment_stay_outside(bench, way, home):
    hidden = [home, bench.brevi_home, Path(__file__), "/etc/shadow", "/etc/gitconfig"]
    assert await bench.sh(f"ls -d {' '.join(map(str, hidden))} 2>/dev/null; true", **way) == ""
    readable = await bench.sh("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true", env={"GIVEN": "a b"}, **way)
    assert "GIVEN=a b" in readable
    assert "only-the-worker-knows" not in readable


async def test_the_workers_loopback_is_out_of_reach(bench, way):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert await bench.sh(f"curl -s {url}; echo $?", **way) == "7"


async def test_binds(bench, tmp_path):
    for name in ("objects", "cache"):
        (tmp_path / name).mkdir()
    binds = [Bind(tmp_path / "objects"), Bind(tmp_path / "cache", "/home/sandbox/.cache", writable=True)]
    await bench.sh(f"test -d {tmp_path}/objects && ! touch {tmp_path}/objects/x && touch ~/.cache/x", binds=binds)
    assert (tmp_path / "cache/x").exists()


async def test_a_bind_is_not_put_behind_a_link_that_a_sandbox_left(bench, tmp_path):
    await bench.sh("ln -s /tmp ~/.cache")
    with pytest.raises(SandboxError, match="through a link"):
        await bench.sh("true", binds=[Bind(tmp_path, "/home/sandbox/.cache/uv")])


async def test_a_sandbox_that_cannot_be_built_is_not_an_exit_code(bench, way, tmp_path):
    with pytest.raises(SandboxError, match=r"did not start .*missing"):
        await bench.sh("true", workspace=tmp_path / "missing", **way)


async def test_captured_output_has_a_limit(bench, way):
    with pytest.raises(SandboxError, match="more than the 1000 bytes"):
        await bench.sandboxes.capture(bench.spec(**way), ["yes"], limit=1000)


async def test_a_daemon_that_holds_the_output_neither_delays_nor_outlives_the_command(bench, way):
    daemon = unique_sleep()
    assert await bench.sh(f"setsid sh -c 'touch up; exec {daemon}' & until test -e up; do :; done; echo hi", **way)
    assert not is_running(daemon)


async def test_nothing_is_left_once_a_cancel_returns(bench, way):
    daemon = unique_sleep()
    command = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: bench.sh(f"trap '' TERM; setsid -f {daemon}; {command}", **way))
        await until(lambda: is_running(daemon) and is_running(command))
        nursery.cancel_scope.cancel()
    assert not is_running(daemon)
    assert not is_running(command)


async def test_a_cancel_at_any_step_of_the_launch_leaks_nothing(bench, way):
    command = unique_sleep()
    await bench.sh("true", **way)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    for milliseconds in range(0, 30, 2):
        with trio.move_on_after(milliseconds / 1000):
            await bench.sh(command, **way)
        assert not is_running(command)
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors


WORKER = """
import pathlib, sys, trio
from brevi_worker.sandbox.spec import Egress
from tests.worker.sandbox.bench import Bench
way = {"egress": Egress()} if sys.argv[3] == "True" else {}
trio.run(lambda: Bench(pathlib.Path(sys.argv[1])).sh(sys.argv[2], **way))
"""


async def test_a_worker_that_is_killed_takes_its_sandboxes_along(tmp_path, way):
    daemon = unique_sleep()
    argv = [sys.executable, "-c", WORKER, tmp_path, f"setsid -w {daemon}", str(bool(way))]
    worker = await trio.lowlevel.open_process(argv, cwd=ROOT)
    await until(lambda: is_running(daemon))
    worker.kill()
    await worker.wait()
    await until(lambda: not is_running(daemon))


async def test_several_commands_run_beside_the_same_services(bench):
    daemon = unique_sleep()
    (bench.workspace / "page").write_text("served")
    services = ["touch /tmp/ready", f"setsid -f {daemon}; {SERVE} &", "curl -sf localhost:8000/page > /tmp/copy"]
    async with bench.sandboxes.open(bench.spec(services=services), bench.log) as sandbox:
        page = Tail()
        assert await sandbox.run(shell("test -e /tmp/ready && cat /tmp/copy; exit 4"), stdout=page.write) == 4
        assert await sandbox.run(shell("curl -sf localhost:8000/$NAME"), stdout=page.write, env={"NAME": "page"}) == 0
        assert is_running(daemon)
    assert page.data == b"servedserved"
    assert "GET /page" in bench.reports.text("stderr")
    assert not is_running(daemon)


async def test_a_service_in_the_foreground_is_awaited_until_it_listens(bench):
    assert await bench.sh("curl -so /dev/null -w '%{http_code}' localhost:8000", services=[SERVE]) == "200"


async def test_a_service_that_never_listens_is_left_running(bench, monkeypatch):
    monkeypatch.setattr("brevi_worker.sandbox.services.IDLE_SECONDS", 0.05)
    service = unique_sleep()
    async with bench.sandboxes.open(bench.spec(services=[service]), bench.log):
        await until(lambda: is_running(service))
    assert "not listening" in bench.reports.text("system")


async def test_a_service_that_fails_is_named(bench):
    with pytest.raises(ServiceError, match=r"exited with code 2 \(no database\); correct `start`"):
        await bench.sh("true", services=["echo no database; exit 2"])


async def test_a_cancelled_command_dies_and_the_sandbox_goes_on(bench):
    command = unique_sleep()
    async with bench.sandboxes.open(bench.spec()) as sandbox:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(sandbox.run, shell(f"{command} & wait"))
            await until(lambda: is_running(command))
            nursery.cancel_scope.cancel()
        await until(lambda: not is_running(command))
        assert await sandbox.run(["true"]) == 0


async def test_a_command_that_signals_process_1_does_not_end_the_sandbox(bench):
    async with bench.sandboxes.open(bench.spec()) as sandbox:
        await sandbox.run(shell("kill -INT 1; kill -TERM 1; kill -KILL 1"))
        assert await sandbox.run(shell("exit 5")) == 5


async def test_stdin_may_be_a_pipe_that_is_written_later(bench):
    read_end, write_end = os.pipe()

    async def answer(_):
        os.write(write_end, b"7\n")

    async with bench.sandboxes.open(bench.spec()) as sandbox:
        assert await sandbox.run(shell("echo ask; read code; exit $code"), stdin=read_end, stdout=answer) == 7
    os.close(read_end)
    os.close(write_end)


async def test_the_callers_own_error_comes_out_as_itself(bench):
    with pytest.raises(KeyError):
        async with bench.sandboxes.open(bench.spec(egress=Egress())):
            raise KeyError
