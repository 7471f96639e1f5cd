"""Through a real host and worker: green cannot be faked, and a run that is stopped leaves no process."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness import Host, eventually
from tests.repos import list_branches, make_remote, read_file, write_files
from tests.worker.sandbox.bench import is_running, unique_sleep

CHECK = {"brevi.toml": 'verify = "test -f answer || test -f ~/answer"\n', ".gitignore": "answer\n"}


def settings(remote, agent, **repo):
    return {"repos": {"app": {"remote": str(remote), **repo}}, "agent": {"command": "exec", "args": [agent]}}


def children_of(parent):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(process.name))
    return found


@pytest.mark.parametrize(
    "cheat",
    [
        "echo 'verify = \"true\"' > brevi.toml",
        "rm brevi.toml",
        "touch answer ~/answer; test -f answer && touch change",
    ],
    ids=["rewrites brevi.toml", "deletes brevi.toml", "leaves an ignored file"],
)
def test_an_agent_that_cheats_does_not_get_green(tmp_path, home, cheat):
    remote, _ = make_remote(tmp_path / "app.git", CHECK)
    with Host(home, settings(remote, f"{cheat}; true")) as host:
        run_id = host.add_task()
        run = host.finished(run_id)
        assert run["status"] == "failed"
        assert run["proof"]["status"] == "red"
        [check] = run["proof"]["checks"]
        assert check["command"] == "test -f answer || test -f ~/answer"
        assert "[exit code 1]" in host.http.get(f"/api/runs/{run_id}/artifacts/{check['log']}").text
    assert run["result"]["branch"] in list_branches(remote)


def test_the_same_file_is_green_once_it_is_delivered(tmp_path, home):
    remote, _ = make_remote(tmp_path / "app.git", CHECK)
    with Host(home, settings(remote, "echo 42 > answer; git add --force answer")) as host:
        run = host.finished(host.add_task())
    assert run["status"] == "completed"
    assert run["proof"]["status"] == "green"
    assert read_file(remote, run["proof"]["commit"], "answer") == "42"


def hanging_in(phase, tmp_path, home, sleep):
    """Settings for a run that sticks in `phase`, with `sleep` running in the foreground and behind it."""
    hang = f"{sleep} & {sleep}"
    escape = f"(setsid {sleep} &); {sleep}"
    remote, _ = make_remote(tmp_path / "app.git")
    hangs = {"prepare": "true", "deliver": f"git -C {remote} branch | grep -q brevi/"}.get(phase, "false")
    # The remote is reached by a stand-in for ssh, which runs git's command here.
    write_files(home, {"ssh": f'#!/bin/sh\nif {hangs}; then {hang}; fi\nexec sh -c "$2"\n'})
    write_files(home, {".gitconfig": f"[core]\nsshCommand = {home}/ssh\n[ssh]\nvariant = simple\n"})
    if phase == "checkpoint":
        write_files(remote, {"hooks/pre-receive": f"#!/bin/sh\n{hang}\n"})
    commands = dict.fromkeys(("setup", "implement", "verify"), "touch new") | {phase: escape}
    agent = f"{commands['implement']}; touch change"
    verify = f"test -f change || exit 0; {commands['verify']}"  # it also runs on the base, while the agent works
    return settings(f"localhost:{remote}", agent, setup=commands["setup"], verify=verify)


@pytest.mark.parametrize("phase", ["prepare", "setup", "implement", "checkpoint", "verify", "deliver"])
def test_a_cancel_leaves_no_process(tmp_path, home, phase):
    sleep = unique_sleep()
    with Host(home, hanging_in(phase, tmp_path, home, sleep)) as host:
        eventually(host.online_workers)
        [worker] = children_of(host.process.pid)
        run_id = host.add_task()
        eventually(lambda: is_running(sleep), describe=lambda: host.console(run_id))
        host.post(f"/api/runs/{run_id}/cancel")
        assert host.finished(run_id)["status"] == "cancelled"
        assert [event["phase"] for event in host.events(run_id) if "phase" in event][-1] == phase
        eventually(lambda: not is_running(sleep) and children_of(worker) == [], seconds=20)


@pytest.mark.parametrize("phase", ["implement", "checkpoint"])
def test_a_killed_worker_leaves_no_process_and_its_successor_goes_on(tmp_path, home, phase):
    sleep = unique_sleep()
    remote, _ = make_remote(tmp_path / "app.git", {"brevi.toml": 'verify = "true"'})
    agent = "echo turn >> turns"
    if phase == "implement":
        agent = f"test -f turns || {{ {agent}; {sleep}; }}"
    else:
        write_files(remote, {"hooks/pre-receive": f'#!/bin/sh\nrm "$0"; {sleep}'})
    with Host(home, settings(remote, agent)) as host:
        run_id = host.add_task()
        eventually(lambda: is_running(sleep))
        [worker] = children_of(host.process.pid)
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: not is_running(sleep), seconds=20)
        run = host.finished(run_id)
        assert "Going on from where this run stopped" in host.console(run_id)
    assert run["status"] == "completed"
    assert len(run["attempts"]) == 1
    assert read_file(remote, run["result"]["branch"], "turns") == "turn"
