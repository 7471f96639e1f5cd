"""Running one line of a recipe, within the worker's time limits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import trio

from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.spec import shell
from brevi_worker.workspace.causes import find_cause
from brevi_worker.workspace.job import Job

TIMED_OUT = 124  # as timeout(1) has it
MAX_LOG_BYTES = 4 * 2**20
MAX_FAILURE_CHARS = 12_000

# Without a terminal, these keep tools from watching for changes, asking questions or phoning home.
UNATTENDED = {
    "CI": "true",
    "UV_LINK_MODE": "copy",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_audit": "false",
    # Left alone, npm waits five minutes on a stalled download, and 70 seconds between its tries of a dead host.
    "npm_config_fetch_timeout": "60000",
    "npm_config_fetch_retries": "4",
    "npm_config_fetch_retry_mintimeout": "1000",
    "npm_config_fetch_retry_maxtimeout": "5000",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class CommandResult:
    """How one command ended."""

    command: str
    exit_code: int
    duration_ms: int
    output: bytes  # redacted; its end, when it is long
    was_stopped: bool = False  # at a time limit

    @property
    def last_line(self) -> str:
        """The last line that says why it failed, which is seldom the very last."""
        return find_cause(self.output[-16384:].decode(errors="replace"))


@dataclass(frozen=True)
class TimeLimits:
    """One command's own limits, in seconds. The worker's settings apply where they are lower."""

    in_all: float = math.inf
    in_silence: float = math.inf


async def run_command(
    job: Job,
    sandbox: Sandbox,
    command: str,
    *,
    limits: TimeLimits | None = None,
    argv_for: Callable[[str], list[str]] = shell,
    env: Mapping[str, str] | None = None,
    on_output: Callable[[bytes], object] | None = None,
) -> CommandResult:
    """Run one line of a recipe in an open sandbox. Its output goes to the run's log, and unredacted to `on_output`."""
    limits = limits or TimeLimits()
    settings = job.sandboxes.config
    in_all = min(limits.in_all, 60 * settings.timeout_minutes)
    in_silence = min(limits.in_silence, 60 * settings.stall_minutes)
    redacting = job.log.redactor.stream()
    kept = bytearray()
    started = trio.current_time()
    silence = trio.CancelScope(deadline=started + in_silence)

    async def write(chunk: bytes) -> None:
        if on_output:
            on_output(chunk)
        kept.extend(redacting.feed(chunk))
        del kept[: -MAX_LOG_BYTES - 1]
        silence.deadline = math.inf  # waiting for the host is not the command's silence
        await output.write(chunk)
        silence.deadline = trio.current_time() + in_silence

    job.log.system(f"$ {command}")
    exit_code = TIMED_OUT
    with job.log.output("stdout") as output, trio.move_on_after(in_all) as whole, silence:
        exit_code = await sandbox.run(argv_for(command), stdout=write, env=env)
    kept.extend(redacting.flush())
    if len(kept) > MAX_LOG_BYTES:
        kept[:0] = b"[The start of this output was cut.]\n"

    note = ""
    if whole.cancelled_caught:
        note = f"after {in_all:.0f} s" if in_all == limits.in_all else "at the limit of sandbox.timeoutMinutes"
    elif silence.cancelled_caught:
        is_own_limit = in_silence == limits.in_silence
        note = f"after {in_silence:.0f} s with no output" if is_own_limit else "at the limit of sandbox.stallMinutes"
    if note:
        job.log.system(f"Stopped {note}.")
        kept.extend(f"\nStopped {note}.\n".encode())
    duration_ms = round(1000 * (trio.current_time() - started))
    return CommandResult(command, exit_code, duration_ms, bytes(kept), was_stopped=bool(note))


def describe_failure(ran: CommandResult) -> str:
    """A failed command and the end of its output, for the agent's prompt."""
    output = ran.output[-4 * MAX_FAILURE_CHARS :].decode(errors="replace")[-MAX_FAILURE_CHARS:].strip()
    return f"`{ran.command}` exited with code {ran.exit_code}. Its output ends:\n\n````\n{output}\n````"
