"""brevi's own overhead: a real `brevi serve`, an agent that takes no time, and a long history.

    .venv/bin/python -m benchmarks.overhead [--runs N] [--json]

The baseline is what a runner with no mirror does before its agent can start: `git clone --depth 50`, then two
copies of the checkout. It is timed between the runs, so both see the same machine. Exits 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path

from tests.harness import Host, eventually
from tests.isolation import isolate_this_process

COMMITS = 10_000
FILES = 1_000
LINES = 200
MAX_SHARE_TO_AGENT = 0.5
MAX_SHARE_TO_DELIVERY = 4
# Both clocks are this machine's. The agent reads its own, so the time to start includes its sandbox.
AGENT = "date +%s.%N > /out/started.txt; echo hi > hi.txt"
WORDS = "self return value result index count name path error import class def if else for in None True".split()  # noqa: SIM905


def random_line(chance: random.Random) -> str:
    return f"    {' '.join(chance.choices(WORDS, k=5))} = {chance.getrandbits(24)}\n"


def history() -> Iterator[bytes]:
    """A history for `git fast-import`: files of about 8 KB, then a one-line edit in each later commit."""
    chance = random.Random(0)
    line = partial(random_line, chance)
    files = {f"src/package{number % 40}/module{number}.py": [line() for _ in range(LINES)] for number in range(FILES)}
    for number in range(COMMITS):
        changed = [chance.choice(list(files))] if number else list(files)
        yield b"commit refs/heads/main\ncommitter Pat <pat@example.com> %d +0000\n" % (1_600_000_000 + number * 600)
        yield b"data <<END\nChange %d\nEND\n" % number
        for name in changed:
            files[name][chance.randrange(LINES)] = line()
            content = "".join(files[name]).encode()
            yield b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(content), content)


def make_repository(path: Path) -> None:
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=b"".join(history()), check=True)
    subprocess.run(["git", "-C", path, "repack", "-adfq"], check=True)


def time_baseline(remote: Path, folder: Path) -> float:
    """The seconds that a shallow clone and two copies of it take."""
    started = time.perf_counter()
    subprocess.run(["git", "clone", "--quiet", "--depth", "50", remote.as_uri(), folder / "clone"], check=True)
    for copy in ("first", "second"):
        subprocess.run(["cp", "-a", folder / "clone", folder / copy], check=True)
    return time.perf_counter() - started


def time_run(host: Host) -> dict[str, float]:
    """Seconds from asking for the task, to each moment of its run."""
    queued = time.time()
    run_id = host.add_task()
    time.sleep(0.5)  # polling would compete for the processor
    run = host.finished(run_id)
    if run["status"] != "completed" or run["proof"]["status"] != "green":
        sys.exit(f"The run did not succeed: {run.get('error')}\n{host.console(run_id)}")
    moments = {event["phase"]: event["ts"] for event in host.events(run_id) if event.get("phase")}
    moments["delivered"] = run["finishedAt"]
    seconds = {name: datetime.fromisoformat(stamp).timestamp() - queued for name, stamp in moments.items()}
    seconds["agent"] = float(host.http.get(f"/api/runs/{run_id}/artifacts/started.txt").text) - queued
    return seconds


def measure(folder: Path, runs: int) -> dict[str, float]:
    """The median seconds of the baseline, and of the time to each moment of a run."""
    remote = folder / "remote.git"
    make_repository(remote)
    config = {
        "repos": {"large": {"remote": str(remote), "verify": "test -s hi.txt"}},
        "agent": {"command": "exec", "args": [AGENT]},
    }
    samples = []
    with Host(folder, config) as host:
        eventually(host.online_workers)
        time_run(host)  # warms the mirror
        for number in range(runs):
            eventually(lambda: not any(host.state.glob("workspaces/.trash/*")))
            baseline = time_baseline(remote, folder / f"baseline-{number}")
            samples.append(time_run(host) | {"baseline": baseline})
    return {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--json", action="store_true", help="print the medians, in seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        medians = measure(Path(folder), options.runs)
    baseline = medians["baseline"]
    targets = {"agent": MAX_SHARE_TO_AGENT, "delivered": MAX_SHARE_TO_DELIVERY}
    if options.json:
        print(json.dumps(medians))
    else:
        print(f"{COMMITS} commits, {FILES} files; medians of {options.runs} runs")
        print(f"{'baseline':<20}{baseline * 1000:6.0f} ms")
        for name, limit in targets.items():
            share = medians[name] / baseline
            print(
                f"{'queue to ' + name:<20}{medians[name] * 1000:6.0f} ms  {share:.2f} of the baseline, at most {limit}"
            )
        order = sorted((seconds, name) for name, seconds in medians.items() if name != "baseline")
        steps = pairwise([(0.0, "queue"), *order])
        print("of which: " + ", ".join(f"{name} {(end - start) * 1000:.0f}" for (start, name), (end, _) in steps))
    sys.exit(any(medians[name] > baseline * limit for name, limit in targets.items()))


if __name__ == "__main__":
    main()
