"""Real sandboxed runs on three workers, while the host and the workers are killed and connections are cut.

    .venv/bin/python -m benchmarks.soak [--runs 500] [--seed N]

Then three calm rounds show whether memory and open files grow. Exits 1 if anything is lost, doubled or left over.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fleet_audit import machine_faults, run_faults
from tests.harness import FINISHED, Host, free_port, paired_worker
from tests.isolation import isolate_this_process
from tests.network import Cable, git_daemon
from tests.repos import make_remote

LINES = 40
AGENT = (
    f'turn=$(cat /proc/sys/kernel/random/uuid); for n in $(seq {LINES}); do echo "$turn $n"; '
    "[ $n = 20 ] && sleep 0.2; done; echo done > work.txt"
)
CALM_ROUND = 100
MAX_GROWTH_MIB = 8
MAX_SECONDS_PER_RUN = 3


class Soak:
    """A host and three workers, each worker behind a connection that can be cut."""

    def __init__(self, stack, folder, seed):
        self.chance = random.Random(seed)
        self.folder = folder
        self.mishaps = Counter()
        self.origin, _ = make_remote(folder / "served" / "web.git")
        git_port = free_port()
        fleet_port = free_port()
        config = {
            "repos": {"web": {"remote": f"git://127.0.0.1:{git_port}/web.git", "verify": "test -s work.txt"}},
            "agent": {"command": "exec", "args": [AGENT]},
            "fleet": {"host": "127.0.0.1", "port": fleet_port},
        }
        stack.enter_context(git_daemon(self.origin.parent, git_port))
        self.host = stack.enter_context(Host(folder / "host", config, local_worker=False))
        self.cables = [Cable(fleet_port) for _ in range(3)]
        self.workers = [stack.enter_context(self._worker(f"w{n}", cable)) for n, cable in enumerate(self.cables)]
        self.run_ids = []

    def _worker(self, name, cable):
        state = self.folder / name / ".brevi"
        state.mkdir(parents=True)
        (state / "config.json").write_text(json.dumps({"sandbox": {"concurrency": 2, "retentionHours": 0}}))
        return paired_worker(self.host, state.parent, name, url=cable.url)

    def play(self, runs, *, roughly):
        """Queue that many runs and wait for them all. With `roughly`, a mishap comes every few seconds."""
        self.run_ids += [self.host.add_task() for _ in range(runs)]
        deadline = time.monotonic() + 120 + runs * MAX_SECONDS_PER_RUN
        while any(run["status"] not in FINISHED for run in self.host.get("/api/runs")):
            if time.monotonic() > deadline:
                sys.exit(f"Runs are stuck.\n{self.host.log[-3000:]}")
            time.sleep(self.chance.uniform(1, 4))
            if roughly:
                self._mishap()

    def _mishap(self):
        kind = self.chance.choice(["host killed", "worker killed", "connection cut"])
        self.mishaps[kind] += 1
        if kind == "connection cut":
            self.chance.choice(self.cables).drop()
            return
        victim = self.host if kind == "host killed" else self.chance.choice(self.workers)
        victim.kill()
        time.sleep(self.chance.uniform(0, 1))
        victim.start()

    def faults(self):
        """A sentence for each thing that was lost, doubled or left over."""
        runs = self.host.get("/api/runs")
        if sorted(run["id"] for run in runs) != sorted(self.run_ids):
            yield "The runs are not the ones that were asked for."
        yield from run_faults(self.host, self.origin)
        for run in runs:
            yield from (f"{run['id']}: {fault}" for fault in log_faults(self.host.events(run["id"])))
        yield from machine_faults([self.host, *self.workers])

    def footprint(self):
        """Resident MiB and open files, of each daemon."""
        time.sleep(2)
        processes = {daemon.home.name: Path(f"/proc/{daemon.process.pid}") for daemon in (self.host, *self.workers)}
        return {
            name: (int((path / "statm").read_text().split()[1]) // 256, len([*(path / "fd").iterdir()]))
            for name, path in processes.items()
        }


def log_faults(events):
    """What is wrong in a run's log. Each turn's lines come once and in order; only an interruption cuts one short."""
    turns = defaultdict(list)
    cut_short = set()
    last = None
    for event in events:
        if event.get("stream") == "stdout":
            for line in event["text"].splitlines():
                last, number = line.split()
                turns[last].append(int(number))
        elif event.get("text", "").startswith("Interrupted"):
            cut_short.add(last)
    for turn, numbers in turns.items():
        if numbers != [*range(1, (len(numbers) if turn in cut_short else LINES) + 1)]:
            yield f"the lines of a turn are {numbers}"
    if not turns and not cut_short:
        yield "it has no output"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="brevi-soak-") as folder, ExitStack() as stack:
        isolate_this_process(folder)
        soak = Soak(stack, Path(folder), arguments.seed)
        soak.play(arguments.runs, roughly=True)
        print(f"{arguments.runs} runs in {time.monotonic() - began:.0f} s, through {dict(soak.mishaps)}")
        footprints = []
        for _ in range(3):
            soak.play(CALM_ROUND, roughly=False)
            footprints.append(soak.footprint())
            print(f"After {CALM_ROUND} calm runs (MiB, files): {footprints[-1]}")
        faults = [*soak.faults()]
    for name, (memory, files) in footprints[-1].items():
        if memory > footprints[0][name][0] + MAX_GROWTH_MIB or files > footprints[0][name][1] + 2:
            faults.append(f"{name} grew from {footprints[0][name]} to {(memory, files)}.")
    print(*faults[:50] or ["Nothing was lost, doubled or left over."], sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
