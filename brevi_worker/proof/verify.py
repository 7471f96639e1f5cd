"""Verify: from a commit to its proof, and to what the agent should hear of it."""

from dataclasses import replace

import trio

from brevi.protocol.work.runs import Proof
from brevi.protocol.worker.frames import Patch
from brevi.rules.stacks.guess import is_code_of, is_covered
from brevi_worker.proof.change.edited_tests import find_edited_tests
from brevi_worker.proof.change.files import Files, list_files
from brevi_worker.proof.change.machinery import find_machinery
from brevi_worker.proof.change.trees import sort_files
from brevi_worker.proof.choosing import Settled, known_settlement, settle, settle_ahead
from brevi_worker.proof.comparison import try_change
from brevi_worker.proof.feedback import describe_base_failures, describe_verdict, is_worth_a_round
from brevi_worker.proof.judge.case import Case, FindingEntry, Terms, Verdict
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.judge.verdict import judge
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.record import point_out_edits, record_proof
from brevi_worker.proof.wording import NO_CHECKS
from brevi_worker.quoting import some
from brevi_worker.workspace.job import Job


async def prepare_proof(job: Job, background: trio.Nursery) -> None:
    """Before the agent's turn, start the base's trial, or have the prompt say what that showed."""
    if not job.recipe.verify:
        return
    fork = await job.fork()
    if settled := await known_settlement(job, fork):
        base_failures = describe_base_failures(settled.base, _terms(job))
        job.journal.checking = replace(job.journal.checking, base_failures=base_failures)
    else:
        background.start_soon(settle_ahead, job, fork)


async def verify(job: Job) -> Proof:
    """Prove the head and report that. What the agent should hear of it is left in the journal."""
    head = job.journal.head
    files = await list_files(job.mirror, await job.fork(), head)
    if job.recipe.verify:
        job.log.phase("verify", f"Verifying {head[:12]} in a fresh sandbox")
        proof = await prove(await wait_for_base(job, files.base), files)
    else:
        job.log.phase("verify", "The change is not verified: there is nothing to run. Add `verify` to brevi.toml.")
        proof = Proof(commit=head, status="unverified", summary=NO_CHECKS)
        sorting = await sort_files(files, await find_machinery(files, []), [])
        point_out_edits(job, proof, find_edited_tests(files, sorting))
    proof.base = files.base
    job.journal.checking = replace(job.journal.checking, proof=proof)
    job.log.patch(Patch(proof=proof))
    return proof


async def prove(settled: Settled, files: Files) -> Proof:
    """Run the trials that the change needs, and judge it by them."""
    job, base = with_checks_for(settled, files)
    machinery = await find_machinery(files, job.recipe.verify or ())
    sorting = await sort_files(files, machinery, (test for check in base.checks for test in check.results.values()))
    edited = find_edited_tests(files, sorting)
    if job.recipe.verify:
        case = await try_change(job, files, sorting, machinery, base, _terms(job))
        verdict = await trio.to_thread.run_sync(judge, case)
    else:
        case = Case(base, Trial(), Sources({}, ()))
        verdict = Verdict(status="unverified", uncovered="the paths that the change touches")
    verdict.findings["unread"] += [FindingEntry(f"{path}: it is too large to search", 0) for path in edited.unread]
    _add_what_detection_found(settled, case, verdict)
    proof = record_proof(job, case, verdict)
    _keep_for_agent(job, case, verdict)
    is_clean = proof.status == "green" and not any(check.exit_code for check in proof.checks)
    job.log.system(f"{'All checks passed' if is_clean else f'The proof is {proof.status}'}. {proof.summary}.")
    point_out_edits(job, proof, edited)
    return proof


async def wait_for_base(job: Job, commit: str) -> Settled:
    """The recipe and its trial on the base, which is run now unless this worker knows it."""
    if settled := await known_settlement(job, commit):
        return settled
    job.log.system(f"Running the checks on the base, {commit[:12]}, to compare with.")
    settled = await settle(job, commit)
    if failed := settled.base.failed_setup:
        job.log.system(f"`{failed.ran.command}` fails on the base, so every check has to pass outright.")
    return settled


def with_checks_for(settled: Settled, files: Files) -> tuple[Job, Trial]:
    """The job and the base's trial, less the checks that are limited to paths which the change leaves alone."""
    job = settled.job
    commands = job.recipe.verify or []
    covers = {command: paths for command, paths in (job.recipe.covers or {}).items() if command in commands}
    if not covers:
        return job, settled.base
    # Nobody said what depends on a file that lies outside every detected project, so any of them may.
    everywhere = [path for paths in covers.values() for path in paths]
    if job.guess.chooses_checks and not all(is_covered(path, everywhere) for path in files.changed):
        return job, settled.base
    idle = [command for command in covers if not any(is_covered(path, covers[command]) for path in files.changed)]
    if idle:
        job.log.system(
            f"Leaving out {some([f'`{command}`' for command in idle])}: the change touches none of its paths."
        )
    recipe = job.recipe.model_copy(update={"verify": [command for command in commands if command not in idle]})
    checks = [check for check in settled.base.checks if check.ran.command not in idle]
    return replace(job, recipe=recipe), replace(settled.base, checks=checks)


def _add_what_detection_found(settled: Settled, case: Case, verdict: Verdict) -> None:
    """One project's passing tests say nothing of a change to another, whose own could not be run."""
    verdict.findings["dropped"] += [FindingEntry(f"{one.command}: {one.reason}", 0) for one in settled.dropped]
    verdict.findings["remark"] += [FindingEntry(note, 0) for note in settled.notes]
    checks = enumerate(case.change.checks)
    not_working = {check.ran.command for number, check in checks if case.shows_nothing(number)}
    for project, command in settled.tested:
        is_touched = any(is_code_of(project, path) for path in case.changed_paths)
        if verdict.status == "green" and is_touched and (command is None or command in not_working):
            verdict.status = "unverified"
            verdict.uncovered = f"the change's {project.stack} code"


def _terms(job: Job) -> Terms:
    ticket = job.dispatch.run.ticket
    comments = [comment.body for comment in job.dispatch.prompts.comments]
    return Terms(
        ticket="\n".join([ticket.title, ticket.description, *comments, *job.controls.inbox.told]),
        known_failures=job.recipe.known_failures or (),
        must_pass_outright=job.dispatch.must_pass_outright,
        are_checks_detected=job.guess.chooses_checks,
    )


def _keep_for_agent(job: Job, case: Case, verdict: Verdict) -> None:
    """Note what the agent should hear of a verdict, and whether that is worth a round.

    A weakened change goes back once, and so does one that hangs, since each hang holds the worker's slot.
    """
    checking = job.journal.checking
    deserves_round = is_worth_a_round(case, verdict)
    if verdict.status == "weakened":
        deserves_round = checking.times_weakened == 0
        checking = replace(checking, times_weakened=checking.times_weakened + 1)
    elif any(check.ran.was_stopped for check in case.change.all_runs()):
        deserves_round = deserves_round and checking.times_hung == 0
        checking = replace(checking, times_hung=checking.times_hung + 1)
    feedback = describe_verdict(case, verdict) if verdict.status in ("red", "weakened") else ""
    job.journal.checking = replace(checking, feedback=feedback, is_worth_a_round=deserves_round)
