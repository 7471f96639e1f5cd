"""What the proof says of new tests, and whom it picks in a race: real host, worker and sandbox, against the doubles."""

import os
import signal
from contextlib import closing

from tests.cli.shell import Shell as Terminal
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.e2e.test_agent_life import Terminal as Attached
from tests.e2e.test_proof import children_of
from tests.harness import Host, eventually
from tests.repos import git, list_branches, make_remote, make_repo
from tests.worker.sandbox.bench import is_running, unique_sleep

PROJECT = {
    "brevi.toml": 'verify = "python3 -m unittest"\n',
    "shop.py": "def total(prices):\n    return sum(prices[1:])\n",
    "test_shop.py": "import unittest\nfrom shop import total\n\nclass Total(unittest.TestCase):\n"
    "    def test_empty(self):\n        self.assertEqual(total([]), 0)\n",
}
FIX = r"sed -i 's/prices\[1:]/prices/' shop.py"
RACE = f"""case $BREVI_CANDIDATE in
    1) {FIX}; seq -f '# %g' 9 >> shop.py;;
    2) echo 'raise SystemExit(1)' > shop.py;;
    3) {FIX}; echo '# Adds up.' >> shop.py;;
esac"""


def add_test(prices, total):
    return rf"printf '    def test_new(self):\n        self.assertEqual(total({prices}), {total})\n' >> test_shop.py"


def on_github(home, github, command):
    agent = {"command": "exec", "args": [command]}
    return Host(home, {"github": github.settings, "repos": {"shop": {"remote": "acme/shop"}}, "agent": agent})


def test_a_test_that_would_pass_without_the_change_is_called_out(home, github):
    repo = github.add_repo("acme/shop", PROJECT)
    agent = f"{FIX}; if grep -q Lazily; then {add_test([0, 2], 2)}; else {add_test([1, 2], 3)}; fi"
    with on_github(home, github, agent) as host:
        lazy, real = (host.finished(host.add_task(title)) for title in ("Lazily mend totals", "Mend totals"))
        [check] = real["proof"]["withoutChange"]["checks"]
        assert "2 != 3" in host.http.get(f"/api/runs/{real['id']}/artifacts/{check['log']}").text
    assert [run["proof"]["withoutChange"]["outcome"] for run in (lazy, real)] == ["passes", "fails"]
    first, second = (pull.body for pull in repo.pulls)
    assert "passes without the change too" in first
    assert "1 test fails without the change and passes with it" in second


def test_a_race_with_one_red_and_two_green_candidates_delivers_the_smaller_green_one(home, github):
    repo = github.add_repo("acme/shop", PROJECT)
    with on_github(home, github, RACE) as host:
        run = host.finished(host.add_task(labels=["race:3"]))
        larger, red = (host.http.get(f"/api/runs/{run['id']}/artifacts/{one['diff']}").text for one in run["race"][:2])
    assert [(one["status"], one["won"]) for one in run["race"]] == [("green", False), ("red", False), ("green", True)]
    assert "+# 9" in larger
    assert "+raise SystemExit" in red
    assert len(run["attempts"]) == 1
    [pull] = repo.pulls
    assert run["status"] == "completed"
    assert pull.draft is False
    assert run["proof"]["commit"] == run["result"]["commit"]
    assert "| 3 | exec | green | +2 -1 | **this one** |" in pull.body
    assert git(repo.git.path, "show", f"{run['result']['branch']}:shop.py").endswith("# Adds up.")
    assert git(repo.git.path, "rev-list", "--count", "--all") == "2"


def test_brevi_run_races_and_says_who_won(tmp_path, home):
    with Terminal(home) as brevi:
        brevi.cwd = make_repo(tmp_path / "shop", PROJECT)
        assert "1<=x<=8" in brevi("run", "Mend totals", "--race", "9", code=2).stderr
        shown = brevi("run", "Mend totals", "--race", "3", "--exec", f"{RACE}; {add_test([1, 2], 3)}").stdout
    assert "3. exec (green, +4 -1): won" in shown
    assert "kept as candidate-1.diff" in shown
    assert "1 test fails without the change and passes with it" in shown


def test_codex_beats_claude_and_then_has_the_terminal(tmp_path, home):
    remote, _ = make_remote(tmp_path / "shop.git", PROJECT)
    with (
        ModelServer([Shell(f"{FIX}; seq 9 > notes"), Say("Done")]) as anthropic,
        ModelServer([Shell(FIX), Say("Walruses are done")]) as openai,
    ):
        agent = {"anthropicApiKey": "claude-key", "anthropicBaseUrl": anthropic.url}
        agent |= {"codexApiKey": "codex-key", "openaiBaseUrl": f"{openai.url}/v1"}
        with Host(home, {"repos": {"shop": {"remote": str(remote)}}, "agent": agent}) as host:
            run = host.finished(host.add_task(labels=["race:2"]))
            marks = {event["candidate"] for event in host.events(run["id"]) if event["type"] == "agent"}
            with closing(Attached(host, run["id"])) as terminal:
                terminal.sees("Walruses are done")
    assert [(one["agent"], one["won"]) for one in run["race"]] == [("claude", False), ("codex", True)]
    assert sorted((cost["label"], cost["provider"], cost["outputTokens"]) for cost in run["costs"]) == [
        ("candidate 1: implement", "claude", 14),
        ("candidate 2: implement", "codex", 14),
    ]
    assert run["status"] == "completed"
    assert marks == {1, 2}


def test_a_race_outlives_its_worker_and_a_cancel_ends_every_candidate(tmp_path, home):
    (remote, _) = make_remote(tmp_path / "shop.git")
    sleep = unique_sleep()
    agent = {"command": "exec", "args": [f"cat $BREVI_CANDIDATE; echo back > $BREVI_CANDIDATE; echo ready; {sleep}"]}
    with Host(home, {"repos": {"shop": {"remote": str(remote)}}, "agent": agent}) as host:
        run_id = host.add_task(labels=["race:2"])
        eventually(lambda: host.console(run_id).count("ready") == 2)
        [worker] = children_of(host.process.pid)
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: host.console(run_id).split("\n").count("back") == 2, describe=lambda: host.console(run_id))
        host.post(f"/api/runs/{run_id}/cancel")
        assert host.finished(run_id)["status"] == "cancelled"
        eventually(lambda: not is_running(sleep))
    assert list_branches(remote) == ["main"]


def test_a_credential_that_the_worker_was_never_given_is_not_pushed(home, github):
    repo = github.add_repo("acme/shop", PROJECT)
    key = "a-secret-for-signing-in-to-linear"
    with on_github(home, github, "cat > ticket.txt") as host:
        host.call("PUT", "/api/settings", {"patch": {"connect": {"linearClientSecret": key}}})
        run = host.finished(host.add_task(description=f"Pasted by mistake: {key}"))
    assert run["errorCode"] == "secret"
    assert "ticket.txt holds" in run["error"]
    assert list_branches(repo.git.path) == ["main"]
    assert repo.pulls == []
