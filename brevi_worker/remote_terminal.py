"""The host's end of one terminal, as the program in the sandbox meets it."""

from collections.abc import Awaitable, Callable

from brevi.protocol.base import Shape
from brevi.protocol.work.runs import CostEntry
from brevi.protocol.worker.frames import AttachCost, AttachData, AttachOpen
from brevi.system.wakeup import Wakeup
from brevi_worker.controls import Allowance

MAX_TYPED_BYTES = 2**20  # that the program has not read; more is dropped


class RemoteTerminal:
    """One open terminal: what the person has typed, its size, and the way to show them output."""

    def __init__(self, request: AttachOpen, send: Callable[[Shape], None], room: Callable[[], Awaitable[None]]) -> None:
        """`send` never waits, and `room` waits while the host is behind."""
        self.size = (request.rows, request.cols)
        self.allowance = Allowance(request.allowance_usd, "budget")
        self.is_closed = False
        self.changed = Wakeup()
        self.send = send
        self._id = request.attach_id
        self._room = room
        self._typed = bytearray()

    def type(self, text: str) -> None:
        self._typed += text.encode(errors="replace")[: MAX_TYPED_BYTES - len(self._typed)]
        self.changed.notify()

    def resize(self, rows: int, cols: int) -> None:
        self.size = (rows, cols)
        self.changed.notify()

    def close(self) -> None:
        self.is_closed = True
        self.changed.notify()

    async def read_typed(self) -> bytes:
        await self.changed.until(lambda: self._typed)
        typed = bytes(self._typed)
        self._typed = bytearray()
        return typed

    async def show(self, text: str) -> None:
        if text:
            self.send(AttachData(attach_id=self._id, data=text))
        await self._room()

    async def notice(self, sentence: str) -> None:
        await self.show(f"brevi: {sentence}\r\n")

    def report_cost(self, entry: CostEntry, spent_usd: float) -> None:
        self.send(AttachCost(attach_id=self._id, entry=entry, spent_usd=spent_usd))
