"""The terminals of one connection, which end with it."""

import logging
from collections.abc import Awaitable, Callable

import trio

from brevi.protocol.base import Shape
from brevi.protocol.errors import BreviError
from brevi.protocol.worker.frames import AttachClose, AttachError, AttachExit, AttachInput, AttachOpen, AttachResize
from brevi.system.logs import log_context
from brevi_worker.contract import Executor
from brevi_worker.link.receipts import Receipts
from brevi_worker.remote_terminal import RemoteTerminal

log = logging.getLogger(__name__)

MAX_TERMINALS = 16


class OpenTerminals:
    """Opens terminals as the host asks, and passes each its keys and its size."""

    def __init__(
        self, executor: Executor, receipts: Receipts, send: Callable[[Shape], None], room: Callable[[], Awaitable[None]]
    ) -> None:
        self._executor = executor
        self._receipts = receipts
        self._send = send
        self._room = room
        self._open: dict[str, RemoteTerminal] = {}

    def handle(self, frame: AttachOpen | AttachInput | AttachResize | AttachClose, nursery: trio.Nursery) -> None:
        terminal = self._open.get(frame.attach_id)
        match frame:
            case AttachOpen() if terminal is None:
                self._start(frame, nursery)
            case AttachInput() if terminal:
                terminal.type(frame.data)
            case AttachResize() if terminal:
                terminal.resize(frame.rows, frame.cols)
            case AttachClose() if terminal:
                terminal.close()

    def _start(self, request: AttachOpen, nursery: trio.Nursery) -> None:
        if len(self._open) >= MAX_TERMINALS:
            self._refuse(request, f"This worker already has {MAX_TERMINALS} terminals open; close one.")
            return
        self._open[request.attach_id] = RemoteTerminal(request, self._send, self._room)
        with log_context(run_id=request.run_id):
            nursery.start_soon(self._run, request, name=f"terminal {request.attach_id}")

    async def _run(self, request: AttachOpen) -> None:
        terminal = self._open[request.attach_id]
        try:
            with self._receipts.kept_for_terminal(request.attach_id, terminal.allowance):
                code = await self._executor.attach(request, terminal)
            self._send(AttachExit(attach_id=request.attach_id, code=code))
        except BreviError as error:
            self._refuse(request, str(error))
        except Exception as error:
            log.exception("The terminal of run %s met a fault in the worker", request.run_id)
            self._refuse(request, f"The worker met a fault of its own ({type(error).__name__}); see its log.")
        finally:
            del self._open[request.attach_id]

    def _refuse(self, request: AttachOpen, message: str) -> None:
        self._send(AttachError(attach_id=request.attach_id, message=message))
