import base64
import json

import pytest

from tests.sockets import STAMP, Puppet, frame, line, printed


@pytest.fixture
def worker(host):
    return Puppet(host)


@pytest.fixture
def lease(host, worker):
    host.add_task()
    return worker.take()


def artifact(lease, seq, name, data):
    reference = {"name": name, "type": "other", "size": len(data)}
    return frame(lease, "run-artifact", seq=seq, artifact=reference, data=base64.b64encode(data).decode())


def test_a_completion_is_held_until_everything_below_it_has_landed(host, worker, lease):
    worker.send(line(lease, 1, "one"))
    worker.send(line(lease, 3, "three"))
    worker.send(frame(lease, "run-complete", seq=4, outcome="completed"))
    assert worker.watermark(lease) == 1
    assert host.run(lease["runId"])["status"] == "queued"
    worker.send({"type": "batch", "frames": [line(lease, 1, "one"), line(lease, 2, "two")]})
    worker.until("run-complete-ack")
    assert printed(host, lease["runId"]) == ["one", "two", "three"]
    assert host.events(lease["runId"])[-1]["status"] == "completed"


def test_a_gap_is_stepped_over_and_recorded(host, worker, lease):
    worker.send(frame(lease, "run-patch", seq=3, patch={"agentSessionId": "kept"}))
    worker.send(frame(lease, "lease-gap", throughSeq=5, dropped=4))
    assert worker.watermark(lease) == 5
    assert host.run(lease["runId"])["agentSessionId"] == "kept"
    assert host.console(lease["runId"]).count("2 reports were lost") == 2


def test_a_patch_merges_clears_and_leaves_the_hosts_fields_alone(host, worker, lease):
    cost = {"label": "a", "provider": "claude", "model": "m", "inputTokens": 5, "costUsd": 0.25}
    first = {"status": "running", "error": "x", "sandbox": {"id": "box", "workerId": "wk-other"}, "costs": [cost, cost]}
    worker.send(frame(lease, "run-patch", seq=1, patch=first))
    worker.send(frame(lease, "run-patch", seq=2, patch={"error": None, "sandbox": {"retainedUntil": STAMP}}))
    worker.watermark(lease)
    run = host.run(lease["runId"])
    assert run["status"] == "running"
    assert "error" not in run
    assert run["sandbox"] == {"provider": "bwrap", "id": "box", "retainedUntil": STAMP, "workerId": worker.id}
    assert run["costTotals"]["costUsd"] == 0.5
    assert run["costTotals"]["byModel"][0]["inputTokens"] == 10


def test_a_bad_frame_costs_only_itself(host, worker, lease):
    foreign = line(lease, 2, "foreign")
    foreign["event"]["runId"] = "another-run"
    bad = [
        frame(lease, "run-patch", seq=1, patch={"status": "exploded"}),
        foreign,
        frame(lease, "run-event", seq=3, event=7),
        artifact(lease, 4, "../../escaped", b"x"),
        artifact(lease, 5, "a", b"x") | {"data": "not base64!"},
        line(lease, 6, "x" * 5 * 2**20),
    ]
    for junk in ("{", "[]", "[" * 100_000, {"type": "novelty"}, {"type": "batch", "frames": [1, None]}):
        worker.send(junk)
    worker.send({"type": "batch", "frames": [*bad, line(lease, 7, "cut \ud83d")]})
    worker.send(json.dumps(line(lease, 8, "spaced"), indent=2))
    worker.complete(lease, 9)
    assert printed(host, lease["runId"]) == ["cut ?", "spaced"]
    assert host.console(lease["runId"]).count("was invalid and is lost") == len(bad)
    assert not list(host.home.rglob("escaped"))


def test_an_invalid_completion_fails_the_run_rather_than_holding_it(host, worker, lease):
    worker.complete(lease, outcome="splendid")
    assert "final report could not be used (run-complete.outcome" in host.run(lease["runId"])["error"]


def test_a_worker_cannot_report_on_anothers_lease(host, worker, lease):
    intruder = Puppet(host)
    intruder.send(line(lease, 1, "forged"))
    intruder.send(frame(lease, "run-complete", seq=2, outcome="completed"))
    assert Puppet(host, intruder.auth, leases=[lease]).until("lease-lost")["leaseId"] == lease["id"]
    assert worker.watermark(lease) == 0


def test_the_largest_artifact_is_stored_and_served_inertly(host, worker, lease):
    data = b"<script>" + bytes(25 * 2**20 - 8)
    worker.send(artifact(lease, 1, "page.html", data))
    worker.send(artifact(lease, 2, "over.bin", data + b"!"))
    worker.complete(lease, 3)
    folder = f"/api/runs/{lease['runId']}/artifacts"
    served = host.http.get(f"{folder}/page.html")
    assert served.content == data
    assert served.headers["content-type"] == "text/html; charset=utf-8"
    assert served.headers["content-security-policy"] == "sandbox"
    assert host.http.get(f"{folder}/over.bin").status_code == 404
    assert host.http.get(f"{folder}/..%2Fevents.jsonl").status_code == 400


def test_an_oversized_message_costs_the_connection_and_not_the_run(host, worker, lease):
    with pytest.raises(ConnectionError):
        worker.send(line(lease, 1, "x" * 80 * 2**20))
    worker = Puppet(host, worker.auth, leases=[lease])
    assert worker.until("lease-ack")["seq"] == 0
    worker.complete(lease)


def test_what_was_acknowledged_survives_a_kill_and_nothing_is_dispatched_twice(host, worker, lease):
    filed = "long enough to go straight to the file" * 500
    worker.send(line(lease, 1, filed))
    assert worker.watermark(lease) == 1
    worker.send(line(lease, 2, "kept"))
    assert worker.watermark(lease) == 2
    host.kill()
    with (host.state / "runs" / lease["runId"] / "events.jsonl").open("a") as log:
        log.write('{"written": "but never commi')
    host.start()
    Puppet(host)
    worker = Puppet(host, worker.auth, leases=[lease])
    assert worker.until("lease-ack")["seq"] == 2
    worker.send(line(lease, 3, "more"))
    worker.complete(lease, 4)
    assert printed(host, lease["runId"]) == [filed, "kept", "more"]
    assert host.run(lease["runId"])["sandbox"]["workerId"] == worker.id
    events = host.get(f"/api/runs/{lease['runId']}/events")
    host.stop()
    assert [*map(json.loads, (host.state / "runs" / lease["runId"] / "events.jsonl").open())] == events


def test_a_completion_whose_ack_was_missed_is_acknowledged_again(host, worker, lease):
    worker.complete(lease)
    host.kill()
    host.start()
    assert Puppet(host, worker.auth, leases=[lease]).receive()["type"] == "run-complete-ack"


def test_events_page_by_line_number(host, worker, lease):
    frames = [line(lease, seq, f"{seq} " + "x" * 3000) for seq in range(1, 1001)]
    worker.send({"type": "batch", "frames": frames})
    worker.complete(lease, 1001)
    everything = host.events(lease["runId"])
    path = f"/api/runs/{lease['runId']}/events"
    assert len(everything) > 1000
    assert host.get(f"{path}?after=340&limit=400") == everything[340:740]
    assert host.get(f"{path}?before=700&limit=5") == everything[694:699]
    assert host.get(f"{path}?after=2&before=5") == everything[2:4]
    assert host.get(f"{path}?after=5000&wait=60") == []
