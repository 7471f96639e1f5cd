"""What splicing saves on the live socket: each message made from JSON that is at hand, and made through its model.

.venv/bin/python -m benchmarks.live_messages
"""

import timeit
from collections.abc import Callable

from pydantic import TypeAdapter

from benchmarks.dashboard import events, finished_run
from brevi.protocol.management.live import (
    BatchMessage,
    HelloMessage,
    RunEventMessage,
    RunUpdatedMessage,
    batch_json,
    hello_json,
    run_events_json,
)
from brevi.protocol.work.events import RunEvent
from brevi.protocol.work.runs import Run

STORED_RUNS = 1000
LINES = 256

Way = Callable[[], object]


def ways() -> dict[str, tuple[Way, Way]]:
    """For each message, the way that splices and the way that uses the model."""
    run = finished_run("run", 1).run
    stored = [run.to_json()] * STORED_RUNS
    hello = HelloMessage(tickets=[], config={}, alerts=[], workers=[])
    lines = [event.to_json() for event in events(LINES)]
    parse_line = TypeAdapter(RunEvent).validate_json
    updates = [RunEventMessage(n=1, event=parse_line(line)) for line in lines]
    written = [update.to_json() for update in updates]
    return {
        f"hello, {STORED_RUNS:,} runs": (
            lambda: b"".join(hello_json(hello, [stored])),
            lambda: hello.model_copy(update={"runs": [*map(Run.model_validate_json, stored)]}).to_json(),
        ),
        f"run-event, {LINES} lines": (
            lambda: run_events_json(1, lines),
            lambda: [RunEventMessage(n=1, event=parse_line(line)).to_json() for line in lines],
        ),
        f"batch, {LINES} messages": (
            lambda: batch_json(written),
            lambda: BatchMessage(messages=updates).to_json(),
        ),
        "run-updated": (
            lambda: b'{"type":"run-updated","run":%b}' % run.to_json(),
            lambda: RunUpdatedMessage(run=run).to_json(),
        ),
    }


def microseconds(way: Way) -> float:
    return min(timeit.repeat(way, number=10, repeat=15)) / 10 * 1e6


def main() -> None:
    print(f"{'microseconds':<22}{'spliced':>10}{'model':>10}")
    for name, (spliced, modelled) in ways().items():
        print(f"{name:<22}{microseconds(spliced):10,.1f}{microseconds(modelled):10,.1f}")


if __name__ == "__main__":
    main()
