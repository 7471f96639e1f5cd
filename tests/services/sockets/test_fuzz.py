"""Damaged frames and proxy requests, made by mutating valid ones."""

import json
import random

import pytest
import trio
import trio.testing

from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import NewTask
from brevi.rules.lifecycle import events
from brevi_worker.proxy.port import serve_port
from brevi_worker.proxy.upstream import Upstream
from brevi_worker.sandbox.spec import Egress, SandboxSpec
from tests.simulation.test_deadlines import register, running_host
from tests.sockets import STAMP, frame, line

JUNK = [None, True, -1, 0, 2**64, 1e308, float("nan"), "", "\0", "\ud83d", "../..", "x" * 300, [], [[]], {}, STAMP]
COMMIT = "a" * 40


def mutated(value, chance):
    if chance.random() < 0.04:
        return chance.choice(JUNK)
    if isinstance(value, dict):
        return {key: mutated(each, chance) for key, each in value.items() if chance.random() > 0.02}
    return [mutated(each, chance) for each in value] if isinstance(value, list) else value


def valid_frames(lease, seq):
    cost = {"label": "a", "provider": "claude", "model": "m", "inputTokens": 5, "costUsd": 0.01}
    changes = {
        "costs": [cost | {"breakdown": [cost]}],
        "result": {"summary": "s", "branch": "b", "commit": COMMIT, "artifacts": []},
        "proof": {"commit": COMMIT, "status": "red", "checks": []},
        "attempts": [{"number": 1, "startedAt": STAMP}],
        "sandbox": {"id": "box", "retainedUntil": STAMP},
        "limit": {"provider": "claude", "kind": "weekly", "message": "m", "resetsAt": STAMP},
        "plan": {"text": "A plan"},
        "prUrl": "https://github.test/a/b/pull/1",
    }
    snapshot = {"source": "claude", "projectKey": "-workspace", "sessionId": "s", "jsonl": '{"message":{"usage":{}}}'}
    return [
        line(lease, seq, "text"),
        frame(lease, "run-event", seq=seq, event={"runId": lease["runId"], "ts": STAMP, "type": "agent", "event": {}}),
        frame(lease, "run-patch", seq=seq, patch=changes | {"status": "running", "spentUsd": 0.01}),
        frame(lease, "run-artifact", seq=seq, artifact={"name": "a", "type": "log", "size": 2}, data="aGk="),
        frame(lease, "run-memories", seq=seq, repo="ssh://git.test/web", learned=["A fact"], ident="T-1"),
        frame(lease, "run-usage-snapshot", seq=seq, **snapshot),
        frame(lease, "lease-gap", throughSeq=seq, dropped=1),
        {"type": "worker-log", "level": "info", "message": "m"},
        {"type": "attach-data", "attachId": "a", "data": "d"},
        frame(lease, "run-complete", seq=seq, outcome="failed", errorCode="usage-limit", **changes),
    ]


async def test_no_frame_costs_more_than_itself(home, autojump_clock, caplog):
    chance = random.Random(0)
    lease = None
    async with running_host(home) as (services, connect):
        services.settings.write(services.settings.read() | {"budget": {"ticketUsd": 0, "dailyUsd": 0}})
        end = connect()
        run_ids = []
        await register(end, services.roster.mint_pairing_token())

        async def until(kind):
            while (message := json.loads(await end.receive()))["type"] != kind:
                pass
            return message

        for _ in range(4000):
            if lease is None or lease["id"] not in services.leases.live:
                for record in [*services.runs.unfinished.values()]:
                    services.runs.apply(record.id, events.Cancel(), OPERATOR)
                services.settings.write(services.settings.read() | {"agent": {"command": "exec", "args": ["true"]}})
                run_ids.append(services.tasks.create(NewTask(title="t"), OPERATOR).run_id)
                lease = (await until("dispatch"))["lease"]
            frames = valid_frames(lease, services.leases.live[lease["id"]].order.applied + 1)
            await end.send(json.dumps(mutated(chance.choice(frames), chance)).encode())
            await end.send(json.dumps({"type": "heartbeat", "leaseIds": [lease["id"]]}).encode())
            await until("heartbeat-ack")
        await services.store.committed()
        for run_id in run_ids:
            services.runs.get(run_id)
            blocks = await services.history.read(run_id, after=None, before=None, limit=None)
            assert all(map(json.loads, b"".join(blocks).splitlines()))
    assert len(run_ids) > 100
    assert [record.message for record in caplog.records if record.exc_info] == []


class NoNames(trio.abc.HostnameResolver):
    async def getaddrinfo(self, *_):
        pytest.fail("A sandbox that is allowed no host had a name looked up")

    async def getnameinfo(self, *_):
        raise NotImplementedError


REQUESTS = [
    b"CONNECT site.test:443 HTTP/1.1\r\nHost: site.test:443\r\n\r\n",
    b"GET http://user:pw@site.test:80/a?b#c HTTP/1.1\r\nHost: site.test\r\nContent-Length: 2\r\n\r\nhi",
    b"POST /anthropic/v1/messages?beta=true HTTP/1.1\r\nHost: x\r\n"
    b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
]
SPLICES = [
    b"",
    b"[",
    b"]",
    b":",
    b"@",
    b"%",
    b"%00",
    b"..",
    b"/",
    b"\xff",
    b"\r\n",
    b" ",
    b"99999",
    b"-1",
    b"xn--",
    b"\\",
]


async def test_every_proxy_request_of_a_closed_sandbox_is_refused(tmp_path, caplog):
    chance = random.Random(0)
    statuses = set()
    trio.socket.set_custom_hostname_resolver(NoNames())
    with trio.socket.socket() as listener:
        await listener.bind(("127.0.0.1", 0))
        listener.listen()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(serve_port, listener, SandboxSpec(workspace=tmp_path, egress=Egress()), (), Upstream({}))
            for _ in range(1500):
                request = chance.choice(REQUESTS)
                for _ in range(chance.randint(1, 3)):
                    at = chance.randrange(45)
                    request = request[:at] + chance.choice(SPLICES) + request[at + chance.randrange(4) :]
                with trio.socket.socket() as client:
                    await client.connect(listener.getsockname())
                    await client.send(request)
                    client.shutdown(trio.socket.SHUT_WR)
                    statuses.add((await client.recv(4096))[9:10])
            nursery.cancel_scope.cancel()
    assert statuses - {b"", b"5"} == {b"4"}
    assert [record.message for record in caplog.records if record.exc_info] == []
