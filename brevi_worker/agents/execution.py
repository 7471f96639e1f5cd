"""Runs one agent execution in a sandbox and says how it ended."""

import time
from collections.abc import Sequence
from dataclasses import replace

import pydantic_core

from brevi.protocol.worker.frames import Patch
from brevi.rules.agents.adapter import Transcript
from brevi.rules.agents.events import Event
from brevi.rules.agents.stored_steps import pack_steps
from brevi.rules.refusals import Refusal
from brevi_worker.agents import failures
from brevi_worker.agents.ccusage import take_snapshots
from brevi_worker.agents.launching import CannotLaunchError, LaunchPlan, open_sandbox, plan_launch
from brevi_worker.agents.spending import Spending
from brevi_worker.agents.steering import AgentInput
from brevi_worker.agents.task import AgentTask, Failure, Outcome
from brevi_worker.agents.watchdog import Watchdog
from brevi_worker.concurrency import open_background
from brevi_worker.runlog import MAX_LINE_BYTES, Lines, RunLog
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import SandboxError, SandboxSpec, ServiceError

MAX_EVENT_BYTES = 16 * 2**20
MAX_LOGGED_EVENT_BYTES = 256 * 2**20  # of all the events of one execution
# In a row. A CLI's own retries get it over a blip, but would go on for minutes, holding the worker's slot.
MAX_FAILED_CALLS = 4


async def run_agent(sandboxes: Sandboxes, spec: SandboxSpec, task: AgentTask, log: RunLog) -> Outcome:
    """Run the agent in a sandbox made from `spec`, to which its model routes are added. Failures are returned.

    Its output, its session id (as a patch), a limit event, its cost and its usage snapshots go to `log`.
    The last two do so on a cancel too. To resume a conversation, give the same `spec.home` again.
    """
    try:
        plan = plan_launch(sandboxes, spec, task)
    except CannotLaunchError as error:
        return Outcome(error.failure, task.session_id)
    execution = _Execution(task, plan, log, Watchdog(sandboxes.config))
    started = time.time()
    transcript = execution.transcript
    try:
        failure = await execution.run(sandboxes)
    except SandboxError as error:
        failure = Failure("setup" if isinstance(error, ServiceError) else "sandbox", str(error))
    finally:
        if cost := execution.spending.entry(transcript.reported_usage):
            log.cost(cost)
        if plan.adapter.writes_ccusage_transcripts and spec.home:
            for snapshot in await take_snapshots(spec.home, started):
                log.report(snapshot)
    if failure is not None:
        failure = replace(failure, message=log.redactor.redact(failure.message))
        if failure.limit is not None and not task.is_review:
            log.limit(failure.limit)
    return Outcome(failure, transcript.session_id, cost, transcript.final_message, execution.input.has_interrupted)


class _Execution:
    """One agent process, from its start to the verdict on how it ended."""

    def __init__(self, task: AgentTask, plan: LaunchPlan, log: RunLog, watchdog: Watchdog) -> None:
        prompt = (task.resume_prompt if plan.resumes else None) or task.prompt
        self.transcript = plan.transcript or Transcript()
        self.input = AgentInput(plan.adapter, prompt, task.inbox, watchdog.stop_soon)
        self.spending = Spending(task.label, plan, task.allowance)
        self.spending.waiting = watchdog.paused
        self.spending.on_refusal = watchdog.stop_soon
        self.spending.on_reply = self._note_reply
        self.spending.on_charge = self._report_spending
        self.spending.on_outcome = self._note_outcome
        self._task = task
        self._plan = plan
        self._log = log
        self._watchdog = watchdog
        self._stdout = log.output("stdout")
        self._stderr = log.output("stderr")
        self._lines = Lines(log.redactor, MAX_EVENT_BYTES if plan.transcript else MAX_LINE_BYTES)
        self._announced_session: str | None = None
        self._logged_event_bytes = 0
        self._failed_calls = 0
        self._has_reached_model = False
        self._stopped_by: Refusal | None = None  # the outage for which the agent was ended

    async def run(self, sandboxes: Sandboxes) -> Failure | None:
        """Run the agent to its end. None if it succeeded, or was interrupted for steering."""
        if self._task.session_id and self._plan.transcript and not self._plan.resumes:
            self._log.system("The earlier conversation is not on this worker; starting a new one.")
        if not self._plan.resumes:
            for note in self._plan.launch.notes:
                self._log.system(note)
        self._announce_session()
        exit_code = None
        with self._stdout, self._stderr:
            try:
                async with open_sandbox(sandboxes, self._plan, self._log) as sandbox:
                    with self._watchdog.watching():
                        exit_code = await self._run_inside(sandbox)
            finally:
                self._read_lines(self._lines.flush())
        if self.spending.spent_budget:
            return failures.out_of_budget(self.spending.spent_budget)
        failure = None if self.input.has_interrupted else self._verdict(exit_code)
        if failure is None:
            self.input.note_prompt_read()
        return failure

    async def _run_inside(self, sandbox: Sandbox) -> int:
        launch = self._plan.launch
        async with open_background() as nursery:
            with self.input.delivering(sandbox, nursery) as stdin:
                return await sandbox.run(
                    launch.argv, stdin=stdin, stdout=self._read_stdout, stderr=self._read_stderr, env=launch.env
                )

    def _note_reply(self) -> None:
        self._watchdog.note_activity()
        self.input.note_prompt_read()

    def _note_outcome(self, refusal: Refusal | None) -> None:
        """Tell of the first call that works, and end a CLI whose calls keep meeting an outage."""
        is_outage = refusal is not None and refusal.cause == "outage"
        self._failed_calls = self._failed_calls + 1 if is_outage else 0
        if self._failed_calls >= MAX_FAILED_CALLS and self._plan.transcript:
            self._stopped_by = refusal
            self._watchdog.stop_now()
        if refusal is None and not self._has_reached_model:
            self._has_reached_model = True
            self._task.on_model_reached()

    def _report_spending(self) -> None:
        self._log.spending(self.spending.entry(), self._task.allowance.spent_usd)

    def _verdict(self, exit_code: int | None) -> Failure | None:
        """Why the agent failed, if it did. `exit_code` is None when the watchdog ended the agent."""
        refusals = (route.last_refusal for route in self._plan.routes)
        refusal = self._stopped_by or next(filter(None, refusals), None)
        failure = self._own_failure(exit_code, refusal)
        if failure and refusal and refusal.cause == "outage":  # whatever the agent made of it
            return failures.failure_from(self._plan.adapter, refusal)
        return failure

    def _own_failure(self, exit_code: int | None, last_refusal: Refusal | None) -> Failure | None:
        """The failure that the agent's result names, or with no result, the way that it ended."""
        name = self._plan.adapter.title
        if self.transcript.has_result:
            if exit_code is None:
                self._log.system(f"{name} gave its result but did not exit, and was stopped.")
            if refusal := self.transcript.failure(last_refusal):
                return failures.failure_from(self._plan.adapter, refusal)
            if exit_code:
                self._log.system(
                    f"{name} reported success but exited with code {exit_code}; its work is taken as done."
                )
            return None
        if exit_code is None:
            return self._watchdog.failure(name)
        if exit_code == 0 and self._plan.transcript is None:
            return None
        if self._plan.transcript is None and last_refusal and last_refusal.cause != "other":
            return failures.failure_from(self._plan.adapter, last_refusal)  # a command has no result to name it in
        last_line = (self._stderr.tail.strip() or self._stdout.tail.strip()).rpartition("\n")[2]
        how = f"with code {exit_code}" if exit_code else "without a result"
        said = f" ({failures.quote(last_line)})" if last_line else ""
        return Failure("agent", f"{name} exited {how}{said}; see the run's log, then retry.")

    async def _read_stdout(self, chunk: bytes) -> None:
        with self._watchdog.paused():
            self._read_lines(self._lines.feed(chunk))
            await self._log.room()

    async def _read_stderr(self, chunk: bytes) -> None:
        with self._watchdog.paused():
            await self._stderr.write(chunk)

    def _read_lines(self, lines: Sequence[bytes]) -> None:
        """Log lines of stdout in their order: each event with its steps, and anything else as text."""
        if self._plan.transcript is None:
            self._stdout.write_lines(lines)
            return
        text: list[bytes] = []
        for line in lines:
            if (event := _parse_event(line)) is None:
                text.append(line if len(line) <= MAX_LINE_BYTES else line[:MAX_LINE_BYTES] + b" [the rest was cut]")
                continue
            self._stdout.write_lines(text)
            text = []
            if not self.input.take_echo(event):
                self.transcript.read(event)
                self._log_event(line, event)
        self._stdout.write_lines(text)
        self._announce_session()
        self._watchdog.note_result(self.transcript.has_result)
        if self.transcript.has_result:
            self.input.note_result()

    def _log_event(self, line: bytes, event: Event) -> None:
        if self._logged_event_bytes > MAX_LOGGED_EVENT_BYTES:
            return
        self._log.agent(line, pack_steps(self._plan.adapter.steps(event), event))
        self._logged_event_bytes += len(line)
        if self._logged_event_bytes > MAX_LOGGED_EVENT_BYTES:
            self._log.system(f"The agent's events are over {MAX_LOGGED_EVENT_BYTES // 2**20} MiB; the rest are cut.")

    def _announce_session(self) -> None:
        """Report the conversation's id as soon as it is known, so that it can be resumed even after a kill."""
        session_id = self.transcript.session_id
        if session_id is not None and session_id != self._announced_session and not self._task.is_review:
            self._announced_session = session_id
            self._log.patch(Patch(agent_session_id=session_id))
            self._task.on_session(session_id)


def _parse_event(line: bytes) -> Event | None:
    if not line.startswith(b"{"):
        return None
    try:
        event: Event = pydantic_core.from_json(line, allow_inf_nan=False)
    except ValueError:
        return None
    return event
