"""The worker on the host's own machine: a real brevi-worker process, restarted with backoff."""

import logging
import os
import socket
import subprocess
import sys
from contextlib import suppress

import trio

from brevi.protocol.management.health import EXIT_NO_SANDBOX, HostExecution
from brevi.rules.backoff import backoff
from brevi.services.wiring import Services

log = logging.getLogger(__name__)

STOP_SECONDS = 3
STEADY_SECONDS = 60
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30


async def supervise_local_worker(services: Services, url: str) -> None:
    if sys.platform != "linux":
        detail = "Runs need Linux; add a Linux machine with `brevi worker add USER@HOST`."
        services.local_runs.set_execution(HostExecution(kind="none", reason="unsupported-platform", detail=detail))
        return
    quick_exits = 0
    while True:
        began = trio.current_time()
        code, said = await _run_once(services, url)
        quick_exits = 0 if trio.current_time() - began > STEADY_SECONDS else quick_exits + 1
        pause = backoff(FIRST_PAUSE_SECONDS, quick_exits, LONGEST_PAUSE_SECONDS)
        if code != EXIT_NO_SANDBOX:
            log.warning("The local worker exited with status %d; starting it again in %g s.", code, pause)
        elif services.local_runs.execution.detail != said:
            log.warning("%s", said)
            services.local_runs.set_execution(HostExecution(kind="none", reason="bwrap-unavailable", detail=said))
        await trio.sleep(pause)


async def _run_once(services: Services, url: str) -> tuple[int, str]:
    """Its exit status, and why it cannot work here if it said so."""
    identity = services.roster.enrol_local(socket.gethostname(), url)
    environment = {name: value for name, value in os.environ.items() if name != "BREVI_MANAGEMENT_TOKEN"}
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", "brevi_worker", "--local"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment | {"BREVI_HOME": str(services.store.home)},
        cwd=services.store.home,
        start_new_session=True,  # Ctrl-C reaches the host alone, which then stops things in order
    )
    assert process.stdin
    assert process.stdout
    async with process.stdin, process.stdout:
        try:
            # The worker stops when this pipe closes, so it cannot outlive even a killed host.
            with suppress(trio.BrokenResourceError):
                await process.stdin.send_all(identity.to_json() + b"\n")
            said = (await process.stdout.receive_some()).decode().strip()
            if said == "ready":
                services.local_runs.set_execution(HostExecution(kind="local-worker"))
            return await process.wait(), said
        finally:
            await _stop(process)


async def _stop(process: trio.Process) -> None:
    with trio.CancelScope(shield=True):
        process.terminate()
        with trio.move_on_after(STOP_SECONDS):
            await process.wait()
        process.kill()
        await process.wait()
