"""Pages of /api/v1 from a real `brevi serve` with 1,000 tasks and runs, and from one with 100,000.

    .venv/bin/python -m benchmarks.pages [--rows N] [--requests N] [--json]

The two hosts are asked in turn, with an agent token, so both see the same machine. Exits 1 if a target is missed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import trio

from brevi.api.v1.paging import DEFAULT_LIMIT, cursor_for
from brevi.protocol.v1.tasks import Task
from brevi.protocol.work.runs import Check, Proof, Run, RunAttempt, RunResult, Ticket
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.services.feeds.timeline import event_id
from brevi.store.store import Store
from brevi.store.tables.runs import RUNS
from brevi.store.tables.tasks import TASKS
from brevi.store.tables.timeline import TIMELINE, TimelineRow
from brevi.system.clock import timestamp
from tests.api.agents import CONFIG, Agents
from tests.harness import Host
from tests.isolation import isolate_this_process

FEW_ROWS = 1000
MAX_RATIO = 2
MAX_COMPACT_BYTES = 6000
RARE_ROWS = 30  # of a rare status, and of a rare repository. They are the oldest, so a scan would find them last
TITLE = "Stop the date parser from dropping the time zone of a recurring event"
DESCRIPTION = "Steps, expected result and actual result, as a ticket has them. " * 12
COMMIT = "a" * 40


def task_id_of(number: int) -> str:
    return f"T-{number:06}"


def run_id_of(number: int) -> str:
    return f"20270101-000000-{number:08}"


def finished_task(number: int) -> tuple[Task, Run]:
    has_failed = number <= RARE_ROWS
    repo = "docs" if RARE_ROWS < number <= 2 * RARE_ROWS else "web"
    now = timestamp()
    task_id = task_id_of(number)
    run_id = run_id_of(number)
    shared = {"id": task_id, "title": TITLE, "description": DESCRIPTION, "repo": repo, "updated_at": now}
    task = Task(**shared, status="blocked" if has_failed else "done", run_id=run_id, version=5, created_at=now)
    check = Check(command="make test", exit_code=int(has_failed), duration_ms=9000, log="verify-1.log")
    run = Run(
        id=run_id,
        ticket=Ticket(**shared, identifier=task_id),
        status="failed" if has_failed else "completed",
        created_at=now,
        finished_at=now,
        attempts=[RunAttempt(number=1, started_at=now, finished_at=now)],
        result=RunResult(summary=DESCRIPTION, branch=f"brevi/{task_id.lower()}", commit=COMMIT),
        proof=Proof(commit=COMMIT, status="red" if has_failed else "green", checks=[check]),
    )
    return task, run


async def fill(state: Path, rows: int) -> None:
    """Write that many finished tasks into a home, each with its run and a timeline event."""
    with Store(state) as store:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            for number in range(1, rows + 1):
                task, run = finished_task(number)
                store.put(TASKS, task.id, task)
                store.put(RUNS, run.id, RunState(run, RunNotes()))
                entry = TimelineRow(number, run.created_at, f"run.{run.status}", task.repo, task.id, run.id, None)
                store.put(TIMELINE, str(number), entry)
                if number % 1000 == 0 or number == rows:
                    await store.committed()
            nursery.cancel_scope.cancel()


def queries(rows: int) -> dict[str, str]:
    """The requests to time, by name. Each is answered with a whole page, whatever `rows` is."""
    paths = {}
    for entity, common, rare in (("tasks", "done", "blocked"), ("runs", "completed", "failed")):
        filters = {
            "first page": "",
            "full view": "view=full",
            "from the middle": f"cursor={cursor_for(entity, rows // 2)}",
            "rare status": f"status={rare}",
            "rare repo": "repo=docs",
            "rare status, common repo": f"status={rare}&repo=web",
            "common status, rare repo": f"status={common}&repo=docs",
            "since 100 changes ago": f"since={event_id(rows - 100)}",
            "since the beginning": "since=2000-01-01T00:00:00Z",
        }
        paths |= {f"{entity}, {name}": f"{entity}?{query}" for name, query in filters.items()}
    return paths


def time_page(http: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    response = http.get(path)
    seconds = time.perf_counter() - started
    if len(response.json().get("items", ())) != DEFAULT_LIMIT:
        sys.exit(f"{path} did not give a whole page: {response.text[:500]}")
    return seconds


def measure(folder: Path, many_rows: int, requests: int) -> tuple[dict[str, list[float]], int]:
    """Each query's median seconds from the two hosts, and the bytes of a compact page of tasks."""
    sizes = (FEW_ROWS, many_rows)
    clients = []
    medians = {}
    with ExitStack() as hosts, Agents() as agents:
        for number, rows in enumerate(sizes):
            host = Host(folder / str(number), CONFIG | {"api": {"requestsPerMinute": 10**6}}, local_worker=False)
            trio.run(fill, host.state, rows)
            clients.append(agents.new(hosts.enter_context(host)))
        for name in queries(FEW_ROWS):
            turns = [(http, queries(rows)[name]) for http, rows in zip(clients, sizes, strict=True)]
            samples = [[time_page(*turn) for turn in turns] for _ in range(requests)]
            medians[name] = [statistics.median(column) for column in zip(*samples, strict=True)]
        return medians, len(clients[-1].get("tasks").content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=51)
    parser.add_argument("--json", action="store_true", help="print the medians, in seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        medians, compact_bytes = measure(Path(folder), options.rows, options.requests)
    if options.json:
        print(json.dumps({"medians": medians, "compact_bytes": compact_bytes}))
    else:
        print(f"{f'medians of {options.requests}':<34}{FEW_ROWS:>10,}{options.rows:>10,}  ratio, at most {MAX_RATIO}")
        for name, (few, many) in medians.items():
            print(f"{name:<34}{few * 1000:7.2f} ms{many * 1000:7.2f} ms  {many / few:.2f}")
        print(
            f"A compact page of {DEFAULT_LIMIT} tasks has {compact_bytes:,} bytes, under {MAX_COMPACT_BYTES:,} wanted"
        )
    sys.exit(compact_bytes >= MAX_COMPACT_BYTES or any(many > few * MAX_RATIO for few, many in medians.values()))


if __name__ == "__main__":
    main()
