"""Damage to a home is found, never spreads to a backup, and the way back that brevi names works when followed."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.cli.shell import Shell
from tests.harness import Host, eventually
from tests.sockets import Puppet, line, printed

CONFIG = {"repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": {"command": "exec", "args": ["true"]}}
PAGE_BYTES = 4096


@pytest.fixture
def brevi(home):
    with Shell(home) as shell:
        yield shell


@pytest.fixture
def host(home):
    with Host(home, CONFIG, local_worker=False) as running:
        yield running


def await_copy(host):
    eventually(lambda: list(host.state.glob("copies/0*.db")), seconds=20)


def finish_a_run(host, worker):
    """Its log is long enough to be in its file."""
    run_id = host.add_task()
    lease = worker.take()
    worker.send(line(lease, 1, "x" * 9000))
    worker.complete(lease, seq=2)
    return run_id


def zero_pages(path, table, count=1):
    with closing(sqlite3.connect(path)) as database:
        (first,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((first - 1) * PAGE_BYTES)
        file.write(bytes(count * PAGE_BYTES))


def diagnoses(brevi):
    done = brevi.start("doctor", "--json")
    return {each["name"]: (each["status"], each["detail"]) for each in json.loads(done.communicate()[0])}


def test_a_damaged_database_replaces_no_backup_and_a_damaged_backup_fills_no_home(host, brevi, tmp_path):
    nightly = tmp_path / "nightly.zip"
    host.add_task()
    host.stop()
    brevi("backup", nightly)
    good = nightly.read_bytes()
    zero_pages(host.state / "brevi.db", "tasks", 8)
    assert "brevi.db is damaged" in brevi.refusal("backup", nightly, "--force", code=1)
    assert nightly.read_bytes() == good
    assert list(tmp_path.iterdir()) == [nightly]

    with zipfile.ZipFile(tmp_path / "damaged.zip", "w") as archive:
        archive.write(host.state / "brevi.db", "brevi.db")
    # A flipped bit in compressed zeros may change nothing, so it is flipped in the checksum that they must match.
    with zipfile.ZipFile(nightly) as archive:
        checksum = archive.getinfo("brevi.db").CRC
    flipped = good.replace(checksum.to_bytes(4, "little"), (checksum ^ 1).to_bytes(4, "little"))
    (tmp_path / "flipped.zip").write_bytes(flipped)
    shutil.rmtree(host.state)
    assert "damaged.zip is damaged" in brevi.refusal("restore", tmp_path / "damaged.zip")
    assert "not a whole brevi backup" in brevi.refusal("restore", tmp_path / "flipped.zip")
    assert [path.name for path in host.state.iterdir()] == ["host.lock"]


def test_a_log_that_is_cut_short_replaces_no_backup_until_its_loss_is_accepted(host, brevi, tmp_path):
    nightly = tmp_path / "nightly.zip"
    with closing(Puppet(host)) as worker:
        run_id = finish_a_run(host, worker)
    brevi("backup", nightly)
    folder = host.state / "runs" / run_id
    (folder / "events.jsonl").write_text("")
    assert f"cut short for {run_id}" in brevi.refusal("backup", nightly, "--force", code=1)
    assert run_id in brevi("backup", tmp_path / "another.zip").stderr
    assert run_id in diagnoses(brevi)["logs"][1]

    shutil.rmtree(folder)
    assert brevi("backup", nightly, "--force").stderr == ""


def test_going_back_loses_nothing_that_is_newer_than_the_copy(host, brevi):
    token = host.post("/api/v1/tokens", {"name": "old", "scopes": ["runs:read"]})
    await_copy(host)
    host.http.delete(f"/api/v1/tokens/{token['id']}").raise_for_status()
    with closing(Puppet(host)) as worker:
        finished = finish_a_run(host, worker)
        task_id = host.run(finished)["ticket"]["id"]
        leased = host.add_task()
        lease = worker.take()
        worker.send(line(lease, 1, "half way"))
        assert worker.watermark(lease) == 1
        queued = host.add_task()
        before = [host.run(finished), host.events(finished), host.get(f"/api/v1/tasks/{task_id}")]
        host.stop()
    assert "is sound" in brevi.refusal("restore", code=1)
    zero_pages(host.state / "brevi.db", "runs", 8)
    status, advice = diagnoses(brevi)["database"]
    assert status == "problem"
    assert "run `brevi restore` to" in advice

    assert "with 3 runs" in brevi("restore").stdout
    assert diagnoses(brevi)["database"][0] == "ok"
    assert len(list(host.state.glob("damaged/*/brevi.db"))) == 1
    host.start()
    assert [host.run(finished), host.events(finished), host.get(f"/api/v1/tasks/{task_id}")] == before
    assert [host.run(each)["status"] for each in (leased, queued)] == ["queued", "queued"]
    assert printed(host, leased) == ["half way"]
    assert host.http.get("/api/v1/runs", headers={"Authorization": f"Bearer {token['token']}"}).status_code == 401
    with closing(Puppet(host, worker.auth)) as worker:
        assert worker.take()["runId"] == leased


@pytest.mark.parametrize("loss", ["empty", "missing"])
def test_a_lost_database_is_refused_and_its_issue_neither_runs_nor_is_told_again(home, brevi, github, loss):
    repo = github.add_repo("acme/web", {"app.py": "one\n"})
    config = CONFIG | {"github": github.settings, "repos": {"web": {"remote": "acme/web", "issues": True}}}
    with Host(home, config, local_worker=False) as host:
        await_copy(host)
        host.stop()
        issue = repo.add_issue()
        host.start()
        with closing(Puppet(host)) as worker:
            worker.complete(worker.take(), outcome="failed", errorCode="red", error="It is red.")
        eventually(lambda: issue.comments and "It is red." in issue.comments[-1].body)
        host.stop()
        database = host.state / "brevi.db"
        database.unlink()
        if loss == "empty":
            database.touch()
        refusal = brevi.refusal("serve", "--port", "0", code=1)
        assert f"brevi.db is {loss}" in refusal
        assert "run `brevi restore` to" in refusal

        brevi("restore")
        host.start()
        eventually(lambda: host.get("/api/tickets"))
        assert [run["status"] for run in host.get("/api/runs")] == ["failed"]
    assert len(issue.comments) == 1


def test_with_no_copy_the_way_back_is_a_backup(host, brevi, tmp_path):
    with closing(Puppet(host)) as worker:
        run_id = finish_a_run(host, worker)
    host.stop()
    brevi("backup", tmp_path / "nightly.zip")
    shutil.rmtree(host.state / "copies", ignore_errors=True)
    (host.state / "brevi.db").unlink()
    advice = f"move {host.state} away, then run `brevi restore FILE`"
    assert advice in brevi.refusal("serve", "--port", "0", code=1)
    assert advice in brevi.refusal("restore")

    host.state.rename(tmp_path / "away")
    brevi("restore", tmp_path / "nightly.zip")
    host.start()
    assert printed(host, run_id) == ["x" * 9000]


@pytest.mark.parametrize("by", ["reading", "writing"])
def test_a_running_host_that_meets_damage_names_the_way_back_and_stops(host, brevi, by):
    await_copy(host)
    run_id = host.add_task()
    host.post(f"/api/runs/{run_id}/cancel")
    host.stop()
    zero_pages(host.state / "brevi.db", "runs_by_identifier")  # start-up does not read it
    host.start()
    answer = host.http.get("/api/runs/T-1") if by == "reading" else host.http.post("/api/v1/tasks", json={"title": "A"})
    assert answer.status_code == 503
    assert "`brevi restore`" in answer.text
    assert host.process.wait(30) == 1
    assert "`brevi restore`" in host.log.splitlines()[-1]
    assert "Traceback" not in host.log
    assert "`brevi restore`" in brevi.refusal("serve", "--port", "0", code=1)

    brevi("restore")
    host.start()
    assert [run["id"] for run in host.get("/api/runs")] == [run_id]
