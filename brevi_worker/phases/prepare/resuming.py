"""Going on from the journal that an earlier lease left in the workspace."""

import hashlib
from dataclasses import replace

from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import Patch
from brevi.rules.assignments import digest_assignment
from brevi_worker.failure import PAUSES
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import only_tags
from brevi_worker.phases.deliver.approval import approval_to_deliver
from brevi_worker.phases.deliver.branch import report_diff, side_ref_for
from brevi_worker.phases.prepare.reading import read_base
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.journal import Journal


def digest_round(dispatch: Dispatch) -> str:
    """A digest of the follow-up that the dispatch asks for. Empty if it asks for none."""
    return hashlib.sha256(dispatch.follow_up.to_json()).hexdigest() if dispatch.follow_up else ""


def is_retry_of(context: RunContext, journal: Journal) -> bool:
    """Whether a person has retried the run since the journal's attempt. A wait that has ended is no retry."""
    run = context.dispatch.run
    progress = journal.progress
    has_failed = progress.error_code is not None and progress.attempt < context.first_attempt
    # The candidates of an open race cannot be moved to another base, and a new start would lose their work.
    may_move = progress.step != "race"
    was_waiting = may_move and any(each.is_retried and each.number >= progress.attempt for each in run.attempts)
    return (has_failed or was_waiting) and approval_to_deliver(run) is None


async def can_resume(context: RunContext, mirror: Mirror, journal: Journal) -> bool:
    """Whether the journal's work is still what this dispatch is about, and is fit to go on with."""
    dispatch = context.dispatch
    progress = journal.progress
    if journal.start.mirror != mirror.path.name or not mirror.path.exists():
        return False
    if dispatch.plan_only != (progress.turn == "plan"):
        return False
    result = dispatch.run.result
    if result and result.commit and result.commit not in (*journal.delivery.known_commits, journal.head):
        return False  # another worker has taken it further
    if await mirror.missing({journal.base, journal.head}):
        return False
    if approval := approval_to_deliver(dispatch.run):
        if approval.commit == journal.head and progress.error_code != "conflict":
            return True
        if progress.approval:
            return False  # what was approved is not what this worker asked about
    tree = journal.work.tree
    if journal.work.has_terminal_work and tree and tree.is_touched and tree.holds != journal.head:
        return False  # a person's edits have to be moved onto the head
    if has_lost_loose_files(dispatch, journal):
        return False
    if progress.attempt == context.attempt:
        return True
    # An attempt that was cut off may have met an outage before it could take up its journal again.
    was_cut_off = progress.attempt >= context.first_attempt and not progress.has_ended
    can_go_on = was_cut_off or _left_sound_work(journal) or _was_sent_back(dispatch, journal)
    return can_go_on and journal.start.assignment == digest_assignment(dispatch.run.ticket, dispatch.follow_up)


def has_lost_loose_files(dispatch: Dispatch, journal: Journal) -> bool:
    """Whether retention has cleared away unfinished files that the host's handover of the same attempt still has."""
    handover = dispatch.handover
    if handover is None or handover.attempt != journal.progress.attempt or journal.work.tree:
        return False
    return handover.bundle is not None and handover.head != journal.head


def _was_sent_back(dispatch: Dispatch, journal: Journal) -> bool:
    """Whether a person steered or retried the run instead of approving its head."""
    asked = dispatch.run.approval
    if asked is None or journal.progress.error_code:
        return False
    return asked.approved_at is None and asked.commit == journal.head


def _left_sound_work(journal: Journal) -> bool:
    """Whether the earlier attempt ended for a reason that says nothing against its work."""
    progress = journal.progress
    push_failed = progress.error_code == "git" and progress.step in ("checkpoint", "deliver")
    was_mended_by_hand = journal.work.has_terminal_work and progress.step in ("agent", "collect", "verify")
    return push_failed or was_mended_by_hand or progress.error_code in (*PAUSES, "timeout", "stall")


async def resume(context: RunContext, mirror: Mirror, journal: Journal) -> Job:
    """The job that goes on from the journal. The host hears again what a lost lease may have kept from it."""
    context.log.system(f"Going on from where this run stopped on this worker, at {journal.head[:12]}.")
    delivery = journal.delivery
    if context.dispatch.run.pr_state == "open" and delivery.remote_head and not delivery.side_ref:
        # Someone has marked the pull request ready meanwhile.
        journal.delivery = replace(delivery, side_ref=side_ref_for(context, delivery.remote_head))
    _report_again(context, journal)
    job = await read_base(context, mirror, journal, only_tags(await mirror.refs()))
    described = delivery.result and (delivery.reported_head or delivery.result.commit)
    if described:
        await report_diff(job, described)
    return replace(job, opening="resumed")


def _report_again(context: RunContext, journal: Journal) -> None:
    log = context.log
    for entry in journal.reported.costs:
        log.restore_cost(entry)
    log.artifacts |= {artifact.name: artifact for artifact in journal.reported.artifacts}
    known = {
        "base_commit": journal.base,
        "costs": log.costs,
        "refused_hosts": journal.reported.refused_hosts,
        "agent_session_id": journal.conversation.session_id,
        "result": journal.delivery.result,
        "proof": journal.checking.proof,
    }
    log.patch(Patch.model_validate({name: value for name, value in known.items() if value}))
