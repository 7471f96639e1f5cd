"""What the services do around the lifecycle: who may change a run, and what a fault in one costs the others."""

import json
import sqlite3
from contextlib import closing

import pytest

from brevi.protocol.actors import OPERATOR, Actor
from brevi.protocol.errors import InvalidError
from brevi.protocol.v1.tasks import TaskPatch
from brevi.protocol.work.runs import Ticket
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunNotes
from tests.services.rig import Rig, settle
from tests.sockets import STAMP

FIRST = "a" * 40
SECOND = "b" * 40


def green(commit):
    return {"result": {"branch": "brevi/x", "commit": commit}, "proof": {"commit": commit, "status": "green"}}


def issue(repo, title="Fix it"):
    return Ticket(id=f"github:{repo}#14", identifier="GH-14", title=title, repo=repo, updated_at=STAMP, source="github")


async def lose_lease(worker):
    worker.leases.clear()
    await worker.hang_up()
    await worker.connect()


async def test_a_commit_from_before_the_last_steering_is_not_adopted(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await rig.steer(run_id, "Also the docs.")
        await worker.patch(run_id, **green(FIRST))
        await worker.patch(run_id, steeredThrough=1)
        await lose_lease(worker)
        assert rig.state(run_id).stage == "working"
        assert worker.dispatches[run_id]["prompts"]["earlierSteering"] == ["Also the docs."]

        await worker.patch(run_id, **green(SECOND))
        await lose_lease(worker)
        assert rig.run(run_id).status == "completed"
        assert rig.run(run_id).result.commit == SECOND


@pytest.mark.parametrize("outcome", ["cancelled", "completed"])
async def test_a_task_that_a_person_blocks_while_it_runs_stays_blocked(home, autojump_clock, outcome):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        tasks = rig.services.tasks
        task_id = rig.run(run_id).ticket.id
        await worker.patch(run_id, status="preparing")
        tasks.update(task_id, TaskPatch(status="blocked"), OPERATOR)
        await worker.patch(run_id, status="running")
        assert tasks.get(task_id).status == "blocked"
        await worker.complete(run_id, outcome)
        assert tasks.get(task_id).status == "blocked"


async def test_a_name_that_two_repositories_share_is_refused_with_both_runs(home, autojump_clock):
    async with Rig(home).running() as rig:
        runs = rig.services.runs
        in_web = runs.create(issue("web"), RunNotes(), OPERATOR)
        in_api = runs.create(issue("api"), RunNotes(), OPERATOR)
        await rig.services.store.committed()
        with pytest.raises(InvalidError, match=f"{in_web.id} in web, {in_api.id} in api"):
            runs.find("GH-14")
        assert runs.find("gh-14", repos=["web"]).id == in_web.id


async def test_a_worker_cannot_set_what_only_the_host_knows(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        forged = {"prUrl": "https://evil.test/a/b/pull/1", "prState": "merged"}
        attempts = [{"number": 9, "startedAt": STAMP}]
        await worker.complete(run_id, attempts=attempts, result={"summary": "Done", **forged}, **forged)
        run = rig.run(run_id)
        assert run.status == "completed"
        assert b"evil.test" not in run.to_json()
        assert run.pr_state is None
        assert [attempt.number for attempt in run.attempts] == [1]


async def test_the_history_says_who_did_each_thing(home, autojump_clock):
    token = Actor(kind="token", name="the token tk_1 (ci)", id="tk_1")
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        rig.services.runs.apply(run_id, events.Cancel(), token)
        await worker.complete(run_id, "cancelled")
        await rig.retry(run_id)
        lines = [json.loads(line) for line in rig.console(run_id).splitlines()]
    assert [(line.get("status") or line["text"], line["by"]["kind"]) for line in lines if "by" in line] == [
        ("queued", "operator"),
        ("A cancel was asked for by the token tk_1 (ci).", "token"),
        ("cancelled", "worker"),
        ("queued", "operator"),
    ]


async def test_a_ticket_that_cannot_be_stored_or_sent_costs_only_itself(home, autojump_clock, contained_faults):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        damaged = rig.services.runs.create(issue("web").replace(title="Half of \ud83d"), RunNotes(), OPERATOR)
        run_id = await rig.task()
        await worker.complete(run_id)
        assert damaged.id not in rig.services.runs.unfinished
    async with rig.running():
        assert rig.run(run_id).status == "completed"
    assert any(damaged.id in fault for fault in contained_faults)
    contained_faults.clear()


async def test_a_fault_in_a_reaction_or_after_a_commit_ends_nothing_else(home, autojump_clock, contained_faults):
    heard = []
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        rig.services.runs.reactions.add(lambda change: 1 / 0, lambda change: heard.append(change.after.stage))
        run_id = await rig.task()
        rig.services.history.note(run_id, "Something to commit.")
        rig.services.store.after_commit(lambda: 1 / 0)
        await settle()
        await worker.complete(run_id)
        assert heard == ["queued", "working", "completed"]
    assert sum("ZeroDivisionError" in fault for fault in contained_faults) == 4
    contained_faults.clear()


@pytest.mark.parametrize("damage", ["body = '{\"id\": 1}'", "notes = 'not JSON'"])
async def test_a_leased_run_that_is_damaged_on_disk_costs_only_itself(home, autojump_clock, damage):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker(slots=2)
        damaged = await rig.task()
        sound = await rig.task()
    with closing(sqlite3.connect(home / "brevi.db")) as database, database:
        database.execute(f"UPDATE runs SET {damage} WHERE id = ?", (damaged,))
    async with rig.running():
        await worker.connect(slots=2)
        await worker.complete(sound)
        assert rig.run(sound).status == "completed"
        assert [frame["runId"] for frame in worker.frames("lease-lost")] == [damaged]
