import json

import pytest
import trio

from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import Checkout, NewTask, RunOrder, RunRequest
from tests.services.rig import HOUR, Rig, settle


def limit(**fields):
    return {"provider": "claude", "kind": "five-hour", "message": "Limit reached", **fields}


async def test_a_limit_parks_until_its_reset_through_a_restart_and_a_sleep(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task()
        reset = rig.calendar.stamp(5 * HOUR)
        await worker.fail(run_id, "usage-limit", limit=limit(resetsAt=reset), agentSessionId="talk")
        run = rig.run(run_id)
        assert run.status == "waiting"
        assert run.resume_at == reset
        assert run.attempts[0].outcome == "limit"
    async with rig.running():
        await worker.connect()
        await trio.sleep(HOUR)
        assert worker.leases == {}
        assert [*rig.services.alerts.standing] == ["usage-limit:claude"]
        rig.slept += 4 * HOUR
        await trio.sleep(30)
        assert worker.dispatches[run_id]["run"]["agentSessionId"] == "talk"
        await worker.complete(run_id)
        assert len(rig.run(run_id).attempts) == 2
        assert rig.services.alerts.standing == {}


async def test_only_waiting_runs_probe_a_credential_and_there_is_one_alert(home, autojump_clock, caplog):
    async with Rig(home, agent={"anthropicApiKey": "key", "codexApiKey": "other"}).running() as rig:
        worker = await rig.worker(slots=4)
        parked = await rig.task()
        await worker.complete(parked, "waiting", limit=limit())
        held = await rig.task()
        elsewhere = await rig.task(labels=["agent:codex"])
        assert [*worker.leases] == [elsewhere]
        assert "usage limit" in rig.run(held).queue_reason
        await trio.sleep(15 * 60)
        await worker.fail(parked, "usage-limit")
        await trio.sleep(15 * 60)
        assert [*worker.leases] == [elsewhere, parked]
        await worker.patch(parked, spentUsd=0.01)
        assert held in worker.leases
        assert caplog.text.count("usage limit") == 1


async def test_restarts_are_capped_and_can_be_turned_off(home, autojump_clock):
    async with Rig(home, restart={"maxAttempts": 3, "probeIntervalMinutes": 1}).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        for _ in range(3):
            await worker.fail(run_id, "usage-limit", limit=limit(resetsAt="2020-01-01T00:00:00.000Z"))
            assert not worker.leases
            await trio.sleep(60)
        assert rig.run(run_id).status == "failed"
        assert len(rig.run(run_id).attempts) == 3
        await rig.retry(run_id)
        await worker.fail(run_id, "usage-limit")
        assert rig.run(run_id).status == "waiting"
        await rig.configure(restart={"auto": False})
        await rig.retry(run_id)
        await worker.fail(run_id, "usage-limit")
        assert rig.run(run_id).status == "failed"
        assert "restart.auto is off" in rig.run(run_id).error


async def test_a_dead_login_waits_for_another_credential(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker(slots=2)
        run_ids = [await rig.task() for _ in range(3)]
        with rig.services.broadcast.subscribe() as board:
            for run_id in run_ids[:2]:
                await worker.fail(run_id, "login")
            for _ in range(6 * 60):  # for six hours, each try is refused again
                await trio.sleep(60)
                for run_id in [*worker.leases]:
                    await worker.fail(run_id, "login")
            assert 3 <= len(rig.run(run_ids[0]).attempts) <= 8
            assert not rig.run(run_ids[2]).attempts
            await rig.configure(agent={"anthropicApiKey": ""})
            assert not worker.leases
            await rig.configure(agent={"anthropicApiKey": "second-key"})
            assert len(worker.leases) == 2
            while worker.leases:
                await worker.complete(next(iter(worker.leases)))
            alerts = [each["alert"] for each in map(json.loads, await board.take()) if each["type"] == "alert"]
    assert [(alert["cause"], "resolvedAt" in alert) for alert in alerts] == [("login", False), ("login", True)]


async def test_a_login_that_was_renewed_during_the_attempt_is_tried_at_once(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await rig.configure(agent={"anthropicApiKey": "second-key"})
        await worker.fail(run_id, "login")
        await worker.fail(run_id, "login")
        assert rig.run(run_id).status == "waiting"
        assert len(rig.run(run_id).attempts) == 2


async def test_empty_credit_is_probed_less_and_less_often(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        for minutes in (15, 30, 60, 120, 240, 240):
            await worker.fail(run_id, "no-credit")
            await trio.sleep(minutes * 60 - 1)
            assert not worker.leases
            await trio.sleep(2)


async def test_a_person_at_a_terminal_is_told_at_once(home, autojump_clock):
    order = RunOrder(checkout=Checkout(path="/src/web", commit="a" * 40))
    async with Rig(home).running() as rig:
        identity = rig.services.roster.enrol_local("here", "")
        worker = await rig.worker({"kind": "credential", "workerId": identity.worker_id, "secret": identity.credential})
        run_id = rig.services.tasks.create_and_queue(NewTask(title="t"), order).run.id
        await settle()
        await worker.fail(run_id, "no-credit")
        assert rig.run(run_id).status == "failed"
        await worker.fail(await rig.task(), "login")
        with pytest.raises(ConflictError, match="brevi connect claude"):
            await rig.services.local_runs.start(RunRequest(title="t", order=order))


async def test_cancelling_the_waiting_run_lifts_the_hold(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        parked = await rig.task()
        held = await rig.task()
        await worker.fail(parked, "usage-limit")
        rig.cancel(parked)
        await trio.sleep(HOUR)
        assert [*worker.leases] == [held]
        assert rig.run(parked).resume_at is None


async def test_a_worker_can_tell_a_persons_retry_from_the_end_of_a_wait(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.fail(run_id, "usage-limit")
        await trio.sleep(HOUR)
        await worker.fail(run_id, "usage-limit")
        await rig.retry(run_id)
        assert [each.get("isRetried") for each in worker.dispatches[run_id]["run"]["attempts"]] == [None, True, None]
