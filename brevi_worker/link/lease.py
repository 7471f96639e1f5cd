"""A lease as its worker holds it: a cancel scope, and the run's reports on their way to the host."""

import logging
from dataclasses import dataclass, field
from math import inf

import trio

from brevi.protocol.work.runs import ArtifactRef
from brevi.protocol.worker import codec
from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import LeaseAck, Patch, RunComplete, RunMemories, UsageSnapshot, WorkerState
from brevi.system.wakeup import Wakeup
from brevi_worker.controls import Controls
from brevi_worker.link.spool import Spool

log = logging.getLogger(__name__)

MAX_UNACKED_BYTES = 8 * 2**20
UNWIND_SECONDS = 2  # the worker stops this long before the host may give the run to another


@dataclass
class LinkState:
    """What the leases and the connection tell each other."""

    is_connected: bool = False
    wants_heartbeat: bool = False
    leaving: trio.Event | None = None  # an ephemeral worker's, set by SIGTERM or by the host's drain
    # When the newest answered heartbeat left. Whatever the host says now, it wrote later than this.
    asked_at: float = -inf
    work: Wakeup = field(default_factory=Wakeup)  # there is something to send
    news: Wakeup = field(default_factory=Wakeup)  # the host said something, or went away

    @property
    def is_leaving(self) -> bool:
        return self.leaving is not None and self.leaving.is_set()

    def hear_state(self, state: WorkerState) -> None:
        if self.leaving is not None and state == "draining":
            self.leaving.set()
        elif self.is_leaving:
            self.ask_for_heartbeat()  # the host does not know yet

    def ask_for_heartbeat(self) -> None:
        self.wants_heartbeat = True
        self.work.notify()


class HeldLease:
    """One lease, which is also the `Reporter` that its run reports through."""

    def __init__(self, spool: Spool, link: LinkState, dispatch: Dispatch | None) -> None:
        """With no `dispatch`, it is what an earlier process left to be delivered."""
        is_running = dispatch is not None
        self.spool = spool
        self.scope = trio.CancelScope(deadline=inf)
        self.is_running = is_running
        self.is_cancelled = False  # by the operator, as opposed to lost or expired
        self.is_released = False
        self.has_failed_to_write = False
        self.may_send = is_running  # after a reconnect, not until the host has named its watermark
        self.controls = Controls(dispatch) if dispatch else None
        self._link = link
        self._acked = -1
        self._confirmed_at = -inf

    @property
    def is_abandoned(self) -> bool:
        """Whether it stopped with no result, and the host has all it said.

        Giving up the claim then requeues the run.
        """
        return not (self.is_running or self.spool.is_complete or self.spool.unacked_bytes)

    def extend(self, ttl_ms: int) -> None:
        """Move the deadline out.

        It counts from before the host wrote the ack, so no delay on the way can make it outlast the host's lease.
        """
        expiry = self._link.asked_at + ttl_ms / 1000 - UNWIND_SECONDS
        self.scope.deadline = expiry if self.scope.deadline == inf else max(expiry, self.scope.deadline)

    def take_ack(self, ack: LeaseAck) -> None:
        """Drop what the host has stored, resend what it seems to lack, and take the new deadline and allowance."""
        self.spool.trim(ack.seq)
        if ack.seq == self._acked or not self.may_send:
            self.spool.rewind()
        self._acked = ack.seq
        self._confirmed_at = self._link.asked_at
        self.may_send = True
        self.extend(ack.ttl_ms)
        if self.controls:
            self.controls.allowance.grant(ack.allowance_usd, ack.allowance_ends)
        self._link.work.notify()

    def complete(self, completion: RunComplete) -> None:
        self.spool.is_complete = self._add(completion.to_json())

    # The Reporter that the phases see.

    def event(self, event_json: bytes) -> None:
        self._add_or_shed(codec.event_frame(event_json))

    def patch(self, patch: Patch) -> None:
        self._add(b'{"type":"run-patch","patch":%b}' % patch.to_json())

    def artifact(self, artifact: ArtifactRef, data: bytes) -> None:
        self._add_or_shed(codec.artifact_frame(artifact.to_json(), data))

    def report(self, frame: RunMemories | UsageSnapshot) -> None:
        self._add(frame.to_json())

    async def room(self) -> None:
        await self._link.news.until(
            lambda: self.spool.unacked_bytes <= MAX_UNACKED_BYTES or not self._link.is_connected
        )

    async def confirm_lease(self) -> None:
        began = trio.current_time()
        self._link.ask_for_heartbeat()
        await self._link.news.until(lambda: self._confirmed_at >= began)
        await trio.lowlevel.checkpoint_if_cancelled()  # a cancel may have come in just behind the ack

    def _add(self, frame: bytes) -> bool:
        if self.is_released:
            return False
        try:
            self.spool.add(frame)
        except OSError as error:
            log.error("Giving up run %s: its reports cannot be written (%s).", self.spool.run_id, error.strerror)
            self.has_failed_to_write = True
            self.scope.cancel()
            return False
        self._link.work.notify()
        return True

    def _add_or_shed(self, frame: bytes) -> None:
        if not self.is_released:
            self.spool.add_or_shed(frame)
            self._link.work.notify()
