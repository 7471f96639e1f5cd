"""What it costs to follow a run, through each door, when its log is short and when it is long."""

import json
from collections.abc import Awaitable, Callable
from statistics import median

from benchmarks.host.figures import Figures, timed
from benchmarks.host.http_client import HttpClient
from benchmarks.host.reports import frames_of
from benchmarks.host.server import running_host
from benchmarks.host.sizes import Sizes
from benchmarks.host.worker import busy_workers, leases_of
from brevi.api.v1.paging import cursor_for

SHORT_EVENTS = 2000
POLLS = 100

# Asks one door for the lines of a run that follow a line's number.
Door = Callable[[str, int], Awaitable[bytes]]


def _doors(operator: HttpClient, agent: HttpClient) -> dict[str, Door]:
    """The requests of `brevi logs`, of the dashboard's page of a run, and of /api/v1's clients such as `brevi mcp`."""
    return {
        "management": lambda run_id, after: operator.request(
            "GET", f"/api/runs/{run_id}/events?after={after}&limit=1000&wait=1"
        ),
        "dashboard": lambda run_id, after: operator.request(
            "GET", f"/api/dashboard/runs/{run_id}/activity?after={after}"
        ),
        "v1": lambda run_id, after: agent.request(
            "GET", f"/api/v1/runs/{run_id}/events?since={cursor_for('lines', after)}"
        ),
    }


async def following(sizes: Sizes) -> Figures:
    """For each door: the time of a poll on the long run over that on the short one, at its end and in its middle."""
    async with running_host(2) as host:
        [worker] = await busy_workers(host, 1, slots=2)
        short, long = leases_of([worker])
        doors = _doors(host.http, await host.agent_client())
        lines = {}
        for lease, events in ((short, SHORT_EVENTS), (long, sizes.events)):
            await worker.pour(frames_of([[lease.event() for _ in range(events)]], sizes.batch))
            lines[lease] = events
            while not json.loads(await doors["management"](lease.run_id, events - 1)):
                pass
        figures = {}
        for name, door in doors.items():
            at_the_end: dict[object, list[float]] = {short: [], long: []}
            in_the_middle: dict[object, list[float]] = {short: [], long: []}
            for poll in range(POLLS):
                for lease in (short, long):
                    await worker.pour(frames_of([[lease.event()]], batch=1))
                    lines[lease] += 1
                    milliseconds, _ = await timed(door(lease.run_id, lines[lease] - 1))
                    at_the_end[lease].append(milliseconds)
                    milliseconds, _ = await timed(door(lease.run_id, lines[lease] // 3 + poll))
                    in_the_middle[lease].append(milliseconds)
            for place, times in (("end", at_the_end), ("middle", in_the_middle)):
                figures[f"{name}_{place}_ms"] = median(times[long])
                figures[f"{name}_{place}_ratio"] = median(times[long]) / median(times[short])
        return figures
