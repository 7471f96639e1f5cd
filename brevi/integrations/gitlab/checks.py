"""A commit's pipelines as checks, the logs of failed jobs, running a job again, and posting the proof."""

from collections.abc import Sequence
from contextlib import suppress

import trio

from brevi.integrations.forges.interface import Pull
from brevi.integrations.gitlab.api import GitlabApi, project_path
from brevi.integrations.gitlab.job_log import excerpt_of
from brevi.integrations.gitlab.shapes import Job, MergeRequest, Pipeline
from brevi.integrations.gitlab.watch import read_heads
from brevi.integrations.http import RefusedError, TryLaterError
from brevi.rules.pulls.ci import PROOF_CHECK, RED, CheckFailure, CiCheck, CommitChecks
from brevi.rules.pulls.proof_status import CommitStatus

MAX_LOG_BYTES = 32 * 2**20
MOST_LISTED = 100  # of one commit's pipelines, newest first
MOST_READ = 10
MAX_DEPTH = 2  # of child pipelines, as in GitLab

# GitLab's statuses in the words of the seam. Any other is some way to wait.
_STATUSES = {
    "success": "success",
    "failed": "failure",
    "running": "in_progress",
    "pending": "pending",
    "canceling": "cancelled",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "manual",
}
# The reasons for a failure that no change to the code can mend.
_MACHINES_FAULTS = {
    "api_failure",
    "ci_quota_exceeded",
    "data_integrity_failure",
    "no_matching_runner",
    "no_updates_running",
    "runner_external_dependency_failure",
    "runner_interrupted",
    "runner_system_failure",
    "runner_unsupported",
    "scheduler_failure",
    "stale_schedule",
    "stuck_or_timeout_failure",
    "stuck_pending_no_matching_runners",
    "stuck_pending_with_matching_runners",
    "unmet_prerequisites",
}


async def read_checks(api: GitlabApi, project: str, sha: str) -> CommitChecks:
    """The jobs and outside statuses of the commit's pipelines, and of those that tried it merged into its target.

    A check's `forge_id` is the route of its job. Only a job that a runner takes has one.
    """
    runs: list[CiCheck] = []
    try:
        for pipeline in await _pipelines_of(api, project, sha):
            runs += await _checks_in(api, pipeline)
    except RefusedError as error:
        if error.vendor_status not in (403, 404):
            raise
        if error.vendor_status == 403:
            return CommitChecks(runs, f"The {api.title} token cannot read pipelines. Give its account access to CI/CD.")
    return CommitChecks(runs)


async def read_failure(api: GitlabApi, check: CiCheck) -> CheckFailure:
    """For a job, the command that failed and its log. Other checks have only their report."""
    if check.forge_id is None:
        return CheckFailure(check)
    is_machines = check.report in _MACHINES_FAULTS
    try:
        url = api.url_of(f"{check.forge_id}/trace")
        raw = await api.service.download(url, max_bytes=MAX_LOG_BYTES, with_token=True)
    except (RefusedError, TryLaterError) as error:
        return CheckFailure(check, job=check.name, log_problem=str(error), is_machines_fault=is_machines)
    step, log = await trio.to_thread.run_sync(excerpt_of, raw)
    return CheckFailure(check, job=check.name, step=step, log=log, is_machines_fault=is_machines)


async def run_again(api: GitlabApi, failed: Sequence[CiCheck]) -> bool:
    has_started = False
    for route in [check.forge_id for check in failed if check.forge_id]:
        with suppress(RefusedError):  # it is archived, someone was quicker, or it is a fork's
            await api.write(object, "POST", f"{route}/retry")
            has_started = True
    return has_started


async def set_proof_status(api: GitlabApi, project: str, pull: Pull, status: CommitStatus) -> None:
    """Add the status to the pipeline by which GitLab judges the merge request, if the commit has one.

    Left to itself, GitLab may give the status a new pipeline and judge by that, so a green proof would hide red CI.
    """
    judging = await _judging_pipelines(api, project, status.commit, pull.number)
    route = project_path(judging[0].project_id if judging else project)
    sha = judging[0].sha if judging else status.commit
    place = {"pipeline_id": judging[0].id, "ref": judging[0].ref} if judging else {"ref": pull.head_branch}
    state = "failed" if status.state == "failure" else status.state
    posted = await api.get_all(list[Job], f"{route}/repository/commits/{sha}/statuses", {"name": PROOF_CHECK})
    posted = [each for each in posted if not judging or each.pipeline_id == judging[0].id]
    last = max(posted, key=lambda each: each.id, default=None)
    # GitLab refuses to go from pending to pending, whatever the description.
    if last and last.status == state and (state == "pending" or last.description == status.description):
        return
    fields = {"name": PROOF_CHECK, "state": state, "description": status.description, "target_url": pull.url}
    await api.write(object, "POST", f"{route}/statuses/{sha}", **fields, **place)


async def _pipelines_of(api: GitlabApi, project: str, sha: str) -> list[Pipeline]:
    """The newest for each ref and cause, oldest first."""
    found = await api.get_all(list[Pipeline], f"{project_path(project)}/pipelines", {"sha": sha}, most=MOST_LISTED)
    found += await _judging_pipelines(api, project, sha)
    newest = {(each.ref, each.source): each for each in sorted(found, key=lambda each: each.id)}
    return sorted(newest.values(), key=lambda each: each.id)[-MOST_READ:]


async def _judging_pipelines(api: GitlabApi, project: str, sha: str, iid: int | None = None) -> list[Pipeline]:
    """The head pipelines of the open merge requests whose head is `sha`, or of that one.

    Such a pipeline may be a fork's, or run on a merge commit, so a search by `sha` can miss it.
    """
    route = f"{project_path(project)}/repository/commits/{sha}/merge_requests"
    requests = await api.get_all(list[MergeRequest], route, most=MOST_LISTED)
    requests = [each for each in requests if each.state == "opened" and each.sha == sha and iid in (None, each.iid)]
    heads = await read_heads(api, requests[0].project_id, [each.iid for each in requests]) if requests else []
    pipelines = []
    for head in heads:
        node = head.head_pipeline
        if node and node.project and head.diff_head_sha == sha:
            pipelines.append(await api.find(Pipeline, f"{project_path(node.project.number)}/pipelines/{node.number}"))
    return [pipeline for pipeline in pipelines if pipeline]  # a fork's may be hidden from the account


async def _checks_in(api: GitlabApi, pipeline: Pipeline) -> list[CiCheck]:
    checks, job_ids = await _jobs_in(api, pipeline, pipeline.ref, "", MAX_DEPTH)
    route = project_path(pipeline.project_id)
    statuses = await api.get_all(list[Job], f"{route}/repository/commits/{pipeline.sha}/statuses")
    for status in sorted(statuses, key=lambda status: status.id):
        if status.pipeline_id == pipeline.id and status.id not in job_ids:  # jobs are listed there too
            url = status.target_url or None
            checks.append(CiCheck(name=status.name, status=_status_of(status), url=url, report=status.description))
    if pipeline.status == "failed" and not checks:  # its file is invalid
        report = (await api.get(Pipeline, f"{route}/pipelines/{pipeline.id}")).yaml_errors
        checks.append(CiCheck(name="pipeline", status="failure", url=pipeline.web_url, report=report))
    return checks


async def _jobs_in(
    api: GitlabApi, pipeline: Pipeline, source: str, prefix: str, depth: int
) -> tuple[list[CiCheck], set[int]]:
    """The last run of each job, with the jobs of child pipelines as `trigger / job`. Then its own jobs' ids."""
    route = project_path(pipeline.project_id)
    jobs = await api.get_all(list[Job], f"{route}/pipelines/{pipeline.id}/jobs")
    bridges = await api.get_all(list[Job], f"{route}/pipelines/{pipeline.id}/bridges")

    def check_of(job: Job, forge_id: str | None = None) -> CiCheck:
        report = "" if job.failure_reason == "script_failure" else job.failure_reason
        name = prefix + job.name
        return CiCheck(
            name=name, status=_status_of(job), url=job.web_url, report=report, forge_id=forge_id, source=source
        )

    checks = [check_of(job, f"{route}/jobs/{job.id}") for job in sorted(jobs, key=lambda job: job.id)]
    for bridge in sorted(bridges, key=lambda bridge: bridge.id):
        child = bridge.downstream_pipeline
        below: list[CiCheck] = []
        # Another project's pipeline is that project's to mend.
        if depth and child and child.project_id == pipeline.project_id:
            below, _ = await _jobs_in(api, child, source, f"{prefix}{bridge.name} / ", depth - 1)
        if bridge.status == "success" or bridge.allow_failure:  # then the child holds up no merge
            below = [each.model_copy(update={"status": "neutral"}) if each.status in RED else each for each in below]
        is_explained = any(each.status in RED for each in below)
        checks += below if is_explained else [check_of(bridge), *below]
    return checks, {job.id for job in jobs + bridges}


def _status_of(job: Job) -> str:
    if job.status == "failed" and job.allow_failure:
        return "neutral"
    if job.status == "failed" and job.failure_reason == "job_execution_timeout":
        return "timed_out"
    if job.status == "manual" and job.allow_failure:  # nothing waits for it
        return "skipped"
    return _STATUSES.get(job.status, "queued")
