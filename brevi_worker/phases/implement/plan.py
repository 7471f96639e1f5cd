"""Plan: the agent reads a workspace that it cannot write, and says what it would do."""

from brevi.protocol.runs import Plan
from brevi_worker.failure import RunFailedError
from brevi_worker.git.untrusted import read_inside
from brevi_worker.phases.implement.turn import run_turn
from brevi_worker.workspace.job import Job

MAX_PLAN_BYTES = 60_000  # it becomes a comment on the ticket


async def write_plan(job: Job) -> Plan:
    """Have the agent plan, and return /out/plan.md, or else its last words."""
    final_message = await run_turn(job)
    content = read_inside(job.workspace.out, "plan.md", limit=2 * MAX_PLAN_BYTES) or b""
    written = content.decode("utf-8-sig", errors="replace").replace("\0", "").strip()
    text = job.log.redactor.redact_bytes((written or final_message.strip()).encode())
    if not text:
        raise RunFailedError("agent", "The agent wrote no plan; it belongs in /out/plan.md, so tell it that and retry.")
    if len(text) > MAX_PLAN_BYTES:
        job.log.system(f"The plan is cut at {MAX_PLAN_BYTES} bytes; the artifact plan.md is whole.")
    return Plan(text=text[:MAX_PLAN_BYTES].decode(errors="ignore"))
