"""Agents that misbehave: `exec` commands, and scripts that stand in for a CLI."""

import base64
import json
import tracemalloc

import pytest
import trio

from brevi.protocol.settings.config import AgentConfig, SandboxConfig
from brevi_worker.agents import available_commands
from brevi_worker.agents.execution import run_agent
from brevi_worker.agents.task import AgentTask
from brevi_worker.agents.watchdog import RESULT_GRACE_SECONDS, Watchdog
from tests.doubles.model_server import ModelServer, Say
from tests.worker.sandbox.bench import Bench, is_running, unique_sleep, until, write_program

KEY = "sk-ant-api03-" + "Zq7x" * 24
SUCCESS = {"type": "result", "subtype": "success", "is_error": False, "result": "Done"}


def emit(*events):
    return "".join(f"echo '{json.dumps(event)}'\n" for event in events)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, secrets=[KEY], timeout_minutes=60, stall_minutes=10)


@pytest.fixture
def run(bench):
    async def run(prompt="the task", services=(), **config):
        task = AgentTask(config=AgentConfig(**config), prompt=prompt)
        return await run_agent(bench.sandboxes, bench.spec(services=services), task, bench.log)

    return run


@pytest.fixture
def claude_script(run, tmp_path):
    """The script lies off PATH, as a configured command may."""
    return lambda script: run(command=str(write_program(tmp_path / "opt/claude", script)), anthropic_api_key=KEY)


async def jumping(clock, seconds, when, work):
    async def jump():
        clock.rate = 1
        await until(when)
        await trio.testing.wait_all_tasks_blocked()
        clock.jump(seconds)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(jump)
        return await work


async def test_exec_gets_a_1_mb_prompt_on_stdin(run, bench):
    outcome = await run("é" * 2**19, command="exec", args=["cat > prompt; echo out; echo err >&2"])
    assert outcome.failure is None
    assert outcome.cost is None
    assert outcome.session_id is None
    assert (bench.workspace / "prompt").read_text() == "é" * 2**19
    assert bench.reports.text("stdout") == "out"
    assert bench.reports.text("stderr") == "err"


async def test_several_arguments_are_words_and_stdin_may_go_unread(run, bench):
    assert (await run("x" * 2**20, command="exec", args=["touch", "a b; $(c)"])).ok
    assert (bench.workspace / "a b; $(c)").exists()


async def test_a_failed_command_is_quoted_without_its_secret(run):
    outcome = await run(command="exec", args=[f"echo bad key {KEY} >&2; exit 3"])
    assert outcome.failure.code == "agent"
    assert "exited with code 3 (bad key ***)" in outcome.failure.message


async def test_exec_may_call_a_connected_provider_and_is_charged(run):
    call = """curl -sf -d '{"model": "gpt-5"}' -H "authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/responses"""
    with ModelServer([Say("one"), Say("two")]) as server:
        args = [f'test -z "$ANTHROPIC_API_KEY" && {call} && {call}']
        outcome = await run(command="exec", args=args, codex_api_key=KEY, openai_base_url=server.url)
    assert outcome.ok
    assert outcome.cost.model == "gpt-5"
    assert outcome.cost.input_tokens == 200
    assert outcome.cost.estimated is True
    assert outcome.cost.cost_usd == pytest.approx(2 * (100 * 1.25 + 40 * 0.125 + 7 * 10) / 1e6)


@pytest.mark.parametrize(
    ("config", "code", "words"),
    [
        ({"command": "claude"}, "login", "ANTHROPIC_API_KEY"),
        ({"command": "codex", "codex_auth_json": '{"tokens": {}}'}, "login", "codex login"),
        ({"command": "grok"}, "login", "XAI_API_KEY"),
        ({"command": "claude-missing"}, "agent", "not on the worker's PATH"),
        ({"command": "vim"}, "agent", "no adapter"),
        ({"command": "exec"}, "agent", "no command"),
        ({"command": "exec", "args": ["true"], "services": ["exit 9"]}, "setup", "code 9"),
    ],
)
async def test_an_agent_that_cannot_start_says_why(run, config, code, words):
    failure = (await run(**config)).failure
    assert failure.code == code
    assert words in failure.message


async def test_a_dev_server_does_not_outlive_the_agent(run):
    server = unique_sleep()
    script = f"setsid sh -c 'touch up; exec {server}' & until test -e up; do :; done"
    assert (await run(command="exec", args=[script])).ok
    assert not is_running(server)


async def test_the_result_stands_when_the_agent_never_exits(claude_script, bench, mock_clock):
    hang = unique_sleep()
    work = claude_script(emit(SUCCESS) + hang)
    outcome = await jumping(mock_clock, RESULT_GRACE_SECONDS, lambda: bench.reports.of_type("agent"), work)
    assert outcome.failure is None
    assert outcome.final_message == "Done"
    assert "did not exit" in bench.reports.text("system")
    assert not is_running(hang)


async def test_silence_is_a_stall(run, mock_clock):
    hang = unique_sleep()
    outcome = await jumping(mock_clock, 10 * 60, lambda: is_running(hang), run(command="exec", args=[hang]))
    assert outcome.failure.code == "stall"
    assert not is_running(hang)


async def test_a_time_out_still_reports_the_cost(tmp_path, mock_clock):
    bench = Bench(tmp_path, timeout_minutes=5, stall_minutes=30)
    hang = unique_sleep()
    call = """curl -s -d '{"model": "m"}' -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages"""
    with ModelServer([Say("one")]) as server:
        config = AgentConfig(
            command="exec", args=[f"{call}; {hang}"], anthropic_api_key=KEY, anthropic_base_url=server.url
        )
        work = run_agent(bench.sandboxes, bench.spec(), AgentTask(config=config, prompt=""), bench.log)
        outcome = await jumping(mock_clock, 5 * 60, lambda: is_running(hang), work)
    assert outcome.failure.code == "timeout"
    assert outcome.cost.output_tokens == 7
    assert outcome.cost.cost_usd is None


async def test_a_talkative_agent_times_out_and_a_slow_host_is_no_stall(autojump_clock):
    watchdog = Watchdog(SandboxConfig(timeout_minutes=240, stall_minutes=30))
    with watchdog.watching():
        while True:
            await trio.sleep(29 * 60)
            with watchdog.paused():
                await trio.sleep(45 * 60)
    assert trio.current_time() == 240 * 60
    assert watchdog.failure("It").code == "timeout"


async def test_a_new_turn_ends_the_grace_and_more_output_does_not_lengthen_it(autojump_clock):
    watchdog = Watchdog(SandboxConfig())
    with watchdog.watching():
        watchdog.note_result(True)
        watchdog.note_result(False)
        await trio.sleep(100)
        while True:
            watchdog.note_result(True)
            await trio.sleep(1)
    assert trio.current_time() == 100 + RESULT_GRACE_SECONDS


async def test_success_with_the_error_flag_and_exit_code_0_is_the_error_it_names(claude_script):
    synthetic = {"type": "assistant", "error": "billing_error", "message": {"model": "<synthetic>"}}
    outcome = await claude_script(emit(synthetic, SUCCESS | {"is_error": True, "result": "Credit balance is too low"}))
    assert outcome.failure.code == "no-credit"
    assert "Credit balance is too low" in outcome.failure.message


@pytest.mark.parametrize(("script", "words"), [("echo hello", "without a result"), ("exit 2", "code 2")])
async def test_success_needs_a_result(claude_script, script, words):
    assert words in (await claude_script(script)).failure.message


async def test_huge_and_strange_output_is_cut_and_the_run_goes_on(claude_script, bench):
    script = r"""
        printf '\377\376\000 binary\n{broken\n[1]\n{"n": NaN}\n'
        head -c 200000000 /dev/zero | tr '\0' x; echo
        printf '{"type": "user", "text": "%s"}\n' "$(head -c 2000000 /dev/zero | tr '\0' y)"
        head -c 5000 /dev/zero | tr '\0' '[' | sed 's/^/{"a":/'; echo
    """
    tracemalloc.start()
    try:
        outcome = await claude_script(script + emit(SUCCESS))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert outcome.ok
    assert peak < 100 * 2**20
    assert [event.event for event in bench.reports.of_type("agent")] == [SUCCESS]
    lines = bench.reports.text("stdout").split("\n")
    assert lines[:4] == ["\ufffd\ufffd\0 binary", "{broken", "[1]", '{"n": NaN}']
    assert [(len(line) < 70_000, line.endswith("cut]")) for line in lines[4:6]] == [(True, True)] * 2


async def test_a_secret_split_across_writes_or_in_base64_is_masked(run, bench):
    script = f"printf {KEY[:20]}; sleep 0.05; echo {KEY[20:]}; echo key={KEY} | base64; echo {KEY} | base64 >&2"
    assert (await run(command="exec", args=[script])).ok
    sent = bench.reports.text("stdout") + bench.reports.text("stderr")
    assert sent.count("***") == 3
    assert len(sent) < 30
    assert base64.b64encode(KEY.encode())[:12].decode() not in sent


def test_available_commands(tmp_path, monkeypatch):
    assert available_commands("claude") == ["exec", "claude", "codex", "grok"]
    custom = str(write_program(tmp_path / "claude-beta", ""))
    monkeypatch.setenv("PATH", "")
    assert available_commands("claude") == available_commands("exec") == ["exec"]
    assert available_commands(custom) == ["exec", custom]


async def test_a_result_that_is_a_success_stands_whatever_the_exit_code(claude_script, bench):
    outcome = await claude_script(emit(SUCCESS) + "exit 1")
    assert outcome.failure is None
    assert "exited with code 1" in bench.reports.text("system")
