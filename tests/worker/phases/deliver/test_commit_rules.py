"""Signatures, sign-off, the repository's style and the branch's name, on everything that is pushed."""

import pytest

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.runs import RunAttempt
from brevi.protocol.worker.dispatch import Author
from tests.keys import configure_git, make_ssh_key, sign_with_ssh
from tests.repos import PERSON, git, is_ancestor, list_branches, list_files, push_commit, read_file, write_files
from tests.worker.phases.rig import BRANCH, NOW, Rig, recipe

OPERATOR = Author(name=PERSON[0], email=PERSON[1])
SIGN_OFF = f"Signed-off-by: {PERSON[0]} <{PERSON[1]}>"
# It answers as GitHub does when a ruleset requires signatures.
SIGNED_ONLY = """#!/bin/sh
while read old new ref; do
  case $ref in refs/heads/*) ;; *) continue;; esac
  for commit in $(git rev-list $new --not --branches); do
    git cat-file commit $commit | grep -q ^gpgsig && continue
    echo "error: GH013: Repository rule violations found for $ref."
    echo "Review all repository rules at https://github.test/acme/web/rules?ref=$ref"
    printf '\\n- Commits must have verified signatures.\\n  Found 1 violation:\\n\\n  %s\\n\\n' $commit
    exit 1
  done
done
"""


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, recipe(verify="test ! -f bad"))


def log(rig, layout, branch=BRANCH):
    return git(rig.remote, "log", "-z", "--reverse", f"--format={layout}", f"main..{branch}").split("\0")[:-1]


def follow_up(rig, earlier, feedback=""):
    request = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback=feedback)
    run = {"pr_state": "open", "result": earlier.result}
    return {"attempt": 2, "kind": "follow-up", "follow_up": request, "run": run, "author": OPERATOR}


async def test_every_commit_is_signed_signed_off_styled_and_closes_nothing(tmp_path, monkeypatch):
    rules = {".commitlintrc.yml": "extends: ['@commitlint/config-conventional']\n", ".github/dco.yml": ""}
    rig = Rig(tmp_path, recipe(verify="test ! -f bad") | rules)
    key = sign_with_ssh()
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    agent = f"""
        test ! -e {key} -a ! -e ~/.ssh -a -z "$SSH_AUTH_SOCK$(git config user.signingkey)" || exit 1
        cat >> /out/prompt.txt; printf 'Add a thing.\\n\\nIt does not fix #2, @alice.' > /out/summary.md
        if test -f bad; then rm bad; else touch bad thing; fi
    """
    first = await rig.complete(agent, author=OPERATOR)
    assert [message.replace("\u200b", "¦") for message in log(rig, "%G? %an: %B")] == [
        f"G {PERSON[0]}: feat: add a thing\n\nIt does not fix #¦2, @¦alice.\n\n{SIGN_OFF}\n",
        f"G {PERSON[0]}: fix: fix the failed checks\n\n{SIGN_OFF}\n",
    ]
    assert first.proof.commit == rig.head()
    assert first.result.summary.startswith("feat: add a thing\n")
    assert b"`type(scope): description`" in rig.host.artifacts["prompt.txt"]

    # The branch is all brevi's, so it is rebased. A person pushes meanwhile, so the rebase is given up.
    push_commit(rig.clone, "main", {"b.txt": ""})
    theirs = []
    push = {"verify": lambda: theirs.append(push_commit(rig.clone, BRANCH, {"late": ""}, "late"))}
    done = await rig.complete("touch addressed", at=push, **follow_up(rig, first, "Do it."))
    assert is_ancestor(rig.remote, theirs[0], BRANCH)
    assert done.proof.commit == rig.head()
    assert log(rig, "%G? %s %(trailers:separator=)") == [
        f"G feat: add a thing {SIGN_OFF}",
        f"G fix: fix the failed checks {SIGN_OFF}",
        "G late ",
        f"G chore: merge main into {BRANCH} {SIGN_OFF}",
        f"G chore: address the review feedback {SIGN_OFF}",
    ]
    assert {"thing", "late", "b.txt", "addressed"} <= set(list_files(rig.remote, BRANCH))


async def test_a_push_during_a_rebase_keeps_the_agents_resolution_and_repeats_no_commit(rig):
    first = await rig.complete("echo ours > a.txt; echo Ours > /out/summary.md")
    push_commit(rig.clone, "main", {"a.txt": "base\n"})
    push = {"verify": lambda: push_commit(rig.clone, BRANCH, {"late": ""}, "late")}
    await rig.complete("echo both > a.txt", at=push, **follow_up(rig, first))
    assert log(rig, "%s") == ["Ours", "late", f"Merge main into {BRANCH}"]
    assert read_file(rig.remote, BRANCH, "a.txt") == "both"


async def test_a_races_winner_is_signed_as_it_was_proven(rig):
    sign_with_ssh()
    done = await rig.complete("seq $BREVI_CANDIDATE > new", race=["exec"] * 2)
    assert log(rig, "%G? %H") == [f"G {done.proof.commit}"]


@pytest.mark.parametrize("is_amended", [False, True], ids=["a signed commit", "an amended one of brevi's"])
async def test_the_operators_own_commit_is_never_rewritten_even_through_a_conflict(rig, is_amended):
    first = await rig.complete("echo ours > a.txt", author=OPERATOR)
    push_commit(rig.clone, "main", {"a.txt": "base\n"})
    if is_amended:
        git(rig.clone, "fetch", "--quiet", "origin", BRANCH)
        git(rig.clone, "checkout", "--quiet", "FETCH_HEAD")
        git(rig.clone, "commit", "--quiet", "--amend", "--message", "In my own words")
        git(rig.clone, "push", "--quiet", "--force", "origin", f"HEAD:{BRANCH}")
    else:
        sign_with_ssh()
        push_commit(rig.clone, BRANCH, {"theirs": ""})
    theirs = rig.head()
    done = await rig.complete("echo both > a.txt", **follow_up(rig, first))
    assert git(rig.remote, "log", "-1", "--format=%P", BRANCH).split() == [theirs, rig.head("main")]
    assert log(rig, "%G? %s")[-1] == f"{'N' if is_amended else 'G'} Merge main into {BRANCH}"
    assert read_file(rig.remote, BRANCH, "a.txt") == "both"
    assert done.proof.commit == rig.head()


async def test_a_key_that_goes_missing_costs_no_work_and_no_further_turn(rig):
    key = sign_with_ssh()
    away = key.with_name("away")
    done = await rig.run("echo work > new", at={"implement": lambda: key.rename(away)})
    assert done.error.startswith("Cannot sign commits on ")
    assert done.outage.dependency == "signing"
    assert done.outage.has_unpushed_work
    assert list_branches(rig.remote) == ["main"]
    assert read_file(rig.clone, rig.unbundle(*rig.bundles()), "new") == "work"

    done = await rig.run("exit 1", attempt=2)
    assert "the SSH key ~/.ssh/signing" in done.error
    assert rig.host.phases == ["prepare"]

    away.rename(key)
    attempts = [RunAttempt(number=2, started_at=NOW, outcome="limit"), RunAttempt(number=3, started_at=NOW)]
    done = await rig.complete("exit 1", run={"attempts": attempts})
    assert "signing" in rig.host.patched("reached")
    assert log(rig, "%G? %H") == [f"G {done.proof.commit}"]
    assert read_file(rig.remote, BRANCH, "new") == "work"


async def test_a_worker_with_no_key_pays_no_agent_for_a_host_that_signs(rig):
    configure_git(gpg_format="ssh")
    done = await rig.run("touch new", host_signs=True)
    assert "user.signingkey" in done.error
    assert done.outage.dependency == "signing"
    assert rig.host.phases == ["prepare"]


@pytest.mark.parametrize("is_ready", [False, True], ids=["a new branch", "a ready pull request"])
async def test_a_refusal_names_its_rule_and_a_retry_signs_the_same_work(rig, is_ready):
    options = follow_up(rig, await rig.complete("touch first"), "Do it.") if is_ready else {"attempt": 1}
    write_files(rig.remote, {"hooks/pre-receive": SIGNED_ONLY})
    done = await rig.run("touch new", **options)
    assert "declined): Commits must have verified signatures; " in done.error
    assert "`commits.sign`" in done.error

    options["attempt"] += 1
    done = await rig.complete("exit 1", commits=CommitsConfig(signing_key=str(make_ssh_key())), **options)
    assert log(rig, "%G? %H")[-1] == f"G {done.proof.commit}"


async def test_a_new_prefix_names_only_branches_that_were_never_pushed(rig):
    hook = "#!/bin/sh\ngrep -q refs/heads/bots/ || { echo 'Branch name does not follow the pattern'; exit 1; }"
    write_files(rig.remote, {"hooks/pre-receive": hook})
    assert "`commits.branchPrefix`" in (await rig.run("touch first")).error
    first = await rig.complete("exit 1", attempt=2, commits=CommitsConfig(branch_prefix="bots/"))

    newer = CommitsConfig(branch_prefix="ai-")
    await rig.complete("test -f first && touch second", attempt=3, commits=newer, run={"result": first.result})
    await rig.complete("test -f second && touch third", commits=newer, run={"id": "r2"}, pull_branch="bots/t-abc123")
    assert list_branches(rig.remote) == ["bots/t-abc123", "main"]
