"""What lies between an agent and the operator, through a real `brevi serve` and its local worker.

    .venv/bin/python -m benchmarks.worker

Each figure stands beside the same work done without brevi, timed in the same run, where there is such a thing.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.doubles.model_server import ModelServer, Say
from tests.harness import FINISHED, Host, eventually
from tests.isolation import PYTHON_BIN, isolate_this_process
from tests.repos import make_remote
from tests.sockets import dashboard, printed

CALLS = 300
SANDBOXES = 32
STREAMED_LINES = 150_000
CALLER = f"""
import http.client, json, os, statistics, time, urllib.parse
url = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"])
link = http.client.HTTPConnection(url.netloc)
body, times = json.dumps({{"model": "claude-sonnet-5", "stream": True, "messages": [], "system": "x" * 50_000}}), []
for _ in range({CALLS}):
    began = time.perf_counter()
    link.request("POST", url.path + "/v1/messages", body.encode(), {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}})
    answer = link.getresponse()
    assert (text := answer.read()) and answer.status == 200, text
    times.append(time.perf_counter() - began)
print(statistics.median(times))
"""
TICKER = "import time\nfor _ in range(200):\n    print(time.time(), flush=True)\n    time.sleep(0.02)"
SCRIPTS = {
    "calls": f"python3 -c {shlex.quote(CALLER)}",
    "ticks": f"python3 -c {shlex.quote(TICKER)}",
    "stream": f"seq -f '%0100.0f' {STREAMED_LINES}",
    "artifact": "mkdir -p /out/demo; head -c 25M /dev/urandom > /out/demo/large.bin",
    "sleep": "sleep 2",
    "nothing": "true",
}
# One agent for every case: the task's title, in its prompt, chooses.
AGENT = (
    "echo hi > hi.txt; case $(cat) in " + " ".join(f"*case-{name}*) {run};;" for name, run in SCRIPTS.items()) + " esac"
)


def timed_run(host, case):
    """The run's id, and the seconds from queue to end."""
    run_id = host.add_task(f"case-{case}")
    return run_id, seconds_taken(host, run_id)


def seconds_taken(host, run_id):
    while (run := host.run(run_id))["status"] not in FINISHED:
        time.sleep(0.5)  # polling faster would compete for the processor
    if run["status"] != "completed":
        sys.exit(f"A run did not succeed: {run.get('error')}\n{host.console(run_id)[-2000:]}")
    return (datetime.fromisoformat(run["finishedAt"]) - datetime.fromisoformat(run["createdAt"])).total_seconds()


def output_delay(host):
    """How long a line takes from the agent to a dashboard's socket."""
    board = dashboard(host)
    run_id = host.add_task("case-ticks")
    delays = []
    while len(delays) < 200:
        event = board.until("run-event", lambda message: message["event"].get("stream") == "stdout")["event"]
        delays += [time.time() - float(line) for line in event["text"].splitlines()]
    board.close()
    seconds_taken(host, run_id)
    return f"{statistics.median(delays) * 1000:.1f} ms median, {sorted(delays)[197] * 1000:.1f} ms p99"


def output_rate(host, empty):
    """How fast bulk output is stored. `empty` is the seconds of a run that prints nothing."""
    run_id, seconds = timed_run(host, "stream")
    stored = sum(text.count("\n") + 1 for text in printed(host, run_id))
    return f"{stored / (seconds - empty):,.0f} lines of 100 bytes a second ({stored:,} stored)"


def proxy_delay(host, model):
    """What the worker's proxy adds to a model call."""
    environment = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "key"}
    direct = float(subprocess.check_output([sys.executable, "-c", CALLER], env=environment))
    proxied = float(printed(host, timed_run(host, "calls")[0])[0])
    return f"{(proxied - direct) * 1000:.1f} ms added to a 50 KB call of {direct * 1000:.1f} ms"


def many_at_once(host):
    alone = timed_run(host, "sleep")[1]
    run_ids = [host.add_task("case-sleep") for _ in range(SANDBOXES)]
    return f"{max(seconds_taken(host, run_id) for run_id in run_ids):.1f} s for all; one alone takes {alone:.1f} s"


def start_ups():
    """How long the quick commands take, beside a bare import of httpx."""
    commands = {'python -c "import httpx"': [sys.executable, "-c", "import httpx"]}
    for words in ("--help", "runs", "task list", "worker list", "token list", "usage", "config show", "status"):
        commands[f"brevi {words}"] = [PYTHON_BIN / "brevi", *words.split()]
    times = {name: [] for name in commands}
    for _ in range(11):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times[name].append(time.perf_counter() - began)
    return {name: f"{statistics.median(samples) * 1000:.0f} ms" for name, samples in times.items()}


def measure(home, model):
    remote, _ = make_remote(home / "web.git")
    config = {
        "repos": {"web": {"remote": str(remote)}},
        "agent": {"command": "exec", "args": [AGENT], "anthropicApiKey": "sk-ant-key", "anthropicBaseUrl": model.url},
        "sandbox": {"concurrency": SANDBOXES},
    }
    with Host(home, config) as host:
        eventually(host.online_workers)
        empty = min(timed_run(host, "nothing")[1] for _ in range(3))
        return {
            "A line, from agent to dashboard": output_delay(host),
            "Bulk output, from agent to disk": output_rate(host, empty),
            "The model proxy": proxy_delay(host, model),
            "A 25 MiB artifact": f"{timed_run(host, 'artifact')[1] - empty:.2f} s added to the run",
            f"{SANDBOXES} two-second runs at once": many_at_once(host),
        } | start_ups()


def main():
    with tempfile.TemporaryDirectory() as folder, ModelServer([Say("Hello")] * 2 * CALLS) as model:
        isolate_this_process(folder)
        print(json.dumps(measure(Path(folder), model), indent=2))


if __name__ == "__main__":
    main()
