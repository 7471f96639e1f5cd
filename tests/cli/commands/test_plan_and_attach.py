"""run --plan, steer, approve, attach and usage, with a real worker and a temporary host."""

import fcntl
import os
import signal
import struct
import termios

import pytest

from tests.cli.shell import Terminal
from tests.repos import commit, git

AGENT = (
    "prompt=$(cat); if touch probe 2>/dev/null; then rm probe; echo hello > greeting.txt; "
    'else case "$prompt" in *shorter*) echo "Short plan";; *) echo "Long plan";; esac | tee /out/plan.md; fi'
)


@pytest.fixture
def project(brevi):
    brevi.cwd = brevi.home / "project"
    git(brevi.home, "init", "-q", "-b", "main", brevi.cwd)
    commit(brevi.cwd, {"greeting.txt": "goodbye\n"})
    return brevi.cwd


def test_a_plan_waits_between_commands_with_no_host(brevi, project):
    planned = brevi("run", "Greet", "--plan", "--exec", AGENT, code=3).stdout
    name = planned.split()[0]
    assert "Long plan" in planned
    assert f"brevi approve -f {name}" in planned
    brevi.await_no_host()
    assert brevi.json("steer", "-f", name, "-", stdin="shorter", code=3)["plan"]["text"].strip() == "Short plan"
    assert git(project, "branch", "--list", "brevi/*") == ""
    run = brevi.json("approve", "-f", name)
    assert git(project, "show", f"{run['result']['branch']}:greeting.txt") == "hello"
    assert "no plan or change that waits" in brevi.refusal("approve", name, code=1)
    assert "needs a terminal" in brevi.refusal("attach", name)
    assert "$0.00 counted, of $200.00" in brevi("usage").stdout


def test_at_a_terminal_it_asks_and_the_sandbox_can_be_entered(brevi, project):
    with Terminal(brevi, "run", "Greet", "--plan", "--exec", AGENT) as terminal:
        terminal.expect("later.")
        terminal.expect("> ", "y\n")
        terminal.expect("git merge")
        assert terminal.exit_code() == 0
    [run] = brevi.json("runs")
    with Terminal(brevi, "attach", run["id"]) as terminal:
        terminal.expect("Ctrl-] leaves.")
        terminal.expect("$ ", "cat greeting.txt -\r")
        terminal.expect("hello", "\x03")
        terminal.expect("$ ")  # on its way there, readline writes back the size that it has just read
        fcntl.ioctl(terminal.slave, termios.TIOCSWINSZ, struct.pack("4H", 33, 77, 0, 0))
        terminal.process.send_signal(signal.SIGWINCH)
        os.write(terminal.master, b"until [ \"$(stty size)\" = '33 77' ]; do sleep 0.1; done; exit 7\r")
        assert terminal.exit_code() == 7
    with Terminal(brevi, "attach", run["id"]) as terminal:
        terminal.expect("$ ")
        terminal.process.terminate()
        assert terminal.exit_code() == 128 + signal.SIGTERM
