"""The host's load driver still speaks to the host. Its loads are tiny here, and no time is judged."""

from benchmarks.host.goals import calibrate, judge
from benchmarks.host.scenarios.events import ingest
from benchmarks.host.scenarios.scale import scale
from benchmarks.host.sizes import Sizes


async def test_a_flood_and_a_steady_load_are_measured_and_judged():
    sizes = Sizes(events=640, workers=2, dashboards=2, finished=5, seconds=0.5)
    results = {
        "calibration": calibrate(rounds=1000),
        "ingest/4-dashboards": await ingest(sizes, dashboards=4),
        "scale": await scale(sizes, has_queue=False),
    }
    assert results["calibration"]["event_bytes"] == 608, "as the peer's were"
    judged = {verdict.figure for verdict in judge(results, has_batches=True)}
    assert judged == {"delivered_per_s", "peak_rss_mib", "api_p99_ms"}, "a fault would have a verdict too"

    results["scale"]["dropped"] = 1
    assert not all(verdict.is_met for verdict in judge(results, has_batches=True) if verdict.figure == "dropped")
