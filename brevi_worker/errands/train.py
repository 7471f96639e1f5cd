"""The train's errand: merge some heads onto a base, and prove the result. It calls no model, and pushes nothing.

The job's base is the real one, so the recipe, the tools and the set-up that has the secrets all come from there. The
merged commit is treated as any agent's change is.
"""

from dataclasses import replace

import trio

from brevi.protocol.settings.config import Recipe
from brevi.protocol.work.errands import MergeHead, MergeOrder, MergeReport, MergeStatus, SomeTests
from brevi.protocol.work.runs import Finding, Proof
from brevi.protocol.worker.frames import Patch
from brevi.rules.recipes import merge_recipes
from brevi_worker.errands.merging import merge_in_order
from brevi_worker.git.base import bring, find_base
from brevi_worker.git.mirror import Mirror
from brevi_worker.phases.prepare.reading import read_base
from brevi_worker.proof.change.files import Files, list_files
from brevi_worker.proof.choosing import Settled
from brevi_worker.proof.judge.case import Case, Terms
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.judge.verdict import judge
from brevi_worker.proof.record import record_proof
from brevi_worker.proof.trials import run_trial
from brevi_worker.proof.verify import prove, wait_for_base, with_checks_for
from brevi_worker.quoting import some
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.journal import Backup, Delivery, Journal, Progress, Start, Work
from brevi_worker.workspace.setup import allow_hosts

# One result has the first of these that any of its recipes has.
_WORST_FIRST: tuple[MergeStatus, ...] = ("red", "red-base", "weakened", "green", "unverified")


async def prove_merge(context: RunContext, order: MergeOrder) -> None:
    """Carry out a `merge`, and send its report."""
    mirror = await context.open_mirror(context.remote)
    base_branch, tags = await _fetch(context, mirror, order)
    report = await merge_in_order(mirror, order)
    context.log.system(f"Merged {len(report.steps)} of {len(order.heads)} changes onto {order.base[:12]}.")
    for conflict in report.conflicts:
        context.log.system(f"Run {conflict.run} conflicts in {some(conflict.files) or 'its history'}.")
    if report.steps and not order.skips_checks:
        context.log.status("running")
        merged = {step.run for step in report.steps}
        journal = Journal(
            start=Start("", mirror.path.name, order.base, base_branch, is_errand=True),
            progress=Progress(attempt=context.attempt),
            work=Work(head=report.commit),
            backup=Backup(safe_head=report.commit),
            delivery=Delivery(branch=f"{context.dispatch.commits.branch_prefix}train", remote_head=None),
        )
        outcomes = []
        for recipe in _recipes_for([head for head in order.heads if head.run in merged]):
            job = await read_base(_with_recipe(context, recipe), mirror, journal, tags)
            proof = await _prove(job, is_alone=len(merged) == 1)
            outcomes.append((_status_of(proof, recipe), proof))
        _take_in(outcomes, report)
    context.log.patch(Patch(merge_report=context.log.redactor.redact_shape(report)))


async def _fetch(context: RunContext, mirror: Mirror, order: MergeOrder) -> tuple[str | None, dict[str, str]]:
    """Bring the order's commits into the mirror. Returns the base's branch, and the remote's tags."""
    dispatch = context.dispatch
    remote = context.remote
    refs = await remote.list_refs(everything=not dispatch.repo.default_branch)
    base = find_base(remote, refs, dispatch.repo.default_branch, dispatch.commits.branch_prefix)
    commits = {order.base, *(head.commit for head in order.heads)}
    branches = [name for name, commit in refs.commits.items() if commit in commits and name.startswith("refs/heads/")]
    await mirror.create(like=order.base)
    await bring(mirror, remote, refs, [base.name, *branches], await mirror.refs(), tags=True)
    for commit in await mirror.missing([*commits]):  # its branch has moved on since the host looked
        await mirror.obtain(commit, remote)
    return base.branch, refs.tags


def _recipes_for(heads: list[MergeHead]) -> list[Recipe]:
    """What to prove the result with: the repository's checks, and any that were given for a change in their place."""
    shared = merge_recipes(*(head.recipe for head in heads)).model_copy(update={"verify": None})
    given = [*dict.fromkeys(command for head in heads for command in head.recipe.verify or ())]
    recipes = [shared] if any(not head.recipe.verify for head in heads) else []
    return [*recipes, shared.model_copy(update={"verify": given})] if given else recipes


def _with_recipe(context: RunContext, recipe: Recipe) -> RunContext:
    if recipe == Recipe():
        return context
    dispatch = context.dispatch
    repo = dispatch.repo.model_copy(update=dict(merge_recipes(dispatch.repo, recipe)))
    changes = {"repo": repo, "must_pass_outright": recipe.verify is not None}
    return replace(context, dispatch=dispatch.model_copy(update=changes))


async def _prove(job: Job, *, is_alone: bool) -> Proof:
    """Prove the job's head. One change gets every trial, as it did on its own base."""
    head = job.journal.head
    if not job.recipe.verify:
        return Proof(commit=head, status="unverified")
    allow_hosts(job)
    job.log.phase("verify", f"Verifying {head[:12]} in a fresh sandbox")
    files = await list_files(job.mirror, job.journal.base, head)
    settled = _excusing_old_failures(await wait_for_base(job, job.journal.base))
    return await prove(settled, files) if is_alone else await _prove_together(settled, files)


def _excusing_old_failures(settled: Settled) -> Settled:
    """A test that fails on the base is not the merge's doing. Whether a change had to mend it, its own proof judged."""
    job = settled.job
    failing = [test.id for check in settled.base.checks for test in check.failures()]
    recipe = job.recipe.model_copy(update={"known_failures": [*(job.recipe.known_failures or ()), *failing]})
    return replace(settled, job=replace(job, recipe=recipe))


async def _prove_together(settled: Settled, files: Files) -> Proof:
    """One trial, compared with the base's. The others ask how a change treats the tests, which each has answered."""
    job, base = with_checks_for(settled, files)
    if not job.recipe.verify:
        return Proof(commit=files.head, status="unverified")
    terms = Terms(
        known_failures=job.recipe.known_failures or (),
        must_pass_outright=job.dispatch.must_pass_outright,
        are_checks_detected=job.guess.chooses_checks,
    )
    change = await run_trial(job, files.head, base)
    case = Case(base, change, Sources({}, ()), terms, changed_paths=frozenset(files.changed))
    verdict = await trio.to_thread.run_sync(judge, case)
    if verdict.status == "weakened":  # without those trials, a test that was rightly removed looks silenced
        verdict.findings["weakened"].clear()
        verdict.status = "green"
    proof = record_proof(job, case, verdict)
    job.log.system(f"The proof is {proof.status}. {proof.summary}.")
    return proof


def _take_in(outcomes: list[tuple[MergeStatus, Proof]], report: MergeReport) -> None:
    """Put the worst of the proofs into the report."""
    report.status, worst = min(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome[0]))
    if failures := _finding(worst, "broken") or _finding(worst, "required"):
        report.failing = SomeTests(count=failures.count, names=failures.names)


def _status_of(proof: Proof, recipe: Recipe) -> MergeStatus:
    """A check that was given for a change often fails without it, so its failure is never the base's."""
    is_the_bases = proof.status == "red" and recipe.verify is None and not _finding(proof, "broken")
    return "red-base" if is_the_bases else proof.status


def _finding(proof: Proof, kind: str) -> Finding | None:
    return next((finding for finding in proof.findings or () if finding.kind == kind), None)
