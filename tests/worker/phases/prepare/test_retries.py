"""A retry goes on from the work that exists, on the base as it is now, on whichever worker."""

import base64

import pytest
import trio

from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.runs import RunAttempt
from tests.doubles.model_server import ModelServer, Refuse
from tests.repos import git, is_ancestor, list_files, push_commit, read_file, write_files
from tests.worker.phases.rig import BRANCH, KEY, NOW, Rig, agent_on, call_model, recipe
from tests.worker.sandbox.bench import unique_sleep, until

NO_AGENT = "exit 1"
on_either_worker = pytest.mark.parametrize("worker", ["worker", "other-worker"])


def retry_on(rig, worker, attempt=2):
    """The options of a retry, with what the host was given by the last attempt."""
    handover = rig.host.patched("handover")[-1]
    bundle = base64.b64encode(rig.host.artifacts[handover.bundle]).decode() if handover.bundle else None
    rig.executor = rig.new_executor(rig.folder / worker)
    return {"attempt": attempt, "handover": handover, "handover_bundle": bundle}


def subjects(rig):
    return git(rig.remote, "log", "--format=%s", f"main..{BRANCH}").splitlines()


@on_either_worker
async def test_a_failed_agents_files_go_onto_the_new_base_and_into_one_commit(tmp_path, worker):
    rig = Rig(tmp_path)
    assert (await rig.run("touch half scrap; exit 1")).error_code == "agent"
    base = push_commit(rig.clone, "main", {"newer": ""})
    await rig.complete("test -f newer && rm scrap && cp half whole", **retry_on(rig, worker))
    assert git(rig.remote, "rev-parse", f"{BRANCH}^@") == base
    assert list_files(rig.remote, BRANCH) == ["README.md", "half", "newer", "whole"]
    assert not list((tmp_path / worker).glob("workspaces/*/*.bundle"))


@on_either_worker
async def test_a_cancelled_agents_files_outlive_a_retry_that_fails_too(tmp_path, worker):
    rig = Rig(tmp_path)
    sleep = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rig.run, f"touch first; {sleep}")
        await until(lambda: any(rig.workspace().glob("agent/*/first")))
        nursery.cancel_scope.cancel()
    await rig.run("cp first second; exit 1", **retry_on(rig, worker))
    await rig.complete("true", **retry_on(rig, "worker", attempt=3))
    assert {"first", "second"} <= set(list_files(rig.remote, BRANCH))
    assert subjects(rig) == ["Do the thing"]


@on_either_worker
async def test_a_mended_base_makes_the_work_green_with_its_new_recipe_and_no_agent(tmp_path, worker):
    rig = Rig(tmp_path, recipe(verify="test -f mended"))
    failed = await rig.run("touch work; echo 'Do it well' > /out/summary.md")
    assert failed.error_code == "red-on-base"
    options = retry_on(rig, worker)
    theirs = push_commit(rig.clone, BRANCH, {"theirs": ""})
    base = push_commit(rig.clone, "main", recipe(verify="test -f mended -a -f a.txt") | {"mended": ""})
    done = await rig.complete(NO_AGENT, **options)
    assert done.proof.status == "green"
    assert [check.command for check in done.proof.checks] == ["test -f mended -a -f a.txt"]
    assert done.result.summary == "Do it well"
    assert git(rig.remote, "rev-parse", f"{BRANCH}^@").split() == [theirs, base]


async def test_a_base_that_was_amended_does_not_conflict_with_its_old_self(tmp_path):
    rig = Rig(tmp_path, recipe(verify="grep good state"))
    push_commit(rig.clone, "main", {"state": "bad\n"})
    await rig.run("touch work")
    write_files(rig.clone, {"state": "good\n"})
    git(rig.clone, "commit", "--quiet", "--all", "--amend", "--no-edit")
    git(rig.clone, "push", "--quiet", "--force", "origin", "HEAD:main")
    assert (await rig.complete(NO_AGENT, **retry_on(rig, "worker"))).proof.status == "green"


@pytest.mark.parametrize("rounds", [0, 1])
async def test_work_that_is_still_red_goes_to_the_agent(tmp_path, rounds):
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    assert (await rig.run("touch work bad", rounds=0)).error_code == "red"
    await rig.complete("rm bad", rounds=rounds, **retry_on(rig, "worker"))
    assert "work" in list_files(rig.remote, BRANCH)


async def test_conflicts_with_the_base_go_to_the_agent_until_it_has_resolved_them(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    await rig.run("echo ours > a.txt; touch bad", rounds=0)
    pushed = rig.head()
    base = push_commit(rig.clone, "main", {"a.txt": "theirs\n"})
    assert (await rig.run("rm bad", **retry_on(rig, "worker"))).error_code == "conflict"
    assert rig.head() == pushed
    agent = "grep -q '^- a.txt' && grep -q '^<<<<<<<' a.txt && echo both > a.txt"
    await rig.complete(agent, **retry_on(rig, "other-worker", attempt=3))
    assert read_file(rig.remote, BRANCH, "a.txt") == "both"
    assert git(rig.remote, "rev-parse", f"{BRANCH}^@").split() == [pushed, base]


async def test_a_conflict_with_a_persons_push_goes_to_the_agent_and_their_commit_stays(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    await rig.complete("touch first")
    push = {"implement": lambda: push_commit(rig.clone, BRANCH, {"a.txt": "theirs\n"})}
    assert (await rig.run("echo ours > a.txt; touch more", attempt=2, at=push)).error_code == "conflict"
    theirs = rig.head()
    await rig.complete("grep ours a.txt && grep theirs a.txt && echo both > a.txt", **retry_on(rig, "worker", 3))
    assert git(rig.remote, "rev-parse", f"{BRANCH}^@") == theirs
    assert "more" in list_files(rig.remote, BRANCH)


async def test_what_a_person_dropped_from_the_branch_does_not_come_back(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("touch unwanted")
    await rig.run("touch wanted; exit 1", attempt=2)
    theirs = push_commit(rig.clone, "main", {"theirs": ""})
    git(rig.clone, "push", "--quiet", "--force", "origin", f"{theirs}:refs/heads/{BRANCH}")
    await rig.complete("true", **retry_on(rig, "worker", attempt=3))
    assert list_files(rig.remote, BRANCH) == ["README.md", "theirs", "wanted"]


async def test_a_refused_push_is_made_on_the_new_base_by_another_worker_with_no_agent(tmp_path):
    rig = Rig(tmp_path)
    write_files(rig.remote, {"hooks/pre-receive": "#!/bin/sh\nexit 1"})
    assert (await rig.run("touch work; echo 'Do it well' > /out/summary.md")).error_code == "git"
    write_files(rig.remote, {"hooks/pre-receive": None})
    base = push_commit(rig.clone, "main", {"newer": ""})
    await rig.complete(NO_AGENT, **retry_on(rig, "other-worker"))
    assert is_ancestor(rig.remote, base, BRANCH)
    assert subjects(rig) == ["Do it well"]


@on_either_worker
async def test_the_agent_hears_that_the_ticket_has_changed_and_keeps_its_files(tmp_path, worker):
    rig = Rig(tmp_path, recipe(verify="test -f never"))
    await rig.run("touch work")
    await rig.complete("test -f work && cat > never", title="Do another thing", **retry_on(rig, worker))
    prompt = read_file(rig.remote, BRANCH, "never")
    assert "Do another thing" in prompt
    assert "The ticket has changed" in prompt


@on_either_worker
async def test_a_follow_up_goes_on_from_its_side_ref_and_a_new_round_does_not(tmp_path, worker):
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    await rig.complete("touch first")
    request = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback="More.")
    ready = {"run": {"pr_state": "open"}, "rounds": 0}
    await rig.run("touch second bad", attempt=2, follow_up=request, **ready)
    base = push_commit(rig.clone, "main", {"newer": ""})
    await rig.run("test -f second && touch third; exit 1", follow_up=request, **ready, **retry_on(rig, worker, 3))
    options = retry_on(rig, worker, attempt=4)
    other = request.model_copy(update={"feedback": "Something else."})
    rig.executor = rig.new_executor(tmp_path / "third-worker")
    assert (await rig.run("test -f third || exit 1", follow_up=other, **ready, **options)).error_code == "agent"
    rig.executor = rig.new_executor(tmp_path / worker)
    await rig.complete("rm bad", follow_up=request, **ready, **options)
    assert {"first", "second", "third"} <= set(list_files(rig.remote, BRANCH))
    assert is_ancestor(rig.remote, base, BRANCH)
    assert git(rig.remote, "rev-list", "--merges", BRANCH) == ""


async def test_work_that_holds_a_credential_is_not_taken_up(tmp_path):
    rig = Rig(tmp_path)
    leaking = AgentConfig(command="exec", args=[f"echo {KEY} > key"], codex_api_key=KEY)
    assert (await rig.run(leaking)).error_code == "secret"
    await rig.complete("test ! -f key && touch work", **retry_on(rig, "worker"))


async def test_a_damaged_bundle_is_named_and_does_not_block_the_retry(tmp_path):
    rig = Rig(tmp_path)
    await rig.run("touch half; exit 1")
    await rig.complete("touch whole", **retry_on(rig, "other-worker") | {"handover_bundle": "AAAA"})
    assert "Going on without the unpushed work of attempt 1" in rig.host.console


@pytest.mark.parametrize("is_retried", [True, None])
async def test_a_waiting_run_moves_to_the_new_base_only_if_a_person_retries_it(tmp_path, is_retried):
    rig = Rig(tmp_path)
    with ModelServer([Refuse(529, {"type": "overloaded_error"}, once=True)]) as server:
        stopped = await rig.run(agent_on(server, "exec", args=[f"touch half; {call_model()}"]))
    assert stopped.error_code == "outage"
    options = retry_on(rig, "worker")
    push_commit(rig.clone, "main", {"newer": ""})
    parked = RunAttempt(number=1, started_at=NOW, outcome="limit", is_retried=is_retried)
    attempts = [parked, RunAttempt(number=2, started_at=NOW)]
    await rig.complete("cp half whole", run={"attempts": attempts}, **options)
    assert "whole" in list_files(rig.remote, BRANCH)
    assert ("newer" in list_files(rig.remote, BRANCH)) == bool(is_retried)


async def test_a_change_that_is_retried_instead_of_approved_moves_to_the_new_base(tmp_path):
    rig = Rig(tmp_path)
    asked = await rig.run("mkdir -p .github/workflows; touch .github/workflows/ci.yml half")
    push_commit(rig.clone, "main", {"newer": ""})
    attempts = [RunAttempt(number=1, started_at=NOW, is_retried=True), RunAttempt(number=2, started_at=NOW)]
    await rig.complete("rm -r .github; cp half whole", run={"attempts": attempts, "approval": asked.approval})
    assert {"newer", "whole"} <= set(list_files(rig.remote, BRANCH))
