"""Every door of a real `brevi serve`, on a small home and on a large one: routes, sockets, commands and MCP tools.

    .venv/bin/python -m benchmarks.doors [--only TEXT] [--repeats N] [--json]

The two hosts are asked in turn, so both see the same machine. The slowest call on the large home comes first, and
the doors that no call went through are named last. Exits 1 if a call fails. It takes about 6 GB of disk.
"""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from benchmarks.doors.calls import READS, WORK, WRITES, Call
from benchmarks.doors.catalog import all_doors
from benchmarks.doors.history import LARGE, SMALL
from benchmarks.doors.stage import Stage
from benchmarks.doors.timing import Caller, CallFailedError, Timing, median_of
from tests.isolation import isolate_this_process

MAX_REPEATS = 9  # a home has only so many runs for calls to use up


class Results:
    """Each call's medians on the small home and on the large one, or why it failed."""

    def __init__(self, callers: list[Caller], repeats: int, only: str) -> None:
        self._callers = callers
        self._repeats = repeats
        self._only = only
        self.timings: dict[str, list[Timing]] = {}
        self.failures: dict[str, str] = {}

    def take(self, calls: list[Call]) -> None:
        for call in (call for call in calls if self._only in call.line):
            turns = range(1 if call.is_made_once else self._repeats)
            try:
                samples = [[caller.time(call) for caller in self._callers] for _ in turns]
            except (CallFailedError, AssertionError) as error:  # the harness asserts that its requests succeed
                self.failures[call.line] = str(error)
            else:
                self.timings[call.line] = [median_of([*column]) for column in zip(*samples, strict=True)]


def measure(folder: Path, repeats: int, only: str) -> Results:
    with ExitStack() as stack:
        stages = [stack.enter_context(Stage(folder / str(size.runs), size)) for size in (SMALL, LARGE)]
        for stage in stages:
            stage.start()
        results = Results([Caller(stage) for stage in stages], repeats, only)
        results.take(READS)
        results.take(WORK)
        for stage in stages:
            stage.drain()
        results.take(WRITES)
    return results


def print_table(results: Results) -> None:
    print(f"Small: {SMALL}\nLarge: {LARGE}")
    print("Medians in ms. `loop` is the processor time that the large host's event loop spent on the call.")
    print(f"{'small':>9}{'large':>9}{'ratio':>7}{'loop':>9}")
    for line, (small, large) in sorted(results.timings.items(), key=lambda item: -item[1][1].wall):
        ratio = large.wall / small.wall
        print(f"{small.wall * 1000:9.1f}{large.wall * 1000:9.1f}{ratio:7.1f}{large.loop * 1000:9.1f}  {line}")
    for line, cause in results.failures.items():
        print(f"Failed: {line}: {cause}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="make only the calls that hold this text")
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, MAX_REPEATS + 1), metavar="N")
    parser.add_argument("--json", action="store_true", help="print the medians, in seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        doors = all_doors()
        results = measure(Path(folder), options.repeats, options.only)
    lines = [call.line for call in (*READS, *WORK, *WRITES)]
    untimed = [door.name for door in doors if not any(map(door.takes, lines))]
    if options.json:
        timings = {line: [*map(asdict, pair)] for line, pair in results.timings.items()}
        print(json.dumps({"timings": timings, "failures": results.failures, "untimed": untimed}))
    else:
        print_table(results)
        print(f"No call goes through {len(untimed)} of the {len(doors)} doors: {', '.join(untimed)}")
    sys.exit(bool(results.failures))


if __name__ == "__main__":
    main()
