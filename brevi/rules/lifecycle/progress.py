"""What the reports of the dispatcher, the workers and the forge do to a run."""

from brevi.protocol.work.runs import AgentQuestion, Run
from brevi.protocol.worker.frames import RunChanges, RunComplete
from brevi.rules.costs import total_costs
from brevi.rules.lifecycle import approvals, events, splits
from brevi.rules.lifecycle.draft import RunDraft
from brevi.rules.lifecycle.effects import BeginAttempt
from brevi.rules.lifecycle.failures import class_of
from brevi.rules.lifecycle.state import EXECUTING, AttemptOutcome, is_planning, open_attempt

MAX_INTERRUPTIONS = 5
MAX_MOVES = 3  # of one attempt, after faults of its workers

# What a worker may simply set, and clear with null. The other fields of its reports have rules of their own.
_PLAIN_FIELDS = frozenset(RunChanges.model_fields) - {"costs", "sandbox", "plan", "approval"}


def with_report(run: Run, report: RunChanges) -> Run:
    """The run with the plain fields, the costs and the sandbox of a worker's report."""
    fields = {name: getattr(report, name) for name in report.model_fields_set & _PLAIN_FIELDS}
    if report.costs:
        fields["costs"] = tuple(report.costs)
        fields["cost_totals"] = total_costs(report.costs)
    if report.sandbox:
        said = report.sandbox.model_fields_set - {"worker_id"}
        fields["sandbox"] = run.sandbox.replace(**{name: getattr(report.sandbox, name) for name in said})
    if report.result and report.result.pr_url != run.pr_url:
        fields["result"] = report.result.replace(pr_url=run.pr_url)  # only the host knows the pull request
    return run.replace(**fields) if fields else run


def hold_in_queue(draft: RunDraft, event: events.HeldInQueue) -> None:
    draft.show(queue_reason=event.reason, wait=event.wait)


def dispatch(draft: RunDraft, event: events.Dispatched) -> None:
    """Mark the run as leased. An attempt that lost its worker goes on; otherwise a new one begins."""
    sandbox = draft.run.sandbox
    if sandbox.worker_id != event.worker_id:
        sandbox = sandbox.replace(worker_id=event.worker_id, retained_until=None)
        if draft.notes.has_unpushed_work or draft.notes.terminal_worker:
            draft.note("Its last worker cannot take it, so it goes on without what only that worker has.")
            draft.remember(terminal_worker=None)
    draft.show(queue_reason=None, sandbox=sandbox)
    draft.remember(is_leased=True, has_unpushed_work=False, steering_offered=len(draft.notes.steering))
    if open_attempt(draft.run) is None:
        draft.effects.append(BeginAttempt(draft.begin_attempt().number))


def take_patch(draft: RunDraft, event: events.Progressed) -> None:
    """Take in a worker's progress. It can never end the run."""
    patch = event.patch
    if patch.steered_through:
        confirmed = min(patch.steered_through, len(draft.notes.steering))
        draft.remember(steered_through=max(draft.notes.steered_through, confirmed))
    _take_report(draft, patch)
    if patch.handover or (patch.result and draft.notes.handover):
        draft.remember(handover=patch.handover)
    if patch.result and draft.notes.terminal_worker:
        draft.remember(terminal_worker=None)
    outage = draft.notes.outage
    if outage and outage.dependency == patch.reached:
        draft.remember(outage=None)
    if patch.approval and not is_planning(draft.run, draft.notes) and not approvals.is_accepted(draft.run):
        draft.show(approval=approvals.asked_for(patch.approval))  # or a lost worker's run could be adopted
    if patch.result or patch.proof:
        draft.see_push()
    # Only the last report ends a run, since only that is held until everything before it has landed.
    if patch.status in EXECUTING:
        draft.show(status=patch.status)


def take_completion(draft: RunDraft, event: events.WorkerFinished) -> None:
    """Take in a worker's last report, and decide how the attempt ends."""
    completion = event.completion
    _take_report(draft, completion)
    if draft.notes.terminal_worker and completion.outcome == "completed":
        draft.remember(terminal_worker=None)
    if draft.run.result and completion.artifacts:
        draft.show(result=draft.run.result.replace(artifacts=completion.artifacts))
    if completion.last_words and completion.outcome == "failed":
        draft.show(last_words=completion.last_words)
    if draft.notes.parking or draft.notes.outage:
        draft.remember(parking=None, outage=None)
    if _may_move(draft, completion):
        _move(draft)
        return
    if completion.question and completion.outcome == "waiting" and not draft.run.errand:
        outcome: AttemptOutcome | None = "waiting"
        _take_question(draft, completion.question)
    elif is_planning(draft.run, draft.notes):
        outcome = _outcome_of_planning(draft, completion)
    else:
        outcome = _outcome_of_approval(draft, completion)
    outcome = outcome or _outcome_of_setback(draft, event)
    if outcome == "waiting" and draft.notes.is_cancelling:
        outcome = "cancelled"
    draft.conclude(outcome)


def lose_lease(draft: RunDraft, event: events.LeaseLost) -> None:
    """Queue a run that has lost its worker again, unless it was cancelled, is done, or has lost too many."""
    attempt = open_attempt(draft.run)
    earlier = (attempt.interruptions or 0) if attempt else 0
    interruptions = earlier + 1 if event.counts else earlier
    if attempt and event.counts:
        draft.change_attempt(interruptions=interruptions)
    draft.note(f"Interrupted: {event.reason} Any output it had not yet delivered is lost.")
    if draft.notes.is_cancelling:
        draft.conclude("cancelled")
    elif _is_adoptable(draft):
        draft.note("Its work was already pushed and verified, so the run is complete.")
        draft.conclude("completed")
    elif interruptions > MAX_INTERRUPTIONS:
        error = f"The run lost its worker {interruptions} times; check the fleet, then retry it."
        draft.show(error_code="interrupted", error=error)
        draft.conclude("failed")
    else:
        draft.remember(is_leased=False)
        draft.show(status="queued")


def see_model_answer(draft: RunDraft, _event: events.ModelAnswered) -> None:
    draft.remember(parking=None)


def end_wait(draft: RunDraft, event: events.WaitEnded) -> None:
    draft.remember(restarts=draft.notes.restarts + event.counts)
    if event.is_outage_over:
        draft.remember(outage=None)
    draft.note(f"{event.reason}, so the run goes on.")
    draft.requeue()


def delay_delivery(draft: RunDraft, event: events.DeliveryDelayed) -> None:
    if draft.run.wait != event.wait:
        draft.show(wait=event.wait)
        draft.note(f"The pull request has to wait, and brevi keeps trying. {event.wait.reason}")


def end_delivery(draft: RunDraft, event: events.Delivered) -> None:
    """End the attempt as its worker said. A refused pull request fails a run that would have completed."""
    outcome = draft.notes.outcome
    assert outcome
    if event.refusal and outcome == "completed":
        advice = "mend that, and a retry writes it without running the agent again."
        draft.fail("pull-request", f"The branch is pushed, but has no finished PR ({event.refusal}); {advice}")
        return
    if event.refusal and outcome == "waiting":
        draft.note(f"Could not write the pull request yet. {event.refusal}")
    draft.finish(outcome)


def give_up(draft: RunDraft, event: events.Faulted) -> None:
    draft.fail("internal", event.error)


def _take_report(draft: RunDraft, report: RunChanges) -> None:
    """Take in the fields that a patch and a last report share."""
    earlier_proof = draft.run.proof
    draft.run = with_report(draft.run, report)
    if is_planning(draft.run, draft.notes):
        # Only a person approves a plan, and until then nothing is delivered or adopted.
        plan = splits.checked_plan(draft, report.plan) if report.plan else draft.run.plan
        draft.show(plan=plan, result=None, proof=None)
    run = draft.run
    if run.result and run.result.race and not run.race:
        draft.show(race=run.result.race)
    if run.proof and not (earlier_proof and earlier_proof.commit == run.proof.commit):
        draft.remember(proved_through=draft.notes.steered_through)


def _may_move(draft: RunDraft, completion: RunComplete) -> bool:
    """Did the worker fail, rather than the run? Someone who waits for it at a terminal is better told at once."""
    notes = draft.notes
    if completion.outcome != "failed" or class_of(completion.error_code) != "worker":
        return False
    is_awaited = notes.order.checkout is not None or draft.run.errand is not None
    return not (is_awaited or notes.is_cancelling) and len(notes.faulty_workers) < MAX_MOVES


def _move(draft: RunDraft) -> None:
    """Queue the run again in the same attempt, so that it goes on from its work."""
    draft.note(f"Its worker failed, so the run is queued again. {draft.run.error or ''}".strip())
    _clear_setback(draft)
    draft.remember(is_leased=False, faulty_workers=(*draft.notes.faulty_workers, draft.run.sandbox.worker_id or ""))
    draft.show(status="queued")


def _take_question(draft: RunDraft, question: AgentQuestion) -> None:
    """Show the agent's question. The answer goes to the same worker if it can, since that has the conversation."""
    _clear_setback(draft)
    draft.show(question=question, limit=None)
    draft.remember(has_unpushed_work=True)


def _outcome_of_planning(draft: RunDraft, completion: RunComplete) -> AttemptOutcome | None:
    """What comes of an attempt that was to write a plan. None if it was stopped before that."""
    run = draft.run
    is_stopped = run.limit or run.error_code
    if completion.outcome != "completed" and (completion.outcome != "waiting" or is_stopped):
        return None
    if run.plan is None:
        draft.show(error_code="agent", error="The worker was asked for a plan, and sent none; retry the run.")
        return "failed"
    _clear_setback(draft)
    return "waiting"


def _outcome_of_approval(draft: RunDraft, completion: RunComplete) -> AttemptOutcome | None:
    """What comes of a change that needs, or has, a person's approval. None for any other attempt."""
    run = draft.run
    if run.errand:  # it delivers nothing, so there is nothing to approve
        return None
    is_stopped = class_of(run.error_code) == "passing"
    is_asking = completion.outcome == "waiting" and completion.approval is not None and not is_stopped
    is_done = completion.outcome == "completed" or is_asking
    approval = approvals.after_attempt(run, completion.approval, draft.notes.approved, is_done=is_done)
    if approval != run.approval:
        draft.show(approval=approval)
    if not (is_done and approval):
        return None
    _clear_setback(draft)
    return "waiting" if approvals.pending(draft.run) else "completed"


def _outcome_of_setback(draft: RunDraft, event: events.WorkerFinished) -> AttemptOutcome:
    """The outcome that the host decided for a stopped run, or else the worker's own."""
    match event.setback:
        case events.Park(parking=parking, resume_at=resume_at):
            draft.remember(parking=parking)
            draft.show(error_code=parking.cause, resume_at=resume_at)
            return "waiting"
        case events.WaitOut(outage=outage, resume_at=resume_at):
            reported = event.completion.outage
            draft.remember(outage=outage, has_unpushed_work=reported is not None and reported.has_unpushed_work)
            draft.show(error_code="outage", resume_at=resume_at)
            return "waiting"
        case events.Fail(code=code, error=error):
            draft.show(error_code=code, error=error)
            return "failed"
    return event.completion.outcome


def _clear_setback(draft: RunDraft) -> None:
    """Leave nothing that would make the run resume by itself."""
    draft.show(error=None, error_code=None, resume_at=None)


def _is_adoptable(draft: RunDraft) -> bool:
    """Did a lost worker push all that was asked for, in a commit that is approved, or green and needs nobody?"""
    run = draft.run
    if draft.notes.proved_through < len(draft.notes.steering):
        return False  # the commit is from before the last steering
    if approval := approvals.of_proof(run):
        return approval.approved_at is not None and approvals.is_on_branch(run, approval)
    return bool(run.proof and run.result and run.proof.status == "green" and run.proof.commit == run.result.commit)
