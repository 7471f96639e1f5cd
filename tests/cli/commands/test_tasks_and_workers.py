import json

import pytest

from tests.cli.shell import finish, read_until
from tests.harness import Host, paired_worker
from tests.repos import make_repo, write_files


@pytest.fixture
def config(tmp_path):
    return {"repos": {"app": {"remote": str(make_repo(tmp_path / "app"))}}}


@pytest.fixture
def host(brevi, config):
    with Host(brevi.home, config, local_worker=False) as host:
        yield host


def test_a_task_from_adding_to_cancelling(brevi, host):
    text = "Fix [red]it[/]\x1b[2J\n\nBody \x1b]0;x\x07here"
    task = brevi.json("task", "add", "-f", "-", "--priority", "high", "--label", "bug", stdin=text)
    assert task["title"] == "Fix [red]it[/]\x1b[2J"
    assert task["priority"] == 2
    assert task["repo"] == "app"
    brevi("task", "edit", task["id"], "--priority", "none", "--label", "")
    edited = brevi.json("task", "show", task["id"].lower())
    assert edited["title"] == task["title"]
    assert edited["priority"] == 0
    assert edited["labels"] == []
    for arguments in (["task", "list"], ["task", "show", task["id"]], ["runs"], ["logs"]):
        shown = brevi(*arguments).stdout
        assert "Fix [red]it[/]\n" in shown
        assert "\x1b" not in shown
    brevi("task", "cancel", task["id"])
    assert host.run(task["run_id"])["status"] == "cancelled"
    assert brevi.json("task", "list", "--status", "todo") == []


def test_listings_go_past_one_page(brevi, host):
    runs = [host.add_task(f"Task {number}") for number in range(103)]
    assert len({task["id"] for task in brevi.json("task", "list")}) == 103
    listed = brevi("task", "list").stdout
    assert listed.count("Task ") == 50
    assert "There are older tasks" in listed
    assert [run["id"] for run in brevi.json("runs", "-n", "2")] == [runs[-1], runs[-2]]
    assert "There are older runs" in brevi("runs").stdout


def test_following_survives_a_restart_of_the_host(brevi, host):
    task = brevi.json("task", "add", "Wait")
    follower = brevi.start("logs", "-f", task["id"])
    read_until(follower.stdout, "Queued: ")
    host.stop()
    host.start()
    assert brevi("cancel", task["id"]).stdout == f"Cancelled {task['id']}.\n"
    assert "Cancelled" in finish(follower).stdout
    assert "already ended" in brevi("cancel", task["run_id"]).stdout
    assert brevi.json("retry", task["id"])["status"] == "queued"


def test_without_serve_a_task_is_kept_and_the_user_is_told(brevi, config):
    write_files(brevi.state, {"config.json": json.dumps(config)})
    assert "runs once `brevi serve` is up" in brevi("task", "add", "Later").stdout
    assert "start `brevi serve`" in brevi("logs", "-f", code=1).stderr
    assert "start `brevi serve`" in brevi.refusal("worker", "pair", code=1)


def test_a_worker_from_pairing_to_revoking(brevi, host, tmp_path):
    pairing = brevi.json("worker", "pair")
    assert pairing["token"] in pairing["command"]
    assert brevi("worker", "pair").stdout.startswith("brevi-worker --host ")
    with paired_worker(host, tmp_path / "machine", "first") as worker:
        brevi("worker", "rename", "first", "build box")
        brevi("worker", "drain", "build box")
        assert "build box  online, draining" in brevi("worker", "list").stdout
        brevi("worker", "enable", worker.id[:6])
        assert [each["state"] for each in brevi.json("worker", "list")] == ["active"]
        brevi("worker", "revoke", worker.id)
        assert 'No worker is called "build box"' in brevi.refusal("worker", "drain", "build box", code=1)
