"""Verify: which trials a change needs, running them side by side, and what comes of the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import trio

from brevi.protocol.frames import Patch
from brevi.protocol.runs import Proof
from brevi_worker.git import history
from brevi_worker.phases.job import Job
from brevi_worker.proof.base import base_trial, known_base_trial, run_base_trial_ahead
from brevi_worker.proof.change import paths
from brevi_worker.proof.change.build_files import only_adds_harmless_lines
from brevi_worker.proof.change.edited_tests import find_edited_tests
from brevi_worker.proof.change.files import Files, list_files
from brevi_worker.proof.change.machinery import find_machinery
from brevi_worker.proof.change.trees import Sorting, old_trees, sort_files, tree_without_change
from brevi_worker.proof.feedback import describe_base_failures, describe_verdict, is_worth_a_round
from brevi_worker.proof.judge.case import Case, Entry, OldTrial, Terms, Verdict
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.judge.verdict import breaks_something, judge
from brevi_worker.proof.outcomes import Trial
from brevi_worker.proof.record import point_out_edits, record_proof
from brevi_worker.proof.trials import run_trial, unlogged
from brevi_worker.proof.wording import NO_CHECKS
from brevi_worker.sandbox.scopes import open_background

MAX_SELECTED_FILES = 200  # their names go in a variable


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
        sorting = await sort_files(files, machinery, _files_with_tests(base))
        edited = find_edited_tests(files, sorting)
        case = await _try_change(job, files, sorting, base)
        verdict = await trio.to_thread.run_sync(judge, case)
        verdict.findings["unread"] += [Entry(f"{path}: it is too large to search", 0) for path in edited.unread]
        proof = record_proof(job, case, verdict)
        _keep_for_agent(job, case, verdict)
        is_clean = proof.status == "green" and not any(check.exit_code for check in proof.checks)
        job.log.system(f"{'All checks passed' if is_clean else f'The proof is {proof.status}'}. {proof.summary}.")
    else:
        job.log.phase("verify", "The change is not verified: there is nothing to run. Add `verify` to brevi.toml.")
        edited = find_edited_tests(files, await sort_files(files, machinery, frozenset()))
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


def _files_with_tests(base: Trial) -> set[str]:
    """Not a source file whose only tests are examples in its comments."""
    tests = (test for check in base.checks for test in check.results.values())
    suites = {(test.suite, bool(test.declared_as)) for test in tests}
    return {
        path for path, is_declared in suites if not path.endswith(".rs") and (is_declared or not paths.is_code(path))
    }


async def _try_change(job: Job, files: Files, sorting: Sorting, base: Trial) -> Case:
    without_tree = await tree_without_change(files, sorting)
    olds = await old_trees(files, sorting)
    trees = _Trees(job, files, base)
    change = await trees.try_all({without_tree: _selection(files, sorting), **{old.tree: None for old in olds}})
    code = [path for path in (*sorting.tests, *sorting.with_inline_tests) if _is_test_code(files, path)]
    return Case(
        base=base,
        change=change,
        sources=Sources({path: files.texts(path) for path in code}, files.in_base),
        terms=_terms(job),
        without=trees.trials.get(without_tree or ""),
        old=[
            OldTrial(trees.trials[old.tree], old.restores_machinery, old.restores_programs)
            for old in olds
            if old.tree in trees.trials
        ],
        changed_paths=frozenset(files.changed),
        deletes_test_data=any(files.changed[path].new is None for path in sorting.tests),
        only_adds_to_machinery=all(only_adds_harmless_lines(*files.texts(path)) for path in sorting.machinery),
    )


@dataclass
class _Trees:
    """Tries each distinct tree once."""

    job: Job
    files: Files
    base: Trial
    trials: dict[str, Trial] = field(default_factory=dict)  # by tree

    async def try_all(self, others: dict[str | None, list[str] | None]) -> Trial:
        """Returns the change's own trial. `others` has the other trees, each with the test files to select."""
        job = self.job
        ids = await job.mirror.git("rev-parse", f"{self.files.base}^{{tree}}", f"{self.files.head}^{{tree}}")
        base_tree, change_tree = ids.text.split()
        self.trials[base_tree] = self.base
        wanted = {tree: only for tree, only in others.items() if tree and tree not in (base_tree, change_tree)}
        if wanted:
            job.log.system("Meanwhile, trying the change's tests on the base, and the base's tests on the change.")
        done = {tree: trio.Event() for tree in wanted}
        async with open_background() as nursery:
            for tree, only_files in wanted.items():
                nursery.start_soon(self._try, tree, only_files, done[tree])
            change = await run_trial(job, self.files.head, self.base)
            is_red = change.failed_setup or any(
                breaks_something(self.base.check(number), check) for number, check in enumerate(change.checks)
            )
            for event in () if is_red else done.values():
                await event.wait()
        # What the others showed by now is down to chance, and a red proof should read the same each time.
        self.trials = {} if is_red else self.trials | {change_tree: change}
        return change

    async def _try(self, tree: str, only_files: Sequence[str] | None, done: trio.Event) -> None:
        # As a child of the base, it has the history that a build may ask git about.
        commit = await history.commit_tree(self.job.mirror, tree, [self.files.base])
        self.trials[tree] = await run_trial(unlogged(self.job), commit, self.base, only_files)
        done.set()


def _selection(files: Files, sorting: Sorting) -> list[str] | None:
    """The test files to run without the change. None means all: an edited helper or data file may serve any test."""
    written = [path for path in sorting.tests if files.changed[path].new]
    modules = [path for path in written if paths.is_test_module(path)]
    has_edited_support = any(files.changed[path].old for path in set(written) - set(modules))
    if has_edited_support or sorting.with_inline_tests or not 0 < len(modules) <= MAX_SELECTED_FILES:
        return None
    return modules


def _is_test_code(files: Files, path: str) -> bool:
    """As opposed to test data."""
    return files.is_loaded(path) and paths.is_code(path)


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
