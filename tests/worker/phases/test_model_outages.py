"""The real CLIs against a model API that is failing: the run waits, with its files and its conversation."""

import pytest
import trio

from brevi_worker.agents import execution
from brevi_worker.proxy import model_proxy
from tests.doubles.model_server import Break, HangUp, Hold, ModelServer, Refuse, Say, Shell
from tests.harness import free_port
from tests.repos import list_files
from tests.worker.phases.rig import BRANCH, KEY, Rig, agent_on, call_model, probe, recipe
from tests.worker.sandbox.bench import until

OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
AT_CAPACITY = {"code": "server_is_overloaded", "message": "Our servers are currently overloaded."}
TOO_FAST = {"code": "rate_limit_exceeded", "message": "Rate limit reached. Please try again in 0.1s."}
UNAVAILABLE = Refuse(503, {"type": "server_error", "message": "Service unavailable"})
SPEND_LIMIT = "You have reached your specified API usage limits. You will regain access on 2033-06-01 at 00:00 UTC."
CREDITS = {
    "type": "rate_limit_error",
    "message": "Usage credits are required for this model.",
    "details": {"error_code": "credits_required", "model": "claude-fable-5"},
}


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(execution, "MAX_FAILED_CALLS", 2)
    monkeypatch.setattr(model_proxy, "SECOND_TRY_SECONDS", 0)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, recipe(verify="true"))


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def assert_outage(done):
    assert done.error_code == "outage", done.error
    assert done.outage.dependency == "model"


@pytest.mark.parametrize(
    ("status", "code", "waits_as"),
    [(401, "invalid_api_key", "login"), (429, "insufficient_quota", "no-credit"), (400, "bad_request", "agent")],
)
async def test_an_exec_agent_that_fails_after_a_refusal_stops_for_it_as_a_cli_would(
    rig, server, status, code, waits_as
):
    server.steps = [Refuse(status, {"type": code, "code": code, "message": "No"})]
    done = await rig.run(agent_on(server, "exec", args=[call_model()]))
    assert done.error_code == waits_as
    assert "The The" not in done.error


@pytest.mark.parametrize(
    ("agent", "fault"), [("claude", Refuse(529, OVERLOADED)), ("codex", Break(AT_CAPACITY)), ("grok", UNAVAILABLE)]
)
async def test_the_files_and_the_conversation_outlast_an_outage(rig, server, agent, fault):
    config = agent_on(server, agent)
    server.steps = [Shell("touch first-half"), fault, Shell("test -e first-half && touch second-half"), Say("Done")]
    assert_outage(await rig.run(config))
    assert "first-half" in list_files(rig.remote, BRANCH)

    assert_outage(await rig.run(config, **probe(2)))
    assert "model" not in rig.host.patched("reached")
    ticket_count = server.requests[-1].text.count("As described.")

    server.advance()
    await rig.complete(config, **probe(3))
    assert "model" in rig.host.patched("reached")
    assert "touch first-half" in server.requests[-1].text
    assert server.requests[-1].text.count("As described.") == ticket_count  # or a weekend of probes would fill it
    assert "second-half" in list_files(rig.remote, BRANCH)


@pytest.mark.parametrize(
    ("agent", "fault"),
    [
        ("claude", Refuse(500, {"type": "api_error", "message": "Internal server error"})),
        ("claude", Break(OVERLOADED)),
        ("claude", HangUp()),
        ("codex", UNAVAILABLE),
        ("codex", Break(TOO_FAST)),
        ("codex", Refuse(429, TOO_FAST)),
        ("codex", Break()),
    ],
)
async def test_each_passing_fault_is_an_outage(rig, server, agent, fault):
    server.steps = [fault]
    assert_outage(await rig.run(agent_on(server, agent)))
    assert "model" not in rig.host.patched("reached")


async def test_so_is_an_api_that_cannot_be_reached_by_a_plan(rig, server):
    assert_outage(await rig.run(agent_on(server, anthropic_base_url=f"http://127.0.0.1:{free_port()}"), plan_only=True))
    server.steps = [Say("A plan")]
    assert (await rig.run(agent_on(server), plan_only=True, **probe(2))).plan.text == "A plan"


async def test_a_command_that_fails_with_its_model_waits_as_long_as_it_is_told_to_and_owes_nothing(rig, server):
    config = agent_on(server, "exec", args=[call_model()])
    server.steps = [Refuse(503, {}, {"retry-after": 40}), HangUp()]
    assert (await rig.run(config)).outage.retry_after_seconds == 40
    server.advance()
    assert_outage(await rig.run(config, **probe(2)))
    assert not rig.controls.allowance.spent_usd


async def test_a_fault_of_the_request_inside_a_stream_is_no_outage(rig, server):
    server.steps = [Break({"code": "context_length_exceeded", "message": "Too long"})]
    assert (await rig.run(agent_on(server, "codex"))).error_code == "agent"


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (Refuse(400, {"type": "invalid_request_error", "message": SPEND_LIMIT}), "specified API usage limits"),
        (Refuse(429, CREDITS, {"retry-after": 3600}), "claude-fable-5"),
        (Refuse(429, CREDITS), "claude-fable-5"),
    ],
)
async def test_a_spending_limit_is_a_lack_of_credit(rig, server, refusal, words):
    server.steps = [refusal]
    done = await rig.run(agent_on(server))
    assert done.error_code == "no-credit"
    assert words in done.error


@pytest.mark.parametrize(("agent", "status"), [("claude", 401), ("claude", 403), ("codex", 403)])
async def test_a_refused_login_is_believed_only_the_second_time(rig, server, agent, status):
    error = {"type": "authentication_error", "message": "No"}
    server.steps = [Refuse(status, error, once=True), Shell("touch work"), Refuse(status, error)]
    assert (await rig.run(agent_on(server, agent))).error_code == "login"
    assert server.requests[0].body == server.requests[1].body
    assert "work" in list_files(rig.remote, BRANCH)


async def test_a_review_waits_for_its_own_agents_model(rig, server):
    server.steps = [Shell("touch work"), Say("Done")]
    with ModelServer([Break(AT_CAPACITY), *[Say("NO FINDINGS")] * 3]) as reviewer:
        config = agent_on(server, codex_api_key=KEY, openai_base_url=reviewer.url)
        done = await rig.run(config)
        assert_outage(done)
        assert done.outage.agent == "codex"
        reviewer.advance()
        await rig.complete(config, **probe(2))
    assert rig.host.phases == ["prepare", "review", "deliver"]
    assert "model" in rig.host.patched("reached")


async def test_a_race_stays_open_through_an_outage(rig, server):
    config = agent_on(server, "exec", args=[f"echo try >> tries; {call_model()}"])
    server.steps = [UNAVAILABLE, Say("One"), Say("Two")]
    done = await rig.run(config, race=["exec", "exec"])
    assert_outage(done)
    assert done.outage.has_unpushed_work
    server.advance()
    done = await rig.complete(config, race=["exec", "exec"], **probe(2))
    assert [candidate.diffstat.additions for candidate in done.result.race] == [2, 2]


async def test_a_stalled_agent_is_resumed_in_its_conversation(rig, server, mock_clock):
    server.steps = [Shell("touch first-half"), Hold(Say("never")), Say("Done")]
    mock_clock.rate = 1
    async with rig.running(agent_on(server)):
        await until(lambda: len(server.requests) == 2)
        await until(lambda: any(b"first-half" in path.read_bytes() for path in rig.workspace().rglob("*.jsonl")))
        while len(server.requests) == 2 and "resuming" not in rig.host.console:
            mock_clock.jump(60 * rig.settings.stall_minutes + 1)
            await trio.sleep(0.2)
    assert rig.done.outcome == "completed", rig.done.error
    assert "touch first-half" in server.requests[-1].text


async def test_one_that_keeps_stalling_fails(tmp_path):
    rig = Rig(tmp_path, stall_minutes=0.002)
    done = await rig.run("sleep 60")
    assert done.error_code == "stall"
    assert rig.host.console.count("resuming") == 2
