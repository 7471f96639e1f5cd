"""The allowance, and what happens to a run that has to stop for money or for a limit."""

import json

import pytest
import trio

from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.worker.dispatch import RunConfig
from tests.doubles.model_server import Hold, ModelServer, Refuse, Say, Shell
from tests.repos import git, list_files
from tests.worker.phases.rig import BRANCH, KEY, Rig, agent_on, call_model
from tests.worker.sandbox.bench import until

CALL_USD = (100 * 1.25 + 40 * 0.125 + 7 * 10) / 1e6  # of gpt-5
UNKNOWN_CALL_USD = (100 * 15 + 40 * 1.5 + 7 * 75) / 1e6


def capped(usd, budget="budget"):
    return {"lease": {"allowance_usd": usd, "allowance_ends": budget}}


@pytest.mark.parametrize(("model", "each"), [("gpt-5", CALL_USD), ("made-up", UNKNOWN_CALL_USD)])
async def test_a_loop_stops_one_call_past_its_allowance_with_its_work_pushed(tmp_path, model, each):
    rig = Rig(tmp_path)
    with ModelServer([Say("more")] * 9) as server:
        agent = agent_on(server, "exec", args=[f"touch work; while {call_model(model)}; do :; done"])
        done = await rig.run(agent, **capped(2.5 * each))
    assert done.outcome == "failed"
    assert done.error_code == "budget"
    assert len(server.requests) == 3
    assert "raise budget.ticketUsd" in done.error
    assert rig.host.patched("spent_usd") == pytest.approx([each, 2 * each, 3 * each])
    assert [costs[-1].output_tokens for costs in rig.host.patched("costs")] == [7, 14, 21, 21]
    assert [entry.cost_usd is None for entry in done.costs] == [model == "made-up"]
    assert done.result.commit == rig.head()
    assert "work" in list_files(rig.remote, BRANCH)


async def test_an_agent_that_ignores_the_refusal_is_stopped(tmp_path):
    with ModelServer() as server:
        agent = agent_on(server, "exec", args=[f"while :; do {call_model()}; sleep 0.2; done"])
        done = await Rig(tmp_path).run(agent, **capped(0, "daily-budget"))
    assert done.error_code == "daily-budget"
    assert done.result is None
    assert server.requests == []


@pytest.mark.parametrize("agent", ["claude", "codex", "grok"])
async def test_after_the_budget_is_raised_the_same_conversation_goes_on(tmp_path, agent):
    rig = Rig(tmp_path)
    with ModelServer([Shell("echo first-$((6*7)) | tee first"), Shell("touch second"), Say("Done")]) as server:
        # Grok's first call is for a title, and may be the one that uses up the allowance.
        stopped = await rig.run(agent_on(server, agent), **capped(0.0003 if agent == "grok" else 1e-9))
        assert stopped.error_code == "budget"
        assert "first" in list_files(rig.remote, BRANCH)
        done = await rig.complete(agent_on(server, agent), attempt=2, run=told(stopped))
    assert "first-42" in server.requests[-1].text
    assert {"first", "second"} <= set(list_files(rig.remote, BRANCH))
    assert len(done.costs) == 2


def told(completion):
    return {"costs": completion.costs, "result": completion.result}


async def test_a_call_waits_for_the_top_up_and_that_is_no_stall(tmp_path, mock_clock):
    rig = Rig(tmp_path, stall_minutes=10)
    mock_clock.rate = 1
    with ModelServer([Say("one"), Say("two")]) as server:
        agent = agent_on(server, "exec", args=[f"{call_model()} && {call_model()} && touch done"])
        async with rig.running(agent, **capped(CALL_USD / 2, None)):
            await until(lambda: rig.controls.allowance._granted._waiters)
            mock_clock.jump(3600)
            await trio.testing.wait_all_tasks_blocked()
            assert len(server.requests) == 1
            rig.controls.allowance.grant(1, None)
    assert rig.done.outcome == "completed"
    assert len(server.requests) == 2


async def test_a_reply_that_is_cut_off_is_not_free(tmp_path):
    rig = Rig(tmp_path)
    with ModelServer([Hold(Say("never"))]) as server:
        await rig.complete(
            agent_on(server, "exec", args=[f"touch a; {call_model()} -N | head -1 > b & until test -s b; do :; done"])
        )
    assert rig.host.patched("spent_usd") == pytest.approx([5 * 1.25 / 1e6])  # its 18 bytes of request


async def test_work_stopped_by_a_limit_lets_another_worker_go_on(tmp_path):
    rig = Rig(tmp_path)
    window = {"x-codex-primary-used-percent": "100.0", "x-codex-primary-window-minutes": 300}
    limit = Refuse(429, {"type": "usage_limit_reached", "resets_at": 2_000_000_000}, window)
    login = json.dumps({"tokens": {"access_token": KEY, "account_id": "account-1"}})
    with ModelServer([Shell("touch half"), limit]) as server:
        agent = AgentConfig(command="codex", codex_auth_json=login, chatgpt_base_url=f"{server.url}/backend-api/codex")
        stopped = await rig.run(agent)
    assert stopped.error_code == "usage-limit"
    assert stopped.limit.kind == "five-hour"
    first = server.requests[0]
    assert first.path == "/backend-api/codex/responses"
    assert first.credential == KEY
    assert first.headers["chatgpt-account-id"] == "account-1"

    rig.executor = rig.new_executor(tmp_path / "other-worker")
    await rig.complete("mv half whole", attempt=2, run=told(stopped))
    subjects = git(rig.remote, "log", "--format=%s", f"main..{BRANCH}").splitlines()
    assert subjects == ["Do the thing", "Save unfinished work: Do the thing"]


async def test_a_renewed_token_is_used_by_the_next_call_and_masked(tmp_path):
    rig = Rig(tmp_path)
    renewed = "the-renewed-credential"
    hold = Hold(Say("one"))
    with ModelServer([hold, Say(f"I am {renewed}")]) as server:
        async with rig.running(agent_on(server, "exec", args=[f"{call_model()} && {call_model()} && touch done"])):
            await until(lambda: server.requests)
            rig.controls.renew(RunConfig(agent=AgentConfig(codex_api_key=renewed)))
            rig.controls.renew(RunConfig(github={"token": "only-the-github-token"}))
            hold.release.set()
    assert [request.credential for request in server.requests] == [KEY, renewed]
    assert "I am ***" in rig.host.console


async def test_memories_are_sent_once_and_also_after_a_failure(tmp_path):
    rig = Rig(tmp_path)
    prompts = {"record_memories": True, "memories": ["Tabs, never spaces"]}
    write = rf"printf '# Notes\r\n- Tests need  redis\r\n\r\n2. The key is {KEY}\n---\n' >> /out/memories.md"
    with ModelServer() as server:
        agent = agent_on(server, "exec", args=[f"grep -q 'Tabs, never' && {write}; {call_model()}"])
        await rig.run(agent, prompts=prompts, **capped(0))
    [frame] = rig.host.memories
    assert frame.repo == str(rig.remote)
    assert frame.ident == "T-ABC123"
    assert frame.learned == ["Tests need redis", "The key is ***"]
    agent.args = ["touch a; echo 'One more' >> /out/memories.md"]
    await rig.complete(agent, attempt=2, prompts=prompts)
    assert [frame.learned for frame in rig.host.memories] == [["One more"]]
    await rig.complete("touch b; echo Unasked > /out/memories.md", key="T-OTHER")
    assert rig.host.memories == []
