"""One registered connection to the host."""

import logging
from collections import deque

import trio
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import Shape, explain
from brevi.protocol.errors import BreviError
from brevi.protocol.worker import codec
from brevi.protocol.worker.channel import Channel, ChannelClosedError
from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import (
    AttachClose,
    AttachInput,
    AttachOpen,
    AttachResize,
    Cancel,
    Discard,
    DispatchAccepted,
    DispatchRejected,
    Heartbeat,
    HeartbeatAck,
    HostFrame,
    LeaseAck,
    LeaseLost,
    ReceiptAck,
    Registered,
    Renewal,
    RepoAnswer,
    RepoQuery,
    Revoked,
    RunCompleteAck,
    Steer,
    WorkerStateChanged,
)
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup
from brevi_worker.contract import Executor
from brevi_worker.link.leases import HeldLeases
from brevi_worker.link.terminals import OpenTerminals

log = logging.getLogger(__name__)

BATCH_BYTES = 128 * 2**10
MAX_WAITING_REPLIES = 16
MISSED_HEARTBEATS = 2
SLOWEST_BYTES_PER_SECOND = 128 * 2**10

HOST_FRAME: TypeAdapter[HostFrame] = TypeAdapter(HostFrame)


class RevokedError(BreviError):
    """The operator has revoked this worker, so it must not connect again."""


class HostConversation:
    """Sends reports and heartbeats over one connection, and acts on the host's frames."""

    def __init__(self, channel: Channel, registered: Registered, leases: HeldLeases, executor: Executor) -> None:
        self._channel = channel
        self._leases = leases
        self._link = leases.link
        self._executor = executor
        self._interval = registered.heartbeat_interval_ms / 1000
        self._batch_bytes = BATCH_BYTES if "batch" in registered.features else 0
        self._replies: deque[Shape] = deque()
        self._unanswered: deque[float] = deque()  # when each heartbeat left
        self._silence = trio.CancelScope()
        self._replied = Wakeup()
        self._terminals = OpenTerminals(executor, leases.receipts, self._reply, self._room_for_replies)

    async def hold(self, registered_at: float) -> None:
        """Keep talking until the connection ends, which raises ChannelClosedError or RevokedError."""
        link = self._link
        link.is_connected = True
        link.asked_at = registered_at
        self._expect_word_within(0)
        try:
            with self._silence:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._write)
                    nursery.start_soon(self._beat)
                    await self._read(nursery)
            raise ChannelClosedError("the host went silent")
        finally:
            link.is_connected = False
            for lease in self._leases.held.values():
                lease.may_send = False
            link.news.notify()

    def _expect_word_within(self, extra_seconds: float) -> None:
        """Give the host a few more heartbeats' time, and `extra_seconds`, before it counts as silent."""
        self._silence.deadline = trio.current_time() + MISSED_HEARTBEATS * self._interval + 5 + extra_seconds

    async def _beat(self) -> None:
        while True:
            await trio.sleep(self._interval)
            self._link.ask_for_heartbeat()

    async def _write(self) -> None:
        while True:
            for _ in range(len(self._replies)):  # only those waiting now, or a busy terminal would starve the rest
                await self._channel.send(self._replies.popleft().to_json())
                self._replied.notify()
            if self._link.wants_heartbeat:
                await self._send_heartbeat()
            for lease in [*self._leases.held.values()]:
                if lease.may_send and lease.spool.has_unsent and not lease.is_released:
                    await self._send_reports(lease.spool.take(self._batch_bytes))
                    self._link.work.notify()
                    if not (lease.is_running or lease.spool.is_complete or lease.spool.has_unsent):
                        self._link.ask_for_heartbeat()  # its ack is all that an abandoned lease waits for
            await self._link.work.take()

    async def _send_heartbeat(self) -> None:
        self._link.wants_heartbeat = False
        self._unanswered.append(trio.current_time())
        claims = [claim.id for claim in self._leases.claims()]
        draining = self._link.is_leaving or None
        slots = self._leases.concurrency
        heartbeat = Heartbeat(
            ts=timestamp(),
            lease_ids=claims,
            draining=draining,
            max_concurrency=slots,
            receipts=self._leases.due_receipts(),
            problem=self._leases.problem(),
        )
        await self._channel.send(heartbeat.to_json())

    async def _send_reports(self, frames: list[bytes]) -> None:
        message = codec.batch(frames)
        if len(message) > 2 * BATCH_BYTES:
            self._expect_word_within(len(message) / SLOWEST_BYTES_PER_SECOND)  # heartbeats wait behind it
        await self._channel.send(message)

    async def _read(self, nursery: trio.Nursery) -> None:
        while True:
            message = await self._channel.receive()
            self._expect_word_within(0)
            try:
                self._handle(HOST_FRAME.validate_json(message), nursery)
            except ValidationError as error:
                log.warning("Skipped a frame from the host (%.200s).", explain(error))
            self._link.news.notify()

    def _handle(self, frame: HostFrame, nursery: trio.Nursery) -> None:
        leases = self._leases
        match frame:
            case HeartbeatAck() if self._unanswered:
                self._link.asked_at = self._unanswered.popleft()
            case LeaseAck() if lease := leases.held.get(frame.lease_id):
                lease.take_ack(frame)
                if lease.is_abandoned:
                    self._link.ask_for_heartbeat()
            case Dispatch():
                self._answer_dispatch(frame)
            case Renewal() if (lease := leases.held.get(frame.lease_id)) and lease.controls:
                lease.controls.renew(frame.config)
            case Steer() if (lease := leases.held.get(frame.lease_id)) and lease.controls:
                lease.controls.inbox.offer(frame.steering)
            case AttachOpen() | AttachInput() | AttachResize() | AttachClose():
                self._terminals.handle(frame, nursery)
            case Cancel():
                leases.cancel(frame.lease_id)
            case RunCompleteAck():
                leases.release(frame.lease_id)
                leases.receipts.forget(frame.lease_id)
            case ReceiptAck():
                leases.receipts.forget(frame.lease_id)
            case LeaseLost() if frame.lease_id in leases.held:
                log.warning("Lost run %s: %s", frame.run_id, frame.reason, extra={"run_id": frame.run_id})
                leases.lose(frame.lease_id)
            case WorkerStateChanged():
                log.info("This worker is now %s.", frame.state)
                self._link.hear_state(frame.state)
            case Discard():
                nursery.start_soon(self._discard, frame)
            case RepoQuery():
                nursery.start_soon(self._answer_query, frame)
            case Revoked():
                raise RevokedError(frame.reason)

    def _answer_dispatch(self, dispatch: Dispatch) -> None:
        terms = dispatch.lease
        if reason := self._leases.accept(dispatch):
            self._reply(DispatchRejected(lease_id=terms.id, run_id=terms.run_id, reason=reason))
        else:
            self._reply(DispatchAccepted(lease_id=terms.id, run_id=terms.run_id))

    async def _discard(self, order: Discard) -> None:
        run_id = order.run_id
        try:
            await self._executor.discard(run_id, is_delivered=bool(order.is_delivered))
        except Exception:
            log.exception("Could not discard run %s", run_id, extra={"run_id": run_id})

    async def _answer_query(self, query: RepoQuery) -> None:
        try:
            self._reply(await self._executor.answer(query))
        except Exception as error:
            log.exception("Could not answer a question about a repository")
            self._reply(RepoAnswer(request_id=query.request_id, error=type(error).__name__))

    def _reply(self, frame: Shape) -> None:
        self._replies.append(frame)
        self._link.work.notify()

    async def _room_for_replies(self) -> None:
        await self._replied.until(lambda: len(self._replies) < MAX_WAITING_REPLIES)
