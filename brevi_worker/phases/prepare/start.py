"""Deciding where a run starts: from its journal, from its branch or a checkpoint, or from the base."""

from dataclasses import replace
from functools import partial

from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import Patch
from brevi.rules.assignments import digest_assignment
from brevi.rules.remotes import branch_for
from brevi_worker.concurrency import together
from brevi_worker.git import history
from brevi_worker.git.base import bring, find_base
from brevi_worker.git.held import held_ref
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Refs, Remote
from brevi_worker.git.repository import GitError
from brevi_worker.phases.deliver.branch import side_ref_for
from brevi_worker.phases.deliver.leaks import refuse_credentials
from brevi_worker.phases.prepare.catching_up import catch_up, find_handover, unpushed_files
from brevi_worker.phases.prepare.held_work import restore_approved, start_from_held_work
from brevi_worker.phases.prepare.inheritance import inherit
from brevi_worker.phases.prepare.preflight import check_branch_name, why_not_writable
from brevi_worker.phases.prepare.reading import read_base
from brevi_worker.phases.prepare.resuming import can_resume, digest_round, is_retry_of, resume
from brevi_worker.phases.prepare.stack_base import find_stack_base
from brevi_worker.phases.rebase import start_rebase
from brevi_worker.workspace.job import Job, Opening, RunContext
from brevi_worker.workspace.journal import Backup, Delivery, Journal, Progress, Start, Tidying, Work, load_journal


async def prepare(context: RunContext) -> Job:
    """Fetch the repository, and make the run's job. Its journal is saved once the pipeline has chosen a step."""
    mirror = await context.open_mirror(context.remote)
    earlier = load_journal(context.workspace.journal)
    if earlier and earlier.reported.steered_through:
        context.controls.inbox.told_through = earlier.reported.steered_through
        context.log.patch(Patch(steered_through=earlier.reported.steered_through))
    # Nothing is saved until the remote is known to take a push, so a retry finds the earlier journal as it was.
    job, obstacle = await together(partial(_start_anew, context, mirror, earlier), partial(_find_obstacle, context))
    if obstacle:
        raise GitError(obstacle)
    if job is None:
        assert earlier is not None
        return await resume(context, mirror, earlier)
    return replace(job, opening=await _take_up_earlier_work(job, earlier))


async def _take_up_earlier_work(job: Job, earlier: Journal | None) -> Opening:
    """Bring into a new journal what earlier attempts left, on the present base. Returns how the job then stands."""
    journal = job.journal
    if earlier and earlier.work.has_terminal_work:
        journal.tidying = Tidying(asked=earlier.tidying.asked)  # the commits with those files come along
    is_approved = await start_from_held_work(job, earlier)
    if earlier:
        await inherit(job, earlier)
    else:
        job.disk.throw_away(job.workspace.agent.path)
    if is_approved:
        return restore_approved(job)
    if job.dispatch.pushes_nothing:
        return "new"
    handover = find_handover(job, earlier)
    files = await unpushed_files(job, handover)
    if files and earlier and earlier.backup.bundle == files:
        journal.backup = replace(journal.backup, bundle=files)  # so that it goes once the work is pushed
    if handover and handover.assignment != journal.start.assignment:
        job.log.system("The ticket has changed since the last attempt.")
        has_work = files is not None or journal.head != journal.base
        journal.conversation = replace(journal.conversation, is_ticket_changed=has_work)
    if job.dispatch.follow_up is None or (handover and handover.has_agent_work) or files:
        return await catch_up(job, handover, files)
    summary = await start_rebase(job)
    if summary is None:
        return "new"
    journal.outputs = replace(journal.outputs, summary=summary)
    return "committed"


async def _start_anew(context: RunContext, mirror: Mirror, earlier: Journal | None) -> Job | None:
    """The job at its start, or None if it goes on from the earlier journal."""
    resumable = earlier if earlier and await can_resume(context, mirror, earlier) else None
    if resumable and not is_retry_of(context, resumable):
        return None
    journal, tags = await _find_start(context, mirror)
    if resumable and _has_same_start(resumable, journal):
        return None
    _log_start(context, journal)
    context.log.patch(Patch(base_commit=journal.base))
    job = await read_base(context, mirror, journal, tags)
    if context.dispatch.base_commit and journal.head == journal.base and not context.dispatch.pushes_nothing:
        await refuse_credentials(job)  # the operator's own unpushed commits would go along
    return job


def _has_same_start(earlier: Journal, journal: Journal) -> bool:
    """Whether neither the base nor the branch has moved since the earlier attempt, and the branch has its name."""
    has_same_branch = earlier.delivery.branch.startswith(journal.delivery.branch)  # it may have stepped aside
    return (
        has_same_branch
        and earlier.base == journal.base
        and earlier.trusted_base == journal.trusted_base
        and earlier.delivery.remote_head == journal.delivery.remote_head
    )


def _log_start(context: RunContext, journal: Journal) -> None:
    saved_as = "the last checkpoint" if journal.delivery.side_head else journal.delivery.branch
    base_name = journal.start.parent_branch or journal.start.base_branch or "the base"
    origin = base_name if journal.head == journal.base else saved_as
    context.log.system(f"Starting from {origin} at {journal.head[:12]}.")


async def _find_obstacle(context: RunContext) -> str | None:
    """Why the remote would take no push, if this run is to make one."""
    if context.dispatch.pushes_nothing:
        return None
    return await why_not_writable(context.branch_remote, _branch_name(context.dispatch))


async def _find_start(context: RunContext, mirror: Mirror) -> tuple[Journal, dict[str, str]]:
    """A new journal that starts from what the remote has, and the remote's tags."""
    dispatch = context.dispatch
    follow_up = dispatch.follow_up
    result = dispatch.run.result
    configured = follow_up.base_branch if follow_up else dispatch.repo.default_branch
    everything = _may_have_own_refs(context) or not (configured or dispatch.base_commit)
    refs, mirrored = await together(partial(context.remote.list_refs, everything=everything), mirror.refs)
    branch = _branch_name(dispatch)
    base, base_branch = await _fetch_base(context, mirror, refs, mirrored, configured)
    branch_refs = refs
    if context.branch_remote.url != context.remote.url:
        branch_refs = await context.branch_remote.list_refs(everything=_may_have_own_refs(context))
    if not dispatch.pushes_nothing:
        check_branch_name(context.branch_remote, branch, branch_refs.commits)
    branch_ref = f"refs/heads/{branch}"
    cover_ref = held_ref(dispatch.run.id)
    remote_head = branch_refs.commits.get(branch_ref)
    side_ref = side_ref_for(context, remote_head) if remote_head and dispatch.run.pr_state == "open" else None
    found = await bring(mirror, context.branch_remote, branch_refs, [branch_ref, cover_ref, side_ref or ""], mirrored)
    remote_head = found.get(branch_ref)
    side_head = found.get(side_ref or "")
    if follow_up and remote_head is None:
        raise GitError(f"The branch {branch} is gone from {context.branch_remote.url}; restore it, or start a new run.")
    is_unmerged = remote_head is not None and not await history.is_in_base(mirror, remote_head, base)
    earlier_work = side_head or (remote_head if follow_up or is_unmerged else None)
    stack_base = await find_stack_base(context, mirror, refs, base, earlier_work)
    head = earlier_work or stack_base
    stacking = dispatch.run.stacking
    parent = stacking.parent if stacking and stack_base != base else None
    journal = Journal(
        start=Start(
            assignment=digest_assignment(dispatch.run.ticket, follow_up),
            mirror=mirror.path.name,
            base=stack_base,
            base_branch=base_branch,
            is_errand=dispatch.errand is not None,
            round=digest_round(dispatch),
            parent_branch=parent.branch if parent else None,
            real_base=base if parent else None,
        ),
        progress=Progress(attempt=context.attempt, turn="plan" if dispatch.plan_only else "implement"),
        work=Work(head=head),
        backup=Backup(safe_head=head),
        delivery=Delivery(
            branch=branch,
            remote_head=remote_head,
            side_ref=side_ref,
            side_head=side_head,
            held_cover=found.get(cover_ref),
            known_commits=(result.commit,) if result and result.commit else (),
        ),
    )
    return journal, refs.tags


def _branch_name(dispatch: Dispatch) -> str:
    if dispatch.follow_up:
        return dispatch.follow_up.head_branch
    # A branch that was pushed keeps its name, which may have an older prefix, or a number from stepping aside.
    if dispatch.handover and dispatch.handover.delivered_to and not dispatch.run.result:
        return dispatch.handover.delivered_to
    result = dispatch.run.result
    pushed = result.branch if result and result.commit else dispatch.pull_branch
    return pushed or branch_for(dispatch.run.ticket.identifier, dispatch.commits.branch_prefix)


async def _fetch_base(
    context: RunContext, mirror: Mirror, refs: Refs, mirrored: dict[str, str], configured: str | None
) -> tuple[str, str | None]:
    """Bring the base into the mirror, and return its commit and its branch. `mirrored` is the mirror's refs."""
    seed = Remote(str(context.checkout)) if context.checkout and str(context.checkout) != context.remote.url else None
    commit = context.dispatch.base_commit
    if commit and not context.dispatch.follow_up:
        await mirror.obtain(commit, *filter(None, [seed, context.remote]))
        await bring(mirror, context.remote, refs, [], mirrored, tags=True)
        return commit, configured
    base = find_base(context.remote, refs, configured, context.dispatch.commits.branch_prefix)
    await mirror.create(like=refs.commits[base.name], seed=seed)
    return (await bring(mirror, context.remote, refs, [base.name], mirrored, tags=True))[base.name], base.branch


def _may_have_own_refs(context: RunContext) -> bool:
    """Whether the remote may have refs under refs/brevi/ for this run, which only a full listing shows."""
    run = context.dispatch.run
    return context.attempt > 1 or run.pr_state == "open" or bool(run.base_commit or run.result or run.approval)
