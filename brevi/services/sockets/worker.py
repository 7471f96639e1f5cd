"""One worker's connection, from its `register` frame to its end."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import trio
from pydantic import TypeAdapter, ValidationError

from brevi import __version__
from brevi.protocol.base import DEFERRED, explain
from brevi.protocol.worker import codec
from brevi.protocol.worker.channel import Channel, ChannelClosedError, InboundChannel
from brevi.protocol.worker.codec import Frame
from brevi.protocol.worker.frames import (
    PROTOCOL_VERSION,
    AttachFrame,
    CredentialAuth,
    DispatchAccepted,
    DispatchRejected,
    Heartbeat,
    HeartbeatAck,
    LeaseGap,
    PairingAuth,
    Register,
    Registered,
    Rejected,
    RepoAnswer,
    UnsequencedFrame,
    UsageSnapshot,
    WorkerLog,
)
from brevi.services.fleet.connection import WorkerConnection
from brevi.services.fleet.roster import RejectionError, Worker, clean_problem
from brevi.services.wiring import Services
from brevi.store.transcripts import archive_transcript
from brevi.system.clock import timestamp
from brevi.system.logs import log_context

log = logging.getLogger(__name__)

REGISTER_SECONDS = 10
HOST_FEATURES = ["proof", "batch", "repo-query", "renewal", "steer", "attach"]
LOG_LEVELS = {"info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}

UNSEQUENCED: TypeAdapter[UnsequencedFrame] = TypeAdapter(UnsequencedFrame, config=DEFERRED)


async def serve_worker(services: Services, channel: InboundChannel) -> None:
    """Admit or reject a worker, and then talk with it until either side hangs up."""
    try:
        try:
            register = await _receive_register(channel)
            worker, credential = await _admit(services, register)
        except RejectionError as rejection:
            with trio.move_on_after(REGISTER_SECONDS):
                await channel.send(Rejected(code=rejection.code, reason=str(rejection)).to_json())
        else:
            channel.trust()
            trio.lowlevel.current_task().name = f"worker {worker.id}"
            with log_context(worker_id=worker.id):
                await _Conversation(services, worker, channel).hold(register, credential)
    except* ChannelClosedError:
        pass


async def _receive_register(channel: Channel) -> Register:
    """The connection's first frame. Raises RejectionError unless it registers a worker that this host can use."""
    message = None
    with trio.move_on_after(REGISTER_SECONDS):
        message = await channel.receive()
    if message is None:
        raise RejectionError("malformed", f"No register frame came within {REGISTER_SECONDS} seconds.")
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        # Ahead of validation, since another version's frame may have another shape.
        version = json.loads(message)["protocolVersion"]
        if isinstance(version, int) and version != PROTOCOL_VERSION:
            raise RejectionError("protocol", f"This host speaks protocol {PROTOCOL_VERSION}, not {version}; upgrade.")
    try:
        register = Register.model_validate_json(message)
    except ValidationError as error:
        raise RejectionError("malformed", f"The first frame is not a valid register ({explain(error)}).") from error
    if "proof" not in register.capabilities.features:
        raise RejectionError("protocol", "This worker does not verify what it delivers; upgrade brevi-worker.")
    return register


async def _admit(services: Services, register: Register) -> tuple[Worker, str | None]:
    """The worker that registers, and its credential if it has only now been enrolled. Raises RejectionError."""
    auth = register.auth
    if not isinstance(auth, CredentialAuth):
        if services.store.problem:
            raise ChannelClosedError  # the token is not spent, so the worker can try again
        if isinstance(auth, PairingAuth):
            worker, credential = services.roster.redeem(auth.token, register.name, auth.earlier_proof)
        else:
            worker, credential = services.joining.pools.join(auth.token, register.name)
        await services.store.caught_up()
        return worker, credential
    if known := services.roster.authenticate(auth.worker_id, auth.secret):
        return known, None
    raise RejectionError("unauthorized", "This worker is not enrolled here; pair it again with `brevi worker pair`.")


class _Conversation:
    """An admitted worker's connection: it hands each frame to the service that it is for."""

    def __init__(self, services: Services, worker: Worker, channel: InboundChannel) -> None:
        self._services = services
        self._worker = worker
        self._channel = channel
        self._connection = WorkerConnection(channel)

    async def hold(self, register: Register, credential: str | None) -> None:
        """Greet the worker, settle its leases, and read its frames until the connection ends."""
        roster = self._services.roster
        worker = self._worker
        connection = self._connection
        name = worker.enrolment.name
        connection.send(
            Registered(
                host_version=__version__,
                worker_id=worker.id,
                name=name,
                state=worker.enrolment.state,
                credential=credential,
                features=HOST_FEATURES,
            )
        )
        connection.problem = clean_problem(register.problem)
        roster.connect(worker, connection, register.capabilities)
        log.info("Worker %s connected.", name)
        try:
            claims = {lease.id: lease.run_id for lease in register.active_leases}
            self._services.dispatcher.renew_credentials(worker.lease_ids)  # ahead of the acks that allow a push
            self._services.leases.take_receipts(worker, register.receipts)
            self._services.leases.reconcile(worker, claims, registering=True)
            self._services.steering.repeat(worker)
            with connection.scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(connection.write, name="writer")
                    nursery.start_soon(self._drop_when_silent, name="silence timer")
                    await self._read()
        finally:
            roster.disconnect(worker, connection)
            log.info("Worker %s disconnected.", name)

    async def _drop_when_silent(self) -> None:
        heard_at = None
        while heard_at != self._channel.heard_at:
            heard_at = self._channel.heard_at
            await trio.sleep_until(heard_at + self._services.settings.config.fleet.heartbeat_timeout_seconds)
        self._connection.close()

    async def _read(self) -> None:
        store = self._services.store
        connection = self._connection
        while connection.is_open:
            messages = await self._channel.receive_all()
            if connection.is_open:
                self._handle(messages)
            if store.is_full:
                await store.room()

    def _handle(self, messages: Iterable[str]) -> None:
        """Route the messages' frames. Each lease's are gathered, but none overtakes a frame that has no number."""
        frames: list[Frame] = []
        for message in messages:
            try:
                frames += codec.split(message)
            except ValueError as error:
                log.warning("Skipped a malformed message from worker %s (%.200s).", self._worker.enrolment.name, error)
        by_lease: defaultdict[str, list[Frame]] = defaultdict(list)
        for frame in frames:
            envelope = frame[0]
            if type(envelope.seq) is int and type(envelope.lease_id) is str:
                by_lease[envelope.lease_id].append(frame)
            else:
                self._report(by_lease)
                self._handle_unsequenced(frame)
        self._report(by_lease)

    def _report(self, by_lease: dict[str, list[Frame]]) -> None:
        """Hand over the gathered frames, and empty `by_lease`."""
        services = self._services
        for lease_id, frames in by_lease.items():
            lease = services.leases.held_by(self._worker, lease_id)
            if lease is None:
                if frames[-1][0].type == "run-complete":
                    services.leases.tell_ending(self._worker, lease_id, "")
            elif services.store.refuses_reports:
                services.leases.turn_away(lease)
            else:
                services.reports.receive(lease, frames)
        by_lease.clear()

    def _handle_unsequenced(self, frame: Frame) -> None:
        services = self._services
        worker = self._worker
        try:
            parsed = UNSEQUENCED.validate_json(frame[1] if isinstance(frame[1], str) else bytes(frame[1]))
        except ValidationError as error:
            log.warning("Skipped a frame from worker %s (%.200r).", worker.enrolment.name, explain(error))
            return
        lease = services.leases.held_by(worker, frame[0].lease_id)
        match parsed:
            case Heartbeat():
                self._heartbeat(parsed)
            case DispatchAccepted() if lease:
                lease.accepted = True
            case DispatchRejected() if lease:
                self._connection.is_refusing = True
                reason = f"Worker {worker.enrolment.name} turned it down ({parsed.reason[:200]})."
                services.leases.take_back(lease, reason)
            case LeaseGap() if lease and services.store.refuses_reports:
                services.leases.turn_away(lease)
            case LeaseGap() if lease:
                services.reports.receive_gap(lease, parsed)
            case WorkerLog():
                log.log(LOG_LEVELS[parsed.level], "Worker %s says %.1000r", worker.enrolment.name, parsed.message)
            case RepoAnswer():
                services.repo_watch.receive(worker, parsed)
            case AttachFrame():
                services.terminals.receive(worker, parsed)
            case UsageSnapshot() if not services.store.problem:
                self._archive(parsed)

    def _archive(self, snapshot: UsageSnapshot) -> None:
        try:
            archive_transcript(self._services.store, snapshot)
        except ValueError as error:
            log.warning("Skipped a frame from worker %s (%s).", self._worker.enrolment.name, error)

    def _heartbeat(self, heartbeat: Heartbeat) -> None:
        """Take in the worker's state, answer it, and renew the leases that it claims."""
        worker = self._worker
        now = timestamp()
        worker.enrolment.last_seen_at = now
        if heartbeat.draining and worker.enrolment.state == "active":
            self._services.roster.set_state(worker.id, "draining")
        capabilities = worker.enrolment.capabilities
        if capabilities and heartbeat.max_concurrency and heartbeat.max_concurrency != capabilities.max_concurrency:
            capabilities.max_concurrency = heartbeat.max_concurrency
            self._services.roster.save()
        problem = clean_problem(heartbeat.problem)
        if problem != self._connection.problem:
            self._connection.problem = problem
            self._services.roster.changed()
        # Ahead of the lease-acks, so that the worker knows they were written after this heartbeat left it.
        worker.send(HeartbeatAck(ts=now, state=worker.enrolment.state))
        self._services.leases.take_receipts(worker, heartbeat.receipts)
        self._services.leases.reconcile(worker, dict.fromkeys(heartbeat.lease_ids, ""), registering=False)
        if self._connection.is_refusing:
            self._connection.is_refusing = False
            self._services.roster.changed()
