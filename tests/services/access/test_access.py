import json
import socket
import stat

import httpx
import pytest
from wsproto.extensions import PerMessageDeflate

from tests.harness import TOKEN, Host, eventually, free_port
from tests.sockets import STAMP, Puppet, RefusedError, Socket, dashboard


def test_only_health_is_open_without_the_launch_token(host):
    with httpx.Client(base_url=host.url) as stranger:
        health = stranger.get("/api/health").json()
        assert health["ok"] is True
        assert health["sandboxProvider"] == "bwrap"
        assert health["hostExecution"]["kind"] == "none"
        for method, path in [("GET", "/api/runs"), ("POST", "/api/workers/pair"), ("GET", "/api/nothing")]:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert stranger.request(method, path, headers=headers).status_code == 403
        assert stranger.get(f"/api/runs?token={TOKEN}").json() == []
        assert stranger.get("/api/runs").status_code == 403, "trust must not stay with the connection"
    with pytest.raises(RefusedError, match="403"):
        Socket(host.port, "/ws")


def test_state_is_private_and_server_json_goes_with_the_host(host):
    Puppet(host)
    for name in ("server.json", "fleet.json"):
        assert stat.S_IMODE((host.state / name).stat().st_mode) == 0o600
    assert host.stop() == 0
    assert not (host.state / "server.json").exists()


def test_only_the_desktop_origin_gets_cors(host):
    def allowed(origin):
        response = httpx.options(f"{host.url}/api/runs", headers={"Origin": origin})
        return response.headers.get("access-control-allow-origin")

    assert allowed("brevi://app") == "brevi://app"
    assert allowed("https://elsewhere.test") is None


def test_secrets_read_back_masked(home):
    config = {
        "agent": {"anthropicApiKey": "hunter-one"},
        "repos": {"web": {"remote": "https://hunter-two@git.test/web", "setupSecrets": {"NPM_TOKEN": "hunter-three"}}},
        "github": {"tokn": "hunter-four"},
    }
    with Host(home, config, local_worker=False) as host:
        shown = host.get("/api/config")
        assert "hunter" not in json.dumps([shown, dashboard(host).hello]) + host.log
        assert shown["agent"]["anthropicApiKey"] == "***"
        assert shown["agent"]["codexApiKey"] == ""
        assert "github.tokn is not a setting; did you mean github.token?" in host.log


def test_bad_requests_name_their_cause(host):
    def error(method, path, **options):
        response = host.http.request(method, path, **options)
        return response.status_code, response.json().get("error") or response.json()["detail"]

    assert error("GET", "/api/runs/nope") == (404, "There is no run nope; `brevi runs` lists them.")
    assert error("GET", "/api/runs?limit=-1") == (400, "limit: must be a whole number, 0 or more")
    assert error("POST", "/api/v1/tasks", json={"title": " "})[1].startswith("title: ")
    assert error("POST", "/api/v1/tasks", content=b"{")[1].startswith("Invalid JSON")
    assert error("POST", "/api/v1/tasks", content=b"[" * 100_000)[0] == 400
    assert error("DELETE", "/api/runs")[0] == 405


def test_an_oversized_body_is_refused_from_its_header(host):
    with socket.create_connection(("127.0.0.1", host.port), timeout=30) as raw:
        head = f"POST /api/v1/tasks?token={TOKEN} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**30}\r\n\r\n"
        raw.sendall(head.encode())
        assert raw.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_stranger_cannot_make_the_host_hold_a_large_message(host):
    stranger = Socket(host.port, "/ws/worker", [PerMessageDeflate()])
    assert stranger.handshake.extensions == []
    with pytest.raises(ConnectionError):
        stranger.send("x" * 39 * 2**20)


def test_a_worker_that_has_shown_its_credential_may_send_a_large_message(host):
    worker = Puppet(host)
    worker.send({"type": "heartbeat", "ts": STAMP, "leaseIds": [], "padding": "x" * 300_000})
    assert worker.until("heartbeat-ack")["type"] == "heartbeat-ack"


def test_the_fleet_listener_serves_workers_and_nothing_else(home):
    port = free_port()
    with Host(home, {"fleet": {"host": "127.0.0.1", "port": port}}, local_worker=False) as host:
        worker = Puppet(host)
        pairing = host.post("/api/workers/pair")
        assert pairing["command"] == f"brevi-worker --host https://127.0.0.1:{port} --token {pairing['token']}"
        with httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=False) as fleet:
            for path in ("/api/health", "/api/runs", "/api/workers", "/ws"):
                assert fleet.get(path, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 404
            own = {"Authorization": f"Bearer {worker.auth['secret']}"}
            assert fleet.get(f"/api/worker/demand?workerId={worker.id}", headers=own).json()["worker"]["connected"]


def test_a_hand_edit_is_taken_up_and_a_broken_one_ignored(host, config):
    board = dashboard(host)
    host.configure(config | {"trigger": {"label": "robot"}})
    assert board.until("config")["config"]["trigger"]["label"] == "robot"
    (host.state / "config.json").write_text('{\n"trigger": }')
    eventually(lambda: "line 2" in host.log)
    assert host.get("/api/config")["trigger"]["label"] == "robot"
