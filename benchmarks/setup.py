"""What a warm set-up costs each tree, through the worker's real executor.

    .venv/bin/python -m benchmarks.setup [REPOSITORY ...]

With no argument it makes two projects against a registry on loopback: one whose `npm ci` installs 30,000 files, and
one with a virtual environment of 15,000 files and 600 MB. Each argument is a git repository to measure instead, with
the set-up that brevi detects. A plain copy of the cache's entry is timed beside them. Exits 1 if the target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import trio

from brevi_worker.caches.spares import make_spares
from brevi_worker.workspace.disk import Disk
from tests.isolation import isolate_this_process
from tests.worker.phases.registry import HOST, Registry, path_with_npm
from tests.worker.phases.rig import Rig, recipe

RUNS = 3
MAX_SECONDS = 2
CHECK = "true"
# Like most changes, it edits a source file and no manifest.
AGENT = "echo >> $(git ls-files '*/*.js' '*/*.py' '*/*.go' '*/*.rs' | tail -n 1)"


def node_project(registry):
    modules = {f"lib/module{number}.js": f"exports.value = {number};\n" * 200 for number in range(98)}
    names = [f"package{number}" for number in range(300)]
    manifest = {"dependencies": dict.fromkeys(names, "1.0.0")}
    packages = {f"node_modules/{name}": registry.add_npm_package(name, "", modules) for name in names}
    lock = {"lockfileVersion": 3, "packages": {"": manifest, **packages}}
    files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock), "src/app.js": ""}
    return recipe(setup="npm ci") | files


def python_project(registry):
    names = [f"package{number}" for number in range(30)]
    for name in names:
        modules = {f"{name}_lib/module{number}.py": f"VALUE = {number}\n" * 400 for number in range(500)}
        registry.add_wheel(name, "", modules | {f"{name}_lib/native.so": os.urandom(18 * 2**20)})
    setup = ["uv venv --python python3", f"uv pip install --index-url {registry.url}/simple -r requirements.txt"]
    return recipe(setup=setup) | {"requirements.txt": "\n".join(names), "src/app.py": ""}


def seconds_between(events, is_start, is_end):
    """The time from the first event that `is_start` to the next that `is_end`."""
    start = next(event for event in events if is_start(event))
    end = next(event for event in events[events.index(start) :] if is_end(event))
    return (datetime.fromisoformat(end.ts) - datetime.fromisoformat(start.ts)).total_seconds()


def time_plain_copy(rig):
    """The seconds that `cp -a` takes on the newest entry of the set-up cache."""
    entry = max(rig.home.glob("caches/*/setup/[!.]*"), key=lambda path: path.stat().st_mtime)
    (rig.folder / "copy").mkdir()
    began = time.perf_counter()
    sides = [side for side in (entry / "home", entry / "tree") if side.exists()]
    subprocess.run(["cp", "-a", *sides, rig.folder / "copy"], check=True)
    return time.perf_counter() - began


async def measure(rig, repo):
    """The seconds that each kind of tree takes. A trial's figure includes its checkout, and its sandbox's start."""
    agent_trees = []
    trial_trees = []
    for number in range(-2, RUNS):  # the first fills the cache, and the second asks for spares
        await rig.complete(AGENT, key=f"T-{number + 2}", repo={"verify": CHECK, **repo})
        events = rig.host.of_type("log")
        agent_tree = seconds_between(events, lambda e: e.phase == "setup", lambda e: e.phase == "implement")
        trial_tree = seconds_between(events, lambda e: e.phase == "verify", lambda e: e.text == f"$ {CHECK}")
        if number == -2:
            cold = agent_tree
        elif number == -1:
            without_spare = agent_tree
        else:
            agent_trees.append(agent_tree)
            trial_trees.append(trial_tree)
        await rig.executor.discard(f"run-T-{number + 2}")
        await make_spares(Disk(rig.home), rig.settings.max_disk_gib)  # as a worker does while its agent works
    return {
        "cold": cold,
        "the agent's tree": statistics.median(agent_trees),
        "the agent's tree, with no spare": without_spare,
        "a trial's tree": statistics.median(trial_trees),
        "a plain copy": round(time_plain_copy(rig), 3),
    }


def main():
    parser = argparse.ArgumentParser(description="Time a warm set-up.")
    parser.add_argument("repositories", nargs="*", type=Path, metavar="REPOSITORY")
    repositories = parser.parse_args().repositories
    # A real repository needs the way that this machine reaches its registries.
    network = {name: value for name, value in os.environ.items() if name.upper().endswith(("_PROXY", "SSL_CERT_FILE"))}
    results = {}
    with tempfile.TemporaryDirectory() as name, Registry() as registry:
        folder = Path(name)
        isolate_this_process(folder / "home")
        os.environ["PATH"] = path_with_npm(folder)
        os.environ.update(network if repositories else {})
        for number, path in enumerate(repositories):
            rig = Rig(folder / str(number))
            subprocess.run(
                ["git", "clone", "--quiet", "--bare", "--depth=1", path.absolute().as_uri(), rig.folder / "real.git"],
                check=True,
            )
            results[str(path)] = trio.run(partial(measure, rig, {"remote": str(rig.folder / "real.git")}))
        for make in () if repositories else (node_project, python_project):
            rig = Rig(folder / make.__name__, make(registry), private_hosts=[HOST])
            results[make.__name__] = trio.run(measure, rig, {})
    print(json.dumps(results, indent=2))
    slowest = max(times[tree] for times in results.values() for tree in ("the agent's tree", "a trial's tree"))
    sys.exit(slowest >= MAX_SECONDS)


if __name__ == "__main__":
    main()
