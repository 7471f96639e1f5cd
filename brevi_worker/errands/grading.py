"""Judging an attempt at a past fix: with that fix's tests on top, it must pass all that the fix itself passes."""

from dataclasses import dataclass
from typing import NamedTuple

from brevi.protocol.work.errands import Grade
from brevi_worker.errands.report import some_tests
from brevi_worker.git import history
from brevi_worker.proof.base import base_trial
from brevi_worker.proof.change.files import list_files
from brevi_worker.proof.change.machinery import find_machinery
from brevi_worker.proof.change.trees import old_trees, sort_files
from brevi_worker.proof.judge.case import is_lint_or_build
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.trials import run_trial, unlogged
from brevi_worker.workspace.job import Job


class PassedTest(NamedTuple):
    """One test that passed, or one check that counts as a test."""

    check: int  # its place in the recipe
    name: str  # a test's id, or the command of a check that counts as one test


@dataclass(frozen=True)
class GradingStandard:
    """What an attempt is held to."""

    fix: str
    trial: Trial  # of the fix
    required: set[PassedTest]
    deciding: set[PassedTest]  # those of them that need the fix


async def set_standard(job: Job, fix: str) -> GradingStandard:
    trial = await base_trial(job, fix)  # cached, so every agent is held to the same
    required = _passes(trial, with_flaky=False)
    if not required:
        return GradingStandard(fix, trial, required, deciding=set())
    before = await _try_with_tests_of(job, job.journal.base, fix, trial)
    return GradingStandard(fix, trial, required, deciding=required - _passes(before, with_flaky=True))


async def grade(job: Job, standard: GradingStandard, attempt: str) -> Grade:
    """Judge the commit `attempt`, which the mirror must hold, by the standard."""
    missed = standard.deciding
    if attempt != job.journal.base:
        trial = await _try_with_tests_of(job, attempt, standard.fix, standard.trial)
        missed = standard.required - _passes(trial, with_flaky=True)
    return Grade(
        outcome="unsolved" if missed else "solved",
        deciding=len(standard.deciding),
        still_failing=some_tests(job, (test.name for test in sorted(missed & standard.deciding))),
        broken=some_tests(job, (test.name for test in sorted(missed - standard.deciding))),
    )


async def _try_with_tests_of(job: Job, commit: str, fix: str, fix_trial: Trial) -> Trial:
    """Taken as a change to the fix, `commit` has an old tests' tree: its code, with the fix's tests and machinery."""
    files = await list_files(job.mirror, fix, commit)
    machinery = await find_machinery(files, job.recipe.verify or ())
    trees = await old_trees(files, await sort_files(files, machinery, frozenset()))
    mixed = await history.commit_tree(job.mirror, trees[0].tree, [commit]) if trees else commit
    return await run_trial(unlogged(job), mixed, fix_trial)


def _passes(trial: Trial, *, with_flaky: bool) -> set[PassedTest]:
    """All that passed in a trial. Linters are left out, as the question is whether the fix works."""
    passes = set()
    for number, check in enumerate(trial.checks):
        names = {test_id for test_id in check.results if check.passes(test_id)}
        if not check.has_runner and not check.has_failed and not is_lint_or_build(check.ran.command):
            names = {check.ran.command} if with_flaky or not check.is_flaky_as_a_whole else set()
        passes |= {PassedTest(number, name) for name in names if with_flaky or name not in check.flaky}
    return passes
