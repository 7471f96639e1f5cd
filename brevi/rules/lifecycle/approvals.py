"""What a run needs a person to approve, and what an approval covers.

Two things wait for a person: a plan, and a checked commit that weakens the checks or edits CI definitions. The approval
of a commit covers that commit alone, and only the host records one.
"""

from brevi.protocol.work.runs import Approval, Awaiting, Run


def awaited(run: Run) -> Awaiting | None:
    """What the run waits for a person to approve, or to answer. Nothing while it is parked, on a usage limit say."""
    if run.status != "waiting" or run.error_code:
        return None
    if run.question:
        return "question"
    if run.plan and not run.plan.approved_at:
        return "plan"
    return "change" if pending(run) else None


def pending(run: Run) -> Approval | None:
    """The run's approval, while nobody has given it."""
    return run.approval if run.approval and not run.approval.approved_at else None


def of_proof(run: Run) -> Approval | None:
    """The run's approval, if it is about the commit of the run's proof and not left from an earlier attempt."""
    if run.approval and run.proof and run.approval.commit == run.proof.commit:
        return run.approval
    return None


def is_accepted(run: Run) -> bool:
    """Has a person approved the commit of the run's proof?"""
    approval = of_proof(run)
    return bool(approval and approval.approved_at)


def is_on_branch(run: Run, approval: Approval) -> bool:
    """Is the approval's commit the one that the run has pushed?"""
    return run.result is not None and run.result.commit == approval.commit


def is_held_back(run: Run) -> bool:
    """Is the commit of the run's proof kept off its branch? One that edits CI is, and so is one that would weaken a
    pull request that is ready.
    """
    approval = of_proof(run)
    return approval is not None and not is_on_branch(run, approval)


def only_push_is_left(run: Run) -> bool:
    """Is the run's next step to push an approved commit? That takes a worker, but no agent."""
    return is_accepted(run) and is_held_back(run)


def holding_worker(run: Run) -> str | None:
    """The worker that has the only copy of a commit which was kept off its branch."""
    return run.sandbox.worker_id if run.approval and run.approval.is_only_on_worker else None


def asked_for(reported: Approval) -> Approval:
    """A worker's report as a request, whatever it claims: a worker can never approve."""
    return reported.replace(approved_at=None)


def covers(given: Approval, wanted: Approval) -> bool:
    """Did whoever approved `given` see all that `wanted` asks about?"""
    is_newly_weakened = wanted.is_weakened and not given.is_weakened
    return given.commit == wanted.commit and not is_newly_weakened and set(wanted.ci_files) <= set(given.ci_files)


def after_attempt(run: Run, reported: Approval | None, given: Approval | None, *, is_done: bool) -> Approval | None:
    """The run's approval once a worker has ended an attempt. `given` is the last one that a person gave on this run.

    `is_done` is false when the attempt failed, was cancelled or was parked.
    """
    wanted = asked_for(reported) if reported else None
    if is_done and wanted is None and run.proof and run.proof.status == "weakened":
        wanted = Approval(commit=run.proof.commit, is_weakened=True)  # whether or not the worker thought to ask
    if given is None or (wanted and not covers(given, wanted)):
        return wanted
    if is_on_branch(run, given):
        return given
    # A push that failed is tried again without asking again.
    is_still_proved = run.proof is not None and run.proof.commit == given.commit
    return given if is_still_proved and not is_done else wanted
