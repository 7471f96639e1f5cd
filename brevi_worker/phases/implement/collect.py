"""Collect: making a commit of the files that the agent left in its tree."""

from dataclasses import replace

from brevi.protocol.work.runs import FileNote
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.phases.rebase import finish_rebase
from brevi_worker.quoting import brief, some
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import AgentTree
from brevi_worker.workspace.unpushed import final_tree, snapshotter_for
from brevi_worker.workspace.work import TERMINAL_SUBJECT

MAX_SUBJECT_CHARS = 1000
MAX_LEFT_OUT = 50

_SUBJECTS = {
    "fix": "Fix the failed checks",
    "review-fix": "Fix what the review found",
    "tidy": "Remove files that do not belong",
    "steer": "Follow the operator's steering",
    "terminal": TERMINAL_SUBJECT,
}


async def collect(job: Job) -> str:
    """The head with the agent's files committed on it. It is the old head if they are unchanged."""
    journal = job.journal
    assert journal.work.tree is not None
    in_submodules = await _left_in_submodules(job, journal.work.tree)
    tree, snapshot = await final_tree(job.sandboxes, job.disk, job.workspace, journal.work.tree)
    _keep_left_out(job, [*snapshot.left_out, *in_submodules])
    message = _commit_message(job)
    if snapshot.overlaps:
        overlap = f"Set-up had changed the same lines of {some(snapshot.overlaps)}; they are as the agent left them."
        job.log.system(overlap)
        message = f"{message.strip()}\n\n{overlap}"
    if journal.work.rebase:
        return await finish_rebase(job, journal.work.rebase, tree, message)
    if journal.outputs.left_out and await history.same_tree(job.mirror, tree, await job.fork()):
        paths = some([note.path for note in journal.outputs.left_out])
        problem = f"All that the agent made was left out ({paths}), as {journal.outputs.left_out[0].reason}"
        raise RunFailedError("no-changes", f"{problem}; make this change by hand, or say more exactly what it is.")
    if await history.same_tree(job.mirror, tree, journal.head):
        return journal.head
    return await history.commit_tree(job.mirror, tree, [journal.head], message, job.author)


async def _left_in_submodules(job: Job, tree: AgentTree) -> list[FileNote]:
    """The agent's new files in submodules, which are often only build output. An edit there stops the run."""
    state = await snapshotter_for(job.disk, job.workspace, tree).inspect_submodules(job.sandboxes)
    if edits := sorted(set(state.edits.splitlines()) - set(tree.submodule_edits.splitlines())):
        message = f"The agent edited a submodule ({brief(edits[0])}); make that change in the submodule's repository."
        raise RunFailedError("git", message)
    new_files = (path for path in state.new_files if path not in tree.submodule_files)
    return [FileNote(path=path, reason="it is in a submodule, which is another repository") for path in new_files]


def _keep_left_out(job: Job, notes: list[FileNote]) -> None:
    """Record the files that this collection left out. Each is logged when it first appears."""
    if len(notes) > MAX_LEFT_OUT:
        rest = FileNote(path=f"{len(notes) - MAX_LEFT_OUT} more", reason="there are too many to name")
        notes = [*notes[:MAX_LEFT_OUT], rest]
    notes = [job.log.redactor.redact_shape(note) for note in notes]
    for note in notes:
        if note not in job.journal.outputs.left_out:
            job.log.system(f"Left out {brief(note.path)}: {note.reason}.")
    job.journal.outputs = replace(job.journal.outputs, left_out=tuple(notes))


def add_left_out(job: Job, notes: list[FileNote]) -> None:
    """Name more files that the head lacks, which were taken out of it after it was collected."""
    outputs = job.journal.outputs
    new = [note for note in notes if note not in outputs.left_out]
    job.journal.outputs = replace(outputs, left_out=(*outputs.left_out, *new))


def _commit_message(job: Job) -> str:
    journal = job.journal
    if journal.progress.turn in _SUBJECTS:
        return _SUBJECTS[journal.progress.turn]
    subject, _, body = journal.outputs.summary.partition("\n")
    if journal.conversation.is_mid_turn:
        return f"Save unfinished work: {subject[:MAX_SUBJECT_CHARS].strip()}"
    return f"{subject[:MAX_SUBJECT_CHARS].strip()}\n\n{body.strip()}"
