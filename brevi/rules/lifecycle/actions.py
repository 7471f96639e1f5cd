"""What the things that people ask for do to a run, and why one may be refused."""

from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.lengths import MAX_STEERING_CHARS
from brevi.protocol.worker.dispatch import TicketComment
from brevi.protocol.worker.handover import Handover
from brevi.rules.assignments import digest_assignment
from brevi.rules.lifecycle import approvals, events, questions, splits
from brevi.rules.lifecycle.draft import RunDraft
from brevi.rules.lifecycle.effects import ForgetRound, NoteAction, NoteSteering, SendSteering, StopWorker
from brevi.rules.lifecycle.state import BeforeRound, RunState

MAX_MESSAGES = 200
MAX_TOTAL_CHARS = 500_000


def refusal(state: RunState, kind: type[events.LifecycleEvent]) -> str:
    """The sentence that says why the table has no such move, and what to do instead."""
    name = f"Run {state.id}"
    status = state.run.status
    match kind:
        case events.Retry if state.stage == "split":
            return f"{name} waits for its sub-tasks; retry the one that has stopped, by its own id."
        case events.Retry:
            return f"{name} is {status}; only a failed, cancelled or waiting run can be retried."
        case events.Steer if state.stage == "cancelling":
            return f"{name} is being cancelled; retry it, then steer it."
        case events.Steer if status == "completed":
            return f"{name} has ended (completed); follow it up, or start another."
        case events.Steer:
            return f"{name} has ended ({status}); retry it, then steer it."
        case events.Approve:
            return f"{name} is {status}, with no plan or change that waits for approval."
        case events.StartRound | events.FollowUpOnBranch:
            return f"{name} is {status}; wait for it to end, or cancel it."
        case events.Archive:
            return f"{name} is {status}; only a finished run can be archived or brought back."
    return f"{name} is {state.stage}, where {kind.__name__} cannot happen."


def stop_worker(draft: RunDraft, event: events.Cancel) -> None:
    """Begin to cancel a run that is on a worker. It ends when the worker reports."""
    _give_reason(draft, event)
    if not (draft.notes.is_cancelling or event.reason):
        draft.effects.append(NoteAction("A cancel was asked for"))
    draft.remember(is_cancelling=True)
    draft.effects.append(StopWorker())


def cancel(draft: RunDraft, event: events.Cancel) -> None:
    """Cancel a run that no worker has. A follow-up that never began is withdrawn instead."""
    _give_reason(draft, event)
    before = draft.notes.before_round
    if before and len(draft.run.attempts) == len(before.run.attempts):
        _withdraw_round(draft, before)
    else:
        draft.conclude("cancelled")


def retry(draft: RunDraft, event: events.Retry) -> None:
    """Queue another attempt. If only the pull request failed, and no terminal was opened, that alone is tried."""
    _refuse_errand(draft)
    if draft.run.is_split:
        _catch_up_with_ticket(draft, event)
        splits.wait_for_sub_tasks(draft)
        return
    draft.remember(restarts=0)
    is_pull_refused = draft.run.status == "failed" and draft.run.error_code == "pull-request"
    if is_pull_refused and not draft.notes.has_unpushed_work:
        draft.deliver_again()
        return
    if draft.notes.follow_up and draft.run.pr_state == "merged":
        raise ConflictError(f"The pull request of run {draft.run.id} is merged, so its follow-up is over; start a run.")
    if draft.run.status == "waiting" and draft.run.attempts:
        draft.change_attempt(is_retried=True)  # or its worker would take this for the end of the wait
    _hand_on_delivery(draft)
    _catch_up_with_ticket(draft, event)
    if draft.run.question and _has_room(draft, questions.NO_ANSWER):
        _add_steering(draft, questions.NO_ANSWER)
    draft.requeue()


def follow_up_on_branch(draft: RunDraft, event: events.FollowUpOnBranch) -> None:
    """Queue another attempt that goes on from the run's branch. Any words become steering."""
    _refuse_errand(draft)
    _refuse_split(draft)
    if draft.run.pr_url:
        raise ConflictError(f"Run {draft.run.id} has just got a pull request; ask for the follow-up again.")
    _remember_ending(draft)
    draft.remember(restarts=0)
    _hand_on_delivery(draft)
    _catch_up_with_ticket(draft, event.present)
    if event.text:
        _add_steering(draft, event.text)
    draft.requeue()


def steer(draft: RunDraft, event: events.Steer) -> None:
    """Add a message for the agent. A run that waited for a person goes back to the agent with it."""
    _add_steering(draft, event.text.strip())
    if draft.before.stage == "working":
        draft.effects.append(SendSteering())
    elif draft.before.stage == "asking":
        draft.requeue()
    elif draft.before.stage == "split":
        splits.pass_steering_on(draft)


def comment_as_steering(comment: TicketComment) -> str:
    return f"{comment.author} commented on the ticket:\n\n{comment.body}".strip()


def approve(draft: RunDraft, event: events.Approve) -> None:
    """Record the approval of the plan or the commit, and move the run on to whatever is left to do."""
    run = draft.run
    if run.question:
        raise ConflictError(f"Run {run.id} waits for an answer, not an approval; give one with `brevi steer`.")
    change = run.approval if approvals.awaited(run) == "change" else None
    if event.commit and not (change and change.commit.startswith(event.commit)):
        subject = f"commit {change.commit[:12]}" if change else "a plan"
        raise ConflictError(f"Run {run.id} now waits with {subject}, not {event.commit[:12]}; review that first.")
    if event.attempt not in (None, len(run.attempts)):
        raise ConflictError(f"Run {run.id} has been revised since; read it again with `brevi logs {run.id}`.")
    if change is None:
        assert run.plan
        draft.show(plan=run.plan.replace(approved_at=draft.now))
        draft.effects.append(NoteAction("The plan is approved"))
        if draft.run.is_split:
            splits.wait_for_sub_tasks(draft)
        else:
            draft.requeue()
        return
    given = change.replace(approved_at=draft.now)
    draft.show(approval=given)
    draft.remember(approved=given)
    draft.effects.append(NoteAction(f"Commit {given.commit[:12]} is approved"))
    if approvals.is_on_branch(run, given):
        draft.deliver_again()
    else:
        draft.requeue()  # a worker has to push it


def start_round(draft: RunDraft, event: events.StartRound) -> None:
    """Queue a follow-up, and remember how the run had ended in case that is withdrawn."""
    _refuse_errand(draft)
    _refuse_split(draft)
    run = draft.run
    if run.plan and not run.plan.approved_at:
        raise ConflictError(f"The plan of run {run.id} was never approved; retry the run instead.")
    _remember_ending(draft)
    draft.remember(follow_up=event.follow_up, round=event.round)
    if event.text:
        draft.effects.append(NoteSteering(event.text))
    draft.show(approval=None)  # a follow-up starts from the pull request's head
    draft.requeue()


def archive(draft: RunDraft, event: events.Archive) -> None:
    if event.is_archived:
        draft.show(archived_at=draft.run.archived_at or draft.now)
    else:
        draft.show(archived_at=None)
    draft.remember(stays_shown=not event.is_archived)  # the timers do not overrule a person


def _add_steering(draft: RunDraft, text: str) -> None:
    """Add a message within the limits of one run. The first after a question is its answer."""
    if not 0 < len(text) <= MAX_STEERING_CHARS:
        raise InvalidError(f"A steering message must have 1 to {MAX_STEERING_CHARS:,} characters.")
    if not _has_room(draft, text):
        raise ConflictError(f"Run {draft.run.id} has had all the steering that one run can take; start another.")
    draft.effects.append(NoteSteering(text))
    message = text
    if draft.run.question:
        message = questions.with_question(draft.run.question, text)
        draft.show(question=None)
    draft.remember(steering=(*draft.notes.steering, message))


def _has_room(draft: RunDraft, text: str) -> bool:
    """Can the run take this as one more message?"""
    earlier = draft.notes.steering
    room = min(MAX_STEERING_CHARS, MAX_TOTAL_CHARS - sum(map(len, earlier)))
    return len(earlier) < MAX_MESSAGES and len(text) <= room


def _catch_up_with_ticket(draft: RunDraft, present: events.Retry) -> None:
    """Take over the ticket as it now reads. Each comment that is new to the agent, or edited, becomes steering."""
    if present.order:
        draft.remember(order=present.order)
    now = present.ticket
    if now is None:
        return
    ticket = draft.run.ticket.replace(title=now.title, description=now.description, labels=now.labels, owner=now.owner)
    draft.show(ticket=ticket)
    comment_ids = dict.fromkeys([*(draft.notes.comment_ids or ()), *present.comment_ids])
    draft.remember(has_files=present.has_files, comment_ids=tuple(comment_ids))
    for comment in present.comments:
        text = comment_as_steering(comment)
        if comment in draft.notes.comments or any(told.endswith(text) for told in draft.notes.steering):
            continue
        if _has_room(draft, text):
            _add_steering(draft, text)
        else:
            draft.note(f"A comment by {comment.author} was not passed on, as the run has no room for it.")


def _hand_on_delivery(draft: RunDraft) -> None:
    """If the agent's work is finished and on its branch, have the next attempt go on from that and not do it again."""
    run = draft.run
    result = run.result
    is_finished = run.status == "completed" or run.error_code == "pull-request"
    if not (is_finished and result and result.commit and run.base_commit) or draft.notes.follow_up:
        return
    handover = Handover(
        attempt=len(run.attempts),
        assignment=digest_assignment(run.ticket, None),
        steered_through=draft.notes.steered_through,
        base=run.base_commit,
        remote_head=result.commit,
        head=result.commit,
        delivered_to=result.branch,
        is_finished=True,
        summary=result.summary,
        left_out=result.left_out or [],
    )
    draft.remember(handover=handover)


def _remember_ending(draft: RunDraft) -> None:
    """Keep how the run had ended, in case the follow-up that now begins is withdrawn."""
    run = draft.run
    notes = draft.notes
    before = BeforeRound(
        run=run.replace(ticket=run.ticket.replace(description="")),  # which can be long, and is not put back
        follow_up=notes.follow_up,
        round=notes.round,
        steering_count=len(notes.steering),
        comment_ids=notes.comment_ids,
    )
    draft.remember(before_round=before)


def _give_reason(draft: RunDraft, event: events.Cancel) -> None:
    """Note why the run is cancelled, and keep its unread steering from starting it again."""
    if event.reason and not draft.notes.is_cancelling:
        draft.note(event.reason)
    draft.remember(steering_offered=len(draft.notes.steering))  # or late steering would start the run again


def _withdraw_round(draft: RunDraft, before: BeforeRound) -> None:
    """Put the run back as it was before a follow-up that no worker has begun."""
    if draft.notes.round is None:  # the words of any other are in its feedback, and go with that
        draft.remember(steering=draft.notes.steering[: before.steering_count], comment_ids=before.comment_ids)
    draft.effects.append(ForgetRound(draft.notes.round))
    draft.effects.append(NoteAction("The follow-up was taken out of the queue"))
    ending = ("status", "result", "proof", "approval", "refused_hosts", "limit", "error", "error_code", "finished_at")
    draft.show(**{name: getattr(before.run, name) for name in ending})
    draft.show(last_words=before.run.last_words, queue_reason=None)
    draft.remember(before_round=None, follow_up=before.follow_up, round=before.round, parking=None, outage=None)
    draft.take_up_late_steering()


def _refuse_split(draft: RunDraft) -> None:
    if draft.run.is_split:
        raise ConflictError(f"Run {draft.run.id} was split, and has no change of its own; follow up a sub-task.")


def _refuse_errand(draft: RunDraft) -> None:
    if draft.run.errand:
        raise ConflictError(f"Run {draft.run.id} was an errand of another command; give that command again.")
