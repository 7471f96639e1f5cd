"""Running the trials that a change needs, side by side, and gathering what the judge is given."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

import trio

from brevi_worker.concurrency import open_background
from brevi_worker.git import history
from brevi_worker.proof.change import paths
from brevi_worker.proof.change.build_files import only_adds_harmless_lines, only_sets_paths
from brevi_worker.proof.change.files import Files
from brevi_worker.proof.change.losses import dropped_dependencies, loses_test_data
from brevi_worker.proof.change.machinery import Machinery
from brevi_worker.proof.change.selection import files_that_can_differ, files_without_change
from brevi_worker.proof.change.trees import Sorting, old_trees, tree_without_change
from brevi_worker.proof.judge.case import Case, OldTrial, Terms, is_lint_or_build
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.judge.verdict import breaks_something
from brevi_worker.proof.outcomes import CheckRun, Trial
from brevi_worker.proof.trials import run_trial, unlogged
from brevi_worker.workspace.job import Job

# The words that start each language's runners, and the suffixes of its files.
_RUNNERS_OF = (
    ({"pytest", "unittest"}, {".py"}),
    ({"jest", "mocha", "vitest", "--test"}, {".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"}),
    ({"go"}, {".go"}),
)

Selection = Sequence[str] | None  # test files; None stands for all


async def try_change(job: Job, files: Files, sorting: Sorting, machinery: Machinery, base: Trial, terms: Terms) -> Case:
    """Runs the change's own trial, and whichever of the mixed ones can show something."""
    without_tree = await tree_without_change(files, sorting)
    olds = await old_trees(files, sorting)
    can_differ = await files_that_can_differ(files, sorting) if olds else None
    if can_differ == [] and not all(check.results or is_lint_or_build(check.ran.command) for check in base.checks):
        can_differ = None  # nobody can tell what a check with no per-test results makes of a new file
    olds = [] if can_differ == [] else olds

    wanted: dict[str, Selection] = {old.tree: can_differ for old in olds}
    if without_tree:
        wanted[without_tree] = files_without_change(files, sorting)
    change, trials = await _run_side_by_side(job, files, base, wanted)

    old_trials = []
    for old in olds:
        if trial := trials.get(old.tree):
            whole = _completed(trial, change, can_differ) if can_differ and trial is not base else trial
            may_be_confirmed = old.restores_machinery and not old.restores_programs and not old.has_new_hooks
            is_in_doubt = may_be_confirmed and bool(sorting.tests) and any(one.has_failed for one in trial.all_runs())
            is_confirmed = is_in_doubt and await _passes_with_old_machinery(job, files, sorting, base, change)
            old_trials.append(OldTrial(whole, old.restores_machinery, old.restores_programs, is_confirmed))
    machinery_texts = [files.texts(path) for path in sorting.machinery]
    return Case(
        base=base,
        change=change,
        sources=_sources(files, sorting),
        terms=terms,
        without=trials.get(without_tree or ""),
        old=old_trials,
        changed_paths=frozenset(files.changed),
        dropped_dependencies=await dropped_dependencies(files),
        loses_test_data=loses_test_data(files, sorting),
        only_moves_code=bool(machinery_texts) and all(only_sets_paths(*texts) for texts in machinery_texts),
        has_unreached_runner=_has_unreached_runner(files, machinery, change),
        only_adds_to_machinery=all(only_adds_harmless_lines(*texts) for texts in machinery_texts),
    )


async def _run_side_by_side(
    job: Job, files: Files, base: Trial, wanted: dict[str, Selection]
) -> tuple[Trial, dict[str, Trial]]:
    """The change's own trial, and the others by their trees. Those are given up once the change is plainly red."""
    ids = await job.mirror.git("rev-parse", f"{files.base}^{{tree}}", f"{files.head}^{{tree}}")
    base_tree, change_tree = ids.text.split()
    trials = {base_tree: base}
    finished = {tree: trio.Event() for tree in wanted if tree not in (base_tree, change_tree)}

    async def run_other(tree: str) -> None:
        commit = await history.commit_tree(job.mirror, tree, [files.base])  # a build may ask git about the history
        trials[tree] = await run_trial(unlogged(job), commit, base, wanted[tree])
        finished[tree].set()

    if finished:
        job.log.system("Meanwhile, trying the change's tests on the base, and the base's tests on the change.")
    async with open_background() as nursery:
        for tree in finished:
            nursery.start_soon(run_other, tree)
        change = await run_trial(job, files.head, base)
        pairs = [(base.check(number), check) for number, check in enumerate(change.checks)]
        if change.failed_setup or any(breaks_something(*pair) for pair in pairs):
            return change, {}
        for event in finished.values():
            await event.wait()
    return change, trials | {change_tree: change}


async def _passes_with_old_machinery(job: Job, files: Files, sorting: Sorting, base: Trial, change: Trial) -> bool:
    """Whether the change's own tests do as well under the base's machinery as under its own."""
    tree = await files.make_tree(files.head, sorting.machinery)
    trial = await run_trial(unlogged(job), await history.commit_tree(job.mirror, tree, [files.base]), base)
    pairs = [(own, trial.check(number)) for number, own in enumerate(change.checks)]
    return all(
        own.has_failed >= other.has_failed and own.count_passes() <= other.count_passes() for own, other in pairs
    )


def _has_unreached_runner(files: Files, machinery: Machinery, change: Trial) -> bool:
    """As in `pytest && npm test`, where a failure of the first keeps the second from running."""
    reported = {posixpath.splitext(test.suite)[1] for check in change.checks for test in check.results.values()}
    reported |= {".go"} if any(".Test" in test_id for check in change.checks for test_id in check.results) else set()
    changed = {posixpath.splitext(path)[1] for path in files.changed}
    return any(
        machinery.words & words and changed & suffixes and not reported & suffixes for words, suffixes in _RUNNERS_OF
    )


def _completed(partial: Trial, change: Trial, selected: Sequence[str]) -> Trial:
    """The old tests' trial, with the change's own results for the files that could not differ."""
    if partial.failed_setup:
        return partial

    def complete(old: CheckRun, own: CheckRun) -> CheckRun:
        if old.has_failed and not old.has_runner:
            return old
        tried = {*selected, *(test.suite for test in old.results.values())}
        others = {test.id: test for test in own.results.values() if test.suite not in tried}
        return replace(old, results=others | old.results)

    return replace(partial, checks=list(map(complete, partial.checks, change.checks)))


def _sources(files: Files, sorting: Sorting) -> Sources:
    """Of the test code that was edited. That leaves out data, and a file that has only moved."""
    rust = [path for path in sorting.with_inline_tests if path.endswith(".rs")]
    old_blobs = {file.old for file in files.changed.values() if file.new is None}
    moved = {file.new for file in files.changed.values() if file.old is None} & old_blobs
    touched = [path for path in (*sorting.tests, *rust) if moved.isdisjoint(files.changed[path])]
    edited = [path for path in touched if paths.is_code(path) and files.is_loaded(path)]
    return Sources({path: files.texts(path) for path in edited}, files.in_base)
