"""The queued runs, in order."""

from bisect import bisect_left, insort
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from itertools import count

from brevi.protocol.runs import Run

QueueEntry = tuple[tuple[int, str], int, str]  # order, arrival, run id


def queue_order(run: Run, *, is_awaited: bool) -> tuple[int, str]:
    """What the queue is sorted by: priority, then age. A run that someone waits for at a terminal goes first."""
    priority = 0 if is_awaited else run.ticket.priority or 5
    return priority, run.ticket.created_at or run.created_at


@dataclass(eq=False)
class Lane:
    """Runs with the same needs. If the first cannot be placed none can, so a pass never walks the whole queue."""

    key: Hashable
    entries: list[QueueEntry] = field(default_factory=list)
    reason: str | None = None
    untold: set[str] = field(default_factory=set)  # runs that have not been given `reason` yet

    @property
    def first(self) -> str:
        return self.entries[0][2]

    def explain(self, reason: str) -> list[str]:
        """The runs to which this reason is news."""
        news = [*self.untold] if reason == self.reason else [run_id for _, _, run_id in self.entries]
        self.reason = reason
        self.untold = set()
        return news


class RunQueue:
    """The queued runs, in lanes that are each kept sorted."""

    def __init__(self) -> None:
        self._lanes: dict[Hashable, Lane] = {}
        self._places: dict[str, tuple[Lane, QueueEntry]] = {}
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._places)

    def add(self, run_id: str, lane_key: Hashable, order: tuple[int, str]) -> None:
        """Put the run into the lane with this key, and out of any that it was in."""
        self.remove(run_id)
        lane = self._lanes.get(lane_key) or self._lanes.setdefault(lane_key, Lane(lane_key))
        entry = (order, next(self._arrivals), run_id)
        insort(lane.entries, entry)
        lane.untold.add(run_id)
        self._places[run_id] = (lane, entry)

    def remove(self, run_id: str) -> None:
        if place := self._places.pop(run_id, None):
            lane, entry = place
            del lane.entries[bisect_left(lane.entries, entry)]
            lane.untold.discard(run_id)
            if not lane.entries:
                del self._lanes[lane.key]

    def next_lane(self, skipping: Collection[Lane]) -> Lane | None:
        """The lane whose first run is the most urgent, of those that are not to be skipped."""
        lanes = (lane for lane in self._lanes.values() if lane not in skipping)
        return min(lanes, key=lambda lane: lane.entries[0], default=None)
