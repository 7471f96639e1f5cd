"""Review: a second agent reads the verified change from three sides, and then checks its own findings."""

from contextlib import ExitStack

import trio

from brevi.protocol.worker.reviews import NOTHING_FOUND, REVIEW
from brevi.rules.agents import has_credential, reviewer_for
from brevi_worker.agents.execution import run_agent
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.failure import RunFailedError
from brevi_worker.git.snapshot import mirror_binds
from brevi_worker.phases.implement import prompts
from brevi_worker.sandbox.spec import SandboxSpec
from brevi_worker.workspace.guidance import guidance_for
from brevi_worker.workspace.job import Job

MAX_FINDINGS_CHARS = 30_000
NOTHING = "NO FINDINGS"

_ANGLES = {
    "requirements": "Does the change do all that the ticket asks, and nothing that it does not?",
    "bugs": "Where is the new code wrong? Think of edge cases, error paths, races and security.",
    "regressions": "What that worked before does it break? Think of callers, stored data, interfaces and speed.",
}


def wants_review(job: Job) -> bool:
    """Whether a reviewer is set up, and the run has work of the agent's that it has not seen."""
    journal = job.journal
    reviewer = reviewer_for(job.agent)
    is_set_up = reviewer is not None and has_credential(reviewer.name, job.agent)
    # A follow-up's agent may only have answered, and left the head where the rebase put it.
    has_news = journal.conversation.has_agent_work and journal.head != journal.work.rebased_head
    return is_set_up and has_news and not journal.progress.is_reviewed


async def review(job: Job) -> str:
    """Have the head reviewed, and return the confirmed findings. Empty if there are none, or if the review failed.

    A review that came to nothing because of an outage is waited for, like any other work.
    """
    reviewer = reviewer_for(job.agent)
    if reviewer is None:
        return ""
    job.log.phase("review", f"Reviewing {job.journal.head[:12]} with {reviewer.title}")
    source = await job.source(job.journal.head)
    site = job.workspace.new_site()
    with ExitStack() as closing:
        closing.callback(job.disk.throw_away, site.path)
        await job.check_out(source, site)
        spec = SandboxSpec(
            workspace=site.tree,
            is_read_only=True,
            env=job.tools.env,
            search_path=job.tools.search_path,
            binds=[*mirror_binds(job.disk.mirrors, source.parts), *job.tools.binds(job.disk.tools)],
        )
        verdict = await _confirm(job, spec, await _gather(job, spec))
    if isinstance(verdict, Failure) and verdict.outage:
        raise RunFailedError("outage", verdict.message, outage=verdict.outage)
    job.report_reached("model")
    if isinstance(verdict, Failure):
        job.log.system("The review is skipped, and the verified change is delivered as it is.")
        return ""
    job.log.artifact(REVIEW, "document", (verdict or NOTHING_FOUND).encode() + b"\n")
    job.log.system(f"The review's findings are in {REVIEW}." if verdict else NOTHING_FOUND)
    return verdict


async def _gather(job: Job, spec: SandboxSpec) -> dict[str, str | Failure]:
    """Each angle's findings, or its reviewer's failure, asked for all at once."""
    reports: dict[str, str | Failure] = dict.fromkeys(_ANGLES, "")

    async def look(angle: str) -> None:
        reports[angle] = await _ask(job, spec, f"review: {angle}", f"Answer one question. {_ANGLES[angle]}")

    async with trio.open_nursery() as nursery:
        for angle in _ANGLES:
            nursery.start_soon(look, angle)
    return reports


async def _confirm(job: Job, spec: SandboxSpec, reports: dict[str, str | Failure]) -> str | Failure:
    """Have one more reviewer check the others' findings, and return those that hold."""
    findings = {angle: report for angle, report in reports.items() if report and isinstance(report, str)}
    if not findings:
        return next((report for report in reports.values() if isinstance(report, Failure)), "")
    claims = "\n\n".join(f"### On {angle}\n\n{report}" for angle, report in findings.items())
    request = (
        "Other reviewers made the claims below. Check each against the code. Drop those that are wrong, repeated "
        f"or a matter of taste, and list the rest, the most serious first.\n\n{claims}"
    )
    return await _ask(job, spec, "review: confirm", request)


async def _ask(job: Job, spec: SandboxSpec, label: str, request: str) -> str | Failure:
    """The findings, or how the reviewer failed."""
    prompt = (
        f"{prompts.ticket_text(job)}\n\n## Your task\n\nReview a change that was made for the ticket above. It is "
        f"checked out, read-only, in /workspace, and `git diff {job.journal.base}...HEAD` shows it. Your last message "
        "is your report, in Markdown: for each finding the file and line, what goes wrong, and the fix. If you have "
        f"none, answer with just the words {NOTHING}.\n\n{request}\n"
    )
    task = AgentTask(
        config=job.agent,
        prompt=prompt,
        label=label,
        allowance=job.controls.allowance,
        is_review=True,
        guidance=await guidance_for(job),
    )
    outcome = await run_agent(job.sandboxes, spec, task, job.log)
    if outcome.failure:
        job.log.system(f"One reviewer failed ({label}). {outcome.failure.message}")
        return outcome.failure
    report = outcome.final_message.strip()
    return "" if report.strip("*`. ").upper() == NOTHING else report[:MAX_FINDINGS_CHARS]
