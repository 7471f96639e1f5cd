"""A commit's check runs and statuses, why the failed ones failed, and running those again."""

import re
from collections.abc import Sequence
from contextlib import suppress

import trio

from brevi.integrations.forges.interface import Pull
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.rest import (
    RestCheckRuns,
    RestJob,
    RestJobs,
    RestStatuses,
    RestWorkflowRun,
    RestWorkflowRuns,
)
from brevi.integrations.http import RefusedError, TryLaterError
from brevi.rules.pulls.ci import PROOF_CHECK, RED, CheckFailure, CiCheck, CommitChecks, shortened
from brevi.rules.pulls.proof_status import CommitStatus

MAX_LOG_BYTES = 32 * 2**20
MAX_STEP_BYTES = 4 * 2**20

_STEP_START = b"##[group]Run "
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;?]*[A-Za-z]|##\[(?:end)?group\]|[\0-\x08\x0b-\x1f]")


async def read_checks(api: GithubApi, remote: str, sha: str) -> CommitChecks:
    """Check runs and commit statuses. For a token that is refused check runs, Actions' jobs stand in for them."""
    checks: list[CiCheck] = []
    hidden = []
    try:
        checks += await _check_runs(api, remote, sha)
    except RefusedError:
        try:
            checks += await _jobs_as_checks(api, remote, sha)
            hidden.append("the checks of apps other than GitHub Actions")
        except RefusedError:
            hidden.append("check runs or the jobs of GitHub Actions")
    try:
        checks += await _statuses(api, remote, sha)
    except RefusedError:
        hidden.append("commit statuses")
    if not hidden:
        return CommitChecks(checks)
    advice = "Connect with a classic token, or let this one read Actions and Commit statuses."
    if api.is_app:
        advice = "Let the App read Checks, Actions and Commit statuses."
    elif len(hidden) == 1 and "apps" in hidden[0]:
        advice = "Connect with a classic token."
    return CommitChecks(checks, f"The GitHub token cannot read {', nor '.join(hidden)}. {advice}")


async def read_failures(api: GithubApi, remote: str, sha: str, failed: Sequence[CiCheck]) -> list[CheckFailure]:
    """For a job of GitHub Actions, the failed step and that step's part of the log. Other checks have only a report."""
    jobs = await _failed_jobs(api, remote, sha)
    failures = []
    for check in failed:
        job = jobs.get(check.forge_id or "")
        failures.append(await _failure_of(api, remote, check, job) if job else CheckFailure(check))
    return failures


async def run_again(api: GithubApi, remote: str, sha: str, failed: Sequence[CiCheck]) -> bool:
    """Run the failed jobs of these checks' workflow runs again. Only its own app can restart any other check."""
    jobs = await _failed_jobs(api, remote, sha)
    run_ids = {jobs[check.forge_id].run_id for check in failed if check.forge_id in jobs}
    for run_id in sorted(run_ids):
        await api.write(object, "POST", f"{repo_path(remote)}/actions/runs/{run_id}/rerun-failed-jobs")
    return bool(run_ids)


async def set_proof_status(api: GithubApi, pull: Pull, status: CommitStatus) -> None:
    """A commit status and not a check run: only an App may post those, and a branch rule can require either."""
    wanted = CiCheck(name=PROOF_CHECK, status=status.state, url=pull.url, report=status.description)
    if wanted in await _statuses(api, pull.remote, status.commit):
        return
    fields = {"context": PROOF_CHECK, "state": status.state, "description": status.description, "target_url": pull.url}
    await api.write(object, "POST", f"{repo_path(pull.remote)}/statuses/{status.commit}", **fields)


def log_excerpt(log: bytes, step_started_at: str | None) -> str:
    """The failed step's part of a GitHub Actions log. An earlier step may have been allowed to fail."""
    since = (step_started_at or "")[: len("2000-01-01T00:00:00")].encode()
    errors = (match.start() for match in re.finditer(rb"##\[error\]", log))
    error = next((at for at in errors if log[_line_start(log, at) : at] >= since), len(log))
    start = _line_start(log, max(log.rfind(_STEP_START, 0, error), 0))
    ends = [at for mark in (_STEP_START, b"Post job cleanup.") if (at := log.find(mark, error)) >= 0]
    end = _line_start(log, min(ends)) if ends else len(log)
    lines = log[max(start, end - MAX_STEP_BYTES) : end].decode(errors="replace").splitlines()
    return shortened([text for line in lines if (text := _NOISE.sub("", line).rstrip())])


async def _check_runs(api: GithubApi, remote: str, sha: str) -> list[CiCheck]:
    """Oldest first. GitHub drops an older run only within one check suite, and each workflow run is a suite."""
    pages = await api.get_pages(RestCheckRuns, f"{repo_path(remote)}/commits/{sha}/check-runs")
    runs = sorted((run for page in pages for run in page.check_runs), key=lambda run: run.id)
    workflows = {}
    if len({run.name for run in runs}) < len(runs):  # only its workflow tells a repeat from a namesake
        with suppress(RefusedError):  # Actions may be off, or closed to this token
            workflows = {each.check_suite_id: each.source for each in await _workflow_runs(api, remote, sha)}
    return [
        CiCheck(
            name=run.name,
            status=run.conclusion or run.status,
            url=run.html_url,
            report=run.output.whole,
            forge_id=str(run.id),
            source=workflows.get(run.check_suite.id if run.check_suite else 0) or f"app {run.app and run.app.id}",
        )
        for run in runs
    ]


async def _jobs_as_checks(api: GithubApi, remote: str, sha: str) -> list[CiCheck]:
    """The jobs of the newest run of each workflow. A run with none, as when its file is broken, stands for itself."""
    newest = {run.source: run for run in await _workflow_runs(api, remote, sha)}
    checks = []
    for source, run in newest.items():
        jobs = await _jobs(api, remote, run)
        checks += [
            CiCheck(
                name=job.name,
                status=job.conclusion or job.status,
                url=job.html_url,
                forge_id=job.check_run_id,
                source=source,
            )
            for job in jobs
        ]
        if not jobs:
            checks.append(CiCheck(name=run.name or "Actions", status=run.conclusion or "queued", source=source))
    return checks


async def _statuses(api: GithubApi, remote: str, sha: str) -> list[CiCheck]:
    pages = await api.get_pages(RestStatuses, f"{repo_path(remote)}/commits/{sha}/status")
    statuses = [status for page in pages for status in page.statuses]
    return [
        CiCheck(name=status.context, status=status.state, url=status.target_url, report=status.description or "")
        for status in statuses
    ]


async def _workflow_runs(api: GithubApi, remote: str, sha: str) -> list[RestWorkflowRun]:
    """Those of one commit, oldest first."""
    pages = await api.get_pages(RestWorkflowRuns, f"{repo_path(remote)}/actions/runs", head_sha=sha)
    return sorted((run for page in pages for run in page.workflow_runs), key=lambda run: run.id)


async def _jobs(api: GithubApi, remote: str, run: RestWorkflowRun) -> list[RestJob]:
    pages = await api.get_pages(RestJobs, f"{repo_path(remote)}/actions/runs/{run.id}/jobs")
    return [job for page in pages for job in page.jobs]


async def _failed_jobs(api: GithubApi, remote: str, sha: str) -> dict[str, RestJob]:
    """The jobs of GitHub Actions in the workflow runs that did not pass, by the id of their check run."""
    jobs = []
    with suppress(RefusedError):  # Actions may be off, or closed to this token
        for run in await _workflow_runs(api, remote, sha):
            if run.conclusion not in ("success", "skipped"):
                jobs += await _jobs(api, remote, run)
    return {job.check_run_id: job for job in jobs}


async def _failure_of(api: GithubApi, remote: str, check: CiCheck, job: RestJob) -> CheckFailure:
    step = next((step for step in job.steps if step.conclusion in (*RED, "cancelled")), None)
    log = ""
    log_problem = ""
    try:
        whole = await api.download(f"{repo_path(remote)}/actions/jobs/{job.id}/logs", max_bytes=MAX_LOG_BYTES)
        log = await trio.to_thread.run_sync(log_excerpt, whole, step.started_at if step else None)
    except (RefusedError, TryLaterError) as error:  # logs are on another host, which a firewall may shut out
        log_problem = str(error)
    # With no failed step, the job never got a runner or lost it. Either of these two steps is the runner's own.
    is_runners = step.name in ("Set up job", "Initialize containers") if step else check.status == "failure"
    return CheckFailure(
        check,
        job=" / ".join(filter(None, [job.workflow_name, job.name])),
        step=step.name if step else "",
        log=log,
        log_problem=log_problem,
        is_machines_fault=is_runners,
    )


def _line_start(log: bytes, at: int) -> int:
    return log.rfind(b"\n", 0, at) + 1
