"""The train's errand, against what git itself makes of the same merges."""

import pytest

from brevi.protocol.settings.config import Recipe
from brevi.protocol.work.errands import Errand, MergeHead, MergeOrder
from brevi_worker.errands.merging import merge_in_order
from brevi_worker.git.repository import Repository
from tests.repos import commit, git, make_repo
from tests.worker.phases.rig import Rig, recipe

LINES = "".join(f"{number}\n" for number in range(20))


def branch(clone, name, files, start="main", **fields):
    git(clone, "checkout", "--quiet", "-b", name, start)
    return MergeHead(run=name, commit=commit(clone, files), **fields)


def edit(number, text=LINES):
    return text.replace(f"\n{number}\n", f"\n{number} edited\n")


@pytest.mark.parametrize("way", ["--no-ff", "--squash"])
async def test_each_tree_is_gits_own_and_each_conflict_names_its_cause(tmp_path, way):
    repo = make_repo(tmp_path / "repo", {"list": LINES, "old": LINES + "old\n", "base": "one\n"})
    heads = [
        branch(repo, "top", {"list": edit(2)}),
        branch(repo, "bottom", {"list": edit(15)}),
        branch(repo, "also-bottom", {"list": LINES.replace("15", "fifteen")}),
        branch(repo, "on-held", {"more": ""}, "also-bottom", parent="also-bottom"),
        branch(repo, "rename", {"old": None, "new": LINES + "old\n"}),
        branch(repo, "edit-renamed", {"old": edit(9) + "old\n"}),
        branch(repo, "stale", {"base": "mine\n"}),
        branch(repo, "on-top", {"other": ""}, "top", parent="top"),
        branch(repo, "borrows", {"list": LINES.replace("\n2\n", "\nagain\n")}, "top"),
        branch(repo, "over-top", {"list": LINES.replace("\n2\n", "\nagain\n")}, "top", parent="top"),
    ]
    git(repo, "checkout", "--quiet", "--orphan", "stranger")
    heads.append(MergeHead(run="stranger", commit=commit(repo, {})))
    git(repo, "checkout", "--quiet", "main")
    base = commit(repo, {"base": "two\n"})

    report = await merge_in_order(Repository(repo / ".git"), MergeOrder(base=base, heads=heads))
    assert [(each.run, each.clashes_with, each.files) for each in report.conflicts] == [
        ("also-bottom", ["bottom"], ["list"]),
        ("stale", [], ["base"]),
        ("borrows", ["top"], ["list"]),  # it merges, but not once `top` is squashed
        ("stranger", [], []),
    ]
    assert [step.run for step in report.steps if not step.survives_squash] == ["over-top"]
    assert len(report.steps) == 6
    for step in report.steps:
        if way == "--no-ff" or step.survives_squash:
            git(repo, "merge", way, "--no-commit", step.run)
            commit(repo, {})
            assert git(repo, "rev-parse", "HEAD^{tree}") == step.tree


async def merge(rig, base, heads, **options):
    git(rig.clone, "push", "--quiet", "--all", "origin")
    refs = git(rig.remote, "for-each-ref")
    await rig.complete("false", errand=Errand(kind="merge", merge=MergeOrder(base=base, heads=heads)), **options)
    assert git(rig.remote, "for-each-ref") == refs
    return rig.host.patched("merge_report")[-1]


async def test_the_bases_recipe_runs_once_on_the_result_and_only_the_base_has_the_secrets(tmp_path):
    files = recipe(setup="sh setup.sh", verify="echo suite ran; ! test -e one -a -e three") | {"setup.sh": ""}
    rig = Rig(tmp_path, files)
    base = git(rig.clone, "rev-parse", "main")
    one = branch(rig.clone, "one", {"one": "", "tests/test_one.py": "", "setup.sh": 'test -z "$TOKEN"\n'})
    two = branch(rig.clone, "two", {"two": ""} | recipe(verify="true"))
    three = branch(rig.clone, "three", {"three": ""})
    secrets = {"setup_secrets": {"TOKEN": "hunter22"}}

    assert (await merge(rig, base, [one, two], repo=secrets)).status == "green"
    assert len([name for name in rig.host.artifacts if name.startswith("verify")]) == 1
    report = await merge(rig, base, [one, two, three], repo=secrets)
    assert report.status == "red"
    assert report.failing.names == ["echo suite ran; ! test -e one -a -e three"]

    three.recipe = Recipe(verify=["test -e three -a ! -e two"])
    assert (await merge(rig, base, [three])).status == "green"
    # That check fails on the base too, but it is one change's own, so it must not hold the others.
    assert (await merge(rig, base, [two, three])).status == "red"


async def test_a_test_that_fails_on_the_base_holds_nothing_but_a_whole_check_does(tmp_path):
    tests = "import unittest\nclass T(unittest.TestCase):\n  def test_old(self): self.fail()\n  def test_it(self): 1\n"
    rig = Rig(tmp_path, recipe(verify="python3 -m unittest") | {"test_all.py": tests})
    base = git(rig.clone, "rev-parse", "main")
    heads = [branch(rig.clone, name, {name: ""}) for name in ("one", "two")]
    assert (await merge(rig, base, heads)).status == "green"
    assert (await merge(rig, base, heads[:1])).status == "green"
    assert (await merge(rig, base, heads, repo={"verify": ["false"]})).status == "red-base"


async def test_a_rebase_is_tried_too_since_it_drops_what_a_merge_commit_did(tmp_path):
    repo = make_repo(tmp_path / "repo", {"list": LINES})
    branch(repo, "closed", {"unwanted": ""})
    branch(repo, "taken-off", {"mine": ""}, "closed")
    git(repo, "checkout", "--quiet", "main")
    base = commit(repo, {"list": edit(2)})
    git(repo, "checkout", "--quiet", "taken-off")
    git(repo, "merge", "--no-commit", "main")
    taken_off = MergeHead(run="taken-off", commit=commit(repo, {"unwanted": None}))
    branch(repo, "plain", {"one": ""}, "main~")
    plain = MergeHead(run="plain", commit=commit(repo, {"two": ""}))

    order = MergeOrder(base=base, heads=[plain, taken_off], tries_rebase=True)
    report = await merge_in_order(Repository(repo / ".git"), order)
    assert [step.survives_rebase for step in report.steps] == [True, False]
    git(repo, "rebase", "main", "taken-off")
    assert (repo / "unwanted").exists()
