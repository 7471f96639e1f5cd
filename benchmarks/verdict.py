"""The wait for a verdict: from the agent's end to the delivered branch, counted in runs of the suite.

    .venv/bin/python -m benchmarks.verdict [--runs N] [--seconds S]

The suite keeps one core busy. Each run has a new base, and an agent that works for longer than the suite takes, fixes
the code and adds a test to an old file. The suite is timed by itself between the runs. Exits 1 past the target.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.harness import Host, eventually
from tests.isolation import isolate_this_process
from tests.repos import make_remote, push_commit

TARGET = 1.3
FILES = 20
TESTS_PER_FILE = 10
CHECK = "python -m pytest -q"
AGENT = """\
sleep {seconds}
echo 'def sign(n): return -1 if n < 0 else 1' >> calc.py
printf 'def test_negative():\\n    assert calc.sign(-2) == -1\\n' >> tests/test_0.py
date +%s.%N > /out/ended.txt
"""


def project(seconds: float) -> dict[str, str]:
    """The files of a project whose suite keeps this machine busy for about that many seconds."""
    started = time.process_time()
    sum(range(10_000_000))
    steps = round(10_000_000 * seconds / (time.process_time() - started) / (FILES * TESTS_PER_FILE))
    tests = "".join(f"def test_{number}():\n    assert calc.work({steps})\n" for number in range(TESTS_PER_FILE))
    return {
        "brevi.toml": f'verify = "{CHECK}"\n',
        "calc.py": "def work(steps): return sum(range(steps))\ndef sign(n): return 1\n",
        **{f"tests/test_{number}.py": f"import calc\n{tests}" for number in range(FILES)},
    }


def time_suite(clone: Path) -> float:
    started = time.perf_counter()
    subprocess.run([*CHECK.split(), "-p", "no:cacheprovider"], cwd=clone, check=True, capture_output=True)
    return time.perf_counter() - started


def time_verdict(host: Host, agent_seconds: float) -> float:
    """Do one run, and return the seconds from its agent's end to its own."""
    run_id = host.add_task()
    time.sleep(1.5 * agent_seconds)  # polling would compete for the processor
    run = host.finished(run_id)
    if run["status"] != "completed" or run["proof"]["withoutChange"]["outcome"] != "fails":
        sys.exit(f"The run did not prove its fix: {run.get('error')}\n{host.console(run_id)}")
    ended = float(host.http.get(f"/api/runs/{run_id}/artifacts/ended.txt").text)
    return datetime.fromisoformat(run["finishedAt"]).timestamp() - ended


def measure(folder: Path, runs: int, seconds: float) -> list[tuple[float, float]]:
    """The suite's seconds and the verdict's, for each run."""
    remote, clone = make_remote(folder / "remote.git", project(seconds) | {".gitignore": "__pycache__/\n"})
    agent_seconds = 1.5 * time_suite(clone)
    config = {
        "repos": {"calc": {"remote": str(remote)}},
        "agent": {"command": "exec", "args": [AGENT.format(seconds=agent_seconds)]},
    }
    samples = []
    with Host(folder, config) as host:
        eventually(host.online_workers)
        for number in range(runs):
            push_commit(clone, "main", {"version.txt": str(number)})
            samples.append((time_suite(clone), time_verdict(host, agent_seconds)))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10, help="about how long the suite takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate_this_process(folder)
        samples = measure(Path(folder), options.runs, options.seconds)
    for suite, verdict in samples:
        print(f"suite {suite:5.1f} s, verdict {verdict:5.1f} s")
    ratio = statistics.median(verdict / suite for suite, verdict in samples)
    print(f"The verdict takes {ratio:.2f} runs of the suite; the target is {TARGET}.")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
