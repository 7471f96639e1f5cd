"""Metrics, logs and `brevi status`, on a real host."""

import json
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.shell import Shell
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.harness import Host, eventually
from tests.sockets import Puppet, frame

METRICS = "/api/v1/metrics"


def scrape(host):
    families = text_string_to_metric_families(host.http.get(METRICS).raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def report(lease, seq, second, **event):
    event |= {"runId": lease["runId"], "ts": f"2027-01-01T00:00:{second:02}Z"}
    return frame(lease, "run-event", seq=seq, event=event)


def test_metrics_need_their_scope_and_follow_a_run(host):
    def status_with(scope):
        token = host.post("/api/v1/tokens", {"name": "prometheus", "scopes": [scope]})["token"]
        return httpx.get(host.url + METRICS, headers={"Authorization": f"Bearer {token}"}).status_code

    assert httpx.get(host.url + METRICS).status_code == 401
    assert status_with("runs:read") == 403
    assert status_with("metrics:read") == 200
    run_id = host.add_task()
    queued = scrape(host)
    assert queued["brevi_runs queued"] == 1
    assert queued["brevi_queue_ready_runs"] == 1
    assert queued["brevi_leases"] == 0
    assert queued["brevi_queue_oldest_seconds"] > 0

    worker = Puppet(host, slots=3)
    lease = worker.take()
    cost = {"label": "implement", "provider": "claude", "model": "m", "outputTokens": 70, "costUsd": 1.5}
    worker.send(frame(lease, "run-patch", seq=1, patch={"status": "running", "costs": [cost]}))
    for seq, (phase, second) in enumerate([("setup", 0), ("implement", 7), ("verify", 50)], 2):
        worker.send(report(lease, seq, second, type="log", stream="system", text=phase, phase=phase))
    assert worker.watermark(lease) == 4
    running = scrape(host)
    assert [running[f"brevi_{name}"] for name in ("leases", "free_slots", "workers online")] == [1, 2, 1]
    assert running["brevi_queue_wait_seconds_count"] == 1
    assert running["brevi_queue_oldest_seconds"] == 0
    assert running["brevi_queue_wait_seconds_sum"] >= queued["brevi_queue_oldest_seconds"]

    worker.send({"type": "heartbeat", "leaseIds": []})  # which hands the run back
    lease = worker.take()
    worker.send(frame(lease, "run-patch", seq=1, patch={"status": "running"}))
    worker.complete(lease, 2, "failed", errorCode="red", error="Red.")
    ended = scrape(host)
    assert host.run(run_id)["status"] == "failed"
    assert ended["brevi_phase_seconds_sum setup"] == 7
    assert ended["brevi_phase_seconds_sum implement"] == 43
    assert ended["brevi_runs_finished_total red failed"] == 1
    assert ended["brevi_runs_interrupted_total"] == 1
    assert ended["brevi_cost_usd m claude"] == 1.5
    assert ended["brevi_tokens output m claude"] == 70
    assert ended["brevi_spent_today_usd"] == 1.5


def test_metrics_show_what_linear_and_github_say_is_left(home):
    with LinearDouble() as linear, GithubDouble() as github, Host(home, local_worker=False) as host:
        assert not [name for name in scrape(host) if "quota" in name]
        host.configure({"linear": linear.settings, "github": github.settings})
        names = ["brevi_api_quota_remaining requests linear", "brevi_api_quota_remaining core github"]
        eventually(lambda: set(names) <= set(scrape(host)), describe=lambda: scrape(host))
        assert all(1000 < scrape(host)[name] < 5000 for name in names)


def test_status_describes_the_host_and_its_tasks_and_starts_none(home, config):
    with Shell(home) as brevi:
        assert "No host is running" in brevi.refusal("status", code=1)
        assert not brevi.state.exists()
        with Host(home, config, local_worker=False) as host:
            worker = Puppet(host)
            _ = host.add_task()
            _ = host.add_task()
            lease = worker.take()
            worker.send(frame(lease, "run-patch", seq=1, patch={"status": "running"}))
            worker.watermark(lease)
            shown = brevi("status").stdout
            tree = brevi("status", "--tree").stdout
            assert brevi.json("status")["pid"] == host.process.pid
            assert httpx.get(f"{host.url}/api/status/tree").status_code == 403
    assert "1 queued, 1 running" in shown
    assert "1 queued: Every worker that could take this run is at capacity." in shown
    assert "1 online; 0 free slots" in shown
    assert tree.startswith("host ")
    assert re.search(r"─ leases  brevi.services.fleet.leases:\d+", tree)
    assert f"─ worker {worker.id} " in tree


@pytest.mark.parametrize("style", ["text", "json"])
def test_the_log_names_the_run_and_its_worker(home, config, style):
    with Host(home, config, local_worker=False, env={"BREVI_LOG_FORMAT": style}) as host:
        worker = Puppet(host)
        run_id = host.add_task()
        worker.complete(worker.take(), outcome="failed", errorCode="red", error="Red.")
    if style == "text":
        assert re.search(rf"host INFO T-\w+: failed \(red\) run_id={run_id} worker_id={worker.id}\n", host.log)
        return
    lines = [json.loads(line) for line in host.log.splitlines()]
    told = [(line["message"].split()[-1], line.get("run_id")) for line in lines if line.get("worker_id") == worker.id]
    assert told == [("connected.", None), ("(red)", run_id), ("disconnected.", None)]
    assert "token" not in host.log


def test_bad_log_and_start_up_settings_are_named(home):
    with Shell(home) as brevi:
        assert "one JSON object" in brevi.refusal("serve", "--settings", "[]")
        assert "fleet.host" in brevi.refusal("serve", "--settings", '{"fleet": {"hots": "x"}}')
        brevi.env["BREVI_LOG_FORMAT"] = "xml"
        assert "one of text, json" in brevi.refusal("serve")
