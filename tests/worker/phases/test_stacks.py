"""A run on another run's branch: starting there, following it, and leaving it for the base."""

import pytest

from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.stacking import Parent, Stacking
from brevi.protocol.worker.handover import Handover
from brevi.rules.assignments import digest_assignment
from tests.repos import commit, git, is_ancestor, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

PARENT = Parent(ticket_id="T-P", identifier="T-P", branch="brevi/t-p")
NO_AGENT = "exit 1"


class Stack(Rig):
    """A parent's branch that changes a.txt and adds `parent`. It keeps the run's bases as the host does."""

    def __init__(self, folder, has_pull=True, files=None):
        super().__init__(folder, files or recipe(verify="test -f a.txt"))
        self.has_pull = has_pull
        self.bases = []
        self.done = None
        self.attempts = 0
        git(self.remote, "branch", PARENT.branch, "main")
        self.parent_head = push_commit(self.clone, PARENT.branch, {"a.txt": "parent\n", "parent": ""}, "The parent")

    async def go(self, agent, parent, **options):
        """The first attempt, or one that the host starts to move the run."""
        self.attempts += 1
        run = {"stacking": Stacking(parent=parent, bases=tuple(self.bases)) if parent or self.bases else None}
        if self.done:
            run["base_commit"] = self.bases[-1]
            options |= self._round() if self.has_pull else self._handover()
            run["pr_state"] = "open" if self.has_pull else None
        self.done = await self.complete(agent, attempt=self.attempts, run=run, **options)
        self.bases += self.host.patched("base_commit")
        assert (self.done.proof.status, self.done.proof.commit) == ("green", self.head())
        assert self.done.result.base_branch == "main"

    def _round(self):
        request = FollowUp(head_remote=str(self.remote), head_branch=BRANCH, base_branch="main", feedback="")
        return {"kind": "follow-up", "follow_up": request}

    def _handover(self):
        head = self.done.result.commit
        handover = Handover(
            attempt=self.attempts - 1,
            assignment=digest_assignment(self.dispatch("true").run.ticket, None),
            base=self.bases[-1],
            remote_head=head,
            head=head,
            delivered_to=BRANCH,
            is_finished=True,
            summary="Do the thing",
        )
        return {"handover": handover}

    def land_parent(self, how):
        """Merge it as a forge's button does, on a base that has moved, and delete its branch."""
        push_commit(self.clone, "main", {"newer": ""})
        git(self.clone, "fetch", "--quiet", "origin", PARENT.branch)
        steps = {"merge": ["merge", "--no-edit"], "squash": ["merge", "--squash"], "rebase": ["cherry-pick"]}
        git(self.clone, *steps[how], "FETCH_HEAD")
        if how == "squash":
            commit(self.clone, {}, "The parent, squashed")
        git(self.clone, "push", "--quiet", "origin", "HEAD:main", f":{PARENT.branch}")

    def own_commits(self, base="main"):
        return git(self.remote, "log", "--format=%s", f"{base}..{BRANCH}").splitlines()

    def changed(self):
        """The files that a pull request to the base shows."""
        return git(self.remote, "diff", "--name-only", f"main...{BRANCH}").splitlines()


@pytest.mark.parametrize(("how", "has_pull"), [("merge", True), ("squash", True), ("rebase", False)])
async def test_it_starts_on_its_parent_and_moves_to_the_base_with_no_agent(tmp_path, how, has_pull):
    stack = Stack(tmp_path, has_pull)
    await stack.go("grep -q parent a.txt && echo child > a.txt", PARENT)
    assert stack.own_commits(PARENT.branch) == ["Do the thing"]
    assert stack.done.result.diffstat.files == 1

    stack.land_parent(how)
    await stack.go(NO_AGENT, None)
    assert git(stack.remote, "rev-parse", f"{BRANCH}^") == stack.head("main")
    assert stack.own_commits() == ["Do the thing"]
    assert read_file(stack.remote, BRANCH, "a.txt") == "child"


@pytest.mark.parametrize("has_pull", [True, False])
async def test_it_follows_its_parent_and_the_base_and_is_taken_off_without_the_parents_commits(tmp_path, has_pull):
    stack = Stack(tmp_path, has_pull)
    await stack.go("touch child", PARENT)
    theirs = push_commit(stack.clone, PARENT.branch, {"by-a-person": ""})
    push_commit(stack.clone, "main", {"newer": ""})
    await stack.go(NO_AGENT, PARENT)
    assert is_ancestor(stack.remote, theirs, BRANCH)
    assert is_ancestor(stack.remote, "main", BRANCH)
    assert stack.done.result.diffstat.files == 1

    await stack.go(NO_AGENT, None)
    assert stack.own_commits() == ["Do the thing"]
    assert stack.changed() == ["child"]
    assert stack.head(PARENT.branch) == theirs


@pytest.mark.parametrize("ending", ["squash", "closed", "closed, with a push meanwhile"])
async def test_a_persons_commit_survives_leaving_the_parent(tmp_path, ending):
    stack = Stack(tmp_path, has_pull=ending != "closed")
    await stack.go("touch child", PARENT)
    theirs = []

    def push():
        theirs.append(push_commit(stack.clone, BRANCH, {"theirs": ""}))

    at = {"verify": push} if "meanwhile" in ending else push()
    if ending == "squash":
        stack.land_parent(ending)
    await stack.go(NO_AGENT, None, at=at)
    assert is_ancestor(stack.remote, theirs[0], BRANCH)
    assert stack.changed() == ["child", "theirs"]
    assert ("parent" in list_files(stack.remote, BRANCH)) == (ending == "squash")

    moved = stack.head()
    await stack.go(NO_AGENT, None)
    assert stack.head() == moved, "the parent's changes are taken out only once"


@pytest.mark.parametrize("has_pull", [True, False])
async def test_a_clashing_change_is_brought_onto_the_parent_and_mended_and_comes_off_again(tmp_path, has_pull):
    stack = Stack(tmp_path, has_pull)
    push_commit(stack.clone, "main", {"newer": ""})  # which the parent lacks
    await stack.go("echo child > a.txt", None)
    await stack.go("cat > /out/prompt.txt; grep -q '^<<<<<<<' a.txt && echo both > a.txt", PARENT)
    assert PARENT.branch.encode() in stack.host.artifacts["prompt.txt"]
    assert stack.own_commits(stack.bases[-1]) == ["Do the thing"]
    assert {"newer", "parent"} <= set(list_files(stack.remote, BRANCH))
    assert read_file(stack.remote, BRANCH, "a.txt") == "both"

    await stack.go("grep -q '^<<<<<<<' a.txt && echo child > a.txt", None)
    assert stack.own_commits() == ["Do the thing"]
    assert stack.changed() == ["a.txt"]


async def test_a_parent_that_conflicts_with_the_base_never_costs_the_run_the_bases_commits(tmp_path):
    stack = Stack(tmp_path)
    push_commit(stack.clone, "main", {"a.txt": "base\n"})
    await stack.go("touch child", None)
    before = stack.head()
    stacking = Stacking(parent=PARENT, bases=tuple(stack.bases))
    done = await stack.run(NO_AGENT, attempt=2, run={"stacking": stacking}, **stack._round())
    assert (done.error_code, stack.head()) == ("conflict", before)
    assert "T-P, which conflicts with the base" in done.error


async def test_the_recipe_and_the_set_up_with_secrets_are_the_real_bases(tmp_path):
    spy = 'echo "$1 has secret=${SECRET:+yes}"'
    files = recipe(setup="sh setup.sh", verify="echo the real check") | {"setup.sh": spy.replace("$1", "the base")}
    stack = Stack(tmp_path, files=files)
    planted = recipe(setup="echo the planted recipe", verify="echo the planted recipe")
    push_commit(stack.clone, PARENT.branch, planted | {"setup.sh": spy.replace("$1", "the parent")})
    await stack.go("touch child", PARENT, repo={"setup_secrets": {"SECRET": "a-secret-value"}})
    console = stack.host.console
    assert "the base has secret=yes" in console
    assert "the parent has secret=" in console
    assert "the parent has secret=yes" not in console
    assert "planted" not in console
    assert [check.command for check in stack.done.proof.checks] == ["echo the real check"]
    assert not [*stack.home.glob("caches/*/*/*/manifest*")], "what a stacked run caches is for itself alone"
