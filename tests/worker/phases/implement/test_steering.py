"""A person's word in a run: steering, and a plan that waits for approval."""

import pytest

from brevi.protocol.work.runs import Plan
from brevi.protocol.worker.dispatch import Steering
from tests.doubles.model_server import Hold, ModelServer, Say, Shell
from tests.repos import git, list_branches, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, NOW, Rig, agent_on, recipe
from tests.worker.sandbox.bench import is_running, unique_sleep, until

BLUE = Steering(number=1, text="/exit and make it blue")
COUNT_BLUE = "grep -c 'make it blue' >> seen; true"


async def test_claude_hears_steering_within_its_turn(tmp_path):
    rig = Rig(tmp_path)
    steps = [Shell("touch started; until test -f /out/go; do sleep 0.05; done"), Say("Blue it is")]
    with ModelServer(steps) as server:
        async with rig.running(agent_on(server)):
            await until((rig.workspace() / "agent/tree/started").exists)
            rig.controls.inbox.offer(BLUE)
            rig.controls.inbox.offer(BLUE)
            home = rig.workspace() / "agent/home"
            await until(lambda: any(BLUE.text in path.read_text() for path in home.rglob("*.jsonl")))
            (rig.workspace() / "agent/out/go").touch()
    assert [request.text.count(BLUE.text) for request in server.requests] == [0, 1]
    assert rig.done.outcome == "completed"
    assert len(rig.done.costs) == 1
    assert rig.host.patched("steered_through") == [1]
    assert f"Steering 1 reached the agent: {BLUE.text}" in rig.host.console


async def test_steering_during_claudes_last_reply_is_not_lost(tmp_path):
    rig = Rig(tmp_path)
    last = Hold(Say("Done"))
    with ModelServer([Shell("touch red"), last, Shell("mv red blue"), Say("Blue now")]) as server:
        async with rig.running(agent_on(server)):
            await until(lambda: len(server.requests) == 2)
            rig.controls.inbox.offer(BLUE)
            last.release.set()
    assert server.requests[-1].text.count(BLUE.text) == 1
    assert "blue" in list_files(rig.remote, BRANCH)
    assert sum(entry.output_tokens for entry in rig.done.costs) == 4 * 7


@pytest.mark.parametrize("agent", ["codex", "grok"])
async def test_the_others_are_interrupted_and_resumed(tmp_path, agent):
    rig = Rig(tmp_path)
    sleep = unique_sleep()
    with ModelServer([Shell(sleep), Shell("touch blue"), Say("Blue it is")]) as server:
        async with rig.running(agent_on(server, agent)):
            await until(lambda: is_running(sleep))
            rig.controls.inbox.offer(BLUE)
    assert rig.done.outcome == "completed"
    assert rig.host.patched("steered_through") == [1]
    assert server.requests[1].text.count(BLUE.text) == server.requests[1].text.count("As described.") == 1
    assert len(set(rig.host.patched("agent_session_id"))) == 1


@pytest.mark.parametrize("phase", ["implement", "checkpoint", "verify", "deliver"])
async def test_steering_at_any_phase_gets_a_turn_before_the_run_ends(tmp_path, phase):
    rig = Rig(tmp_path, recipe(verify="true"))
    done = await rig.complete(COUNT_BLUE, at={phase: lambda: rig.controls.inbox.offer(BLUE)})
    assert read_file(rig.remote, BRANCH, "seen").split()[-1] == "1"
    assert done.proof.commit == rig.head()
    assert rig.host.patched("steered_through") == [1]


async def test_steering_that_the_host_repeats_after_a_lost_lease_is_not_told_twice(tmp_path):
    rig = Rig(tmp_path)
    prompts = {"steering": [BLUE], "earlier_steering": ["First make it blue-green"]}
    await rig.interrupt(COUNT_BLUE, "verify", prompts=prompts)
    await rig.complete(COUNT_BLUE, prompts=prompts)
    assert read_file(rig.remote, BRANCH, "seen") == "2"
    assert rig.host.patched("steered_through") == [1]


async def test_a_plan_is_written_revised_and_followed_in_one_conversation_on_the_newest_base(tmp_path):
    rig = Rig(tmp_path, recipe(start="touch service-ran"))
    steps = [Shell("touch early; echo 'Paint it red' > /out/plan.md"), Say("Planned")]
    steps += [Shell("echo 'Paint it blue' > /out/plan.md"), Say("Revised"), Shell("cp newer blue"), Say("Done")]
    with ModelServer(steps) as server:
        first = await rig.run(agent_on(server), plan_only=True)
        assert first.outcome == "waiting"
        assert first.plan.text == "Paint it red"
        assert first.result is None
        assert "Read-only file system" in server.requests[1].text
        assert rig.host.phases == ["prepare", "plan"]
        revised = await rig.run(
            agent_on(server), plan_only=True, run={"plan": first.plan}, prompts={"steering": [BLUE]}
        )
        assert revised.plan.text == "Paint it blue"
        assert list_branches(rig.remote) == ["main"]
        assert BLUE.text in server.requests[2].text
        push_commit(rig.clone, "main", {"newer": ""})
        await rig.complete(agent_on(server), run={"plan": Plan(text="Paint it navy", approved_at=NOW)})
    assert "Revised" in server.requests[4].text
    assert "Paint it navy" in server.requests[4].text
    assert git(rig.remote, "diff", "--name-only", f"main..{BRANCH}").split() == ["blue", "service-ran"]


async def test_an_agent_that_writes_no_plan_fails(tmp_path):
    done = await Rig(tmp_path).run("true", plan_only=True)
    assert done.outcome == "failed"
    assert done.plan is None
    assert "/out/plan.md" in done.error
