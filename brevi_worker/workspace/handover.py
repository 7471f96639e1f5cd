"""A journal, reduced to what the run's next attempt needs of it."""

from brevi.protocol.worker.handover import Handover
from brevi_worker.workspace.disk import Workspace
from brevi_worker.workspace.journal import Journal


def describe_handover(workspace: Workspace, journal: Journal) -> Handover:
    """What the journal's attempt leaves. Its unfinished files count once they have been bundled."""
    backup = journal.backup
    delivery = journal.delivery
    bundled = backup.bundle if backup.bundled_head == journal.head else None
    head = bundled or journal.head
    return Handover(
        attempt=journal.progress.attempt,
        assignment=journal.start.assignment,
        round=journal.start.round,
        steered_through=journal.reported.steered_through,
        base=journal.base,
        remote_head=delivery.remote_head,
        head=None if backup.holds_credential else head,
        bundle=workspace.bundle(bundled).name if bundled and not backup.holds_credential else None,
        side_ref=delivery.side_ref if head == delivery.side_head else None,
        conflicts=[*journal.work.rebase.conflicts] if journal.work.rebase else [],
        is_finished=_is_finished(journal),
        has_agent_work=journal.conversation.has_agent_work,
        summary=journal.outputs.summary,
        replies=[*journal.outputs.replies],
        left_out=[*journal.outputs.left_out],
    )


def _is_finished(journal: Journal) -> bool:
    """Whether the agent had ended its last turn, and its files had become a commit."""
    progress = journal.progress
    if journal.backup.holds_credential or progress.error_code == "no-changes":
        return False
    is_past_the_agent = progress.step in ("checkpoint", "verify", "review", "deliver")
    return is_past_the_agent or progress.error_code in ("red", "red-on-base")
