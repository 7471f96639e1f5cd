"""The API's callers on a busy host: agents on /api/v1, and people with dashboards and the command line."""

import random
import sys
from collections import defaultdict
from collections.abc import Callable
from statistics import median

import trio

from benchmarks.host.figures import Figures, percentiles
from benchmarks.host.http_client import HttpClient
from benchmarks.host.server import DESCRIPTION, Server
from benchmarks.pages import run_id_of, task_id_of

NEW_TASK = {"title": "Keep the time zone of a recurring date", "description": DESCRIPTION, "repo": "web"}
READS_PER_SECOND = 100
# Each read with its share. {live} is a run that is going, and {old} and {task} are from the history.
READS = {
    "/api/v1/runs/{live}": 15,
    "/api/v1/runs/{live}/events": 10,
    "/api/v1/runs/{old}": 5,
    "/api/v1/runs?status=running": 5,
    "/api/v1/runs": 5,
    "/api/v1/tasks": 5,
    "/api/v1/tasks/{task}": 5,
    "/api/v1/events?run_id={live}": 5,
    "/api/v1/workers": 2,
    "/api/runs/{live}": 10,
    "/api/runs/{live}/events?after=0&limit=1000": 5,
    "/api/runs?limit=20": 3,
    "/api/dashboard/runs": 3,
    "/api/dashboard/runs?filter=active": 2,
    "/api/dashboard/runs?q={task}": 2,
    "/api/dashboard/runs/{live}/activity": 8,
    "/api/dashboard/runs/{live}/outline": 3,
    "/api/dashboard/runs/{live}/spend": 3,
    "/api/health": 2,
    "/api/status": 1,
    "/api/workers": 1,
}


class Callers:
    """Makes requests, and keeps how long each took from the moment at which it was due."""

    def __init__(self, host: Server, agent: HttpClient, finished: int) -> None:
        self._host = host
        self._agent = agent
        self._finished = finished
        self._seconds = defaultdict[str, list[float]](list)  # by route

    async def add_task(self) -> None:
        await self._time("POST /api/v1/tasks", trio.current_time(), "/api/v1/tasks", NEW_TASK)

    async def read_for(self, seconds: float, live_run: Callable[[], str]) -> None:
        """Forget the times so far, and start reads at random moments. None waits for an earlier one's answer."""
        self._seconds.clear()
        chance = random.Random(0)
        due = trio.current_time()
        async with trio.open_nursery() as nursery:
            for route in chance.choices([*READS], [*READS.values()], k=int(seconds * READS_PER_SECOND)):
                due += chance.expovariate(READS_PER_SECOND)
                await trio.sleep_until(due)
                number = chance.randint(1, self._finished)
                path = route.format(live=live_run(), old=run_id_of(number), task=task_id_of(number))
                nursery.start_soon(self._time, route, due, path)

    def figures(self) -> Figures:
        """The percentiles of all requests. Those of each route are printed, to show where the time goes."""
        for route, times in sorted(self._seconds.items()):
            print(f"{route:48}median {median(times) * 1000:6.1f} ms, worst {max(times) * 1000:6.1f}", file=sys.stderr)
        every = [seconds for route in self._seconds.values() for seconds in route]
        return percentiles("api", every) | {"api_max_ms": max(every) * 1000}

    async def _time(self, route: str, due: float, path: str, body: object = None) -> None:
        client = self._agent if path.startswith("/api/v1/") else self._host.http
        await client.request("GET" if body is None else "POST", path, body)
        self._seconds[route].append(trio.current_time() - due)
