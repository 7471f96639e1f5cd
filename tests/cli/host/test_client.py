"""How commands find, start and share a host."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from brevi.cli.host.client import Host as Client
from brevi.cli.host.locate import live_address
from brevi.system.files import try_lock
from tests.cli.shell import finish
from tests.harness import eventually
from tests.repos import write_files


def test_commands_that_start_together_share_one_temporary_host_which_then_leaves(brevi):
    for process in [brevi.start("runs", "--json") for _ in range(3)]:
        assert finish(process).stdout == "[]\n"
    brevi.await_no_host()
    assert "Error" not in (brevi.state / "host.log").read_text()
    assert not (brevi.state / "server.json").exists()


def test_a_command_outlasts_a_host_that_is_leaving(brevi):
    brevi("runs")
    eventually(lambda: live_address(brevi.state) is None)
    assert brevi.json("runs") == []


def test_neither_a_dead_hosts_port_nor_a_proxy_is_sent_the_token(brevi):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        stale = {"port": port, "token": "secret", "pid": os.getpid(), "temporary": False}
        write_files(brevi.state, {"server.json": json.dumps(stale), "host.lock": ""})
        brevi.env |= dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], f"http://127.0.0.1:{port}")
        assert brevi.json("runs") == []
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_temporary_host_that_answers_on_its_way_out_is_not_used(tmp_path):
    class Leaving(BaseHTTPRequestHandler):
        def do_GET(self):
            (tmp_path / "server.json").unlink()
            self.send_response(200)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"[]")

    with HTTPServer(("127.0.0.1", 0), Leaving) as server, try_lock(tmp_path / "host.lock"):
        address = {"port": server.server_port, "pid": os.getpid(), "temporary": True, "token": "any"}
        (tmp_path / "server.json").write_text(json.dumps(address))
        threading.Thread(target=server.handle_request, daemon=True).start()
        with Client(tmp_path) as client:
            assert not client.rejoin(0)
