"""A person's say in a run: messages for its agent, and approval of its plan or its change."""

from collections.abc import Sequence

from brevi.integrations.tracker import TrackedComment
from brevi.protocol.config import AgentCredentials
from brevi.protocol.dispatch import Steering as Message
from brevi.protocol.errors import BreviError, ConflictError, InvalidError
from brevi.protocol.frames import Steer
from brevi.protocol.runs import Approval
from brevi.protocol.sessions import MAX_STEERING_CHARS
from brevi.rules import approvals
from brevi.rules.run_states import FINISHED
from brevi.services.deliveries import Deliveries
from brevi.services.dispatcher import Dispatcher
from brevi.services.history import History
from brevi.services.leases import Lease, Leases
from brevi.services.roster import Worker
from brevi.services.runs import Runs
from brevi.store.runs import RunRecord
from brevi.store.store import Store
from brevi.system.clock import timestamp

MAX_MESSAGES = 200
MAX_TOTAL_CHARS = 500_000


class Steering:
    def __init__(
        self, store: Store, runs: Runs, history: History, leases: Leases, dispatcher: Dispatcher, deliveries: Deliveries
    ) -> None:
        self._store = store
        self._runs = runs
        self._history = history
        self._leases = leases
        self._dispatcher = dispatcher
        self._deliveries = deliveries

    def steer(self, record: RunRecord, text: str, credentials: AgentCredentials | None = None) -> None:
        """It reaches a running agent now, and any other when it next starts. It sends back what awaits approval."""
        run, brief, text = record.run, record.brief, text.strip()
        if not 0 < len(text) <= MAX_STEERING_CHARS:
            raise InvalidError(f"A steering message must have 1 to {MAX_STEERING_CHARS:,} characters.")
        if run.status in FINISHED:
            advice = "follow it up, or start another" if run.status == "completed" else "retry it, then steer it"
            raise ConflictError(f"Run {run.id} has ended ({run.status}); {advice}.")
        lease = self._leases.of_run(run.id)
        if lease and lease.row.cancelling:
            raise ConflictError(f"Run {run.id} is being cancelled; retry it, then steer it.")
        if len(brief.steering) >= MAX_MESSAGES or sum(map(len, brief.steering)) + len(text) > MAX_TOTAL_CHARS:
            raise ConflictError(f"Run {run.id} has had all the steering that one run can take; start another.")
        brief.steering += (text,)
        self._history.note_steering(record, text)
        self._runs.save(record)
        if lease:
            self._send(lease, after=len(brief.steering) - 1)
        elif run.awaiting:
            self._go_on(record, credentials)

    def approve(
        self,
        record: RunRecord,
        credentials: AgentCredentials | None = None,
        *,
        commit: str | None = None,
        by: str = "",
    ) -> None:
        """Approve what the run waits with. Given `commit`, or the start of one, refuse anything but that commit.

        `by` is for the run's history, when it was not simply the operator.
        """
        run = record.run
        change = run.approval if run.awaiting == "change" else None
        if not run.awaiting:
            raise ConflictError(f"Run {run.id} is {run.status}, with no plan or change that waits for approval.")
        if commit and not (change and change.commit.startswith(commit)):
            subject = f"commit {change.commit[:12]}" if change else "a plan"
            raise ConflictError(f"Run {run.id} now waits with {subject}, not {commit[:12]}; review that first.")
        if change:
            self._history.note(record, f"Commit {change.commit[:12]} is approved{f' by {by}' if by else ''}.")
            self._accept(record, change, credentials)
        elif run.plan:
            run.plan.approved_at = timestamp()
            self._history.note(record, "The plan is approved.")
            self._go_on(record, credentials)

    def take_comments(self, record: RunRecord, comments: Sequence[TrackedComment]) -> None:
        """Takes all of the ticket's trusted comments. Each that the run has not seen steers it."""
        brief = record.brief
        if brief.comment_ids is None:
            brief.comment_ids = tuple(comment.id for comment in comments)
            self._runs.save(record)
        for comment in [each for each in comments if each.id not in brief.comment_ids]:
            brief.comment_ids += (comment.id,)
            try:
                self.steer(record, f"{comment.author} commented on the ticket:\n\n{comment.body}")
            except BreviError as error:
                self._history.note(record, f"A comment by {comment.author} was not passed on. {error}")
                self._runs.save(record)

    def repeat(self, worker: Worker) -> None:
        """To a worker that has just registered: what it has not confirmed."""
        for lease in (self._leases.live[lease_id] for lease_id in worker.lease_ids):
            self._send(lease, after=lease.record.brief.steered_through)

    def _send(self, lease: Lease, *, after: int) -> None:
        texts = lease.record.brief.steering[after:]

        def send() -> None:
            if lease.is_live and lease.worker.offers("steer"):
                for number, text in enumerate(texts, after + 1):
                    message = Message(number=number, text=text)
                    lease.worker.send(Steer(lease_id=lease.row.id, run_id=lease.row.run_id, steering=message))

        self._store.after_commit(send)

    def _accept(self, record: RunRecord, approval: Approval, credentials: AgentCredentials | None) -> None:
        approval.approved_at = timestamp()
        record.brief.approved = approval.model_copy()
        if approvals.is_on_branch(record.run, approval):
            self._runs.reopen_delivery(record)
            self._deliveries.conclude(record, "completed")
            self._request(record, credentials)
        else:
            self._go_on(record, credentials)

    def _go_on(self, record: RunRecord, credentials: AgentCredentials | None) -> None:
        self._runs.reopen(record)
        self._request(record, credentials)

    def _request(self, record: RunRecord, credentials: AgentCredentials | None) -> None:
        """Lend the run these credentials, and keep a temporary host up until the run is over."""
        if credentials or self._dispatcher.only_requested:
            self._dispatcher.request(record, credentials)
