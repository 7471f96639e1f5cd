"""Staying connected to the host."""

import logging
import random
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import trio
from pydantic import ValidationError

from brevi.protocol.errors import ForbiddenError
from brevi.protocol.worker.channel import Channel, ChannelClosedError
from brevi.protocol.worker.frames import PROTOCOL_VERSION, Register, Registered, Rejected, WorkerCapabilities
from brevi.rules.backoff import backoff
from brevi.system.groups import first_error
from brevi.system.logs import log_context
from brevi_worker.contract import Executor
from brevi_worker.link.conversation import HOST_FRAME, HostConversation, RevokedError
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.leases import HeldLeases

log = logging.getLogger(__name__)

Dial = Callable[[WorkerCredentials], AbstractAsyncContextManager[Channel]]

REGISTER_SECONDS = 8  # within the host's own deadline, whose rejection would be final
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 5  # well inside the shortest reconnect grace


class Link:
    """Dials the host, registers, and dials again whenever the connection ends."""

    def __init__(
        self,
        dial: Dial,
        credentials: WorkerCredentials,
        name: str,
        capabilities: WorkerCapabilities,
        leases: HeldLeases,
        executor: Executor,
        jitter: Callable[[], float] = random.random,
    ) -> None:
        self._dial = dial
        self._credentials = credentials
        self._name = name
        self._capabilities = capabilities
        self._leases = leases
        self._executor = executor
        self._jitter = jitter
        self._failed_dials = 0  # in a row
        self._last_complaint = ""

    async def keep(self) -> None:
        """Stay connected until this worker is revoked. Raises BreviError when trying again cannot help."""
        is_revoked = False
        while not is_revoked:
            try:
                async with self._dial(self._credentials) as channel:
                    await self._converse(channel)
            except* RevokedError:
                is_revoked = True
            except* ChannelClosedError as closed:
                self._complain(closed)
                pause = backoff(FIRST_PAUSE_SECONDS, self._failed_dials, LONGEST_PAUSE_SECONDS)
                self._failed_dials += 1
                await trio.sleep(pause * (0.5 + self._jitter() / 2))
        log.info("The operator revoked this worker; stopping.")
        self._credentials.forget()

    async def _converse(self, channel: Channel) -> None:
        asked_at = trio.current_time()
        answer = await self._register(channel)
        if isinstance(answer, Rejected):
            self._take_rejection(answer)
            return
        if answer.credential:
            self._credentials.enrolled(answer.worker_id, answer.credential)
        self._failed_dials = 0
        self._last_complaint = ""
        self._leases.link.hear_state(answer.state)
        with log_context(worker_id=answer.worker_id):
            log.info("Connected to %s as %s (%s).", self._credentials.host, answer.name, answer.worker_id)
            await HostConversation(channel, answer, self._leases, self._executor).hold(asked_at)

    async def _register(self, channel: Channel) -> Registered | Rejected:
        claims = self._leases.claims()
        register = Register(
            protocol_version=PROTOCOL_VERSION,
            auth=self._credentials.auth(),
            name=self._name,
            capabilities=self._capabilities.model_copy(update={"max_concurrency": self._leases.concurrency}),
            active_leases=claims,
            receipts=self._leases.due_receipts(),
            problem=self._leases.problem(),
        )
        with trio.move_on_after(REGISTER_SECONDS):
            await channel.send(register.to_json())
            try:
                answer = HOST_FRAME.validate_json(await channel.receive())
                if isinstance(answer, Registered | Rejected):
                    return answer
            except ValidationError as error:
                raise ChannelClosedError("its answer is not a brevi host's") from error
        raise ChannelClosedError("it did not answer the registration")

    def _take_rejection(self, rejected: Rejected) -> None:
        if rejected.code in ("invalid-token", "expired-token") and self._credentials.fall_back():
            return
        if rejected.code == "unauthorized":
            may_join_again = self._credentials.pool_token and not self._credentials.is_enrolling
            self._credentials.forget()
            if may_join_again:
                return
        raise ForbiddenError(rejected.reason)

    def _complain(self, closed: BaseException) -> None:
        complaint = str(first_error(closed)) or "the connection closed"
        if complaint != self._last_complaint:
            self._last_complaint = complaint
            log.warning("No connection to %s (%s); trying again until there is.", self._credentials.host, complaint)
