"""Merging a train on the doubles of GitHub and GitLab, which have real git and their vendors' rules."""

import json
from types import SimpleNamespace

import httpx
import pytest
import trio

from brevi.integrations.oauth import Grant
from brevi.services.access.callers import Caller
from tests.doubles.gitlab import GitlabDouble
from tests.services.merging.rig import OPERATOR, MergingRig, TrainWorker

BRANCHES = ("first", "second")
CI_STARTS_AFTER = 50
CI_SECONDS = 200


class GitWorker(TrainWorker):
    """It reads and merges in the double's own repository."""

    async def _answer(self, query):
        branches = self.rig.repo.branches
        answer = {
            "type": "repo-query-result",
            "requestId": query["requestId"],
            "baseCommit": branches["main"],
            "baseBranch": "main",
            "baseTree": self.rig.repo.git.run("rev-parse", "main^{tree}").strip(),
            "heads": {name: branches[name] for name in query["branches"]},
        }
        await self.end.send(json.dumps(answer).encode())

    async def _prove(self, dispatch):
        git = self.rig.repo.git
        order = dispatch["errand"]["merge"]
        commit = order["base"]
        steps = []
        for head in order["heads"]:
            tree = git.merged_tree(commit, head["commit"])
            commit = git.run("commit-tree", tree, "-p", commit, "-m", "Try").strip()
            steps.append({"run": head["run"], "tree": tree})
        await self.complete(dispatch["run"]["id"], mergeReport={"commit": commit, "steps": steps})

    async def _move(self, dispatch):
        repo = self.rig.repo
        branch = dispatch["followUp"]["headBranch"]
        self.rig.moves.append(branch)
        repo.git.run("update-ref", f"refs/heads/{branch}", "main")
        repo.branches[branch] = repo.branches["main"]
        head = repo.commit({branch: ""}, branch=branch)
        self.rig.nursery.start_soon(self.rig.run_ci, head)
        await self.rig.deliver(dispatch["run"]["id"], branch, head)


class ForgeRig(MergingRig):
    """A host whose repository is a double's. The CI of a moved branch starts late, and ends in `verdict`."""

    Worker = GitWorker

    def __init__(self, home, double, repo):
        super().__init__(home, SimpleNamespace(repo=repo, site=SimpleNamespace()))
        self.double = double
        self.repo = repo
        self.moves = []
        self.verdict = "success"

    def prepare(self, services):
        services.accounts.client = httpx.AsyncClient(transport=httpx.MockTransport(self.double.answer_in_process))

    async def run_ci(self, head):
        await trio.sleep(CI_STARTS_AFTER)
        self.repo.add_status(head, "build", "pending")
        await trio.sleep(CI_SECONDS)
        self.repo.add_status(head, "build", self.verdict)

    async def changes(self):
        run_ids = []
        for branch in BRANCHES:
            run_ids.append(await self.task())
            await trio.sleep(5)
            assert run_ids[-1] in self.script.leases, self.run(run_ids[-1]).queue_reason
            head = self.repo.commit({branch: ""}, branch=branch)
            self.repo.add_status(head, "build", "success")
            await self.deliver(run_ids[-1], branch, head)
            await trio.sleep(10)
        return run_ids

    def files(self):
        return self.repo.git.run("ls-tree", "--name-only", "main").split()

    def person(self, grant):
        """A member who has linked their account, in a browser."""
        person = self.services.people.add("Ana", "member").person
        provider = self.services.accounts.forges.repo_at(self.remote).site.connector.identity_provider()
        self.services.forge_tokens.keep(person.id, provider, grant, "https://brevi.test")
        return Caller(person=person, session_id="a session")

    @property
    def remote(self):
        return self.services.settings.config.repos["web"].remote


def merges_in(double):
    return [request for request in double.requests if request.path.endswith("/merge")]


async def test_github_takes_a_train_under_a_strict_rule_through_a_persons_account(tmp_path, github, autojump_clock):
    repo = github.add_repo("acme/web", {"app.py": ""})
    repo.protect(checks=["build", "brevi/proof"], strict=True)
    sign_in = {"signInClientId": "id", "signInClientSecret": "the-sign-in-secret"}
    grant = Grant(access_token=github.oauth.grant()["access_token"])
    async with ForgeRig(tmp_path, github, repo).running() as rig:
        team = {"url": "https://brevi.test"}
        await rig.configure(github=github.settings | sign_in, repos={"web": {"remote": repo.name}}, team=team)
        rig.ask(await rig.changes(), "rebase", rig.person(grant))
        merging = await rig.outcome()
    assert merging.status == "merged", merging.reason
    assert rig.files() == ["app.py", *BRANCHES]
    assert rig.moves == ["second"]
    assert {request.headers["authorization"] for request in merges_in(github)} == {f"Bearer {grant.access_token}"}


@pytest.mark.parametrize(
    ("project", "method", "verdict", "reason"),
    [
        ("merge", "squash", "success", ""),
        ("ff", "rebase", "success", ""),
        ("rebase_merge", "merge", "failure", "its pipeline must pass first"),
    ],
)
async def test_gitlab_takes_a_train_by_each_of_its_methods(tmp_path, autojump_clock, project, method, verdict, reason):
    with GitlabDouble() as gitlab:
        repo = gitlab.add_repo(files={"app.py": ""})
        repo.merge_method = project
        repo.pipelines_must_succeed = True
        async with ForgeRig(tmp_path, gitlab, repo).running() as rig:
            rig.verdict = verdict
            await rig.configure(forges={"gitlab": gitlab.settings})
            rig.ask(await rig.changes(), method, OPERATOR)
            merging = await rig.outcome()
        assert merging.status == ("stopped" if reason else "merged"), merging.reason
        assert reason in (merging.reason or "")
        assert rig.files() == ["app.py", *BRANCHES[: 1 if reason else 2]]
    assert rig.moves == ([] if project == "merge" else ["second"])
