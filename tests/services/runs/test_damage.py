"""One damaged ticket, run, task or row costs only itself: the host starts, and everything else goes on."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import trio

from brevi.integrations.tracker import TrackedTicket
from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import NewTask, TaskPatch
from brevi.protocol.v1.tokens import NewToken
from brevi.protocol.work.errands import CheckRequest
from brevi.protocol.work.runs import Ticket
from brevi.rules.lifecycle.state import RunNotes
from brevi.services.api_wiring import ApiServices
from brevi.store.event_log import MAX_TAIL_BYTES
from tests.services.rig import Rig, settle
from tests.sockets import STAMP

NO_SUCH_SHAPE = '{"id": 1}'


def change_database(home, sql, *values):
    with closing(sqlite3.connect(home / "brevi.db")) as database, database:
        database.execute(sql, values)


def damage(home, table, row_id):
    change_database(home, f"UPDATE {table} SET body = ? WHERE id = ?", NO_SUCH_SHAPE, row_id)


def polled(number, title):
    name = f"GH-{number}"
    ticket = Ticket(id=name, identifier=name, title=title, updated_at=STAMP, source="github")
    return TrackedTicket(ticket=ticket, revision=STAMP, repo_hint="web")


async def test_a_damaged_task_costs_only_itself(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker(slots=2)
        reviewed = [await rig.task(), await rig.task()]
        for run_id in reviewed:
            await worker.complete(run_id)
        await worker.hang_up()
        queued = [await rig.task(), await rig.task()]
        tasks = {run_id: rig.run(run_id).ticket.id for run_id in reviewed + queued}
    damage(home, "tasks", tasks[reviewed[0]])
    damage(home, "tasks", tasks[queued[0]])
    async with rig.running():
        assert [*rig.services.tasks.todo] == [tasks[queued[1]]]
        assert [task.id for task in rig.services.tasks.in_review(10)] == [tasks[reviewed[1]]]
        assert not rig.services.tasks.is_closed(tasks[reviewed[0]])


async def test_a_damaged_token_or_webhook_costs_only_itself(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        tokens = ApiServices(rig.services).tokens
        damaged, _ = tokens.create(tokens.operator, NewToken(name="first", scopes=["runs:read"]))
        sound, _ = tokens.create(tokens.operator, NewToken(name="second", scopes=["runs:read"]))
    damage(home, "tokens", damaged.id)
    change_database(home, "INSERT INTO webhooks VALUES ('whk_1', ?)", NO_SUCH_SHAPE)
    async with rig.running():
        api = ApiServices(rig.services)
        assert api.tokens.seen_by(api.tokens.operator) == [sound]
        assert api.webhooks.all == {}


async def test_a_task_whose_run_is_damaged_can_be_edited_and_run_again(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.fail(run_id, "agent")
        task_id = rig.run(run_id).ticket.id
    damage(home, "runs", run_id)
    async with rig.running():
        api = ApiServices(rig.services)
        tasks = rig.services.tasks
        patch = TaskPatch(status="todo", verify=["make test"])
        api.permissions.check_patch(api.tokens.operator, tasks.get(task_id), patch)
        task = tasks.update(task_id, patch, OPERATOR)
        assert rig.state(task.run_id).notes.order.recipe.verify == ["make test"]


async def test_a_damaged_check_hides_no_other(home, autojump_clock):
    rig = Rig(home, repos={key: {"remote": f"ssh://git.test/{key}"} for key in ("web", "api")})
    async with rig.running():
        worker = await rig.worker(slots=2, features=("proof", "errands"))
        checks = {key: rig.services.errands.check(CheckRequest(repo=key)).id for key in ("web", "api")}
        await settle()
        for run_id in checks.values():
            await worker.complete(run_id)
    damage(home, "runs", checks["web"])
    async with rig.running():
        assert [*await rig.services.errands.latest_checks()] == ["api"]


async def test_a_run_whose_folder_is_deleted_stops_no_commit(home, autojump_clock):
    async with Rig(home).running() as rig:
        store = rig.services.store
        run_id = await rig.task()
        rig.services.history.note(run_id, "x" * MAX_TAIL_BYTES)
        await store.committed()
        shutil.rmtree(store.run_directory(run_id))
        rig.services.history.note(run_id, "y" * MAX_TAIL_BYTES)
        rig.services.tasks.create(NewTask(title="Another"), OPERATOR)
        assert await store.caught_up()


async def test_a_ticket_that_cannot_be_shown_costs_only_itself_while_a_dashboard_is_open(
    home, autojump_clock, contained_faults
):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        with rig.services.broadcast.subscribe():
            tickets = [polled(1, "Half of \ud83d"), polled(2, "Whole")]
            await rig.services.tickets.take_poll("github", tickets, is_whole=True)
            await trio.sleep(1)
            assert [dispatch["run"]["ticket"]["id"] for dispatch in worker.dispatches.values()] == ["GH-2"]
            assert rig.services.runs.of_ticket("GH-1") is None
            assert [ticket.id for ticket in rig.services.tickets.listing()] == ["GH-2"]

            damaged = rig.services.runs.create(tickets[0].ticket.replace(repo="web"), RunNotes(), OPERATOR)
            await worker.complete(rig.services.runs.of_ticket("GH-2").id)
            assert damaged.id not in rig.services.runs.unfinished
    assert contained_faults
    contained_faults.clear()


@pytest.mark.parametrize("broken", ["renewal", "interruption"])
async def test_a_fault_in_one_leased_run_does_not_cost_its_worker_the_connection(
    home, autojump_clock, contained_faults, monkeypatch, broken
):
    async with Rig(home).running() as rig:
        worker = await rig.worker(slots=2)
        faulty = await rig.task()
        sound = await rig.task()
        await worker.hang_up()
        if broken == "renewal":
            service = rig.services.dispatcher
            name = "agent_of"
        else:
            service = rig.services.history
            name = "note"
            del worker.leases[faulty]
        real = getattr(service, name)

        def fail_for_one(run, *more):
            if getattr(run, "id", run) == faulty:
                raise RuntimeError("A fault in one run")
            return real(run, *more)

        monkeypatch.setattr(service, name, fail_for_one)
        await worker.connect(slots=2)
        await worker.complete(sound)
        assert rig.run(sound).status == "completed"
    assert contained_faults
    assert all(faulty in fault for fault in contained_faults)
    contained_faults.clear()


async def test_whoever_follows_a_log_is_woken_when_its_run_ends_without_a_new_line(home, autojump_clock):
    async with Rig(home).running() as rig:
        history = rig.services.history
        worker = await rig.worker()
        run_id = await rig.task()
        event = {"type": "status", "status": "completed", "runId": run_id, "ts": STAMP}
        await worker.report(run_id, "run-event", event=event)
        with trio.fail_after(5):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(history.wait_for_more, run_id, history.log_of(run_id).lines)
                await settle()
                await worker.complete(run_id)
