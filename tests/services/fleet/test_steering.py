import json

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import TaskPatch
from tests.services.rig import HOUR, Rig, settle
from tests.sockets import STAMP

GREEN = {"result": {"branch": "b", "commit": "a" * 40}, "proof": {"commit": "a" * 40, "status": "green"}}


def steered(worker):
    return [(each["steering"]["number"], each["steering"]["text"]) for each in worker.frames("steer")]


async def test_steering_is_repeated_until_it_is_confirmed_and_rides_in_later_dispatches(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        run_id = await rig.task()
        await rig.steer(run_id, "one")
        worker = await rig.worker()
        assert worker.dispatches[run_id]["prompts"]["steering"] == [{"number": 1, "text": "one"}]
        await rig.steer(run_id, "two")
        await rig.steer(run_id, "three")
        await worker.patch(run_id, steeredThrough=2)
    async with rig.running():
        await worker.connect()
        assert steered(worker) == [(2, "two"), (3, "three"), (3, "three")]
        await worker.fail(run_id, "agent")
        assert "a retry delivers it" in rig.console(run_id)
        with pytest.raises(ConflictError):
            await rig.steer(run_id, "four")
        await rig.retry(run_id)
        prompts = worker.dispatches[run_id]["prompts"]
        assert prompts["earlierSteering"] == ["one", "two"]
        assert prompts["steering"] == [{"number": 3, "text": "three"}]


async def test_steering_that_came_too_late_gets_one_more_attempt(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await rig.steer(run_id, "Also the docs.")
        await worker.complete(run_id)
        assert worker.dispatches[run_id]["prompts"]["steering"] == [{"number": 1, "text": "Also the docs."}]
        await worker.complete(run_id)
        assert [attempt.outcome for attempt in rig.run(run_id).attempts] == ["completed", "completed"]
        assert rig.run(run_id).status == "completed"
        assert "did not reach the agent" in rig.console(run_id)


async def test_late_steering_does_not_outlive_a_cancel(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await rig.steer(run_id, "Also the docs.")
        rig.cancel(run_id)
        with pytest.raises(ConflictError, match="being cancelled"):
            await rig.steer(run_id, "And the tests.")
        await worker.complete(run_id)
        assert rig.run(run_id).status == "completed"
        assert worker.leases == {}


async def test_only_a_persons_approval_ends_planning(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task(labels=["Plan"])
        await worker.patch(run_id, plan={"text": "Trust me.", "approvedAt": STAMP}, **GREEN)
        with pytest.raises(ConflictError):
            rig.services.controls.approve(run_id, OPERATOR)
        worker.leases.clear()  # given back with a green proof, which would otherwise be adopted
        await trio.sleep(41)
        await worker.complete(run_id, "completed", plan={"text": "First.", "approvedAt": STAMP}, **GREEN)
        await trio.sleep(9 * HOUR)
        assert rig.run(run_id).status == "waiting"
        assert rig.run(run_id).result is None
        assert worker.leases == {}

        await rig.retry(run_id)
        await worker.complete(run_id, "waiting", plan=None)
        await worker.hang_up()
        await rig.steer(run_id, "Smaller steps.")
        rig.services.tasks.update(rig.run(run_id).ticket.id, TaskPatch(labels=[]), OPERATOR)
        await worker.connect()
        await worker.fail(run_id, "usage-limit")
        with pytest.raises(ConflictError):
            rig.services.controls.approve(run_id, OPERATOR)
        await trio.sleep(15 * 60)
        await worker.patch(run_id, steeredThrough=1)
        await worker.complete(run_id, "waiting", plan={"text": "Second."})
        assert [dispatch["planOnly"] for dispatch in worker.frames("dispatch")] == [True] * 5

        rig.services.controls.approve(run_id, OPERATOR)
        await settle()
        dispatch = worker.dispatches[run_id]
        assert dispatch["planOnly"] is False
        assert dispatch["run"]["plan"]["text"] == "Second."
        await worker.complete(run_id, plan={"text": "Something else."})
        assert rig.run(run_id).status == "completed"
        assert rig.run(run_id).plan.text == "Second."


async def test_a_plan_that_missed_some_steering_is_revised_before_anyone_is_asked(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task(labels=["plan"])
        await rig.steer(run_id, "Keep the schema.")
        await worker.complete(run_id, "waiting", plan={"text": "Drop the schema."})
        assert len(rig.run(run_id).attempts) == 2
        assert worker.dispatches[run_id]["planOnly"] is True


async def test_labels_choose_the_agent_and_the_model_but_never_a_command(home, autojump_clock):
    login = json.dumps({"tokens": {"access_token": "short-lived", "refresh_token": "never-leaves"}})
    agent = {"anthropicApiKey": "key", "codexAuthJson": login, "grokAuthJson": login, "args": ["rm -rf ."]}
    async with Rig(home, agent=agent).running() as rig:
        worker = await rig.worker(slots=16, agents=["claude", "codex", "grok", "exec", "claude-evil", "/tmp/claude"])
        for labels in (["agent:/tmp/claude"], ["agent:claude-evil"], ["agent:exec"], ["model:--flag"], ["model:a b"]):
            assert rig.run(await rig.ticket(labels=labels)).queue_reason
        assert "more than one" in rig.run(await rig.ticket(labels=["agent:codex", "agent:grok"])).queue_reason
        assert not worker.leases
        chosen = [await rig.task(labels=each) for each in (["Agent: Codex", "model:gpt-5.6"], ["agent:grok"], [])]
        codex, grok, claude = (worker.dispatches[run_id]["config"]["agent"] for run_id in chosen)
    assert codex["command"] == "codex"
    assert codex["model"] == "gpt-5.6"
    assert codex["args"] == []
    assert codex["anthropicApiKey"] == ""
    assert "short-lived" in grok["grokAuthJson"]
    assert "short-lived" in claude["codexAuthJson"]
    assert claude["grokAuthJson"] == ""
    assert "never-leaves" not in str(worker.heard)
