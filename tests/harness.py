"""Real `brevi serve` and `brevi-worker` processes, each with a scratch home and nothing else."""

import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.forking import ENTRY_POINTS, ForkedProgram
from tests.isolation import PYTHON_BIN, scratch_environment

FINISHED = ("completed", "failed", "cancelled")
TOKEN = "test-launch-token"


def eventually(condition, seconds=60, describe=lambda: ""):
    """The first true value of `condition()`. Asking takes cores from what is waited for, so it slows as time passes."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Still waiting after {seconds} s. {describe()}"
        time.sleep(min(0.03 + waited / 10, 0.3))
    return value


def files_holding(folder, text):
    """With grep, which carries on when a workspace is deleted under it."""
    search = ["grep", "--recursive", "--files-with-matches", "--no-messages", "--fixed-strings", "--", text, folder]
    return [Path(line) for line in subprocess.run(search, capture_output=True, text=True).stdout.splitlines()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Daemon:
    may_fork = False  # conftest.py turns it on; the benchmarks time real starts

    def __init__(self, home, command, env=None):
        self.home = home
        self.state = home / ".brevi"
        self.command = command
        self.env = scratch_environment(home) | (env or {})
        self.process = None
        self.state.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def configure(self, config):
        (self.state / "config.json").write_text(json.dumps(config))

    def start(self):
        log_path = self.home / "daemon.log"
        with log_path.open("ab") as log:
            if self.may_fork and self.command[0] in ENTRY_POINTS:
                self.process = ForkedProgram(self.command, self.env, self.home, log_path)
            else:
                self.process = subprocess.Popen(
                    self.command, env=self.env, cwd=self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return (self.home / "daemon.log").read_text()


class Host(Daemon):
    """`with Host(home, config) as host:` It keeps its port across restarts."""

    def __init__(self, home, config=None, *, local_worker=True, env=None):
        command = [PYTHON_BIN / "brevi", "serve", *([] if local_worker else ["--no-local-worker"])]
        super().__init__(home, [*command, "--port", "0"], {"BREVI_MANAGEMENT_TOKEN": TOKEN} | (env or {}))
        if config is not None:
            self.configure(config)
        self.http = httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, verify=False)

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self):
        super().start()
        try:
            self.port = eventually(self._announced_port, describe=lambda: self.log)
        except BaseException:
            self.kill()
            raise
        self.command[-1] = str(self.port)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http.base_url = self.url
        return self

    def _announced_port(self):
        assert self.process.poll() is None, self.log
        try:
            server = json.loads((self.state / "server.json").read_text())
        except FileNotFoundError:
            return None
        return server["port"] if server["pid"] == self.process.pid else None

    def call(self, method, path, body=None):
        response = self.http.request(method, path, json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def add_task(self, title="Do the thing", **fields):
        """The id of the new task's run."""
        return self.post("/api/v1/tasks", {"title": title, **fields})["run_id"]

    def run(self, run_id):
        return self.get(f"/api/runs/{run_id}")

    def events(self, run_id):
        return self.get(f"/api/runs/{run_id}/events")

    def console(self, run_id):
        return "\n".join(event["text"] for event in self.events(run_id) if event["type"] == "log")

    def wait_for(self, run_id, condition, seconds=90):
        def check():
            run = self.run(run_id)
            return run if condition(run) else None

        return eventually(check, seconds, lambda: f"{self.run(run_id)}\n{self.console(run_id)}\n{self.log}")

    def finished(self, run_id, seconds=90):
        return self.wait_for(run_id, lambda run: run["status"] in FINISHED, seconds)

    def online_workers(self):
        return [worker for worker in self.get("/api/workers")["workers"] if worker["connection"] == "online"]


@contextmanager
def paired_worker(host, home, name="remote", *, url=None, arguments=(), env=None):
    """A worker enrolled with the command that `pair` prints, once it is online."""
    _, _, printed_url, _, token = host.post("/api/workers/pair")["command"].split()
    command = [PYTHON_BIN / "brevi-worker", "--host", url or printed_url, "--token", token, "--name", name]
    with Daemon(home, [*command, *arguments], env) as worker:
        joined = eventually(
            lambda: [w for w in host.online_workers() if w["name"] == name], describe=lambda: worker.log
        )
        worker.id = joined[0]["id"]
        yield worker
