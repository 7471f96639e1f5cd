"""Runs one agent execution in a sandbox and says how it ended."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pydantic_core

from brevi.protocol.frames import Patch
from brevi.rules.agents import agent_kind
from brevi_worker.agents import claude, codex, command
from brevi_worker.agents.adapter import CannotLaunchError, Event, Launch, Transcript, quote
from brevi_worker.agents.costs import cost_entry
from brevi_worker.agents.task import AgentTask, Failure, Outcome
from brevi_worker.agents.watchdog import Watchdog
from brevi_worker.runlog import MAX_LINE_BYTES, Lines, RunLog
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.pipes import Tail
from brevi_worker.sandbox.spec import HOME, SandboxError, SandboxSpec, ServiceError

MAX_EVENT_BYTES = 16 * 2**20
MAX_LOGGED_EVENT_BYTES = 256 * 2**20  # of all the events of one execution

# Run inside, where a link that the agent left in its home leads nowhere that matters.
_WRITE_FILE = ["/bin/sh", "-c", 'mkdir -p "${0%/*}" && rm -rf "$0" && cat > "$0"']


async def run_agent(sandboxes: Sandboxes, spec: SandboxSpec, task: AgentTask, log: RunLog) -> Outcome:
    """Run the agent in a sandbox made from `spec`, to which its model routes are added. Failures are returned.

    Its output, its session id (as a patch), a limit event and its cost go to `log`. The cost does so
    on a cancel too. To resume a conversation, give the same `spec.home` again.
    """
    try:
        launch, programs = _plan(sandboxes, task, spec.home)
    except CannotLaunchError as error:
        return Outcome(error.failure, task.session_id)
    execution = _Execution(task, launch, log, Watchdog(sandboxes.config))
    spec = replace(spec, models=launch.routes, programs=[*spec.programs, *programs])
    try:
        failure = await execution.run(sandboxes, spec)
    except SandboxError as error:
        failure = Failure("setup" if isinstance(error, ServiceError) else "sandbox", str(error))
    finally:
        cost = cost_entry(task.label, launch.provider, execution.transcript.reported_usage, launch.routes)
        if cost is not None:
            log.cost(cost)
    if failure is not None:
        failure = replace(failure, message=log.redactor.redact(failure.message))
        if failure.limit is not None:
            log.limit(failure.limit)
    return Outcome(failure, execution.transcript.session_id, cost, execution.transcript.final_message)


def _plan(sandboxes: Sandboxes, task: AgentTask, home: Path | None) -> tuple[Launch, list[Path]]:
    name = task.config.command
    kind = agent_kind(name)
    if kind == "exec":
        return command.launch(task), []
    if kind is None:
        raise CannotLaunchError(Failure("agent", f"There is no adapter for {name}; use claude, codex or exec."))
    if (program := sandboxes.which(name)) is None:
        raise CannotLaunchError(Failure("agent", f"{name} is not on the worker's PATH; install it there."))
    return (claude.launch if kind == "claude" else codex.launch)(task, program, home), [program]


class _Execution:
    def __init__(self, task: AgentTask, launch: Launch, log: RunLog, watchdog: Watchdog) -> None:
        self.transcript = launch.transcript or Transcript()
        self._task = task
        self._launch = launch
        self._log = log
        self._watchdog = watchdog
        self._stdout = log.output("stdout")
        self._stderr = log.output("stderr")
        self._lines = Lines(log.redactor, MAX_EVENT_BYTES if launch.transcript else MAX_LINE_BYTES)
        self._announced_session: str | None = None
        self._logged_event_bytes = 0
        for route in launch.routes:
            route.on_activity = watchdog.note_activity

    async def run(self, sandboxes: Sandboxes, spec: SandboxSpec) -> Failure | None:
        task, launch = self._task, self._launch
        if task.session_id and launch.transcript and not launch.resumed:
            self._log.system("The earlier conversation is not on this worker; starting a new one.")
        self._announce_session()
        prompt = (task.resume_prompt if launch.resumed else None) or task.prompt
        exit_code = None
        with self._stdout, self._stderr:
            try:
                async with sandboxes.open(spec, self._log) as sandbox:
                    with self._watchdog.watching():
                        await _write_home_files(sandbox, launch)
                        exit_code = await sandbox.run(
                            launch.argv,
                            stdin=prompt.encode(errors="replace"),
                            stdout=self._read_stdout,
                            stderr=self._read_stderr,
                            env=launch.env,
                        )
            finally:
                self._read_lines(self._lines.flush())
        return self._verdict(exit_code)

    def _verdict(self, exit_code: int | None) -> Failure | None:
        """`exit_code` is None when the watchdog ended the agent."""
        name = self._launch.name
        if self.transcript.has_result:
            if exit_code is None:
                self._log.system(f"{name} gave its result but did not exit, and was stopped.")
            failure = self.transcript.failure(self._launch.routes[0].last_refusal)
            if failure or not exit_code:
                return failure
        if exit_code is None:
            return self._watchdog.failure(name)
        if exit_code == 0 and self._launch.transcript is None:
            return None
        last_line = (self._stderr.tail.strip() or self._stdout.tail.strip()).rpartition("\n")[2]
        how = f"with code {exit_code}" if exit_code else "without a result"
        said = f" ({quote(last_line)})" if last_line else ""
        return Failure("agent", f"{name} exited {how}{said}; see the run's log.")

    async def _read_stdout(self, chunk: bytes) -> None:
        with self._watchdog.paused():
            self._read_lines(self._lines.feed(chunk))
            await self._log.room()

    async def _read_stderr(self, chunk: bytes) -> None:
        with self._watchdog.paused():
            await self._stderr.write(chunk)

    def _read_lines(self, lines: Sequence[bytes]) -> None:
        if self._launch.transcript is None:
            self._stdout.write_lines(lines)
            return
        text: list[bytes] = []
        for line in lines:
            if (event := _parse_event(line)) is None:
                text.append(line if len(line) <= MAX_LINE_BYTES else line[:MAX_LINE_BYTES] + b" [the rest was cut]")
                continue
            self._stdout.write_lines(text)
            text = []
            self.transcript.read(event)
            self._log_event(line)
        self._stdout.write_lines(text)
        self._announce_session()
        self._watchdog.note_result(self.transcript.has_result)

    def _log_event(self, line: bytes) -> None:
        if self._logged_event_bytes > MAX_LOGGED_EVENT_BYTES:
            return
        self._log.agent(line)
        self._logged_event_bytes += len(line)
        if self._logged_event_bytes > MAX_LOGGED_EVENT_BYTES:
            self._log.system(f"The agent's events are over {MAX_LOGGED_EVENT_BYTES // 2**20} MiB; the rest are cut.")

    def _announce_session(self) -> None:
        session_id = self.transcript.session_id
        if session_id is not None and session_id != self._announced_session:
            self._announced_session = session_id
            self._log.patch(Patch(agent_session_id=session_id))
            self._task.on_session(session_id)


async def _write_home_files(sandbox: Sandbox, launch: Launch) -> None:
    for name, text in launch.home_files.items():
        complaint = Tail(1024)
        if await sandbox.run([*_WRITE_FILE, f"{HOME}/{name}"], stdin=text.encode(), stdout=complaint.write):
            reason = quote(complaint.data.decode(errors="replace"))
            raise SandboxError(f"Cannot write ~/{name} in the sandbox ({reason}); check the worker's disk.")


def _parse_event(line: bytes) -> Event | None:
    if not line.startswith(b"{"):
        return None
    try:
        event: Event = pydantic_core.from_json(line, allow_inf_nan=False)
    except ValueError:
        return None
    return event
