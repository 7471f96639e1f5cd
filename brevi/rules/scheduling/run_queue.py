"""The queued runs, in order."""

from bisect import bisect_left, insort
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from itertools import count, islice

from brevi.protocol.work.runs import Run, Ticket
from brevi.rules.lifecycle.events import HeldInQueue

QueueEntry = tuple[tuple[int, str], int, str]  # order, arrival, run id


def ticket_order(ticket: Ticket) -> tuple[int, str]:
    """What tickets are sorted by: priority, then age."""
    return ticket.priority or 5, ticket.created_at or ""


def queue_order(run: Run, *, is_awaited: bool) -> tuple[int, str]:
    """What the queue is sorted by: as its tickets are, but a run that someone waits for at a terminal goes first."""
    priority, created_at = ticket_order(run.ticket)
    return 0 if is_awaited else priority, created_at or run.created_at


@dataclass(eq=False)
class Lane:
    """Runs with the same needs. If the first cannot be placed none can, so a pass never walks the whole queue."""

    key: Hashable
    entries: list[QueueEntry] = field(default_factory=list)
    hold: HeldInQueue | None = None  # why its first run could not start, the last time that was tried
    untold: dict[str, None] = field(default_factory=dict)  # the runs that do not show `hold` yet, from the front

    @property
    def first(self) -> str:
        return self.entries[0][2]

    def see_hold(self, hold: HeldInQueue) -> None:
        if self.hold is None or hold.reason != self.hold.reason:
            self.untold = dict.fromkeys(run_id for _, _, run_id in self.entries)
        self.hold = hold

    def take_untold(self, most: int) -> list[str]:
        run_ids = [*islice(self.untold, most)]
        for run_id in run_ids:
            del self.untold[run_id]
        return run_ids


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
        lane.untold[run_id] = None
        self._places[run_id] = (lane, entry)

    def remove(self, run_id: str) -> None:
        if place := self._places.pop(run_id, None):
            lane, entry = place
            del lane.entries[bisect_left(lane.entries, entry)]
            lane.untold.pop(run_id, None)
            if not lane.entries:
                del self._lanes[lane.key]

    def lane_to_tell(self) -> Lane | None:
        """A lane that is held, and has runs which do not show why."""
        return next((lane for lane in self._lanes.values() if lane.hold and lane.untold), None)

    def next_lane(self, skipping: Collection[Lane]) -> Lane | None:
        """The lane whose first run is the most urgent, of those that are not to be skipped."""
        lanes = (lane for lane in self._lanes.values() if lane not in skipping)
        return min(lanes, key=lambda lane: lane.entries[0], default=None)
