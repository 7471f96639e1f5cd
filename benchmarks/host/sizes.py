"""How large the loads are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sizes:
    """The defaults are those of the published figures, and of the peer's."""

    events: int = 100_000
    batch: int = 64  # frames to a worker's message. Above 1, dashboards ask for batches too
    tickets: int = 1000
    history: int = 10_000  # runs that go through the protocol before a restart
    workers: int = 500  # of a large fleet
    dashboards: int = 50
    finished: int = 100_000  # runs that are written straight into a home
    queued: int = 10_000
    seconds: float = 30  # for which a steady load is watched
    repeats: int = 3
    seeds: Path | None = None  # a folder that keeps the database of finished runs from one use to the next
