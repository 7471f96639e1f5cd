"""A failure outside the worker that passes by itself, so that the run waits for it."""

from brevi.protocol.errors import BreviError
from brevi.protocol.worker.frames import Outage


class OutageError(BreviError):
    """Something that the run depends on is down. The message gives no advice, since brevi keeps trying."""

    def __init__(self, message: str, outage: Outage) -> None:
        super().__init__(message)
        self.outage = outage
