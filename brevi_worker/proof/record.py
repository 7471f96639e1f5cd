"""A verdict as the `Proof` that the host keeps, with a log for each check that it shows."""

from brevi.protocol.work.runs import Check, Proof, WithoutChange
from brevi_worker.proof.change.edited_tests import EditedTests
from brevi_worker.proof.judge.case import Case, FindingEntry, Verdict
from brevi_worker.proof.outcomes import CheckRun, Trial
from brevi_worker.proof.wording import findings_of, summary_of
from brevi_worker.quoting import brief, some
from brevi_worker.workspace.commands import CommandResult
from brevi_worker.workspace.job import Job

MAX_LISTED = 200


def record_proof(job: Job, case: Case, verdict: Verdict) -> Proof:
    """The proof of the head for this verdict. Its checks' logs are sent as artifacts."""
    proof = Proof(commit=job.journal.head, status=verdict.status, still_passing=verdict.still_passing)
    proof.checks = _record_trial(job, case.change, "")
    for number, check in enumerate(proof.checks):
        if check.exit_code:
            _mark_failure(check, number, verdict)
    if verdict.count("required", "excused"):
        proof.base_checks = _record_trial(job, case.base, "base-", only_failures=True) or None
    if verdict.status != "red":
        trials = [old.trial for old in case.old if old.trial is not case.base and old.trial is not case.change]
        logs = [_record_trial(job, trial, f"old-{number}-") for number, trial in enumerate(trials, 1)]
        proof.old_test_checks = [check for checks in logs for check in checks] or None
        proof.without_change = _without_change(job, case, verdict)
    trial = proof.without_change
    if trial and trial.checks and trial.outcome == "passes":
        for path, file in case.sources.files.items():
            if file.added.lines:
                verdict.add("passing-anyway", FindingEntry(path, 0))
    proof.summary = summary_of(verdict)
    proof.findings = findings_of(verdict, lambda name: _quote(job, name))
    return proof


def point_out_edits(job: Job, proof: Proof, edited: EditedTests) -> None:
    """Put the change's edits to tests and their settings into the proof, for a reviewer to see."""

    def listed(doing: str, items: list[str]) -> list[str] | None:
        shown = [_quote(job, item) for item in items[:MAX_LISTED]]
        if len(items) > MAX_LISTED:
            shown[-1] = f"and {len(items) - MAX_LISTED + 1:,} more"
        if items:
            job.log.system(f"The change {doing}: {some(items)}.")
        return shown or None

    proof.edited_tests = listed("touches tests", edited.files)
    proof.deleted_tests = listed("deletes tests", edited.deleted)
    proof.skipped_tests = listed("skips tests", edited.skipped)
    proof.edited_config = listed("edits CI or check configuration", edited.config)


def _quote(job: Job, name: str) -> str:
    """Text from the repository, fit to show. It is masked before it is cut, as half a secret would not be found."""
    return brief(job.log.redactor.redact(name))


def _mark_failure(check: Check, number: int, verdict: Verdict) -> None:
    kinds = {kind for kind, entries in verdict.findings.items() if any(entry.check == number for entry in entries)}
    check.red_on_base = ("broken" not in kinds and bool(kinds & {"required", "excused"})) or None
    check.excused = not kinds & {"broken", "required"} or None


def _without_change(job: Job, case: Case, verdict: Verdict) -> WithoutChange | None:
    if case.without is None:
        return None
    if case.without is case.change:  # the change is nothing but tests
        return WithoutChange(outcome="passes")
    checks = _record_trial(job, case.without, "without-")
    if verdict.count("proving", "weakly-proving"):
        return WithoutChange(outcome="fails", checks=checks)
    has_failed = any(_is_unexplained(case, number) for number in range(len(case.change.checks)))
    return WithoutChange(outcome="inconclusive" if has_failed else "passes", checks=checks)


def _is_unexplained(case: Case, number: int) -> bool:
    """Whether anything failed without the change, besides the tests that fail on the base."""
    assert case.without is not None
    check = case.without.check(number)
    base = case.base.check(number)
    is_flaky = bool(check.flaky) or check.is_flaky_as_a_whole
    return is_flaky or check.fails_outside_its_tests or any(not base.can_fail(test.id) for test in check.failures())


def _record_trial(job: Job, trial: Trial, prefix: str, *, only_failures: bool = False) -> list[Check]:
    return [
        _record_check(job, check, f"verify-{job.attempt}-{job.journal.head[:8]}-{prefix}{number}.log")
        for number, check in enumerate(trial.all_runs(), 1)
        if check.has_failed or not only_failures
    ]


def _record_check(job: Job, check: CheckRun, log_name: str) -> Check:
    ran = check.ran
    job.log.artifact(log_name, "log", b"\n".join(map(_transcript, filter(None, [check.first_try, ran]))))
    return Check(
        command=ran.command,
        exit_code=ran.exit_code,
        duration_ms=ran.duration_ms,
        log=log_name,
        tests=len(check.results) if check.results or (check.has_runner and not check.problems) else None,
        flaky=(check.is_flaky_as_a_whole and not check.has_failed) or None,
    )


def _transcript(ran: CommandResult) -> bytes:
    output = ran.output if ran.output.endswith(b"\n") or not ran.output else ran.output + b"\n"
    return b"$ %s\n%s[exit code %d]\n" % (ran.command.encode(errors="replace"), output, ran.exit_code)
