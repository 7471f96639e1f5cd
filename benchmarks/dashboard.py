"""The dashboard with a long history: real Chromium, against an all but empty host and a full one.

    .venv/bin/python -m benchmarks.dashboard [--loads N] [--json]

A page is usable once its content has been painted, counted from the start of a load with nothing cached. Loads of the
two hosts alternate, so both see the same machine. Exits 1 if a target is missed.
"""

import argparse
import gzip
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import trio
from playwright.sync_api import Browser, Page

from brevi.protocol.work.events import AgentEvent, Event, LogEvent
from brevi.protocol.work.runs import CostTotals, Diffstat, Run, RunAttempt, RunResult, Ticket
from brevi.rules.lifecycle.needs import with_needs
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.store.event_log import LogExtent
from brevi.store.store import Store
from brevi.store.tables.runs import LOGS, RUNS
from brevi.system.clock import timestamp
from tests.browser import chromium, new_page, printed_link
from tests.harness import Host
from tests.isolation import isolate_this_process

RUN_COUNT = 10_000
EVENT_COUNT = 100_000
LONG_RUN = "long-run"
MAX_SLOWDOWN = 2
MAX_FIRST_LOAD_BYTES = 200_000
MAX_FRAME_MS = 34  # one frame dropped, at 60 a second
ON_DEMAND = ("terminal-", "usage-", "colours-", "workers-", "checklist-", "page-", "markdown-")  # names of chunks
# Each page's address, and what shows that it is there.
PAGES = {"home": ("/", "main a.row"), "runs": ("/runs", "main a.row"), "run": (f"/runs/{LONG_RUN}", ".activity .step")}
SCROLL_FRAMES = 600
SCROLL_PX = 100

NOTE_PAINT = """window.painted = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.querySelector(%s)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { childList: true, subtree: true }))"""
SCROLL = """async (box, [frames, step]) => {
    const times = [await new Promise(requestAnimationFrame)];
    let stalls = 0;
    while (times.length <= frames) {
        const before = box.scrollTop;
        box.scrollTop += step;
        stalls += box.scrollTop === before;
        times.push(await new Promise(requestAnimationFrame));
    }
    return [times, stalls];
}"""


def events(count: int) -> Iterator[Event]:
    """Claude at work: it says something, runs a command, and edits a file, over and over."""
    head = {"run_id": LONG_RUN, "ts": timestamp()}
    yield LogEvent(**head, stream="system", text="Implementing with claude", phase="implement")
    for number in range(count - 1):
        turn = number // 5
        edit = {"file_path": f"src/part{turn}.py", "old_string": "limit = 1\n", "new_string": f"limit = {turn}\n"}
        block = [
            {"type": "text", "text": f"Step **{turn}**: the limit in `part{turn}.py` is too low."},
            {"type": "tool_use", "id": f"run{turn}", "name": "Bash", "input": {"command": f"pytest -k part{turn}"}},
            {"type": "tool_result", "tool_use_id": f"run{turn}", "content": "test_limits.py ....F\n" * 20},
            {"type": "tool_use", "id": f"edit{turn}", "name": "Edit", "input": edit},
            {"type": "tool_result", "tool_use_id": f"edit{turn}", "content": "The file has been updated."},
        ][number % 5]
        speaker = "user" if block["type"] == "tool_result" else "assistant"
        yield AgentEvent(**head, event={"type": speaker, "message": {"content": [block]}})


def finished_run(run_id: str, number: int) -> RunState:
    now = timestamp()
    title = f"Raise the limit of part {number}"
    ticket = Ticket(
        id=run_id, identifier=f"T-{number}", title=title, description="Why. " * 200, repo="web", updated_at=now
    )
    run = Run(
        id=run_id,
        ticket=ticket,
        status="completed",
        created_at=now,
        finished_at=now,
        attempts=(RunAttempt(number=1, started_at=now, finished_at=now, outcome="completed"),),
        result=RunResult(summary="How. " * 200, diffstat=Diffstat(files=1, additions=9, deletions=2)),
        cost_totals=CostTotals(cost_usd=1.25),
    )
    if number % 10 == 9:
        run = run.replace(status="failed", error="The agent made no changes.")
    return with_needs(RunState(run, RunNotes()))


async def fill(home: Path, runs: int, event_count: int) -> None:
    """Write a history into a home: that many finished runs, of which the first has `event_count` events."""
    with Store(home) as store:
        block = b"".join(event.to_json() + b"\n" for event in events(event_count))
        store.append(LONG_RUN, 0, block)
        store.put(LOGS, LONG_RUN, (LONG_RUN, LogExtent(len(block), event_count)))
        store.put(RUNS, LONG_RUN, finished_run(LONG_RUN, 0))
        for number in range(1, runs):
            store.put(RUNS, f"run-{number}", finished_run(f"run-{number}", number))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            await store.committed()
            nursery.cancel_scope.cancel()


def host_with(home: Path, runs: int, event_count: int) -> Host:
    host = Host(home, {"repos": {"web": {"remote": "acme/web"}}}, local_worker=False)
    trio.run(fill, host.state, runs, event_count)
    return host


def load(page: Page, host: Host, name: str) -> float:
    """Open a page, and return the milliseconds until it is usable."""
    address, content = PAGES[name]
    page.add_init_script(NOTE_PAINT % json.dumps(content))
    page.goto(printed_link(host).replace("/#", f"{address}#"))
    return page.evaluate("window.painted")


def time_loads(browser: Browser, hosts: dict[str, Host], name: str, loads: int) -> dict[str, float]:
    """The median milliseconds that a page takes on each host."""
    samples: dict[str, list[float]] = {size: [] for size in hosts}
    for _ in range(loads):
        for size, host in hosts.items():
            with new_page(browser) as page:
                samples[size].append(load(page, host, name))
    return {size: statistics.median(times) for size, times in samples.items()}


def time_scrolling(browser: Browser, host: Host, name: str, step: int) -> dict[str, float]:
    """Scroll a page, and return its frame times and its stalls: frames in which the next rows had not arrived."""
    with new_page(browser) as page:
        load(page, host, name)
        times, stalls = page.locator("main .scroller").first.evaluate(SCROLL, [SCROLL_FRAMES, step])
    frames = sorted(end - start for start, end in pairwise(times))
    return {"median": statistics.median(frames), "p95": frames[len(frames) * 95 // 100], "stalls": stalls}


def weigh_first_load(browser: Browser, host: Host) -> dict[str, int]:
    """The gzipped size of each file that the home page loads."""
    with new_page(browser) as page:
        responses = []
        page.on("response", lambda response: responses.append(response))
        load(page, host, "home")
        page.wait_for_load_state("networkidle")
        return {each.url.removeprefix(host.url): len(gzip.compress(each.body())) for each in responses}


def measure(folder: Path, loads: int) -> dict[str, Any]:
    with (
        host_with(folder / "empty", 1, 1) as empty,
        host_with(folder / "full", RUN_COUNT, EVENT_COUNT) as full,
        chromium(folder) as browser,
    ):
        return {
            "firstLoad": weigh_first_load(browser, full),
            "usable": {name: time_loads(browser, {"empty": empty, "full": full}, name, loads) for name in PAGES},
            "scrolling": {
                "runs": time_scrolling(browser, full, "runs", SCROLL_PX),
                "run": time_scrolling(browser, full, "run", -SCROLL_PX),
            },
        }


def verdicts(figures: dict[str, Any]) -> Iterator[tuple[bool, str]]:
    """For each target, whether it is met, and a line that says so."""
    size = sum(figures["firstLoad"].values())
    yield size < MAX_FIRST_LOAD_BYTES, f"first load: {size / 1000:.0f} KB gzipped, under {MAX_FIRST_LOAD_BYTES // 1000}"
    early = [name for name in figures["firstLoad"] if any(part in name for part in ON_DEMAND)]
    yield not early, f"on-demand code in the first load: {', '.join(early) or 'none'}"
    for name, times in figures["usable"].items():
        ratio = times["full"] / times["empty"]
        both = f"{times['full']:.0f} ms full, {times['empty']:.0f} ms empty"
        yield ratio <= MAX_SLOWDOWN, f"{name} usable: {both}; {ratio:.2f} times, at most {MAX_SLOWDOWN}"
    for name, frames in figures["scrolling"].items():
        pace = f"median frame {frames['median']:.0f} ms, 95th percentile {frames['p95']:.0f} ms, at most {MAX_FRAME_MS}"
        is_smooth = frames["p95"] <= MAX_FRAME_MS and frames["stalls"] <= SCROLL_FRAMES // 20
        yield is_smooth, f"{name} scrolling: {pace}; {frames['stalls']} of {SCROLL_FRAMES} frames waited for rows"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--loads", type=int, default=9, help="of each page on each host")
    parser.add_argument("--json", action="store_true", help="print the figures, in milliseconds and bytes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        figures = measure(Path(folder), options.loads)
    results = list(verdicts(figures))
    if options.json:
        print(json.dumps(figures))
    else:
        print(f"{RUN_COUNT:,} runs, one with {EVENT_COUNT:,} events; medians of {options.loads} loads")
        print("\n".join(f"{'ok' if is_met else 'MISSED':<8}{line}" for is_met, line in results))
    sys.exit(not all(is_met for is_met, _ in results))


if __name__ == "__main__":
    main()
