"""Nothing that the worker starts outside the sandbox outlives its caller."""

import subprocess
import sys

import trio

from brevi_worker.git.process import run_program
from tests.harness import eventually
from tests.isolation import ROOT
from tests.worker.sandbox.bench import is_running, unique_sleep, until

WORKER = """
import sys, trio, trio.testing
from brevi_worker.git.process import run_program

async def main():
    async with trio.open_nursery() as nursery:
        nursery.start_soon(run_program, ["sh", "-c", f"{sys.argv[1]} & wait"])
        await trio.testing.wait_all_tasks_blocked()
        print("launched", flush=True)

trio.run(main)
"""


async def test_streams_and_the_exit_code_come_back():
    done = await run_program(["sh", "-c", "cat; echo oops >&2; exit 3"], stdin=b"x" * 2**20)
    assert done.code == 3
    assert len(done.stdout) == 2**20
    assert done.stderr == "oops\n"


async def test_a_cancel_ends_the_children_too_even_if_they_ignore_sigterm():
    sleep = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(run_program, ["sh", "-c", f"(trap '' TERM; {sleep}) & wait"])
        await until(lambda: is_running(sleep))
        nursery.cancel_scope.cancel()
    with trio.fail_after(30):
        await until(lambda: not is_running(sleep))


def test_killing_the_worker_ends_the_children_too():
    sleep = unique_sleep()
    with subprocess.Popen([sys.executable, "-c", WORKER, sleep], cwd=ROOT, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline() == b"launched\n"
            eventually(lambda: is_running(sleep))
        finally:
            worker.kill()
    eventually(lambda: not is_running(sleep))
