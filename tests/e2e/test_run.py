"""`brevi demo` and `brevi run`, from the command to the branch."""

import json
import os
import signal

import pytest

from brevi.cli.host.locate import live_address
from tests.cli.shell import Shell, finish, read_until
from tests.doubles import model_server
from tests.harness import Host, eventually, files_holding
from tests.repos import git, make_repo, read_file, write_files

GREET = ("run", "Add a greeting", "--exec", "echo hi > hi.txt")
LINGER = ("run", "Take for ever", "--exec", "echo agent-is-up; sleep 600", "--json")


@pytest.fixture
def brevi(home, tmp_path):
    with Shell(home) as shell:
        shell.cwd = make_repo(tmp_path / "my app")
        yield shell


def snapshot(repo):
    files = {path: path.read_bytes() for path in repo.iterdir() if path.is_file()}
    return files, (repo / ".git/index").read_bytes(), git(repo, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")


def test_a_run_delivers_a_branch_and_touches_nothing_else(brevi):
    write_files(brevi.cwd, {"README.md": "edited\n", "notes.txt": "mine\n"})
    before = snapshot(brevi.cwd)
    done = brevi(*GREET, "--verify", "test -s hi.txt", "--json")
    run = json.loads(done.stdout)
    assert run["status"] == "completed"
    assert run["proof"]["status"] == "green"
    assert git(brevi.cwd, "diff", "--name-only", "main", run["result"]["branch"]) == "hi.txt"
    assert read_file(brevi.cwd, run["result"]["branch"], "hi.txt") == "hi"
    assert snapshot(brevi.cwd) == before
    assert "leaving out 2 uncommitted files" in done.stderr
    on_disk = (brevi.home / ".brevi/runs" / run["id"] / "events.jsonl").read_text()
    events = [json.loads(line) for line in brevi("logs", "--json").stdout.splitlines()]
    assert events[-1]["status"] == "completed"
    assert [json.loads(line) for line in on_disk.splitlines()] == events


def test_a_failing_check_exits_1_and_keeps_the_branch(brevi):
    write_files(brevi.cwd, {"brevi.toml": 'verify = "grep hello hi.txt"\n'})  # not committed
    run = brevi.json(*GREET, code=1)
    assert run["status"] == "failed"
    assert run["proof"]["checks"][0]["command"] == "grep hello hi.txt"
    assert read_file(brevi.cwd, run["result"]["branch"], "hi.txt") == "hi"
    assert "✗ grep hello hi.txt" in brevi("logs", run["ticket"]["identifier"]).stdout


def test_a_running_host_is_used_and_a_flag_beats_the_file(brevi):
    write_files(brevi.cwd, {"brevi.toml": 'verify = "false"\n'})
    with Host(brevi.home) as host:
        shown = brevi("run", "-f", "-", "--exec", "cat > prompt.txt", "--verify", "true", stdin="Title\nThe `$(body)`")
        [run] = host.get("/api/runs")
    assert f"git merge {run['result']['branch']}" in shown.stdout
    assert "The `$(body)`" in read_file(brevi.cwd, run["result"]["branch"], "prompt.txt")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_cancels_the_run_and_waits_for_its_end(brevi, number):
    process = brevi.start(*LINGER)
    read_until(process.stderr, "│ agent-is-up")
    process.send_signal(number)
    assert json.loads(finish(process, 130).stdout)["status"] == "cancelled"


def test_a_second_ctrl_c_leaves_at_once_and_the_cancel_still_lands(brevi):
    process = brevi.start(*LINGER)
    read_until(process.stderr, "│ agent-is-up")
    host = live_address(brevi.state).pid
    os.kill(host, signal.SIGSTOP)
    try:
        process.send_signal(signal.SIGINT)
        read_until(process.stderr, "Cancelling")
        process.send_signal(signal.SIGINT)
        assert finish(process, 130).stdout == ""
    finally:
        os.kill(host, signal.SIGCONT)
    eventually(lambda: brevi.json("runs")[0]["status"] == "cancelled")


def test_a_run_carries_on_when_its_reader_leaves(brevi):
    process = brevi.start(*GREET)
    process.stdout.close()
    assert process.wait(120) == 0
    assert process.stderr.read() == ""


@pytest.mark.parametrize(("agent", "vendor", "path"), [("claude", "ANTHROPIC", ""), ("codex", "OPENAI", "/v1")])
def test_a_real_agent_on_a_borrowed_key_is_shown_as_steps(brevi, agent, vendor, path):
    key = "sk-borrowed-for-this-run"
    script = [model_server.Say("Nothing to do."), model_server.Shell("echo hi > hi.txt"), model_server.Say("Greeted.")]
    with model_server.ModelServer(script) as server:
        brevi.env |= {f"{vendor}_API_KEY": key, f"{vendor}_BASE_URL": server.url + path}
        run = brevi.json("run", "Greet", "--agent", agent, "--verify", "test -s hi.txt", code=1)
        shown = brevi("retry", "-f", run["id"]).stdout
    assert {request.credential for request in server.requests} == {key}
    assert "  Run echo hi > hi.txt\n  » Greeted.\n" in shown
    assert "Nothing to do." not in shown
    assert "tokens in" in shown
    assert files_holding(brevi.state, "Greeted.")
    assert not files_holding(brevi.state, key)
