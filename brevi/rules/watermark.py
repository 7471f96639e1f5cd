"""Putting one lease's frames in order, each exactly once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_HELD_BYTES = 4 * 2**20


@dataclass(frozen=True)
class LostFrames:
    """A stretch of frames that their sender shed, and that will never come."""

    count: int


class Watermark(Generic[T]):
    """Orders numbered frames. `applied` never steps over one that has neither landed nor been declared lost."""

    def __init__(self, applied: int = 0) -> None:
        self.applied = applied
        self._held: dict[int, tuple[T, int]] = {}
        self._held_bytes = 0

    def offer(self, seq: int, frame: T, size: int) -> list[T]:
        """The frames to apply now. An early one is held while there is room; its sender replays the others."""
        if seq == self.applied + 1:
            self.applied = seq
            return [frame, *self._ready()] if self._held else [frame]
        if seq > self.applied and seq not in self._held and self._held_bytes < MAX_HELD_BYTES:
            self._held[seq] = (frame, size)
            self._held_bytes += size
        return []

    def missing(self, through: int) -> int:
        """How many frames up to this number have been neither applied nor held."""
        return max(through - self.applied, 0) - sum(seq <= through for seq in self._held)

    def skip(self, through: int) -> list[T | LostFrames]:
        """Step over what the sender shed, keeping the frames of that range that did arrive."""
        steps: list[T | LostFrames] = []
        for seq in sorted(seq for seq in self._held if seq <= through):
            steps += self._lose_through(seq - 1)
            steps.append(self._release(seq))
        return [*steps, *self._lose_through(through), *self._ready()]

    def _lose_through(self, seq: int) -> list[LostFrames]:
        missing = seq - self.applied
        self.applied = max(seq, self.applied)
        return [LostFrames(missing)] if missing > 0 else []

    def _ready(self) -> Iterator[T]:
        while self.applied + 1 in self._held:
            yield self._release(self.applied + 1)

    def _release(self, seq: int) -> T:
        frame, size = self._held.pop(seq)
        self._held_bytes -= size
        self.applied = seq
        return frame
