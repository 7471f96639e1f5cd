"""Making one call through its door, and measuring it."""

import json
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.doors.calls import Call
from benchmarks.doors.stage import Stage
from tests.harness import TOKEN
from tests.sockets import Socket

MCP_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doors", "version": "0"}}


class CallFailedError(Exception):
    """A call did not do its job, so its time would mean nothing."""


@dataclass(frozen=True)
class Timing:
    """What a call costs, in seconds."""

    wall: float
    loop: float  # the processor time of the host's event loop, which other load on the machine does not change


def median_of(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(each.wall for each in timings), statistics.median(each.loop for each in timings))


class Caller:
    """Makes calls on one stage. It keeps one `brevi mcp` running, as an editor does."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._host = stage.host
        self._mcp = stage.enter_context(self._start_mcp())

    def time(self, call: Call) -> Timing:
        """Make the call once. What its `{names}` stand for is made beforehand, and does not count."""
        if call.line == "brevi serve":
            return self._time_start()
        kind, _, rest = call.line.format_map(self._stage).partition(" ")
        body = {key: self._filled_in(value) for key, value in call.body.items()}
        stdin = call.stdin.format_map(self._stage)
        loop_before = self._loop_seconds()
        started = time.perf_counter()
        match kind:
            case "brevi" if rest == "mcp":
                with self._start_mcp():
                    pass
            case "brevi":
                self._command(rest, stdin, call.exit_codes)
            case "mcp":
                self._tool(rest, body)
            case "WS":
                self._socket(rest)
            case method:
                self._request(method, rest, body)
        return Timing(time.perf_counter() - started, self._loop_seconds() - loop_before)

    def _time_start(self) -> Timing:
        self._host.stop()
        started = time.perf_counter()
        self._host.start()
        self._host.get("/api/health")
        return Timing(time.perf_counter() - started, self._loop_seconds())

    def _filled_in(self, value: object) -> object:
        """A value of a body. One that is a `{name}` alone keeps the type of what that stands for."""
        if not isinstance(value, str):
            return value
        if name := re.fullmatch(r"\{(\w+)\}", value):
            return self._stage[name[1]]
        return value.format_map(self._stage)

    def _loop_seconds(self) -> float:
        return int(Path(f"/proc/{self._host.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def _request(self, method: str, path: str, body: dict[str, Any]) -> None:
        """/api/v1 is asked with an agent's token, but for what only a person may do."""
        is_for_agents = path.startswith("/api/v1") and not path.startswith("/api/v1/tokens")
        http = self._stage.agent if is_for_agents else self._host.http
        with http.stream(method, self._host.url + path, json=None if method == "GET" else body) as response:
            if not response.is_success:
                raise CallFailedError(f"{response.status_code} {response.read()[:300]!r}")
            for chunk in response.iter_raw():
                if "/stream" in path and b"data:" in chunk:
                    return

    def _socket(self, path: str) -> None:
        socket = Socket(self._host.port, f"{path}&token={TOKEN}")
        socket.until("hello")
        socket.close()

    def _command(self, words: str, stdin: str, exit_codes: tuple[int, ...]) -> None:
        env = self._host.env
        if words.startswith("restore"):
            env = env | {"BREVI_HOME": str(self._stage.new_path)}
        argv = ["brevi", *shlex.split(words)]
        done = subprocess.run(argv, env=env, cwd=self._stage.checkout, input=stdin.encode(), capture_output=True)
        if done.returncode not in exit_codes:
            raise CallFailedError((done.stdout + done.stderr)[-300:].decode(errors="replace"))

    @contextmanager
    def _start_mcp(self) -> Iterator[subprocess.Popen[bytes]]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["brevi", "mcp"], env=self._host.env, cwd=self._stage.checkout, **pipes) as server:
            _ask(server, "initialize", MCP_HELLO)
            _send(server, {"method": "notifications/initialized"})
            yield server

    def _tool(self, name: str, arguments: dict[str, Any]) -> None:
        result = _ask(self._mcp, "tools/call", {"name": name, "arguments": arguments})
        if result.get("isError"):
            raise CallFailedError(result["content"][0]["text"])


def _send(server: subprocess.Popen[bytes], message: dict[str, Any]) -> None:
    assert server.stdin
    server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
    server.stdin.flush()


def _ask(server: subprocess.Popen[bytes], method: str, parameters: dict[str, Any]) -> dict[str, Any]:
    assert server.stdout
    _send(server, {"id": 1, "method": method, "params": parameters})
    result: dict[str, Any] = json.loads(server.stdout.readline())["result"]
    return result
