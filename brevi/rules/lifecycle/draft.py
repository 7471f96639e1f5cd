"""A run's next state while a step works it out, with the moves that several events share."""

from typing import Any

from msgspec import Struct

from brevi.protocol.work.runs import ErrorCode, RunAttempt
from brevi.rules.lifecycle import approvals
from brevi.rules.lifecycle.effects import Effect, Note, WritePull
from brevi.rules.lifecycle.state import AttemptOutcome, RunState, has_news_for_pull, open_attempt


class Circumstances(Struct, frozen=True):
    """What a step may know beyond the run and the event."""

    now: str
    has_forge: bool  # the run's repository takes pull requests, whether or not its forge is connected now


class RunDraft:
    """The working copy of a run during one step.

    Nobody sees it until the step is over, so a refusal changes nothing.
    """

    def __init__(self, before: RunState, circumstances: Circumstances) -> None:
        self.before = before
        self.run = before.run
        self.notes = before.notes
        self.now = circumstances.now
        self.effects: list[Effect] = []
        self._has_forge = circumstances.has_forge

    def show(self, **fields: Any) -> None:
        """Set fields of the run."""
        self.run = self.run.replace(**fields)

    def remember(self, **fields: Any) -> None:
        """Set fields of the host's notes."""
        self.notes = self.notes.replace(**fields)

    def note(self, text: str) -> None:
        """Have a sentence added to the run's history."""
        self.effects.append(Note(text))

    def begin_attempt(self) -> RunAttempt:
        run = self.run
        number = len(run.attempts) + 1
        attempt = RunAttempt(number=number, started_at=self.now, kind="follow-up" if self.notes.follow_up else None)
        self.show(attempts=(*run.attempts, attempt), started_at=run.started_at or self.now)
        return attempt

    def change_attempt(self, **fields: Any) -> None:
        """Set fields of the newest attempt."""
        *earlier, newest = self.run.attempts
        self.show(attempts=(*earlier, newest.replace(**fields)))

    def requeue(self) -> None:
        """Send the run back to the queue for a new attempt. Costs, attempts and the pull request carry over.

        So does an approved commit that is still to be pushed, with its proof, and one that is not approved, for the
        agent to go on from. Any other approval is spent.
        """
        if not approvals.only_push_is_left(self.run):
            self.show(approval=approvals.pending(self.run), result=None, proof=None, refused_hosts=None)
        self.show(status="queued", queued_at=self.now, limit=None)
        self._clear_ending()
        if self.run.question or self.run.last_words:
            self.show(question=None, last_words=None)
        if self.notes.parking and self.notes.parking.cause == "daily-budget":
            self.remember(parking=None)  # it is on no credential, so there is nothing to probe

    def deliver_again(self) -> None:
        """Begin an attempt that keeps the worker's result, because only the host's part is left to do."""
        self._clear_ending()
        self.begin_attempt()
        self.conclude("completed")

    def see_push(self) -> bool:
        """Note a pushed commit and the first verdict. Returns whether there is a pull request to write."""
        if not self._has_forge:
            return False
        run = self.run
        notes = self.notes
        commit = run.result.commit if run.result else None
        # A follow-up that changed nothing reports the head that it found, which may be a person's.
        is_ours = commit is not None and not (notes.round and notes.round.head == commit)
        if is_ours and commit not in notes.pushed_heads[-1:]:
            self.remember(pushed_heads=(*notes.pushed_heads, commit))
        if notes.is_first_pass_green is None and not notes.round and run.proof and run.proof.status != "unverified":
            self.remember(is_first_pass_green=run.proof.status == "green")
        if not has_news_for_pull(RunState(self.run, self.notes)):
            return False
        self.effects.append(WritePull())
        return True

    def conclude(self, outcome: AttemptOutcome) -> None:
        """End the workers' part of the attempt. A run with a pull request to write is `finalizing` until that lands."""
        if self.notes.is_leased:
            self.remember(is_leased=False, is_cancelling=False)
        has_pull_to_write = self.see_push()
        # A person who is asked to approve must find the pull request written. Nobody looks at unfinished work's.
        is_parked = outcome == "waiting" and (self.notes.parking or self.notes.outage or self.run.question) is not None
        if has_pull_to_write and outcome != "cancelled" and not is_parked:
            self.remember(outcome=outcome)
            self.show(status="finalizing")
        else:
            self.finish(outcome)

    def fail(self, code: ErrorCode, error: str) -> None:
        self.show(error_code=code, error=error)
        self.finish("failed")

    def finish(self, outcome: AttemptOutcome) -> None:
        """End the attempt with this outcome. Steering that came too late for it starts another."""
        is_waiting = outcome == "waiting"
        self.show(
            status=outcome,
            queue_reason=None,
            finished_at=None if is_waiting else self.now,
            resume_at=self.run.resume_at if is_waiting else None,
        )
        self.remember(is_leased=False, is_cancelling=False, outcome=None, faulty_workers=())
        if not is_waiting and (self.notes.parking or self.notes.outage):
            self.remember(parking=None, outage=None)
        if outcome in ("completed", "cancelled") and (self.run.error or self.run.error_code):
            self.show(error=None, error_code=None)
        if outcome == "completed" and self.run.approval and not approvals.is_accepted(self.run):
            self.show(approval=None)  # it was about a commit that the run has left behind
        if outcome == "cancelled":
            self.show(question=None)
            self._keep_earlier_delivery()
        if outcome == "completed" and self.notes.before_round:
            self.remember(before_round=None)
        if result := self.run.result:
            self.show(result=result.replace(cost_totals=self.run.cost_totals, pr_url=self.run.pr_url))
        self._end_attempt(outcome)
        self.take_up_late_steering()

    def take_up_late_steering(self) -> None:
        """After an ending: start another attempt for steering that the agent has not had, or say that it has not.

        Only a message newer than the attempt's dispatch starts one, so that none can make a run go round forever.
        """
        run = self.run
        notes = self.notes
        if len(notes.steering) == notes.steered_through:
            return
        is_late = len(notes.steering) > max(notes.steered_through, notes.steering_offered)
        has_nowhere_to_push = notes.follow_up is not None and run.pr_state == "merged"
        if is_late and not has_nowhere_to_push and (run.status == "completed" or approvals.awaited(run)):
            self.note("Steering came too late for this attempt, so another one takes it up.")
            self.requeue()
        elif run.status == "completed":
            self.note("The last steering did not reach the agent.")
        elif run.status != "waiting":
            self.note("The last steering did not reach the agent; a retry delivers it.")

    def _end_attempt(self, outcome: AttemptOutcome) -> None:
        if open_attempt(self.run) is None:
            return
        ending: str | None = outcome
        if outcome == "waiting" and self.run.question:
            ending = "question"
        elif outcome == "waiting":
            ending = None if approvals.awaited(self.run) else "limit"  # one that ends at an approval has none
        self.change_attempt(finished_at=self.now, error=self.run.error, limit=self.run.limit, outcome=ending)

    def _keep_earlier_delivery(self) -> None:
        """Put the last result back, if a follow-up is cancelled before it has pushed or checked anything."""
        before = self.notes.before_round
        has_pushed = self.run.result is not None and self.run.result.commit is not None
        if before and not has_pushed and self.run.proof is None:
            self.show(result=before.run.result, proof=before.run.proof, approval=before.run.approval)

    def _clear_ending(self) -> None:
        self.show(finished_at=None, resume_at=None, archived_at=None, error=None, error_code=None)
