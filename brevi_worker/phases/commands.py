"""Running one line of a recipe, within the worker's time limits."""

import math
from dataclasses import dataclass

import trio

from brevi_worker.phases.job import Job
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.spec import shell

TIMED_OUT = 124  # as timeout(1) has it
MAX_LOG_BYTES = 4 * 2**20
MAX_FAILURE_CHARS = 12_000

# Without a terminal, these keep tools from watching for changes, asking questions or phoning home.
UNATTENDED = {
    "CI": "true",
    "UV_LINK_MODE": "copy",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class Ran:
    command: str
    exit_code: int
    duration_ms: int
    output: bytes  # redacted; its end, when it is long

    @property
    def last_line(self) -> str:
        return self.output[-4096:].decode(errors="replace").strip().rpartition("\n")[2]


async def run_command(job: Job, sandbox: Sandbox, command: str, *, most_seconds: float = math.inf) -> Ran:
    settings, started = job.sandboxes.config, trio.current_time()
    redacting, kept = job.log.redactor.stream(), bytearray()
    stall = trio.CancelScope(deadline=started + 60 * settings.stall_minutes)

    async def write(chunk: bytes) -> None:
        kept.extend(redacting.feed(chunk))
        del kept[: -MAX_LOG_BYTES - 1]
        stall.deadline = float("inf")  # waiting for the host is not the command's silence
        await output.write(chunk)
        stall.deadline = trio.current_time() + 60 * settings.stall_minutes

    job.log.system(f"$ {command}")
    exit_code, seconds = TIMED_OUT, min(most_seconds, 60 * settings.timeout_minutes)
    with job.log.output("stdout") as output, trio.move_on_after(seconds) as limit, stall:
        exit_code = await sandbox.run(shell(command), stdout=write)
    kept.extend(redacting.flush())
    if len(kept) > MAX_LOG_BYTES:
        kept[:0] = b"[The start of this output was cut.]\n"
    if limit.cancelled_caught or stall.cancelled_caught:
        setting = "timeoutMinutes" if limit.cancelled_caught else "stallMinutes"
        is_own_limit = limit.cancelled_caught and seconds == most_seconds
        note = f"Stopped after {seconds:.0f} s." if is_own_limit else f"Stopped at the limit of sandbox.{setting}."
        job.log.system(note)
        kept.extend(f"\n{note}\n".encode())
    return Ran(command, exit_code, round(1000 * (trio.current_time() - started)), bytes(kept))


def describe_failure(ran: Ran) -> str:
    """For the agent's prompt."""
    output = ran.output[-4 * MAX_FAILURE_CHARS :].decode(errors="replace")[-MAX_FAILURE_CHARS:].strip()
    return f"`{ran.command}` exited with code {ran.exit_code}. Its output ends:\n\n````\n{output}\n````"
