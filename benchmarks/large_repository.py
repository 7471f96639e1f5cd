"""brevi's overhead on a repository of 100,000 files: a real `brevi serve`, and an agent and a check that take no time.

    .venv/bin/python -m benchmarks.large_repository [--runs N] [--files N | --repo PATH] [--json]

The baseline is a plain local `git clone`, timed between the runs. Each run finds the worker idle and its caches
warm, and every other one a base that has moved by three commits. Exits 1 unless the agent starts before the clone
would have finished. `--repo` takes a copy of a repository of your own.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.overhead import random_line, time_run
from brevi_worker.workspace.spare_trees import SPARES
from tests.harness import Host, eventually
from tests.isolation import isolate_this_process
from tests.repos import git

FILES = 100_000
FILES_IN_FOLDER = 12
LINES = 50
SUFFIXES = (".py", ".py", ".py", ".ts", ".ts", ".go", ".json", ".md", ".yaml", ".txt")
MOVE_COMMITS = 3
FILES_IN_COMMIT = 10
AGENT = "date +%s.%N > /out/started.txt; cp /out/started.txt $(date +%s%N).txt"
MOMENTS = {"agent": "agent starts", "checkpoint": "snapshot taken", "deliver": "proved", "delivered": "delivered"}

Seconds = dict[str, float]


def commit_of(paths: list[str], chance: random.Random, *, is_first: bool = False) -> Iterator[bytes]:
    """A commit for `git fast-import`, which gives each path new content of about 2 KB."""
    lines = [random_line(chance) for _ in range(1000)]
    yield b"commit refs/heads/main\ncommitter Pat <pat@example.com> %d +0000\n" % time.time()
    yield b"data <<END\nChange some files\nEND\n" + (b"" if is_first else b"from refs/heads/main^0\n")
    for path in paths:
        content = "".join(chance.choices(lines, k=LINES)).encode()
        yield b"M 100644 inline %s\ndata %d\n%s\n" % (os.fsencode(path), len(content), content)


def import_commit(remote: Path, commit: Iterator[bytes]) -> None:
    subprocess.run(["git", "-C", remote, "fast-import", "--quiet"], input=b"".join(commit), check=True)


def make_repository(remote: Path, files: int) -> None:
    paths = []
    for number in range(files):
        folder = number // FILES_IN_FOLDER
        paths.append(f"area{folder % 20}/part{folder % 400}/package{folder}/module{number}{SUFFIXES[number % 10]}")
    git(remote.parent, "init", "--quiet", "--bare", "--initial-branch=main", remote)
    import_commit(remote, commit_of(paths, random.Random(0), is_first=True))


def copy_repository(remote: Path, source: Path) -> None:
    git(remote.parent, "clone", "--quiet", "--bare", "--no-tags", source.absolute(), remote)
    git(remote, "update-ref", "refs/heads/main", "HEAD")
    git(remote, "symbolic-ref", "HEAD", "refs/heads/main")


def time_clone(remote: Path) -> float:
    clone = remote.with_name("clone")
    started = time.perf_counter()
    git(remote.parent, "clone", "--quiet", remote, clone)
    seconds = time.perf_counter() - started
    shutil.rmtree(clone)
    return seconds


def time_upkeep(host: Host) -> float:
    """The seconds until the worker has deleted the used trees and made new spares. No run waits for that."""

    def is_idle() -> bool:
        has_spares = len([*host.state.glob("caches/*/trees/ready/*")]) == SPARES
        return has_spares and not any(host.state.glob("workspaces/[!.]*")) and not any(trash.glob("*"))

    trash = host.state / "workspaces/.trash"
    started = time.perf_counter()
    eventually(is_idle, 600, lambda: host.log)
    return time.perf_counter() - started


def time_train(host: Host) -> float:
    """The seconds that it takes to merge and prove all the runs' branches."""
    host.call("PUT", "/api/settings", {"patch": {"train": {"enabled": True}}})
    started = time.perf_counter()
    train = eventually(lambda: (train := host.get("/api/v1/repos/large/train?wait=50"))["is_current"] and train, 600)
    if train["held"] or not train["ready"]:
        sys.exit(f"The train does not have every run: {train}")
    return time.perf_counter() - started


def measure(folder: Path, remote: Path, paths: list[str], runs: int) -> dict[str, Seconds]:
    """For an unmoved base and a moved one, the median seconds of the clone and of the time to each moment of a run."""
    config = {
        "repos": {"large": {"remote": str(remote), "setup": [], "verify": "true"}},
        "agent": {"command": "exec", "args": [AGENT]},
        "sandbox": {"retentionHours": 0},
        "train": {"enabled": False},
    }
    chance = random.Random(1)
    samples: dict[str, list[Seconds]] = {"same base": [], "moved base": []}
    with Host(folder, config) as host:
        eventually(host.online_workers)
        time_run(host)  # warms the mirror
        time_upkeep(host)
        for _ in range(runs):
            for case, taken in samples.items():
                for _ in range(MOVE_COMMITS if case == "moved base" else 0):
                    import_commit(remote, commit_of(chance.sample(paths, FILES_IN_COMMIT), chance))
                taken.append({"git clone": time_clone(remote)} | time_run(host) | {"upkeep": time_upkeep(host)})
        medians = {
            case: {name: statistics.median(sample[name] for sample in taken) for name in taken[0]}
            for case, taken in samples.items()
        }
        medians["same base"]["train"] = time_train(host)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="of each case")
    parser.add_argument("--files", type=int, default=FILES)
    parser.add_argument("--repo", type=Path)
    parser.add_argument("--json", action="store_true", help="print the medians, in seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        remote = Path(folder, "remote.git")
        if options.repo:
            copy_repository(remote, options.repo)
        else:
            make_repository(remote, options.files)
        paths = git(remote, "ls-tree", "-r", "--name-only", "main").splitlines()
        medians = measure(Path(folder), remote, paths, options.runs)
    if options.json:
        print(json.dumps(medians))
    else:
        print(f"{f'{len(paths):,} files; medians of {options.runs}':<32}" + "".join(f"{case:>12}" for case in medians))
        rows = {"git clone": "git clone"} | {name: f"queue to {words}" for name, words in MOMENTS.items()}
        for name, words in (rows | {"upkeep": "clean-up and new spares, after"}).items():
            print(f"{words:<32}" + "".join(f"{seconds[name]:10.2f} s" for seconds in medians.values()))
        print(f"{f'the train of all {2 * options.runs + 1}':<32}{medians['same base']['train']:10.2f} s")
    sys.exit(any(seconds["agent"] >= seconds["git clone"] for seconds in medians.values()))


if __name__ == "__main__":
    main()
