"""What the events that change no stage do to a run."""

from brevi.protocol.errors import ConflictError
from brevi.protocol.work.runs import Ticket
from brevi.rules.costs import total_costs
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.draft import RunDraft
from brevi.rules.lifecycle.effects import WritePull
from brevi.rules.lifecycle.state import has_not_started


def edit_ticket(draft: RunDraft, event: events.TicketEdited) -> None:
    if draft.run.question:
        take_ticket_text(draft, event.ticket)
        return
    if not has_not_started(draft.before):
        raise ConflictError(f"Run {draft.run.id} has started, so it keeps its ticket as that read then.")
    draft.show(ticket=event.ticket)
    draft.remember(has_files=event.has_files)
    if not draft.run.attempts:  # later comments reach a conversation that has begun as steering
        draft.remember(comments=event.comments, comment_ids=event.comment_ids)


def take_ticket_text(draft: RunDraft, ticket: Ticket) -> None:
    """Take over what a ticket now asks for. A run that has started stays in its repository."""
    draft.show(ticket=draft.run.ticket.replace(title=ticket.title, description=ticket.description))


def see_comments(draft: RunDraft, event: events.CommentsSeen) -> None:
    draft.remember(comment_ids=(*(draft.notes.comment_ids or ()), *event.comment_ids))
    if event.has_files:
        draft.remember(has_files=True)


def see_ticket_told(draft: RunDraft, event: events.TicketTold) -> None:
    notes = draft.notes
    draft.remember(ticket_move=event.move or notes.ticket_move, ticket_comment=event.comment or notes.ticket_comment)


def show_pull(draft: RunDraft, event: events.PullChanged) -> None:
    draft.show(pr_url=event.url, pr_state=event.state, autopilot=event.autopilot, pr_troubles=event.troubles)
    if draft.run.result:
        draft.show(result=draft.run.result.replace(pr_url=event.url))


def show_reproof(draft: RunDraft, event: events.ProvenAgain) -> None:
    """Add it to the run's proof, and to its pull request, unless they say so already."""
    proof = draft.run.proof
    if proof is None:
        return
    if proof.again and proof.again == event.reproof.model_copy(update={"proven_at": proof.again.proven_at}):
        return
    draft.show(proof=proof.model_copy(update={"again": event.reproof}))
    if draft.run.pr_state in ("open", "draft"):
        draft.effects.append(WritePull())


def restack(draft: RunDraft, event: events.Restacked) -> None:
    draft.show(stacked_on=event.stacked_on, stacking=event.stacking)
    if event.reason:
        draft.note(event.reason)


def keep_sandbox(draft: RunDraft, event: events.SandboxKept) -> None:
    draft.show(sandbox=draft.run.sandbox.replace(retained_until=event.until))


def see_terminal(draft: RunDraft, _event: events.TerminalOpened) -> None:
    draft.remember(has_unpushed_work=True, terminal_worker=draft.run.sandbox.worker_id)


def add_terminal_cost(draft: RunDraft, event: events.TerminalSpent) -> None:
    """Put a terminal's running total in its place in the run's costs."""
    earlier = draft.run.costs
    costs = (*earlier[: event.index], event.entry, *earlier[event.index + 1 :])
    draft.show(costs=costs, cost_totals=total_costs(costs))


def change_nothing(_draft: RunDraft, _event: events.LifecycleEvent) -> None:
    """Leave the run as it is. The step still works out what it waits for, and whether it needs a person."""
