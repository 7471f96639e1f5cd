import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.sockets import STAMP, Puppet, frame

COMMIT = "a" * 40


def test_runs_go_by_priority_then_age_and_say_why_they_wait(host):
    old, urgent, new, low = (host.add_task(priority=priority) for priority in (0, 1, 0, 4))
    host.wait_for(new, lambda run: "No workers are connected" in run["queueReason"])
    Puppet(host, agents=["claude"]).send({"type": "heartbeat"})
    worker = Puppet(host)
    order = []
    for _ in range(4):
        lease = worker.take()
        order.append(lease["runId"])
        if len(order) == 1:
            host.wait_for(new, lambda run: "at capacity" in run["queueReason"])
        worker.complete(lease)
    assert order == [urgent, low, old, new]
    assert [run["id"] for run in host.get("/api/runs")] == [low, new, urgent, old]


def test_a_dispatch_carries_only_the_credentials_its_run_needs(host, config):
    secrets = {"anthropicApiKey": "for-claude", "codexApiKey": "not-needed", "codexReview": False}
    worker = Puppet(host, agents=["claude"])
    host.configure(config | {"agent": {}})
    run_id = host.add_task()
    host.wait_for(run_id, lambda run: "no credential for claude" in run["queueReason"])
    host.configure(config | {"agent": secrets, "github": {"token": "not-needed", "refreshToken": "not-needed"}})
    worker.take()
    assert worker.dispatch["config"]["agent"]["anthropicApiKey"] == "for-claude"
    assert "not-needed" not in str(worker.dispatch)


def test_a_retry_keeps_its_id_adds_an_attempt_and_prefers_the_same_worker(host):
    holder = Puppet(host)
    run_id = host.add_task()
    holder.complete(holder.take(), outcome="failed", error="It broke.")
    Puppet(host, slots=8).send({"type": "heartbeat"})
    assert "error" not in host.post(f"/api/runs/{run_id}/retry")
    assert host.http.post(f"/api/runs/{run_id}/retry").status_code == 409
    holder.complete(holder.take())
    attempts = host.run(run_id)["attempts"]
    assert [(each["number"], each["outcome"], each.get("error")) for each in attempts] == [
        (1, "failed", "It broke."),
        (2, "completed", None),
    ]
    assert host.http.post(f"/api/runs/{run_id}/retry").status_code == 409


def test_a_cancel_that_races_a_completion_leaves_one_final_state(host):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    queued = host.add_task()
    assert host.post(f"/api/runs/{queued}/cancel")["status"] == "cancelled"
    with ThreadPoolExecutor() as pool:
        cancelling = pool.submit(host.post, f"/api/runs/{run_id}/cancel")
        worker.until("cancel")
        worker.complete(lease)
    assert cancelling.result()["id"] == run_id
    assert host.post(f"/api/runs/{run_id}/cancel")["status"] == "completed"
    assert [event["status"] for event in host.events(run_id) if event["type"] == "status"] == ["queued", "completed"]


def test_many_manual_starts_at_once_make_one_run(host):
    run_id = host.add_task()
    ticket = host.post(f"/api/runs/{run_id}/cancel")["ticket"]["id"]
    with ThreadPoolExecutor(8) as pool:
        codes = sorted(pool.map(lambda _: host.http.post(f"/api/tickets/{ticket}/run").status_code, range(8)))
    assert codes == [200] + [409] * 7
    assert host.run(ticket.lower())["id"] != run_id


def test_a_rejected_dispatch_goes_to_another_worker(host):
    unwilling = Puppet(host, slots=4)
    run_id = host.add_task()
    unwilling.send(frame(unwilling.until("dispatch")["lease"], "dispatch-rejected", reason="no room"))
    assert Puppet(host).take()["runId"] == run_id


def test_a_run_that_keeps_losing_its_worker_fails_in_the_end(host):
    worker = Puppet(host)
    run_id = host.add_task()
    for _ in range(6):
        worker.take()
        worker.send({"type": "heartbeat", "ts": STAMP, "leaseIds": []})
    run = host.finished(run_id)
    assert run["errorCode"] == "interrupted"
    assert len(run["attempts"]) == 1


def test_only_pushed_work_with_a_green_proof_of_that_commit_is_adopted(host):
    worker = Puppet(host)
    run_id = host.add_task()
    for proof in [{"commit": COMMIT, "status": "red"}, {"commit": "b" * 40, "status": "green"}, None]:
        patch = {"result": {"branch": "b", "commit": COMMIT}, "proof": proof or {"commit": COMMIT, "status": "green"}}
        worker.send(frame(worker.take(), "run-patch", seq=1, patch=patch))
        worker.send({"type": "heartbeat", "ts": STAMP, "leaseIds": []})
    assert host.finished(run_id)["status"] == "completed"


def test_three_set_up_failures_hold_the_repository_until_its_base_moves(host):
    run_ids = [host.add_task() for _ in range(4)]
    worker = Puppet(host)
    for _ in range(3):
        worker.complete(worker.take(), outcome="failed", errorCode="setup", baseCommit=COMMIT)
    host.kill()
    host.start()
    worker = Puppet(host, worker.auth, features=["proof", "repo-query"])
    query = worker.until("repo-query")
    host.wait_for(run_ids[3], lambda run: "3 runs in a row" in run["queueReason"])
    worker.send({"type": "repo-query-result", "requestId": query["requestId"], "baseCommit": "b" * 40})
    assert worker.take()["runId"] == run_ids[3]


def test_a_damaged_run_is_reported_and_the_rest_go_on(host):
    damaged = host.add_task()
    cut = host.add_task()
    sound = host.add_task()
    host.stop()
    with closing(sqlite3.connect(host.state / "brevi.db")) as database, database:
        database.execute("UPDATE runs SET body = json_remove(body, '$.ticket') WHERE id = ?", [damaged])
    (host.state / "runs" / cut / "events.jsonl").write_text('{"half": ')
    host.start()
    worker = Puppet(host, slots=3)
    assert [worker.take()["runId"], worker.take()["runId"]] == [cut, sound]
    assert f"The stored run {damaged} is damaged" in host.log
    assert "1 events are missing" in host.console(cut)
