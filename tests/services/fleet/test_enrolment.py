import hashlib

import httpx
import pytest

from tests.harness import eventually
from tests.sockets import Puppet, Socket, dashboard, register_frame


def test_a_pairing_token_works_once_and_only_a_hash_is_stored(host):
    auth = {"kind": "pairing", "token": host.post("/api/workers/pair")["token"]}
    worker = Puppet(host, auth, name=" build\x1b-1\n")
    assert worker.answer["name"] == "build-1"
    assert worker.answer["state"] == "active"
    assert Puppet(host, auth).answer["code"] == "invalid-token"
    stored = (host.state / "fleet.json").read_text()
    secret = worker.auth["secret"]
    assert secret not in stored
    assert hashlib.sha256(secret.encode()).hexdigest() in stored
    assert "secretHash" not in host.get("/api/workers")["workers"][0]

    host.kill()
    host.start()
    again = Puppet(host, worker.auth, name="another name")
    assert again.id == worker.id
    assert again.answer["name"] == "build-1"
    assert "credential" not in again.answer


def test_each_bad_registration_gets_its_code_and_is_closed(host):
    enrolled = Puppet(host).auth
    for first_frame, code in [
        (register_frame(enrolled | {"secret": "wrong"}), "unauthorized"),
        (register_frame(enrolled | {"workerId": "wk-none"}), "unauthorized"),
        (register_frame(enrolled) | {"protocolVersion": 4, "auth": None}, "protocol"),
        (register_frame(enrolled, features=()), "protocol"),
        (register_frame(enrolled, slots=65), "malformed"),
        ({"type": "heartbeat"}, "malformed"),
        ("not JSON", "malformed"),
    ]:
        socket = Socket(host.port, "/ws/worker")
        socket.send(first_frame)
        assert [message["code"] for message in socket.rest()] == [code]
    assert Puppet(host, enrolled).answer["type"] == "registered"


def test_a_second_connection_replaces_the_first(host):
    first = Puppet(host)
    second = Puppet(host, first.auth)
    assert first.rest() == []
    run_id = host.add_task()
    assert second.take()["runId"] == run_id


def test_a_drain_holds_work_back_across_restarts_until_enabled(host):
    worker = Puppet(host)
    host.post(f"/api/workers/{worker.id}/drain")
    assert worker.until("worker-state")["state"] == "draining"
    run_id = host.add_task()
    host.kill()
    host.start()
    worker = Puppet(host, worker.auth)
    assert worker.answer["state"] == "draining"
    host.wait_for(run_id, lambda run: "draining" in run["queueReason"])
    host.post(f"/api/workers/{worker.id}/enable")
    assert worker.take()["runId"] == run_id
    assert "queueReason" not in host.run(run_id)


def test_rename_cleans_the_name_and_reaches_dashboards(host):
    worker = Puppet(host)
    board = dashboard(host)
    path = f"/api/workers/{worker.id}/rename"
    assert host.post(path, {"name": "\tx" * 100})["workers"][0]["name"] == "x" * 60
    board.until("workers", lambda message: message["workers"][0]["name"] == "x" * 60)
    assert host.http.post(path, json={"name": " \x00 "}).status_code == 400
    assert host.http.post("/api/workers/wk-none/rename", json={"name": "a"}).status_code == 404


def test_a_revoke_ends_the_credential_and_frees_its_runs(host):
    worker = Puppet(host)
    run_id = host.add_task()
    worker.take()
    assert host.call("DELETE", f"/api/workers/{worker.id}") == {"workers": []}
    assert [message["type"] for message in worker.rest()] == ["revoked"]
    assert Puppet(host, worker.auth).answer["code"] == "unauthorized"
    assert Puppet(host).take()["runId"] == run_id


@pytest.mark.parametrize("online", [True, False])
def test_a_supervisor_sees_demand_and_drains_its_own_worker(host, online):
    worker = Puppet(host, slots=3)
    other = Puppet(host, agents=["claude"], slots=2)
    host.add_task()
    worker.take()
    if not online:
        worker.close()
        eventually(lambda: len(host.online_workers()) == 1)

    def ask(method, path, secret=worker.auth["secret"], **query):
        headers = {"Authorization": f"Bearer {secret}"}
        return httpx.request(method, host.url + path, params={"workerId": worker.id, **query}, headers=headers)

    assert ask("GET", "/api/worker/demand").json() == {
        "queuedRuns": 0,
        "activeRuns": 1,
        "connectedWorkers": 1 + online,
        "spareCapacity": 4 if online else 2,
        "worker": {"id": worker.id, "connected": online, "state": "active", "activeRuns": 1, "attachSessions": 0},
    }
    drained = ask("POST", "/api/worker/state", state="draining").json()
    assert drained["spareCapacity"] == 2
    assert drained["worker"]["state"] == "draining"
    assert ask("POST", "/api/worker/state", state="asleep").status_code == 400
    assert ask("GET", "/api/worker/demand", secret=other.auth["secret"]).status_code == 403
