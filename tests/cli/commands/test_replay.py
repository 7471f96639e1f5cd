import json

import pytest

from brevi.cli.commands.replay.fixes import find_fixes
from brevi.protocol.errors import InvalidError
from tests.cli.calculator import FIXED, RECIPE, fix_half, make_calculator, unit_tests
from tests.repos import commit, git, make_repo, write_files


def subjects(repo, wanted):
    return [fix.subject for fix in find_fixes(repo, "HEAD", wanted)]


def test_fixes_change_code_and_tests_and_those_that_say_so_come_first(tmp_path):
    repo = make_calculator(tmp_path / "app")
    commit(repo, {"calc.py": "1", "test_calc.py": "1"}, "Handle zero\n\nFixes #12")
    git(repo, "commit", "--allow-empty", "--allow-empty-message", "--message", "")
    git(repo, "switch", "--create", "side")
    commit(repo, {"calc.py": "2", "tests/test odd\nname.py": "2"}, "fix: overflow")
    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "--message", "Merge the fix", "side")
    commit(repo, {"calc.py": "3", "test_calc.py": "3"}, "Add a feature")
    commit(repo, {"calc.py": "4", "test_calc.py": "4"}, "Fix typos")
    commit(repo, {"calc.py": "5"}, "Fix code alone")
    commit(repo, {"docs/conf.py": "6", "test_calc.py": "6"}, "Fix a test alone")
    assert subjects(repo, 2) == ["fix: overflow", "Handle zero"]
    assert subjects(repo, 9) == ["Fix typos", "Add a feature", "fix: overflow", "Handle zero"]


def test_code_alone_counts_where_there_are_no_test_files(tmp_path):
    repo = make_repo(tmp_path / "crate", {"src/lib.rs": "1"})
    with pytest.raises(InvalidError, match="no fix to replay"):
        subjects(repo, 1)
    commit(repo, {"src/lib.rs": "2"}, "Fix the parser")
    assert subjects(repo, 5) == ["Fix the parser"]


def test_replay_proves_a_fix_names_the_cause_of_a_miss_and_leaves_no_trace(brevi, tmp_path):
    repo = make_calculator(tmp_path / "app", {"old.txt": "gone\n"})
    brevi.cwd = repo
    proved = fix_half(repo, {".github/workflows/ci.yml": "on: push\n", "old.txt": None})
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5", zero="calc.half(0) == 0")
    commit(repo, {"calc.py": FIXED.replace("+", "-"), "test_calc.py": tests}, "Fix \x1b[31mnothing")
    write_files(repo, RECIPE)
    before = git(repo, "for-each-ref") + git(repo, "status", "--porcelain") + git(repo, "count-objects")

    done = brevi("replay", "--json", code=1)

    assert "Proved 1 of 2" in done.stderr
    assert "\x1b" not in done.stderr
    report = json.loads(done.stdout)
    miss, hit = report["fixes"]
    assert report["proved"] == 1
    assert hit["commit"] == proved
    assert hit["verdict"] == "green"
    assert hit["proof"]["withoutChange"]["outcome"] == "fails"
    assert miss["verdict"] == "red"
    assert "test_add" in miss["cause"]
    assert git(repo, "for-each-ref") + git(repo, "status", "--porcelain") + git(repo, "count-objects") == before
    assert "AssertionError" in brevi("logs", miss["runId"]).stdout
    assert "was an errand" in brevi.refusal("retry", miss["runId"], code=1)
    assert brevi.json("runs", "--all") == []
    assert brevi.json("task", "list") == []
    assert not list(brevi.state.glob("workspaces/[!.]*"))


def test_a_fix_that_weakens_its_tests_is_a_miss_and_waits_for_nobody(brevi, tmp_path):
    files = {"brevi.toml": 'verify = "sh tests/a.sh"', "a.sh": "echo 1", "tests/a.sh": "sh a.sh | grep 1"}
    repo = make_repo(tmp_path / "app", files)
    commit(repo, {"a.sh": "echo 2", "tests/a.sh": "true"}, "Fix the number")
    done = brevi("replay", "1", "--repo", repo, code=1)
    assert "weakened" in done.stdout
