"""Verify: from a commit to its proof, and to what the agent should hear of it."""

import trio

from brevi.protocol.frames import Patch
from brevi.protocol.runs import Proof
from brevi_worker.phases.job import Job
from brevi_worker.proof.base import base_trial, known_base_trial, run_base_trial_ahead
from brevi_worker.proof.change.edited_tests import find_edited_tests
from brevi_worker.proof.change.files import list_files
from brevi_worker.proof.change.machinery import find_machinery
from brevi_worker.proof.change.trees import sort_files
from brevi_worker.proof.comparison import try_change
from brevi_worker.proof.feedback import describe_base_failures, describe_verdict, is_worth_a_round
from brevi_worker.proof.judge.case import Case, Entry, Terms, Verdict
from brevi_worker.proof.judge.verdict import judge
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.record import point_out_edits, record_proof
from brevi_worker.proof.wording import NO_CHECKS


async def prepare_proof(job: Job, background: trio.Nursery) -> None:
    """Call before the agent's turn. It starts the base's trial, or has the prompt say what that showed."""
    if not job.recipe.verify:
        return
    fork = await job.fork()
    if base := known_base_trial(job, fork):
        job.journal.checking.base_failures = describe_base_failures(base, _terms(job))
    else:
        background.start_soon(run_base_trial_ahead, job, fork)


async def verify(job: Job) -> Proof:
    """Reports the proof, and leaves what the agent should hear of it in the journal."""
    head = job.journal.head
    files = await list_files(job.mirror, await job.fork(), head)
    machinery = await find_machinery(files, job.recipe.verify or ())
    if job.recipe.verify:
        job.log.phase("verify", f"Verifying {head[:12]} in a fresh sandbox")
        base = await _wait_for_base(job, files.base)
        sorting = await sort_files(files, machinery, (test for check in base.checks for test in check.results.values()))
        edited = find_edited_tests(files, sorting)
        case = await try_change(job, files, sorting, machinery, base, _terms(job))
        verdict = await trio.to_thread.run_sync(judge, case)
        verdict.findings["unread"] += [Entry(f"{path}: it is too large to search", 0) for path in edited.unread]
        proof = record_proof(job, case, verdict)
        _keep_for_agent(job, case, verdict)
        is_clean = proof.status == "green" and not any(check.exit_code for check in proof.checks)
        job.log.system(f"{'All checks passed' if is_clean else f'The proof is {proof.status}'}. {proof.summary}.")
    else:
        job.log.phase("verify", "The change is not verified: there is nothing to run. Add `verify` to brevi.toml.")
        edited = find_edited_tests(files, await sort_files(files, machinery, []))
        proof = Proof(commit=head, status="unverified", summary=NO_CHECKS)
    point_out_edits(job, proof, edited)
    job.journal.proof = proof
    job.log.patch(Patch(proof=proof))
    return proof


async def _wait_for_base(job: Job, commit: str) -> Trial:
    if base := known_base_trial(job, commit):
        return base
    job.log.system(f"Running the checks on the base, {commit[:12]}, to compare with.")
    base = await base_trial(job, commit)
    if base.failed_setup:
        job.log.system(f"`{base.failed_setup.ran.command}` fails on the base, so every check has to pass outright.")
    return base


def _terms(job: Job) -> Terms:
    ticket = job.dispatch.run.ticket
    comments = [comment.body for comment in job.dispatch.prompts.comments]
    return Terms(
        ticket="\n".join([ticket.title, ticket.description, *comments, *job.controls.inbox.told]),
        known_failures=job.recipe.known_failures or (),
        must_pass_outright=job.dispatch.must_pass_outright,
        are_checks_detected=job.are_checks_detected,
    )


def _keep_for_agent(job: Job, case: Case, verdict: Verdict) -> None:
    """A weakened change goes back once, and so does one that hangs, since each hang holds the worker's slot."""
    checking = job.journal.checking
    checking.is_worth_a_round = is_worth_a_round(case, verdict)
    checking.feedback = describe_verdict(case, verdict) if verdict.status in ("red", "weakened") else ""
    if verdict.status == "weakened":
        checking.times_weakened += 1
        checking.is_worth_a_round = checking.times_weakened == 1
    elif any(check.ran.was_stopped for check in case.change.all_runs()):
        checking.times_hung += 1
        checking.is_worth_a_round &= checking.times_hung == 1
