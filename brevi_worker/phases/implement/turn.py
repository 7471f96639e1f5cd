"""Implement: one turn of the agent, and the commit that is made of what it left."""

import base64
import binascii
from dataclasses import replace
from pathlib import Path

from brevi.protocol.runs import FileNote
from brevi.rules.agents import agent_kind
from brevi_worker.agents.execution import run_agent
from brevi_worker.agents.task import AgentTask
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.untrusted import read_inside
from brevi_worker.phases.implement import prompts
from brevi_worker.phases.rebase import finish_rebase
from brevi_worker.quoting import brief, some
from brevi_worker.sandbox.spec import Bind, SandboxSpec
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import TERMINAL_SUBJECT, AgentTree
from brevi_worker.workspace.setup import make_agent_tree
from brevi_worker.workspace.unpushed import camera_for, final_tree

MAX_SUMMARY_BYTES = 2**19
MAX_SUBJECT_CHARS = 1000
MAX_LEFT_OUT = 50

_SUBJECTS = {
    "fix": "Fix the failed checks",
    "review-fix": "Fix what the review found",
    "tidy": "Remove files that do not belong",
    "steer": "Follow the operator's steering",
    "terminal": TERMINAL_SUBJECT,
}


async def ensure_agent_tree(job: Job) -> None:
    """A tree is made anew when the head has moved without it, as when a person's commits were merged in."""
    journal = job.journal
    tree = journal.tree
    if tree is None or tree.is_stale or tree.holds != journal.head or not job.workspace.agent.tree.exists():
        journal.tree, journal.is_mid_turn = None, False
        job.save()
        journal.tree = await make_agent_tree(job)


async def run_turn(job: Job) -> str:
    """Returns the agent's last words, once it is done and no steering waits for it."""
    journal, spec = job.journal, _agent_spec(job)
    job.log.phase("plan" if journal.turn == "plan" else "implement", _heading(job))
    task = _task(job, prompts.turn_prompt(job))
    while True:
        journal.is_mid_turn = True
        job.save()
        try:
            outcome = await run_agent(job.sandboxes, spec, task, job.log)
        finally:
            job.report_refused_hosts(job.egress)
        if failure := outcome.failure:
            raise RunFailedError(failure.code, failure.message, failure.limit)
        if not job.controls.inbox.pending:
            journal.is_mid_turn = False
            return outcome.final_message
        task = _task(job, prompts.INTERRUPTED if outcome.was_interrupted else prompts.steered_prompt(job))


def _agent_spec(job: Job) -> SandboxSpec:
    tree, workspace, is_plan = job.journal.tree, job.workspace, job.journal.turn == "plan"
    assert tree is not None
    workspace.out.mkdir(exist_ok=True)
    in_race = {"BREVI_CANDIDATE": str(job.journal.candidate)} if job.journal.candidate else {}
    spec = job.sandbox_spec(workspace.agent, tree.parts, {"UV_LINK_MODE": "copy", **in_race})
    tree.env, tree.hosts, tree.services = dict(spec.env), list(job.egress.allowed), list(spec.services)
    tree.is_touched |= not is_plan
    spec = replace(spec, out=workspace.out, binds=[*spec.binds, *_write_images(job)], programs=_own_program(job))
    return replace(spec, is_read_only=True, services=()) if is_plan else spec


def _own_program(job: Job) -> list[Path]:
    """The program on PATH that an `exec` agent's command starts with. As a loose script it would not be shown."""
    if agent_kind(job.agent.command) != "exec":
        return []
    words = (word.strip("\"';") for word in " ".join(job.agent.args).split() if "=" not in word)
    command = Path(next(words, ""))
    program = job.sandboxes.which(command.name)
    return [program] if program and command in (program, Path(program.name)) else []


def _heading(job: Job) -> str:
    agent = job.agent
    doing = {
        "plan": "Planning",
        "fix": f"Fixing the failed checks, round {job.journal.fix_rounds} of {agent.verify_rounds}",
        "review-fix": "Fixing what the review found",
        "tidy": "Removing files that do not belong",
        "steer": "Following the new steering",
    }
    return f"{doing.get(job.journal.turn, 'Implementing')} with {agent.command}"


def _task(job: Job, resume_prompt: str) -> AgentTask:
    journal = job.journal

    def remember(session_id: str) -> None:
        journal.session_id = session_id
        job.save()

    first = "follow-up" if job.dispatch.follow_up else "implement"
    labels = {"implement": first, "fix": f"fix {journal.fix_rounds}", "review-fix": "review: fix"}
    label = labels.get(journal.turn, journal.turn)
    return AgentTask(
        config=job.agent,
        prompt=prompts.full_prompt(job),
        label=f"candidate {journal.candidate}: {label}" if journal.candidate else label,
        session_id=journal.session_id,
        resume_prompt=resume_prompt,
        on_session=remember,
        allowance=job.controls.allowance,
        inbox=job.controls.inbox,
        delegates=journal.turn != "plan",
    )


def _write_images(job: Job) -> list[Bind]:
    if not job.dispatch.prompts.images:
        return []
    job.workspace.images.mkdir(exist_ok=True)
    for image in job.dispatch.prompts.images:
        try:
            (job.workspace.images / image.name).write_bytes(base64.b64decode(image.data))
        except (binascii.Error, ValueError):
            job.log.system(f"Left out the image {image.name}: it arrived damaged.")
    return [Bind(job.workspace.images, prompts.IMAGES)]


def read_summary(job: Job, final_message: str = "") -> str:
    return _written_summary(job) or job.journal.summary or _default_summary(job, final_message)


def _written_summary(job: Job) -> str:
    content = read_inside(job.workspace.out, "summary.md", limit=MAX_SUMMARY_BYTES + 1) or b""
    if len(content) > MAX_SUMMARY_BYTES:
        job.log.system(f"The summary is cut at {MAX_SUMMARY_BYTES // 2**10} KiB; the artifact summary.md is whole.")
    text = content[:MAX_SUMMARY_BYTES].decode("utf-8-sig", errors="replace").replace("\0", "").strip()
    marks, _, title = text.partition(" ")
    return job.log.redactor.redact(title.lstrip() if set(marks) == {"#"} else text)  # a heading's text is the subject


def _default_summary(job: Job, final_message: str) -> str:
    follow_up, earlier = job.dispatch.follow_up, job.dispatch.run.result
    if follow_up:
        title = "Address the review feedback" if follow_up.feedback.strip() else f"Rebase onto {follow_up.base_branch}"
    elif earlier and earlier.summary and job.journal.head != job.journal.base and not final_message:
        return earlier.summary
    else:
        title = " ".join(job.dispatch.run.ticket.title.split()) or job.dispatch.run.ticket.identifier
    return f"{title}\n\n{final_message[:MAX_SUMMARY_BYTES]}".strip()


async def collect(job: Job) -> str:
    """The head with the agent's files committed on it. It is the old head if they are unchanged."""
    journal = job.journal
    assert journal.tree is not None
    in_submodules = await _left_in_submodules(job, journal.tree)
    tree, snapshot = await final_tree(job.sandboxes, job.disk, job.workspace, journal.tree)
    _keep_left_out(job, [*snapshot.left_out, *in_submodules])
    message = _commit_message(job)
    if snapshot.overlaps:
        overlap = f"Set-up had changed the same lines of {some(snapshot.overlaps)}; they are as the agent left them."
        job.log.system(overlap)
        message = f"{message.strip()}\n\n{overlap}"
    if journal.rebase:
        return await finish_rebase(job, journal.rebase, tree, message)
    if journal.left_out and await history.same_tree(job.mirror, tree, await job.fork()):
        paths = some([note.path for note in journal.left_out])
        problem = f"All that the agent made was left out ({paths}), as {journal.left_out[0].reason}"
        raise RunFailedError("no-changes", f"{problem}; make this change by hand, or say more exactly what it is.")
    if await history.same_tree(job.mirror, tree, journal.head):
        return journal.head
    return await history.commit_tree(job.mirror, tree, [journal.head], message, job.author)


async def _left_in_submodules(job: Job, tree: AgentTree) -> list[FileNote]:
    """An edit there stops the run. New files are often only build output, so they are merely named."""
    state = await camera_for(job.disk, job.workspace, tree).inspect_submodules(job.sandboxes)
    if edits := sorted(set(state.edits.splitlines()) - set(tree.submodule_edits.splitlines())):
        message = f"The agent edited a submodule ({brief(edits[0])}); make that change in the submodule's repository."
        raise RunFailedError("git", message)
    new_files = (path for path in state.new_files if path not in tree.submodule_files)
    return [FileNote(path=path, reason="it is in a submodule, which is another repository") for path in new_files]


def _keep_left_out(job: Job, notes: list[FileNote]) -> None:
    """Each is logged when it first appears."""
    if len(notes) > MAX_LEFT_OUT:
        rest = FileNote(path=f"{len(notes) - MAX_LEFT_OUT} more", reason="there are too many to name")
        notes = [*notes[:MAX_LEFT_OUT], rest]
    notes = [job.log.redactor.redact_shape(note) for note in notes]
    for note in notes:
        if note not in job.journal.left_out:
            job.log.system(f"Left out {brief(note.path)}: {note.reason}.")
    job.journal.left_out = notes


def _commit_message(job: Job) -> str:
    journal = job.journal
    if own := _SUBJECTS.get(journal.turn):
        return own
    subject, _, body = journal.summary.partition("\n")
    if journal.is_mid_turn:
        return f"Save unfinished work: {subject[:MAX_SUBJECT_CHARS].strip()}"
    return f"{subject[:MAX_SUBJECT_CHARS].strip()}\n\n{body.strip()}"
