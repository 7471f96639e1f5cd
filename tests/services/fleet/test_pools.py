"""Pools on the host, with scripted workers and a mock clock."""

import pytest
import trio

from brevi.protocol.errors import ConflictError
from brevi.services.fleet import pools as pools_module
from brevi.services.fleet.pools import GONE_SECONDS
from brevi.services.status.demand import pool_demand
from tests.services.rig import CONFIG, Rig, settle

LEASE_SECONDS = 165


def open_pool(rig):
    """How to join it."""
    rig.nursery.start_soon(rig.services.joining.pools.forget_gone_forever)
    return {"kind": "pool", "token": rig.services.joining.pools.create("cluster", "", "https://host.test").token}


def enrolled(rig):
    return [*rig.services.roster.workers]


def wanted_slots(rig):
    [pool] = rig.services.roster.pools.values()
    return pool_demand(rig.services, pool).wanted_slots


async def test_a_killed_member_leaves_the_roster_and_a_paired_worker_stays(home, autojump_clock):
    async with Rig(home).running() as rig:
        join = open_pool(rig)
        busy = await rig.worker(join)
        run_id = await rig.task()
        idle = await rig.worker(join)
        paired = await rig.worker()
        for worker in (busy, idle, paired):
            await worker.hang_up()
        await trio.sleep(GONE_SECONDS - 1)
        assert len(enrolled(rig)) == 3
        await trio.sleep(2)
        assert enrolled(rig) == [busy.auth["workerId"], paired.auth["workerId"]]
        await trio.sleep(LEASE_SECONDS)
        assert enrolled(rig) == [paired.auth["workerId"]]
        assert run_id in (await rig.worker(join)).leases


async def test_a_member_that_is_back_in_time_keeps_its_place_across_a_restart(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        join = open_pool(rig)
        returning = await rig.worker(join)
        _lost = await rig.worker(join)
    assert join["token"] not in (home / "fleet.json").read_text()
    async with rig.running():
        rig.nursery.start_soon(rig.services.joining.pools.forget_gone_forever)
        await trio.sleep(GONE_SECONDS - 1)
        await returning.connect()
        await trio.sleep(LEASE_SECONDS)
        assert enrolled(rig) == [returning.auth["workerId"]]
        assert (await rig.worker(join)).frames("registered")


async def test_a_draining_member_gets_nothing_new_is_not_demand_and_leaves_at_once(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker(open_pool(rig), slots=2)
        first = await rig.task()
        assert wanted_slots(rig) == 1
        await worker.send({"type": "heartbeat", "leaseIds": [worker.leases[first]["id"]], "draining": True})
        assert wanted_slots(rig) == 0
        second = await rig.task()
        assert rig.run(second).status == "queued"
        assert [*worker.leases] == [first]
        assert wanted_slots(rig) == 1
        with pytest.raises(ConflictError, match="cannot be enabled"):
            rig.services.roster.set_state(worker.auth["workerId"], "active")
        await worker.complete(first)
        await worker.hang_up()
        assert enrolled(rig) == []


async def test_demand_leaves_out_runs_that_a_new_worker_could_not_start(home, autojump_clock):
    repos = CONFIG["repos"] | {"here": {"remote": str(home)}}
    async with Rig(home, repos=repos).running() as rig:
        open_pool(rig)
        for repo in ("web", "web", "here"):
            await rig.task(repo=repo)
        assert wanted_slots(rig) == 2
        await rig.configure(agent={"anthropicApiKey": ""})
        assert wanted_slots(rig) == 0


async def test_revoking_a_pool_ends_its_token_and_members_and_requeues_their_runs(home, autojump_clock):
    async with Rig(home).running() as rig:
        join = open_pool(rig)
        member = await rig.worker(join)
        run_id = await rig.task()
        paired = await rig.worker()
        rig.services.joining.pools.revoke(*rig.services.roster.pools)
        await settle()
        assert member.frames("revoked")
        assert enrolled(rig) == [paired.auth["workerId"]]
        assert [*paired.leases] == [run_id]
        assert (await rig.worker(join)).frames("rejected")[0]["code"] == "invalid-token"


async def test_a_full_pool_refuses_the_next_worker(home, autojump_clock, monkeypatch):
    monkeypatch.setattr(pools_module, "MAX_MEMBERS", 1)
    async with Rig(home).running() as rig:
        join = open_pool(rig)
        await rig.worker(join)
        assert "is full" in (await rig.worker(join)).frames("rejected")[0]["reason"]
