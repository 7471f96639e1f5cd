"""A pull request's own head, rebased and brought up to its feedback."""

import pytest

from brevi.protocol.work.follow_ups import FollowUp, ThreadReply
from brevi_worker.phases.implement.outputs import MAX_REPLY_CHARS
from tests.repos import PERSON, git, is_ancestor, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

MERGE = f"brevi: Merge main into {BRANCH}"


@pytest.fixture
async def rig(tmp_path):
    """The branch has a commit of ours to a.txt, and a person's on top."""
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    rig.first = await rig.complete("echo ours > a.txt")
    push_commit(rig.clone, BRANCH, {"theirs": ""}, "Add theirs")
    return rig


def follow_up(rig, feedback="", *, state="open", remote=None, threads=()):
    request = FollowUp(head_remote=str(remote or rig.remote), head_branch=BRANCH, base_branch="main", feedback=feedback)
    request.thread_ids = list(threads)
    return {
        "attempt": 2,
        "kind": "follow-up",
        "follow_up": request,
        "run": {"pr_state": state, "result": rig.first.result},
    }


def log(rig):
    assert is_ancestor(rig.remote, "main", BRANCH)
    return git(rig.remote, "log", "--reverse", "--format=%an: %s", f"main..{BRANCH}").splitlines()


def side_refs(rig):
    return git(rig.remote, "for-each-ref", "--format=%(objectname)", "refs/brevi").split()


async def test_a_clean_rebase_calls_no_agent_and_is_verified_and_pushed(rig):
    git(rig.remote, "update-ref", f"refs/heads/{BRANCH}", rig.first.result.commit)  # without the person's commit
    push_commit(rig.clone, "main", {"b.txt": ""})
    done = await rig.complete("exit 1", **follow_up(rig))
    assert rig.host.phases == ["prepare", "checkpoint", "verify", "deliver"]
    assert log(rig) == ["brevi: Do the thing"]
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == rig.head("main")
    assert done.proof.status == "green"
    assert done.proof.commit == rig.head()
    assert done.result.commit == rig.head()
    assert done.result.summary == "Rebase onto main"
    assert side_refs(rig) == []
    assert rig.host.confirmations == 3


@pytest.mark.parametrize("between", [[], [f"{PERSON[0]}: Add theirs", MERGE]], ids=["rebased", "merged"])
async def test_the_agent_resolves_conflicts_and_addresses_feedback(rig, between):
    if not between:
        git(rig.remote, "update-ref", f"refs/heads/{BRANCH}", rig.first.result.commit)
    push_commit(rig.clone, "main", {"a.txt": "base\n"})
    agent = "cat > /out/prompt.txt; grep -q '^<<<<<<<' a.txt && echo both > a.txt && touch addressed"
    await rig.complete(agent, **follow_up(rig, "Please add a file."))
    assert b"- a.txt" in rig.host.artifacts["prompt.txt"]
    assert b"Please add a file." in rig.host.artifacts["prompt.txt"]
    assert log(rig) == ["brevi: Do the thing", *between, "brevi: Address the review feedback"]
    assert [read_file(rig.remote, f"{BRANCH}~{back}", "a.txt") for back in range(2)] == ["both"] * 2
    assert "addressed" in list_files(rig.remote, BRANCH)


async def test_conflict_markers_are_never_pushed(rig):
    push_commit(rig.clone, "main", {"a.txt": "base\n"})
    before = rig.head()
    done = await rig.run("touch unrelated", **follow_up(rig, state="draft"))
    assert done.error_code == "conflict"
    assert rig.head() == before
    assert "markers in a.txt" in done.error


async def test_red_work_stays_off_a_ready_pull_request(rig):
    before = rig.head()
    done = await rig.run("touch bad", **follow_up(rig, "Do it."))
    assert done.error_code == "red"
    assert rig.head() == before
    assert side_refs(rig) == [done.proof.commit]
    assert done.result.commit == rig.first.result.commit
    assert rig.host.patched("result") == []


async def test_another_worker_starts_from_the_side_ref(rig):
    await rig.interrupt("touch first-half", "verify", **follow_up(rig, "Do it."))
    rig.executor = rig.new_executor(rig.folder / "other-worker")
    await rig.complete("test -f first-half", **follow_up(rig, "Do it."))
    assert "first-half" in list_files(rig.remote, BRANCH)
    assert side_refs(rig) == []


async def test_a_push_during_the_round_is_merged_in_and_verified(rig):
    push_commit(rig.clone, "main", {"b.txt": ""})
    push = {"verify": lambda: push_commit(rig.clone, BRANCH, {"late": ""}, "Add late")}
    done = await rig.complete("exit 1", at=push, **follow_up(rig))
    assert MERGE in log(rig)
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == git(rig.clone, "rev-parse", "HEAD")
    assert done.proof.commit == rig.head()


async def test_a_forks_branch_is_read_from_and_pushed_to_the_fork(rig):
    fork = rig.folder / "fork.git"
    before = rig.head()
    git(rig.folder, "clone", "--quiet", "--bare", rig.remote, fork)
    await rig.complete("touch addressed", **follow_up(rig, "Do it.", remote=fork))
    assert git(fork, "rev-parse", f"{BRANCH}^") == before
    assert rig.head() == before


async def test_a_rebase_onto_a_broken_base_calls_no_agent(rig):
    push_commit(rig.clone, "main", {"bad": ""})
    done = await rig.run("exit 1", **follow_up(rig))
    assert done.error_code == "red-on-base"
    assert "implement" not in rig.host.phases


async def test_replies_go_to_their_threads_masked_and_bounded(rig):
    replies = "Intro\\n## Thread 2: naming\\nNot hunter22.\\n## Thread 9\\nStray\\n## Thread 3\\n\\n### thread 1\\n"
    agent = f"cat > /out/prompt.txt; touch addressed; (printf '{replies}'; seq 9999) > /out/replies.md"
    options = follow_up(rig, "Thread 1 …", state="draft", threads=["one", "two", "three"])
    done = await rig.complete(agent, repo={"setup_secrets": {"TOKEN": "hunter22"}}, **options)
    first, second = done.result.replies
    assert first.thread_id == "one"
    assert len(first.text) == MAX_REPLY_CHARS
    assert first.text[:4] == "1\n2\n"
    assert second == ThreadReply(thread_id="two", text="Not ***.")
    assert [result.replies for result in rig.host.patched("result")] == [None, done.result.replies]
    assert b"`## Thread 1`" in rig.host.artifacts["prompt.txt"]
    assert "no answer to Thread 3" in rig.host.console


@pytest.mark.parametrize("state", ["open", "draft"])
async def test_a_follow_up_may_answer_and_change_nothing(rig, state):
    before = rig.head()
    agent = "printf '## Thread 1\\nIt is right as it is.' > /out/replies.md"
    done = await rig.complete(agent, **follow_up(rig, "Thread 1: why?", state=state, threads=["one"]))
    assert done.result.replies == [ThreadReply(thread_id="one", text="It is right as it is.")]
    assert rig.head() == before
    assert done.result.commit == before
    assert done.proof.status == "green"


async def test_work_that_was_not_delivered_answers_nothing(rig):
    rig.first.result = rig.first.result.replace(replies=[ThreadReply(thread_id="old", text="From the round before.")])
    agent = "touch bad; printf '## Thread 1\\nDone.' > /out/replies.md"
    done = await rig.run(agent, **follow_up(rig, "Thread 1: do it.", threads=["one"]))
    assert done.error_code == "red"
    assert done.result.replies is None
