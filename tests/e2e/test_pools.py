"""Real ephemeral workers, when their lives do not go to plan."""

import signal

import httpx

from tests.cli.shell import Shell
from tests.harness import eventually
from tests.kubernetes.cluster import busy_cluster
from tests.sockets import Puppet


def test_a_drain_that_is_cut_short_hands_the_run_back(tmp_path):
    with busy_cluster(tmp_path) as (cluster, host):
        run_id = host.add_task()
        with cluster.worker("timed", "--drain-minutes=0") as timed:
            host.wait_for(run_id, lambda run: run["status"] == "running")
            assert timed.stop() == 0
        assert host.run(run_id)["status"] == "queued"
        with cluster.worker("hurried") as hurried:
            host.wait_for(run_id, lambda run: run["status"] == "running")
            hurried.process.send_signal(signal.SIGTERM)
            eventually(lambda: "Leaving the pool" in hurried.log)
            assert hurried.stop() == 0
        assert host.run(run_id)["status"] == "queued"
        eventually(lambda: not host.get("/api/workers")["workers"])


def test_a_forgotten_worker_joins_again_and_a_drained_one_leaves_until_the_pool_is_revoked(tmp_path):
    with busy_cluster(tmp_path) as (cluster, host), cluster.worker("pod") as pod, Shell(host.home) as brevi:
        [first] = eventually(host.online_workers)
        pod.kill()
        host.call("DELETE", f"/api/workers/{first['id']}")
        pod.start()
        [second] = eventually(host.online_workers, describe=lambda: pod.log)
        assert second["poolId"] == first["poolId"]
        assert second["id"] != first["id"]
        host.post(f"/api/workers/{second['id']}/drain")
        assert pod.process.wait(30) == 0

        assert "already a pool" in brevi.refusal("worker", "pool", "create", "cluster", code=1)
        assert "Revoked the pool cluster" in brevi("worker", "pool", "revoke", "cluster").stdout
        assert pod.start().process.wait(30) == 1
        assert "pool token is unknown or revoked" in pod.log


def test_each_of_a_pools_tokens_does_only_its_own_job(tmp_path):
    with busy_cluster(tmp_path) as (cluster, host):
        tokens = cluster.secrets["brevi-pool"]
        headers = {"Authorization": f"Bearer {tokens['BREVI_POOL_TOKEN']}"}
        assert httpx.get(f"{host.url}/api/worker/demand", headers=headers).status_code == 403
        assert Puppet(host, {"kind": "pool", "token": tokens["BREVI_DEMAND_TOKEN"]}).answer["code"] == "invalid-token"
        assert "brv_" not in host.http.get("/api/workers/pools").text + (host.state / "fleet.json").read_text()
