"""An outage is a wait: one run probes, the queue behind it holds, and everything goes on by itself."""

import json

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import Checkout, NewTask, RunOrder
from tests.services.rig import HOUR, Rig, settle

REPOS = {name: {"remote": f"ssh://git.test/{name}"} for name in ("web", "api")}


@pytest.fixture
def rig(home):
    return Rig(home, repos=REPOS)


async def stop_on(worker, run_id, dependency="fetch", **outage):
    await worker.fail(run_id, "outage", outage={"dependency": dependency, **outage})


async def stay_down(worker, seconds, dependency="fetch"):
    """Every run that is dispatched meanwhile meets the outage. Returns their ids."""
    tried = []
    for _ in range(seconds // 5):
        for run_id in [*worker.leases]:
            tried.append(run_id)
            await stop_on(worker, run_id, dependency)
        await trio.sleep(5)
    return tried


async def finish_all(worker):
    await trio.sleep(301)
    while worker.leases:
        await worker.complete(next(iter(worker.leases)))


async def test_twenty_tickets_wait_out_an_outage_with_one_probe_and_one_alert(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker(slots=2)
        run_ids = [await rig.task(repo="web") for _ in range(20)]
        with rig.services.broadcast.subscribe() as board:
            tried = await stay_down(worker, 600)
            assert set(tried) <= set(run_ids[:2])
            assert 7 <= len(tried) <= 10
            assert rig.run(run_ids[1]).wait.dependency == "fetch"
            assert rig.run(run_ids[1]).need is None
            assert "`web` cannot be read" in rig.run(run_ids[-1]).queue_reason

            await finish_all(worker)
            await trio.sleep(120)
            alerts = [each["alert"] for each in map(json.loads, await board.take()) if each["type"] == "alert"]
        assert {rig.run(run_id).status for run_id in run_ids} == {"completed"}
    assert ["resolvedAt" in alert for alert in alerts] == [False, True]


async def test_the_rest_go_on_as_soon_as_the_probe_gets_through(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker(slots=3)
        first = await rig.task(repo="web")
        second = await rig.task(repo="web")
        await stop_on(worker, first, "push")
        await stop_on(worker, second, "push")
        held = await rig.task(repo="web")
        await trio.sleep(6)
        await worker.patch(first, reached="fetch")
        assert [*worker.leases] == [first]
        await worker.patch(first, reached="push")
        assert worker.leases.keys() == {first, second, held}


async def test_other_repositories_and_other_agents_carry_on(rig, autojump_clock):
    async with rig.running():
        await rig.configure(agent={"codexApiKey": "other-key"})
        worker = await rig.worker(slots=3)
        await stop_on(worker, await rig.task(repo="web"), "registry")
        on_api = await rig.task(repo="api")
        await stop_on(worker, on_api, "model")
        by_claude = await rig.task(repo="api")
        by_codex = await rig.task(repo="api", labels=["agent:codex"])
        on_web = await rig.task(repo="web", labels=["agent:codex"])
        assert [*worker.leases] == [by_codex]
        assert "model API of claude" in rig.run(by_claude).queue_reason
        assert "package registry" in rig.run(on_web).queue_reason


async def test_a_long_outage_needs_a_person_but_fails_nothing_and_outlives_a_restart(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task(repo="web")
        behind = await rig.task(repo="web")
        await stay_down(worker, HOUR + 600)
        await stay_down(worker, 5 if worker.leases else 0)
        assert rig.run(run_id).need.kind == "access"
    async with rig.running():
        await worker.connect()
        assert behind not in worker.leases
        await finish_all(worker)
        assert rig.run(run_id).status == "completed"
        assert rig.run(behind).status == "completed"


async def test_a_service_that_names_a_time_is_left_alone_until_then(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task(repo="web")
        await stop_on(worker, run_id, "model", retryAfterSeconds=90)
        await trio.sleep(85)
        assert not worker.leases
        await trio.sleep(10)
        assert [*worker.leases] == [run_id]


async def test_cancelling_the_probe_leaves_the_breaker_open_for_the_next(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker(slots=3)
        run_ids = [await rig.task(repo="web") for _ in range(3)]
        for run_id in run_ids:
            await stop_on(worker, run_id)
        await trio.sleep(6)
        rig.cancel(run_ids[0])
        await worker.complete(run_ids[0], "cancelled")
        assert [*worker.leases] == [run_ids[1]]


async def start_at_a_terminal(rig):
    order = RunOrder(checkout=Checkout(path="/home/me/web", commit="c" * 40))
    state = rig.services.tasks.create_and_queue(NewTask(title="Now", repo="web"), order)
    rig.services.dispatcher.request(state, None)
    await settle()
    return state.id


async def local_worker(rig):
    worker = await rig.worker()
    rig.services.roster.workers[worker.auth["workerId"]].enrolment.local = True
    return worker


async def test_a_run_at_a_terminal_gives_up_after_two_minutes(rig, autojump_clock):
    async with rig.running():
        worker = await local_worker(rig)
        run_id = await start_at_a_terminal(rig)
        await stay_down(worker, 110, "model")
        assert rig.run(run_id).status == "waiting"
        await stay_down(worker, 30, "model")
        assert rig.run(run_id).error_code == "outage"
        assert f"2 minutes; `brevi retry -f {run_id}`" in rig.run(run_id).error
        rig.services.controls.retry(run_id, OPERATOR)
        await finish_all(worker)
        assert rig.run(run_id).status == "completed"


async def test_a_run_at_a_terminal_goes_ahead_of_the_queue(rig, autojump_clock):
    async with rig.running():
        worker = await local_worker(rig)
        queued = [await rig.task(repo="web", priority=1) for _ in range(10)]
        run_id = await start_at_a_terminal(rig)
        await worker.complete(queued[0])
        assert [*worker.leases] == [run_id]


@pytest.mark.parametrize("is_keeper_lost", [False, True])
async def test_unpushed_work_waits_for_a_slot_on_its_worker_unless_that_is_lost(rig, autojump_clock, is_keeper_lost):
    async with rig.running():
        keeper = await rig.worker(slots=1)
        run_id = await rig.task(repo="web")
        await stop_on(keeper, run_id, "push", hasUnpushedWork=True)
        busy = await rig.task(repo="api")
        other = await rig.worker(slots=1)
        await trio.sleep(10)
        assert not other.leases
        assert "has its unpushed work" in rig.run(run_id).queue_reason
        await (keeper.hang_up() if is_keeper_lost else keeper.complete(busy))
        await trio.sleep(1)
        assert run_id in (other if is_keeper_lost else keeper).leases


async def test_a_reviewers_model_holds_no_run_of_another_agent(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker(slots=2)
        await stop_on(worker, await rig.task(repo="web"), "model", agent="codex")
        assert await rig.task(repo="web") in worker.leases


async def test_spending_on_a_call_that_failed_ends_no_outage(rig, autojump_clock):
    async with rig.running():
        worker = await rig.worker(slots=2)
        run_id = await rig.task(repo="web")
        await stop_on(worker, run_id, "model")
        held = await rig.task(repo="web")
        await trio.sleep(6)
        await worker.patch(run_id, spentUsd=0.01)
        assert held not in worker.leases
        await worker.patch(run_id, reached="model")
        assert held in worker.leases


async def test_a_key_that_cannot_sign_holds_the_queue_and_the_run_tries_each_worker(rig, autojump_clock):
    async with rig.running():
        workers = [await rig.worker() for _ in range(3)]
        run_id = await rig.task(repo="web")
        tried = []
        for _ in range(6):
            [worker] = [each for each in workers if each.leases]
            tried.append(workers.index(worker))
            await stop_on(worker, run_id, "signing")
            assert rig.run(run_id).need.label == "Signing key needed"
            [alert] = rig.services.alerts.standing.values()
            assert rig.run(await rig.task(repo="web")).queue_reason == alert.message
            await trio.sleep(301)
        assert set(tried[:3]) == set(tried[3:]) == {0, 1, 2}
        [worker] = [each for each in workers if each.leases]
        await worker.patch(run_id, reached="signing")
        assert all(each.leases for each in workers)


async def test_someone_at_a_terminal_hears_of_a_locked_key_at_once(rig, autojump_clock):
    async with rig.running():
        worker = await local_worker(rig)
        run_id = await start_at_a_terminal(rig)
        await stop_on(worker, run_id, "signing")
        assert rig.run(run_id).status == "failed"
        assert f"`brevi retry -f {run_id}`" in rig.run(run_id).error
