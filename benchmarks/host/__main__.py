"""Loads a real host over loopback, and holds its figures against the goals. Exits 1 if one is missed.

    .venv/bin/python -m benchmarks.host [SCENARIO...] [--repeats N] [--json]

The start of a scenario's name chooses it. With none, all are run.
"""

import argparse
import gc
import json
import resource
import sys
from collections.abc import Awaitable, Callable
from dataclasses import fields
from functools import partial
from pathlib import Path

import trio

from benchmarks.host.figures import Figures, summarise
from benchmarks.host.goals import Results, calibrate, judge
from benchmarks.host.scenarios import crash, events, fleet, following, runs, scale
from benchmarks.host.sizes import Sizes

Scenario = Callable[[Sizes], Awaitable[Figures]]

# Each repeat of these has a new host.
REPEATED: dict[str, Scenario] = {
    "ingest/0-dashboards": partial(events.ingest, dashboards=0),
    "ingest/4-dashboards": partial(events.ingest, dashboards=4),
    "ingest/slow-dashboards": events.slow_dashboards,
    "latency": events.latency,
    "dispatch": runs.dispatch,
    "crash": crash.crash,
}
# These take long to set up, and are run once.
SINGLE: dict[str, Scenario] = {
    "history/runs": runs.history,
    "history/long-run": events.long_run,
    "following": following.following,
    "fleet": fleet.idle_fleet,
    "scale": partial(scale.scale, has_queue=False),
    "queue": partial(scale.scale, has_queue=True),
}
SCENARIOS = REPEATED | SINGLE
PATIENCE_SECONDS = 900


async def measure(names: list[str], sizes: Sizes) -> Results:
    """Run the scenarios. The machine's speed is taken between them, since it drifts."""
    results = {}
    calibrations = [calibrate()]
    for name in names:
        samples = []
        for _ in range(sizes.repeats if name in REPEATED else 1):
            gc.collect()
            with trio.fail_after(PATIENCE_SECONDS):
                samples.append(await SCENARIOS[name](sizes))
        results[name] = summarise(samples)
        calibrations.append(calibrate())
        print(f"Measured {name}.", file=sys.stderr)
    return {"calibration": summarise(calibrations)} | results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--json", action="store_true", help="print the figures alone, as JSON")
    for size in fields(Sizes):
        kind = Path if size.default is None else int
        parser.add_argument(f"--{size.name}", type=kind, default=size.default, help=f"default: {size.default}")
    options = parser.parse_args()
    for start in options.scenarios:
        if not any(name.startswith(start) for name in SCENARIOS):
            parser.error(f"no scenario starts with {start}")
    names = [name for name in SCENARIOS if name.startswith(tuple(options.scenarios) or "")]
    sizes = Sizes(**{size.name: getattr(options, size.name) for size in fields(Sizes)})

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.disable()  # a pause of the driver would be counted as the host's
    results = trio.run(measure, names, sizes)

    verdicts = [*judge(results, has_batches=sizes.batch > 1)]
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        notes = {(each.scenario, each.figure): each.standing + ("" if each.is_met else ": MISSED") for each in verdicts}
        for scenario, figures in results.items():
            for figure, value in figures.items():
                print(f"{scenario:24}{figure:26}{value:12,.2f}  {notes.get((scenario, figure), '')}".rstrip())
    sys.exit(not all(verdict.is_met for verdict in verdicts))


if __name__ == "__main__":
    main()
