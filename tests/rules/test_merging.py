"""What the train's page says, and its commands, which real git runs."""

import subprocess

import pytest

from brevi.protocol.work.runs import Run
from brevi.rules.merging import HandMerge, ci_verdict, commands_to_merge, concerns_of
from brevi.rules.pulls.ci import PROOF_CHECK, CiCheck, CommitChecks
from tests.keys import configure_git
from tests.repos import git

HEAD = "a" * 40
STAMP = "2027-01-01T00:00:00Z"


def test_a_change_shows_all_that_a_person_should_look_at():
    findings = [
        {"kind": "weakened", "level": "warn", "title": "1 test was weakened", "count": 1, "names": ["test_a"]},
        {"kind": "proving", "level": "good", "title": "1 test proves it", "count": 1, "names": ["test_b"]},
    ]
    run = Run(
        id="run",
        status="completed",
        created_at=STAMP,
        ticket={"id": "T-1", "identifier": "T-1", "title": "Do it", "updatedAt": STAMP},
        proof={"commit": HEAD, "status": "weakened", "findings": findings, "editedConfig": ["ci.yml", "tox.ini"]},
        approval={"commit": HEAD, "ciFiles": ["ci.yml"], "approvedAt": STAMP},
    )
    concerns = concerns_of(run, HEAD, has_review_findings=True)
    assert [concern.names or concern.artifact for concern in concerns] == [
        ["test_a"],
        ["ci.yml"],
        ["tox.ini"],
        "review.md",
    ]
    assert "Someone has pushed" in concerns_of(run, "b" * 40, has_review_findings=False)[0].text


@pytest.mark.parametrize(
    ("statuses", "state"),
    [
        ([], "none"),
        (["success", "skipped"], "passed"),
        (["success", "cancelled"], "unknown"),
        (["success", "queued"], "running"),
        (["queued", "failure"], "failed"),
    ],
)
def test_ci_passes_only_if_every_check_of_its_own_does(statuses, state):
    checks = [CiCheck(name=status, status=status) for status in statuses]
    assert ci_verdict(CommitChecks([*checks, CiCheck(name=PROOF_CHECK, status="success")])).state == state


@pytest.mark.parametrize("has_moved", [False, True])
@pytest.mark.parametrize("name", ["it's bare.git", "a working copy"])
def test_the_commands_merge_all_or_nothing(tmp_path, name, has_moved):
    configure_git(user_name="Ana", user_email="ana@acme.test")
    work = tmp_path / "a working copy"
    git(tmp_path, "init", "--quiet", "--initial-branch=main", work)

    def commit(branch):
        (work / f"{branch}.txt").write_text(git(work, "count-objects"))
        git(work, "add", ".")
        git(work, "commit", "--quiet", "--message=Work")
        return git(work, "rev-parse", "HEAD").strip()

    base = commit("main")
    merges = []
    for branch in ("$(one)", "it's"):
        git(work, "switch", "--quiet", "--create", branch, base)
        merges.append(HandMerge("T-1", branch, commit(branch)))
    git(work, "switch", "--quiet", "main")
    before = commit("moved") if has_moved else base
    remote = tmp_path / name
    if remote != work:
        git(tmp_path, "clone", "--quiet", "--bare", work, remote)
        git(work, "remote", "add", "origin", remote)

    commands = commands_to_merge(str(remote), "main", base, merges)
    done = subprocess.run(["sh", "-c", commands], cwd=work, capture_output=True, text=True)
    assert bool(done.returncode) == has_moved, done.stderr
    subjects = git(remote, "log", "--first-parent", "--format=%s", f"{before}..main").splitlines()
    assert subjects == ([] if has_moved else ["Merge T-1 from it's", "Merge T-1 from $(one)"])
