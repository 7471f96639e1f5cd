"""Plan: the agent reads a workspace that it cannot write, and says what it would do, and in which sub-tasks."""

import json
from collections.abc import Callable

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.work.runs import Plan
from brevi.protocol.work.splitting import SubTask
from brevi.rules.splitting import problem_with
from brevi_worker.failure import RunFailedError
from brevi_worker.git.untrusted import read_inside
from brevi_worker.phases.implement import split_prompts
from brevi_worker.phases.implement.turn import run_turn
from brevi_worker.workspace.job import Job

MAX_PLAN_BYTES = 60_000  # it becomes a comment on the ticket
MAX_SUB_TASKS_BYTES = 100_000
MAX_RETURNS = 2  # of a plan to its agent, for its sub-tasks
MAX_PROBLEM_CHARS = 1000


class _BadSubTasksError(Exception):
    """The agent's file of sub-tasks cannot be used, for the reason that this holds."""


async def write_plan(job: Job, set_request: Callable[[str], object]) -> Plan:
    """Have the agent plan until its sub-tasks, if it has any, are sound. `set_request` adds to its next prompt."""
    request = ""
    for _ in range(MAX_RETURNS + 1):
        set_request(request)
        final_message = await run_turn(job)
        set_request("")
        try:
            sub_tasks = _read_sub_tasks(job)
        except _BadSubTasksError as error:
            problem = job.log.redactor.redact(str(error))[:MAX_PROBLEM_CHARS]
            job.log.system(f"The plan's sub-tasks are refused. {problem}")
            request = split_prompts.refusal(problem)
        else:
            return Plan(text=_read_text(job, final_message), sub_tasks=sub_tasks or None)
    raise RunFailedError("agent", f"The agent's sub-tasks stay unusable; retry, or reword the ticket. {problem}")


def _read_text(job: Job, final_message: str) -> str:
    """What /out/plan.md says, or else the agent's last words."""
    content = read_inside(job.workspace.out, "plan.md", limit=2 * MAX_PLAN_BYTES) or b""
    written = content.decode("utf-8-sig", errors="replace").replace("\0", "").strip()
    text = job.log.redactor.redact_bytes((written or final_message.strip()).encode())
    if not text:
        raise RunFailedError("agent", "The agent wrote no plan; it belongs in /out/plan.md, so tell it that and retry.")
    if len(text) > MAX_PLAN_BYTES:
        job.log.system(f"The plan is cut at {MAX_PLAN_BYTES} bytes; the artifact plan.md is whole.")
    return text[:MAX_PLAN_BYTES].decode(errors="ignore")


def _read_sub_tasks(job: Job) -> list[SubTask]:
    """The sub-tasks that the agent proposes. There are none if their file is missing or empty."""
    content = read_inside(job.workspace.out, split_prompts.FILE, limit=MAX_SUB_TASKS_BYTES + 1) or b""
    entries = _parse(content) if content.strip() else []
    sub_tasks = [_sub_task(job, number, entry) for number, entry in enumerate(entries, 1)]
    if sub_tasks and (problem := problem_with(sub_tasks, job.dispatch.prompts.split_repos or [])):
        raise _BadSubTasksError(problem)
    return sub_tasks


def _parse(content: bytes) -> list[object]:
    if len(content) > MAX_SUB_TASKS_BYTES:
        raise _BadSubTasksError(f"The file has over {MAX_SUB_TASKS_BYTES:,} bytes.")
    try:
        entries = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _BadSubTasksError(f"The file is not JSON: {error}.") from error
    if not isinstance(entries, list):
        raise _BadSubTasksError("The file must hold a JSON list.")
    return entries


def _sub_task(job: Job, number: int, entry: object) -> SubTask:
    """One entry of the file, with no credential in it. Masking can make a text longer, so it is checked again."""
    try:
        masked = job.log.redactor.redact_shape(SubTask.model_validate(entry))
        return SubTask.model_validate(dict(masked))
    except ValidationError as error:
        fields = ", ".join(SubTask.model_fields)
        raise _BadSubTasksError(f"Sub-task {number}: {explain(error)}. Each has only the fields {fields}.") from error
