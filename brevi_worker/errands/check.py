"""Running a recipe on the base, with no agent."""

from dataclasses import replace

import trio

from brevi.protocol.work.errands import CheckReport, DroppedCommand
from brevi.rules.tools import admits
from brevi_worker.errands.report import failing_tests, read_trial, report_failed_setup
from brevi_worker.phases.prepare.start import prepare
from brevi_worker.proof.choosing import Dropped, Settled, settle
from brevi_worker.proof.outcomes import Trial
from brevi_worker.quoting import brief
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.setup import SetupFailedError, allow_hosts

MAX_KNOWN_FAILURES = 500


async def check_base(context: RunContext, *, is_for_file: bool = False) -> CheckReport:
    """Run the recipe on the base, and report how that went.

    With `is_for_file`, the report's recipe is one that would do just the same if a person had written it.
    """
    started = trio.current_time()
    job = await prepare(context)
    allow_hosts(job)
    job.log.status("running")
    job.log.phase("verify", f"Running the recipe on {job.journal.base[:12]}")
    try:
        settled = _without_broken_guesses(await settle(job, job.journal.base, afresh=True))
    except SetupFailedError as failure:
        report = report_failed_setup(job, failure.ran)
    else:
        report = read_trial(_as_written(settled) if is_for_file else settled.job, settled.base)
        report.dropped = [DroppedCommand(command=each.command, reason=each.reason) for each in settled.dropped]
        report.notes = [*settled.notes, *_untested_projects(settled), *report.notes]
    in_checks_ms = sum(check.duration_ms for check in report.checks)
    report.setup_ms = max(round(1000 * (trio.current_time() - started)) - in_checks_ms, 0)
    return report


def _without_broken_guesses(settled: Settled) -> Settled:
    """A proof drops a detected check that does not work on the base. If no test would be left, it is the finding."""
    job = settled.job
    broken = [check for check in settled.base.checks if check.is_broken]
    kept = [check for check in settled.base.checks if not check.is_broken]
    test_commands = {command for _, command in settled.tested}
    if not job.guess.chooses_checks or not any(check.ran.command in test_commands for check in kept):
        return settled
    dropped = [Dropped(check.ran.command, f"it fails on the base ({brief(check.ran.last_line)})") for check in broken]
    recipe = job.recipe.model_copy(update={"verify": [check.ran.command for check in kept]})
    return replace(
        settled,
        job=replace(job, recipe=recipe),
        base=replace(settled.base, checks=kept),
        dropped=[*settled.dropped, *dropped],
    )


def _untested_projects(settled: Settled) -> list[str]:
    return [
        f"No check that works covers the {project.stack} project in {project.folder or 'the top folder'}."
        for project, command in settled.tested
        if command not in (settled.job.recipe.verify or ())
    ]


def _as_written(settled: Settled) -> Job:
    job = settled.job
    known_failures = _failures_to_list(settled.base) or job.recipe.known_failures
    recipe = job.recipe.model_copy(update={"tools": _tools_in_use(job), "known_failures": known_failures})
    return replace(job, recipe=recipe)


def _tools_in_use(job: Job) -> dict[str, str]:
    """A detected tool may be left out or replaced by the nearest version, but a written one has to be had."""
    wanted = job.recipe.tools or {}
    return {
        tool.name: wanted[tool.name] if admits(wanted[tool.name], tool.version) else tool.version
        for tool in job.tools.described
        if tool.name in wanted
    }


def _failures_to_list(base: Trial) -> list[str]:
    """The failing tests that a recipe could list as known.

    When most tests fail that points at the recipe, and a list would hide it.
    """
    failing = [test.id for test in failing_tests(base)]
    passing = sum(check.count_passes() for check in base.checks)
    return failing if len(failing) <= min(passing, MAX_KNOWN_FAILURES) else []
