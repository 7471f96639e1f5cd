"""Running the checks on one commit, in a fresh tree and a sandbox that no agent has had."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

import trio

from brevi_worker.caches.builds import restore_build_caches, store_build_caches
from brevi_worker.caches.placing import note_mount_point_errors
from brevi_worker.proof.outcomes import CheckRun, Trial, both_tries, by_id
from brevi_worker.proof.runners.registry import argv_for, binds_for, read_reports, switch_on
from brevi_worker.proof.runners.runner import MAX_REPORT_BYTES, REPORTS, FinishedCheck, Request
from brevi_worker.proof.tracked import TrackedFiles
from brevi_worker.proxy.traffic import Traffic
from brevi_worker.runlog import SilentLog
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.spec import Egress, ServiceError
from brevi_worker.workspace.commands import UNATTENDED, CommandResult, TimeLimits, run_command
from brevi_worker.workspace.disk import SandboxSite
from brevi_worker.workspace.job import CommitSource, Job
from brevi_worker.workspace.registry_outages import raise_if_outage
from brevi_worker.workspace.setup import set_up_fresh_tree

# A check is taken to hang once it has been silent for this long, plus this many times what it took on the base.
LEAST_SILENT_SECONDS = 60
SLOWDOWN = 3
# One that keeps printing may go on for this many times as long.
PATIENCE_WITH_OUTPUT = 3
# With no time to go by, this is the limit for a check that nobody chose.
DETECTED_SILENT_SECONDS = 300


def unlogged(job: Job) -> Job:
    """The job with a silent log, for a trial that runs beside other work and would only confuse the run's log."""
    return replace(job, log=SilentLog(job.log), refused_hosts=[], egress=Egress(job.egress.allowed))


async def run_trial(job: Job, commit: str, base: Trial | None, only_files: Sequence[str] | None = None) -> Trial:
    """All the checks, with a second try in a clean tree for what fails. `base` is None when this is the base."""
    commands = job.recipe.verify or []
    first = await _Try(job, base, only_files).run(commit, commands)
    doubted = [
        number
        for number, check in enumerate(first.checks)
        if _needs_second_try(job, check, base.check(number) if base else None)
    ]
    if not doubted:
        return first
    job.log.system("Trying once more, in a clean tree.")
    # The earlier checks run again too, as they may build what the failed one needs. So do the tests that passed, as
    # a test that passes only when it is run alone is broken.
    second = await _Try(job, base, only_files).run(commit, commands[: doubted[-1] + 1])
    if second.failed_setup:
        return first
    checks = list(first.checks)
    for number in doubted:
        checks[number] = both_tries(first.checks[number], second.checks[number])
    return replace(first, checks=checks)


def _needs_second_try(job: Job, check: CheckRun, on_base: CheckRun | None) -> bool:
    if check.ran.was_stopped:
        return False  # one wait is enough
    if on_base and on_base.is_broken and check.is_broken and job.guess.chooses_checks:
        return False  # it is dropped
    failures = check.failures()
    if failures and on_base and not job.dispatch.must_pass_outright:
        # Those that failed in both of the base's tries would only fail again.
        return any(test.id in on_base.flaky or not on_base.can_fail(test.id) for test in failures)
    return check.has_failed or bool(failures)


def _limits(job: Job, on_base: CheckRun | None) -> TimeLimits:
    """A check's time limits, from its time on the base. That means something only if it ran to its end there."""
    if on_base is None or on_base.is_cut_short or on_base.fails_outside_its_tests:
        return TimeLimits(in_silence=DETECTED_SILENT_SECONDS) if job.guess.chooses_checks else TimeLimits()
    in_silence = LEAST_SILENT_SECONDS + SLOWDOWN * on_base.ran.duration_ms / 1000
    return TimeLimits(in_all=PATIENCE_WITH_OUTPUT * in_silence, in_silence=in_silence)


class _Try:
    """One tree, which is set up, checked and thrown away."""

    def __init__(self, job: Job, base: Trial | None, only_files: Sequence[str] | None) -> None:
        self._job = job
        self._base = base
        self._only_files = only_files
        self._site: SandboxSite = job.workspace.new_site()
        self._reports = self._site.path / "reports"

    async def run(self, commit: str, commands: Sequence[str]) -> Trial:
        job = self._job
        source = await job.source(commit)
        with ExitStack() as closing:
            closing.callback(job.disk.throw_away, self._site.path)
            closing.callback(job.report_refused_hosts, job.egress)
            await job.check_out(source, self._site)
            tracked = TrackedFiles(job, self._site, source.parts)
            await restore_build_caches(job, self._site, commit, may_overlay=self._base is not None)
            if failed := await set_up_fresh_tree(job, self._site, source):
                return Trial(failed_setup=CheckRun(failed))
            # A file that set-up also edits on the base is one that the recipe means it to edit.
            keep = self._base.setup_edits if self._base else None
            setup_edits = await tracked.put_back(keep=keep) if job.recipe.setup else []
            try:
                checks = await self._run_checks(source, tracked, commands)
            except ServiceError as error:
                said = job.log.redactor.redact(str(error))
                job.log.system(said)
                return Trial(
                    failed_setup=CheckRun(CommandResult("; ".join(job.recipe.start or ()), 1, 0, said.encode()))
                )
            note_mount_point_errors(job, self._site, (check.ran for check in checks))
            if self._base is None:
                await store_build_caches(job, self._site, commit)
            return Trial(checks, setup_edits=setup_edits)

    async def _run_checks(self, source: CommitSource, tracked: TrackedFiles, commands: Sequence[str]) -> list[CheckRun]:
        for number in range(len(commands)):
            (self._reports / str(number)).mkdir(parents=True)
        spec = self._job.sandbox_spec(self._site, source.parts, UNATTENDED)
        egress = replace(self._job.egress, traffic=Traffic())  # of this sandbox alone
        spec = replace(spec, binds=[*spec.binds, *binds_for(self._reports)], egress=egress)
        checks = []
        async with self._job.sandboxes.open(spec, self._job.log) as sandbox:
            for number, command in enumerate(commands):
                egress.traffic.clear()
                check = await self._run_check(sandbox, number, command)
                if check.ran.exit_code and not check.results:  # Maven, Cargo and Go fetch as they build the tests
                    raise_if_outage(check.ran, egress.traffic)
                checks.append(replace(check, rewritten_files=await tracked.put_back()))
        return checks

    async def _run_check(self, sandbox: Sandbox, number: int, command: str) -> CheckRun:
        job = self._job
        env = switch_on(Request(f"{REPORTS}/{number}", self._only_files), sandbox.env)
        output = self._site.path / f"output-{number}"
        with output.open("wb") as file:
            started_ns = output.stat().st_ctime_ns
            limits = _limits(job, self._base.check(number) if self._base else None)
            ran = await run_command(
                job,
                sandbox,
                command,
                limits=limits,
                argv_for=argv_for,
                env=env,
                on_output=lambda chunk: _keep(file, chunk),
            )
        patterns = job.recipe.reports or ()
        finished = FinishedCheck(self._reports / str(number), self._site.tree, output, started_ns, patterns)
        reading = await trio.to_thread.run_sync(read_reports, finished)
        return CheckRun(
            ran,
            results=by_id(reading.results),
            has_runner=reading.has_runner,
            is_cut_short=reading.is_cut_short or ran.was_stopped,
            problems=reading.problems,
        )


def _keep(file: BinaryIO, chunk: bytes) -> None:
    """Write output to the file until that is past the limit, so that its reader can tell that it was cut."""
    if file.tell() <= MAX_REPORT_BYTES:
        file.write(chunk)
