"""A home that commit e408399 wrote opens whole, and its runs go on.

`format_1/` is such a home, with its database as SQL. Its host was killed while a scripted worker held two leases.
`facts.json` has what that host showed just before, and the made-up credentials of its worker and its token.
"""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import PYTHON_BIN, Host, eventually
from tests.isolation import scratch_environment
from tests.sockets import Puppet, line, printed

WRITTEN = Path(__file__).with_name("format_1")
FACTS = json.loads((WRITTEN / "facts.json").read_text())
RUN_IDS = FACTS["run_ids"]
RESUME_AT = FACTS["runs"][RUN_IDS["parked"]]["resumeAt"]


@pytest.fixture
def pull(github):
    """The home's open pull request, on today's double."""
    repo = github.add_repo("acme/web", {"app.py": "one\n"})
    repo.commit({"merged.py": ""}, branch="merged")
    repo.add_pull("merged").merge()
    repo.commit({"app.py": "two\n"}, branch=FACTS["open_pull"]["head"])
    pull = repo.add_pull(FACTS["open_pull"]["head"])
    pull.comment("Please rename it.")  # with the id of the comment that its one round has answered
    return pull


@pytest.fixture
def as_of_today(github, pull):
    """Puts today's double in the place of the one that the home knew, and keeps its parked run from falling due."""

    def rewrite(text):
        text = text.replace(FACTS["github"]["webUrl"], github.settings["webUrl"])
        text = text.replace(FACTS["open_pull"]["node_id"], pull.node_id)
        text = text.replace(RESUME_AT, "2999-01-01T00:00:00.000Z")
        return text.replace(FACTS["open_pull"]["sha"], pull.head_sha)

    return rewrite


@pytest.fixture
def old_home(home, as_of_today):
    state = home / ".brevi"
    shutil.copytree(WRITTEN / "home", state)
    config = json.loads(as_of_today((state / "config.json").read_text()))
    config["archive"] = {"afterDays": 0, "mergedAfterDays": 0, "closedTicketAfterDays": 0}  # its runs grow old
    (state / "config.json").write_text(json.dumps(config))
    with closing(sqlite3.connect(state / "brevi.db")) as database:
        database.executescript(as_of_today((WRITTEN / "brevi.sql").read_text()))
    return home


def test_everything_in_it_is_shown_as_it_was(old_home, as_of_today):
    with Host(old_home, local_worker=False) as host:
        runs = {run["id"]: run for run in host.get("/api/runs")}
        assert runs.keys() == FACTS["runs"].keys()
        for run_id, was in json.loads(as_of_today(json.dumps(FACTS["runs"]))).items():
            was.pop("queueReason", None)
            assert {name: runs[run_id][name] for name in was} == was
            assert len(host.events(run_id)) == FACTS["events"][run_id]
        assert {name: runs[run_id].get("need", {}).get("kind") for name, run_id in RUN_IDS.items()} == {
            **dict.fromkeys(RUN_IDS),
            "first": "review",
            "second": "review",
            "failed": "failure",
            "plan": "approval",
        }
        assert host.get("/api/v1/stats?days=3650")["total"] == FACTS["stats"]["total"]
        [machine] = host.get("/api/usage?days=3650")["machines"]
        assert sum(day["costUsd"] for day in machine["days"]) == 3.75
        as_token = host.http.get("/api/v1/runs", headers={"Authorization": f"Bearer {FACTS['token']}"})
        assert as_token.status_code == 200


def test_its_runs_go_on(old_home, pull):
    leased = FACTS["leases"]["leased"]
    cancelling = FACTS["leases"]["cancelling"]
    with Host(old_home, local_worker=False) as host:
        worker = Puppet(host, FACTS["worker"], leases=[leased, cancelling])
        assert worker.until("cancel")["runId"] == RUN_IDS["cancelling"]
        assert worker.until("steer")["steering"]["text"] == "Also the docs."
        worker.complete(cancelling, 2, "cancelled")
        worker.send(line(leased, 3, "after the upgrade"))
        worker.complete(leased, 4, "failed")
        assert printed(host, RUN_IDS["leased"]) == ["before the upgrade", "after the upgrade"]

        host.post(f"/api/runs/{RUN_IDS['plan']}/approve")
        host.post(f"/api/runs/{RUN_IDS['parked']}/retry")
        for _ in range(3):
            worker.complete(worker.take())
        for name in ("queued", "plan", "parked"):
            assert host.finished(RUN_IDS[name])["status"] == "completed"

        # Autopilot goes on counting the pull request's rounds, and with the run that held it.
        pull.comment("And one more thing.")
        assert worker.take()["runId"] == RUN_IDS["second"]
        assert "rename" not in worker.dispatch["followUp"]["feedback"]
        assert host.run(RUN_IDS["second"])["autopilot"]["rounds"] == 2
        pull.merge()
        assert host.get(f"/api/runs/{RUN_IDS['first']}/pr")["state"] == "merged"
        assert worker.until("cancel")["runId"] == RUN_IDS["second"]


def test_the_writes_that_it_still_owed_to_a_pull_request_are_sent(old_home, pull):
    run_id = RUN_IDS["second"]
    posts = json.dumps([{"key": "gave-up-1", "text": "An owed post"}])
    with closing(sqlite3.connect(old_home / ".brevi" / "brevi.db")) as database, database:
        database.execute("UPDATE runs SET brief = json_set(brief, '$.posts', json(?)) WHERE id = ?", (posts, run_id))
        database.execute("INSERT INTO outbox (key) VALUES (?), (?)", (f"pull {run_id}", f"posts {run_id}"))
    with Host(old_home, local_worker=False):
        eventually(lambda: "Verified" in (pull.body or ""))
        eventually(lambda: any("An owed post" in comment.body for comment in pull.comments))


def test_it_is_copied_before_it_is_migrated_and_that_copy_is_a_way_back(old_home):
    state = old_home / ".brevi"
    with closing(sqlite3.connect(state / "brevi.db")) as database:
        as_released = list(database.iterdump())
    with Host(old_home, local_worker=False) as host:
        added = host.add_task(repo="web")
    [copy] = state.glob("copies/*-format1-*.db")
    with closing(sqlite3.connect(copy)) as database:
        assert list(database.iterdump()) == as_released
    for path in {state / "brevi.db", *state.glob("copies/*.db")} - {copy}:
        path.write_text("No database.")
    subprocess.run([PYTHON_BIN / "brevi", "restore"], env=scratch_environment(old_home), check=True)
    with Host(old_home, local_worker=False) as host:
        assert {run["id"] for run in host.get("/api/runs")} == {added, *RUN_IDS.values()}


def test_a_backup_of_it_is_restored(old_home, tmp_path):
    backup = tmp_path / "backup.zip"
    with zipfile.ZipFile(backup, "w") as archive:
        for path in (old_home / ".brevi").rglob("*"):
            archive.write(path, path.relative_to(old_home / ".brevi"))
    new_home = tmp_path / "new"
    new_home.mkdir()
    subprocess.run([PYTHON_BIN / "brevi", "restore", backup], env=scratch_environment(new_home), check=True)
    with Host(new_home, local_worker=False) as host:
        assert len(host.get("/api/runs")) == len(RUN_IDS)
        assert host.run(RUN_IDS["leased"])["status"] == "queued"
        assert host.run(RUN_IDS["cancelling"])["status"] == "cancelled"
