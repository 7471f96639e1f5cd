"""A change that needs a person, through a real host, worker and sandbox, and the GitHub double."""

import json

import pytest

from tests.cli.shell import Shell
from tests.e2e.test_autopilot_proof import FIX, PROJECT, on_github
from tests.harness import eventually
from tests.repos import git, list_branches, make_repo, write_files

WORKFLOW = ".github/workflows/ci.yml"
ADD_WORKFLOW = f"{FIX}; mkdir -p .github/workflows; echo 'on: push' > {WORKFLOW}"
BREAK_AND_SKIP = (
    "echo 'def total(prices): return 1' > shop.py; "
    r"grep -q skip test_shop.py || sed -i 's/^    def test_empty/    @unittest.skip(repr(1))\n&/' test_shop.py"
)


@pytest.fixture
def repo(github):
    return github.add_repo("acme/shop", PROJECT)


@pytest.fixture
def brevi(home):
    with Shell(home) as shell:
        yield shell


def waiting(host, run_id):
    run = host.wait_for(run_id, lambda run: run.get("awaiting") or run.get("finishedAt"))
    assert run.get("awaiting") == "change", host.console(run_id)
    return run


def test_a_weakened_change_is_a_draft_until_a_person_approves_it(home, github, repo, brevi):
    with on_github(home, github, BREAK_AND_SKIP) as host:
        run = waiting(host, host.add_task())
        [pull] = repo.pulls
        assert pull.draft
        assert "**Weakened.**" in pull.body
        assert "test_empty" in pull.body
        assert run["proof"]["summary"] in pull.body
        assert "to approve" in brevi("runs").stdout

        assert "now waits with commit" in brevi.refusal("approve", run["id"], "--commit", "0" * 7, code=1)
        shown = brevi("approve", "-f", run["id"], "--commit", pull.head_sha).stdout
        assert "Weakened, and accepted by a person" in shown
        assert run["proof"]["summary"] in shown
    assert not pull.draft
    assert pull.head_sha == run["approval"]["commit"]


def test_a_new_workflow_reaches_no_branch_until_a_person_approves_it(home, github, repo, brevi):
    issue = repo.add_issue()
    with on_github(home, github, f"echo the-agent-ran; {ADD_WORKFLOW}") as host:
        host.call("PUT", "/api/settings", {"patch": {"repos": {"shop": {"issues": True}}}})
        [run] = eventually(lambda: host.get("/api/runs"))
        run = waiting(host, run["id"])
        eventually(lambda: issue.comments and WORKFLOW in issue.comments[-1].body)
        assert list_branches(repo.git.path) == ["main"]
        assert repo.pulls == []
        assert "+on: push" in brevi("diff", run["id"]).stdout
        assert "+on: push" in host.http.get(f"/api/v1/runs/{run['id']}/diff").text

        host.stop()
        host.start()
        brevi("approve", run["id"])
        assert host.finished(run["id"])["status"] == "completed", host.console(run["id"])
        assert host.console(run["id"]).split("\n").count("the-agent-ran") == 1
    [pull] = repo.pulls
    assert not pull.draft
    assert pull.head_sha == run["approval"]["commit"]
    assert "A person accepted its change to CI" in pull.body


def test_a_workflow_that_is_sent_back_and_removed_needs_no_approval(home, github, repo, brevi):
    agent = f"if grep -q 'No CI, please'; then rm -r .github; else {ADD_WORKFLOW}; fi"
    with on_github(home, github, agent) as host:
        run = waiting(host, host.add_task())
        run = brevi.json("steer", "-f", run["id"], "No CI, please")
    [pull] = repo.pulls
    assert "approval" not in run
    assert not pull.draft
    assert git(repo.git.path, "log", "--format=", "--name-only", f"main..{pull.head}") == "shop.py"


def test_a_follow_up_that_edits_ci_says_so_on_the_pull_request_and_leaves_it_ready(home, github, repo):
    agent = f"if grep -q 'Add CI'; then {ADD_WORKFLOW}; else {FIX}; fi"
    with on_github(home, github, agent) as host:
        run_id = host.add_task()
        head = host.finished(run_id)["result"]["commit"]
        [pull] = repo.pulls
        pull.review("Add CI")
        host.post(f"/api/runs/{run_id}/followup")
        commit = waiting(host, run_id)["approval"]["commit"]
        assert f"brevi approve {run_id}" in pull.comments[-1].body
        assert pull.head_sha == head
        assert not pull.draft

        host.post(f"/api/runs/{run_id}/approve")
        assert host.finished(run_id)["status"] == "completed"
    assert pull.head_sha == commit
    assert "A person accepted" in pull.comments[-1].body


def test_brevi_run_exits_with_3_for_a_weakened_change_and_needs_no_host_meanwhile(tmp_path, brevi):
    brevi.cwd = make_repo(tmp_path / "shop", PROJECT)
    shown = brevi("run", "Mend totals", "--exec", BREAK_AND_SKIP, code=3).stdout
    name = shown.split()[0]
    assert "! Weakened" in shown
    assert f"brevi approve -f {name}" in shown
    brevi.await_no_host()
    assert brevi("approve", name).stdout.startswith("Accepted commit")
    assert "weakened, accepted" in brevi("runs").stdout


@pytest.mark.parametrize("agent", [BREAK_AND_SKIP, ADD_WORKFLOW], ids=["weakened", "edits CI"])
def test_brevi_run_with_a_pull_request_finishes_it_after_a_bare_approve(tmp_path, github, repo, brevi, agent):
    write_files(brevi.state, {"config.json": json.dumps({"github": github.settings})})
    brevi.cwd = tmp_path / "shop"
    git(tmp_path, "clone", "-q", repo.git.path, brevi.cwd)
    git(brevi.cwd, "remote", "set-url", "origin", f"{github.url}/acme/shop.git")
    run = brevi.json("run", "Mend totals", "--pr", "--exec", agent, code=3)
    assert [pull.draft for pull in repo.pulls] == ([True] if run["approval"]["isWeakened"] else [])
    brevi.await_no_host()
    brevi("approve", run["id"])
    brevi.await_no_host()
    [pull] = repo.pulls
    assert not pull.draft
    assert pull.head_sha == run["approval"]["commit"]
