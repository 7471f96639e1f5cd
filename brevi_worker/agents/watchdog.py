"""The deadlines of an execution: its time-out, a stall, and the grace after its result or a request to stop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from brevi.protocol.settings.config import SandboxConfig
from brevi_worker.agents.task import Failure

RESULT_GRACE_SECONDS = 10
STOP_GRACE_SECONDS = 3


class Watchdog:
    """Ends an execution at the first of its deadlines, each of which is a cancel scope."""

    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        self._overall = trio.CancelScope()
        self._silence = trio.CancelScope()
        self._grace = trio.CancelScope()
        self._stop = trio.CancelScope()
        self._pauses = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Cancels the block at the first deadline."""
        self._overall.deadline = trio.current_time() + 60 * self._config.timeout_minutes
        self.note_activity()
        with self._overall, self._silence, self._grace, self._stop:
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the stall timer during the block: waiting on a slow host does not make the agent a silent one."""
        self._pauses += 1
        self.note_activity()
        try:
            yield
        finally:
            self._pauses -= 1
            self.note_activity()

    def note_activity(self) -> None:
        self._silence.deadline = math.inf if self._pauses else trio.current_time() + 60 * self._config.stall_minutes

    def note_result(self, has_result: bool) -> None:
        """Start the grace after a result. More output does not lengthen it, but a new turn ends it."""
        if has_result:
            self._grace.deadline = min(self._grace.deadline, trio.current_time() + RESULT_GRACE_SECONDS)
        else:
            self._grace.deadline = math.inf

    def stop_soon(self) -> None:
        """The agent has been given cause to exit, and gets a moment to save its conversation."""
        self._stop.deadline = min(self._stop.deadline, trio.current_time() + STOP_GRACE_SECONDS)

    def stop_now(self) -> None:
        self._stop.cancel()

    def failure(self, agent_name: str) -> Failure:
        """Why the block was cancelled, for an agent that gave no result."""
        if self._silence.cancelled_caught:
            how_long = _minutes(self._config.stall_minutes)
            return Failure("stall", f"{agent_name} was silent for {how_long}; retry, or raise sandbox.stallMinutes.")
        how_long = _minutes(self._config.timeout_minutes)
        fix = "retry to have it go on, or raise sandbox.timeoutMinutes"
        return Failure("timeout", f"{agent_name} did not finish in {how_long}; {fix}.")


def _minutes(count: float) -> str:
    return "1 minute" if count == 1 else f"{count:g} minutes"
