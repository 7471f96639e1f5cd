"""The host's timers, on a mock clock."""

import json
from contextlib import asynccontextmanager

import pytest
import trio

from brevi.nurseries.branches import start_core
from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import NewTask
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.services.sockets.worker import serve_worker
from brevi.services.wiring import Services
from brevi.store.store import Store
from tests.simulation.machines import CONFIG
from tests.simulation.wires import Route
from tests.sockets import register_frame


async def inline(write):
    write()


@asynccontextmanager
async def running_host(home):
    (home / "config.json").write_text(json.dumps(CONFIG | {"fleet": {}}))
    with Store(home, inline) as store:
        services = Services(store)

        async def answer(end):
            await serve_worker(services, end)
            end.close()

        def connect():
            near, far = Route().connect()
            nursery.start_soon(answer, far)
            return near

        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            start_core(nursery, services)
            yield services, connect
            nursery.cancel_scope.cancel()


async def register(end, token):
    await end.send(json.dumps(register_frame({"kind": "pairing", "token": token})).encode())
    return json.loads(await end.receive())


async def test_a_connection_that_does_not_register_is_rejected_after_ten_seconds(home, autojump_clock):
    async with running_host(home) as (_, connect):
        assert json.loads(await connect().receive())["code"] == "malformed"
        assert trio.current_time() == 10


async def test_a_pairing_token_lives_fifteen_minutes(home, autojump_clock):
    async with running_host(home) as (services, connect):
        early, late = services.roster.mint_pairing_token(), services.roster.mint_pairing_token()
        await trio.sleep(15 * 60 - 1)
        assert (await register(connect(), early))["type"] == "registered"
        await trio.sleep(2)
        assert (await register(connect(), late))["code"] == "expired-token"


async def test_silence_ends_the_connection_and_then_the_lease(home, autojump_clock):
    async with running_host(home) as (services, connect):
        end = connect()
        await register(end, services.roster.mint_pairing_token())
        run_id = services.tasks.create(NewTask(title="t"), OPERATOR).run_id
        assert json.loads(await end.receive())["lease"]["ttlMs"] == 165_000
        with pytest.raises(ChannelClosedError):
            await end.receive()
        assert trio.current_time() == 45
        await trio.sleep_until(164.9)
        assert services.leases.of_run(run_id)
        await trio.sleep_until(165.1)
        assert not services.leases.of_run(run_id)
        assert "No workers" in services.runs.get(run_id).run.queue_reason


async def test_a_later_lease_with_a_shorter_term_expires_first(home, autojump_clock):
    async with running_host(home) as (services, connect):

        async def lease_a_run():
            end = connect()
            await register(end, services.roster.mint_pairing_token())
            run_id = services.tasks.create(NewTask(title="t"), OPERATOR).run_id
            await end.receive()
            end.close()
            return run_id

        earlier = await lease_a_run()
        await trio.sleep(1)
        services.settings.save({"fleet": {"reconnectGraceSeconds": 10}})
        later = await lease_a_run()
        await trio.sleep_until(55.9)
        assert services.leases.of_run(later)
        await trio.sleep_until(56.1)
        assert not services.leases.of_run(later)
        await trio.sleep_until(164.9)
        assert services.leases.of_run(earlier)
        await trio.sleep_until(165.1)
        assert not services.leases.of_run(earlier)
