import json

import pytest

from brevi.cli.commands.replay.contest import line_up
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig
from tests.cli.calculator import CHECK, FIXED, fix_half, make_calculator, unit_tests
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import commit, git, write_files

SOLVE = "sed -i 's,//,/,' calc.py"
# Prints all that git, the mirrors and the caches can tell the agent.
LOOK_AROUND = (
    "git cat-file --batch-all-objects --batch-check; git for-each-ref; cat ~/.cache/built; installed-calc; "
    "for mirror in /mirrors/*; do git -c safe.directory='*' --git-dir $mirror for-each-ref; done"
)


def names(agents=(), models=(), commands=()):
    return [contestant.name for contestant in line_up(agents, models, commands, AgentConfig())]


def test_models_go_to_the_agent_that_is_named_or_else_the_configured_one():
    assert names(models=["a", "codex:b", "a"]) == ["claude:a", "codex:b"]
    assert names(["codex"], ["vendor.b:0"], ["./mine"]) == ["codex:vendor.b:0", "exec:./mine"]
    assert names(["claude", "codex"], ["codex:b"]) == ["claude", "codex:b"]
    with pytest.raises(InvalidError, match="whose model"):
        names(["claude", "codex"], ["b"])
    with pytest.raises(InvalidError, match="not a model"):
        names(models=["--flag"])


def test_claude_gets_the_message_and_nothing_of_the_future_and_each_model_has_its_totals(brevi, tmp_path):
    recipe = f'setup = "mkdir -p ~/.cache && cat calc.py >> ~/.cache/built"\nverify = "{CHECK}"\n'
    repo = make_calculator(tmp_path / "app", {"brevi.toml": recipe})
    brevi.cwd = repo
    git(repo, "tag", "--annotate", "v1", "--message", "The past")
    fix = fix_half(repo)
    later = commit(repo, {"README.md": "Later\n"})
    git(repo, "tag", "--annotate", "v2", "--message", "The future")
    write_files(repo, {"bin/installed-calc": f"#!/bin/sh\necho '{FIXED}'\n"})
    brevi.env["PATH"] += f":{repo}/bin"
    brevi("check")  # which brings the future into the worker's mirror and caches
    steps = [Shell(LOOK_AROUND), Shell(SOLVE), Say("Done"), Shell("echo '# Hm' >> calc.py"), Say("Done")]
    with ModelServer(steps) as server:
        brevi.env |= {"ANTHROPIC_API_KEY": "sk-ant-not-real", "ANTHROPIC_BASE_URL": server.url}
        done = brevi("replay", "--model", "claude-sonnet-5", "--model", "claude-haiku-4-5", "--json")

    assert "Fix half() for odd numbers" in server.requests[0].text
    seen = server.requests[1].text
    assert git(repo, "rev-parse", "v1") in seen
    assert "return n // 2" in seen
    for secret in (fix, later, git(repo, "rev-parse", f"{fix}:calc.py"), "refs/tags/v2", "return n / 2", "test_half"):
        assert secret not in seen
    assert [request.body["model"] for request in server.requests] == ["claude-sonnet-5"] * 3 + ["claude-haiku-4-5"] * 2
    report = json.loads(done.stdout)
    assert [(total["solved"], total["graded"]) for total in report["totals"]] == [(1, 1), (0, 1)]
    assert all(total["costUsd"] > 0 for total in report["totals"])
    assert report["attempts"][1]["cause"] == "Still failing: test_calc.Calc.test_half."
    spent = sum(total["costUsd"] for total in report["totals"])
    assert brevi.json("usage")["budget"]["spentTodayUsd"] == pytest.approx(spent, abs=1e-5)


def test_the_fixs_own_tests_judge_and_nobody_is_called_where_they_cannot(brevi, tmp_path):
    repo = make_calculator(tmp_path / "app")
    brevi.cwd = repo
    write_files(brevi.state, {"config.json": '{"agent": {"verifyRounds": 0}}'})
    fix_half(repo)
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5", zero="calc.half(0) == 0")
    commit(repo, {"calc.py": f"# Arithmetic\n{FIXED}", "test_calc.py": tests}, "Fix a comment")
    cheat = f"{SOLVE}; sed -i s/+/-/ calc.py; sed -i 's/== 3/== -1/' test_calc.py"

    cheated, idle, ungraded = brevi.json("replay", "--exec", cheat, "--exec", "true", code=1)["attempts"]

    assert cheated["cause"] == "Broken: test_calc.Calc.test_add."
    assert idle["outcome"] == "unsolved"
    assert idle["errorCode"] == "no-changes"
    assert ungraded["outcome"] == "ungraded"
    assert "Implementing" not in brevi("logs", ungraded["runId"]).stdout


def test_the_days_budget_stops_a_comparison(brevi, tmp_path):
    fix_half(make_calculator(tmp_path / "app"))
    write_files(brevi.state, {"config.json": '{"budget": {"dailyUsd": 0.0001}}'})
    with ModelServer([Shell("true"), Shell(SOLVE), Say("Done")]) as server:
        brevi.env |= {"ANTHROPIC_API_KEY": "sk-ant-not-real", "ANTHROPIC_BASE_URL": server.url}
        done = brevi("replay", "--repo", tmp_path / "app", "--model", "a", "--model", "b", code=1)
    assert len(server.requests) == 1
    assert "! stopped" in done.stdout
    assert "budget.dailyUsd" in done.stderr
