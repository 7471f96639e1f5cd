"""The goals, and how the figures compare with the peer's.

peer.json has the figures of the TypeScript brevi at 5b1201e under the same loads, on 2 cores: on Node 24.16, which it
ships with, and on Bun 1.5. It has no batches and does not sync. It was timed on another machine, so each ratio of speed
is scaled by how fast the two machines parse and write one event.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.host.figures import FAULTS, Figures
from benchmarks.host.reports import EVENT

# By scenario. "calibration" has the machine's own speed.
Results = dict[str, Figures]

# How many times better than the peer on Node, by scenario and figure.
TIMES_BETTER = {
    ("ingest/0-dashboards", "events_per_s"): 10,
    ("ingest/4-dashboards", "delivered_per_s"): 8,
    ("ingest/4-dashboards", "peak_rss_mib"): 4,
    ("latency", "live_p99_ms"): 3,
    ("dispatch", "turnover_runs_per_s"): 2,
    ("history/runs", "last_1000_runs_per_s"): 4,
    ("history/runs", "dispatch_p50_ms"): 2,
    ("history/runs", "restart_ms"): 1.5,
    ("history/runs", "rss_mib"): 2,
    ("history/runs", "list_runs_ms"): 2,
    ("history/runs", "hello_ms"): 10,
    ("history/long-run", "get_events_ms"): 4,
    ("history/long-run", "peak_rss_mib"): 4,
    ("fleet", "idle_cpu_percent"): 2,
}
TIMES_BETTER_WITHOUT_BATCHES = {("ingest/0-dashboards", "events_per_s"): 1.5}
# What the peer was not measured on.
LIMITS = {
    ("scale", "api_p99_ms"): 50,
    ("scale", "peak_rss_mib"): 300,
    **{
        ("following", f"{door}_{place}_ratio"): 1.5
        for door in ("management", "dashboard", "v1")
        for place in ("end", "middle")
    },
}


class Verdict(NamedTuple):
    """How one figure stands against its goal."""

    scenario: str
    figure: str
    standing: str
    is_met: bool


def calibrate(rounds: int = 100_000) -> Figures:
    """This machine's speed."""
    event = EVENT % ("20260101-000000-abcd", 0)
    began = time.process_time()
    for _ in range(rounds):
        json.dumps(json.loads(event))
    return {"json_round_trip_us": (time.process_time() - began) / rounds * 1e6, "event_bytes": len(event)}


def judge(results: Results, *, has_batches: bool) -> Iterator[Verdict]:
    """A verdict for each goal of the scenarios that were run, and for each fault that they met."""
    peer = json.loads(Path(__file__).with_name("peer.json").read_text())
    for (scenario, figure), goal in (TIMES_BETTER if has_batches else TIMES_BETTER_WITHOUT_BATCHES).items():
        if scenario in results:
            ratio = _times_better(results, peer["node"], scenario, figure)
            standing = f"{ratio:.2f} times better than the peer, of {goal} wanted"
            if scenario in peer["bun"]:
                standing += f"; {_times_better(results, peer['bun'], scenario, figure):.2f} on Bun"
            yield Verdict(scenario, figure, standing, ratio >= goal)
    for (scenario, figure), limit in LIMITS.items():
        if scenario in results:
            yield Verdict(scenario, figure, f"under {limit} wanted", results[scenario][figure] < limit)
    for scenario, figures in results.items():
        for figure, value in figures.items():
            if figure in FAULTS and value:
                yield Verdict(scenario, figure, "none wanted", is_met=False)


def _times_better(ours: Results, theirs: Results, scenario: str, figure: str) -> float:
    ratio = theirs[scenario][figure] / max(ours[scenario][figure], 1e-9)
    if figure.endswith("_mib"):
        return ratio
    slowness = ours["calibration"]["json_round_trip_us"] / theirs["calibration"]["json_round_trip_us"]
    return slowness / ratio if figure.endswith("_per_s") else slowness * ratio
