"""Changes that wait for a person: those that edit CI definitions, and those that weaken the checks."""

import pytest

from brevi.protocol.work.follow_ups import FollowUp, ThreadReply
from brevi.protocol.work.runs import RunAttempt
from brevi.protocol.worker.dispatch import Prompts, Steering
from brevi_worker.phases import pipeline
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import PERSON, commit, git, is_ancestor, list_branches, list_files, push_commit, read_file, write_files
from tests.worker.phases.rig import BRANCH, KEY, NOW, Rig, agent_on, recipe

WORKFLOW = ".github/workflows/ci.yml"
ADD_WORKFLOW = f"mkdir -p .github/workflows; echo 'on: push' > {WORKFLOW}"
NO_AGENT = "exit 1"
REFUSE_OWN_REFS = '#!/bin/sh\ncase "$1" in refs/heads/*) ;; *) echo "branches only" >&2; exit 1;; esac'


@pytest.fixture
def rig(tmp_path):
    """Its remote notes each commit that a ref is ever moved to."""
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    write_files(rig.remote, {"hooks/post-receive": "#!/bin/sh\ncat >> pushes", "pushes": ""})
    return rig


@pytest.fixture
def weakening(monkeypatch):
    """The proof of any commit with a file named `weak` is weakened, whatever the real rules are."""
    verify = pipeline.verify

    async def judge(job):
        proof = await verify(job)
        if "weak" in (await job.change()).paths:
            proof.status = "weakened"
        return proof

    monkeypatch.setattr(pipeline, "verify", judge)


def workflows_exposed(rig):
    """Each version of the workflow that was at the tip of any ref, or anywhere in a branch's history."""
    commits = set()
    for line in (rig.remote / "pushes").read_text().splitlines():
        _, new, ref = line.split()
        if new.strip("0"):
            commits.update(git(rig.remote, "rev-list", new).split() if ref.startswith("refs/heads/") else [new])
    return {read_file(rig.remote, one, WORKFLOW) for one in commits if WORKFLOW in list_files(rig.remote, one)}


def own_refs(rig):
    return git(rig.remote, "for-each-ref", "--format=%(refname)", "refs/brevi").split()


def approved(done, **run):
    """The next attempt, as the host dispatches it after `brevi approve`."""
    approval = done.approval.model_copy(update={"approved_at": NOW})
    return {"attempt": 2, "run": {"approval": approval, "proof": done.proof, "result": done.result, **run}}


def sent_back(done, **run):
    return {"attempt": 2, "run": {"approval": done.approval, **run}}


def follow_up(rig, feedback="", threads=()):
    request = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback=feedback)
    request.thread_ids = list(threads)
    return {"kind": "follow-up", "follow_up": request}


def move_to(rig, worker):
    if worker == "another":
        rig.executor = rig.new_executor(rig.folder / "other-worker")


async def wait(rig, agent, **options):
    done = await rig.run(agent, **options)
    assert done.outcome == "waiting", f"{done.error}\n{rig.host.console}"
    return done


async def test_a_ci_change_is_verified_and_shown_but_reaches_no_ref_that_would_run_it(rig):
    done = await wait(rig, f"{ADD_WORKFLOW}; echo 'Add CI' > /out/summary.md")
    assert workflows_exposed(rig) == set()
    assert list_branches(rig.remote) == ["main"]
    assert done.approval.ci_files == [WORKFLOW]
    assert not done.approval.is_only_on_worker
    assert done.proof.commit == done.approval.commit
    assert done.result.commit is None
    assert done.result.summary == "Add CI"
    assert done.result.diffstat.files == 1
    assert b"+on: push" in rig.host.artifacts["changes.diff"]


@pytest.mark.parametrize("worker", ["the same", "another"])
async def test_any_worker_delivers_exactly_the_approved_commit_without_an_agent(rig, worker):
    held = await wait(rig, f"{ADD_WORKFLOW}; echo 'Add CI' > /out/summary.md")
    push_commit(rig.clone, "main", {"later": ""})
    move_to(rig, worker)
    done = await rig.complete(NO_AGENT, **approved(held))
    assert rig.host.phases == ["prepare", "deliver"]
    assert rig.head() == done.result.commit == done.proof.commit == held.approval.commit
    assert done.result.summary == "Add CI"
    assert own_refs(rig) == []


async def test_a_delivery_whose_completion_was_lost_is_completed_by_another_worker(rig):
    held = await wait(rig, ADD_WORKFLOW)
    await rig.complete(NO_AGENT, **approved(held))
    move_to(rig, "another")
    done = await rig.complete(NO_AGENT, **approved(held))
    assert done.result.commit == held.approval.commit


@pytest.mark.parametrize("worker", ["the same", "another"])
async def test_work_that_is_sent_back_goes_on_and_its_withdrawn_workflow_is_in_no_commit(rig, worker):
    held = await wait(rig, f"{ADD_WORKFLOW}; touch work ~/conversation")
    move_to(rig, worker)
    same_home = "test -f ~/conversation" if worker == "the same" else "true"
    await rig.complete(f"{same_home} && test -f work && rm {WORKFLOW}", **sent_back(held))
    assert "work" in list_files(rig.remote, BRANCH)
    assert workflows_exposed(rig) == set()
    assert own_refs(rig) == []


async def test_only_the_version_that_the_person_saw_is_ever_pushed(rig):
    agent = f"if test -f bad; then rm bad; echo tame > {WORKFLOW}; else {ADD_WORKFLOW}; touch bad; fi"
    held = await wait(rig, agent)
    await rig.complete(NO_AGENT, **approved(held))
    assert workflows_exposed(rig) == {"tame"}


async def test_red_work_with_a_ci_change_is_not_pushed_and_a_retry_goes_on_from_it(rig):
    done = await rig.run(f"{ADD_WORKFLOW}; touch bad", rounds=0)
    assert done.error_code == "red"
    move_to(rig, "another")
    done = await wait(rig, "rm bad", attempt=2)
    assert done.approval.ci_files == [WORKFLOW]
    assert workflows_exposed(rig) == set()


async def test_a_race_winners_ci_change_is_held(rig):
    done = await wait(rig, ADD_WORKFLOW, race=["exec", "exec"])
    assert done.approval.ci_files == [WORKFLOW]
    assert workflows_exposed(rig) == set()


@pytest.mark.parametrize("worker", ["the same", "another"])
async def test_a_remote_that_refuses_the_held_ref_does_not_keep_the_run_from_its_approval(rig, worker):
    write_files(rig.remote, {"hooks/update": REFUSE_OWN_REFS})
    held = await wait(rig, ADD_WORKFLOW)
    assert held.approval.is_only_on_worker
    assert rig.unbundle(*rig.bundles()) == held.approval.commit
    move_to(rig, worker)
    done = await rig.run(NO_AGENT, **approved(held))
    if worker == "another":
        assert f"push it from the artifact unpushed-{held.approval.commit[:8]}.bundle" in done.error
    else:
        assert rig.head() == held.approval.commit
        assert not list(rig.workspace().glob("*.bundle"))


@pytest.mark.parametrize("worker", ["the same", "another"])
async def test_a_push_made_during_the_wait_is_merged_and_verified_with_no_second_approval(rig, worker):
    await rig.complete("touch first")
    held = await wait(rig, ADD_WORKFLOW, attempt=2)
    theirs = push_commit(rig.clone, BRANCH, {".travis.yml": ""})
    move_to(rig, worker)
    done = await rig.complete(NO_AGENT, **approved(held) | {"attempt": 3})
    assert is_ancestor(rig.remote, theirs, BRANCH)
    assert is_ancestor(rig.remote, held.approval.commit, BRANCH)
    assert done.proof.commit == rig.head()


async def test_an_approval_does_not_cover_what_the_agent_changes_afterwards(rig):
    await rig.complete("touch first")
    held = await wait(rig, ADD_WORKFLOW, attempt=2)
    push_commit(rig.clone, BRANCH, {"bad": ""})
    done = await wait(rig, f"rm bad; echo greedy > {WORKFLOW}", **approved(held) | {"attempt": 3})
    assert done.approval.ci_files == [WORKFLOW]
    assert workflows_exposed(rig) == {"on: push"}


async def test_approved_work_that_no_longer_fits_stops_once_and_is_kept(rig):
    await rig.complete("touch first")
    held = await wait(rig, f"{ADD_WORKFLOW}; echo ours > a.txt", attempt=2)
    push_commit(rig.clone, BRANCH, {"a.txt": "theirs\n"})
    move_to(rig, "another")
    done = await rig.run(NO_AGENT, **approved(held) | {"attempt": 3})
    assert done.error_code == "conflict"
    assert rig.unbundle(*rig.bundles()) == held.approval.commit

    attempts = [RunAttempt(number=3, started_at=NOW, outcome="failed"), RunAttempt(number=4, started_at=NOW)]
    await rig.complete("touch again", **approved(held, attempts=attempts))
    assert own_refs(rig) == []


async def test_ci_changes_of_a_person_and_of_the_base_hold_nothing_up_in_a_follow_up(rig):
    lines = "one\n\n\n\n\n\n\ntwo\n"
    push_commit(rig.clone, "main", {WORKFLOW: lines})
    await rig.complete("touch first")
    push_commit(rig.clone, BRANCH, {WORKFLOW: lines.replace("one", "theirs")}, "Edit CI")
    push_commit(rig.clone, "main", {WORKFLOW: lines.replace("two", "base")})
    await rig.complete("touch second", attempt=2, run={"pr_state": "open"}, **follow_up(rig, "More."))
    assert read_file(rig.remote, BRANCH, WORKFLOW).split() == ["theirs", "base"]
    assert (
        git(rig.remote, "log", "--no-merges", "--format=%an: %s", f"main..{BRANCH}", "--", WORKFLOW)
        == f"{PERSON[0]}: Edit CI"
    )


async def test_the_agents_resolution_of_a_conflict_in_a_workflow_is_held(rig):
    await rig.complete("touch first")
    push_commit(rig.clone, BRANCH, {WORKFLOW: "theirs\n"})
    push_commit(rig.clone, "main", {WORKFLOW: "base\n"})
    done = await wait(rig, f"echo greedy > {WORKFLOW}", attempt=2, run={"pr_state": "draft"}, **follow_up(rig))
    assert done.approval.ci_files == [WORKFLOW]
    assert workflows_exposed(rig) == {"theirs", "base"}


async def test_a_follow_ups_replies_wait_with_its_commit_even_for_another_worker(rig):
    first = await rig.complete("touch first")
    request = follow_up(rig, "Thread 1: add CI.", ["one"])
    agent = f"{ADD_WORKFLOW}; printf '## Thread 1\\nAdded.' > /out/replies.md"
    held = await wait(rig, agent, attempt=2, run={"pr_state": "open", "result": first.result}, **request)
    assert held.result.commit == rig.head() == first.result.commit
    assert held.result.replies is None
    assert workflows_exposed(rig) == set()
    move_to(rig, "another")
    done = await rig.complete(NO_AGENT, **approved(held, pr_state="open") | {"attempt": 3}, **request)
    assert done.result.replies == [ThreadReply(thread_id="one", text="Added.")]
    assert rig.head() == held.approval.commit


@pytest.mark.parametrize(
    ("agent", "held"),
    [
        ("mkdir -p .github/workflows; git mv a.txt .github/workflows/a.yml", ".github/workflows/a.yml"),
        ("git mv .gitlab-ci.yml off.yml", ".gitlab-ci.yml"),
        ("mkdir -p x/workflows; touch x/workflows/a.yml; ln -s x .gitea", ".gitea"),
        ("echo more >> jobs/deep/test.yml", "jobs/deep/test.yml"),
        ("echo more >> shared/nested.yml", "shared/nested.yml"),
        ("echo more >> real/config.yml", "real/config.yml"),
    ],
)
async def test_renames_links_and_includes_are_ci_changes_too(rig, agent, held):
    (rig.clone / ".circleci").symlink_to("real")
    files = {
        ".gitlab-ci.yml": "include:\n  - local: '/jobs/**/*.yml'\n",
        "jobs/deep/test.yml": "include: shared/nested.yml\n",
        "shared/nested.yml": "",
        "real/config.yml": "",
    }
    push_commit(rig.clone, "main", files)
    done = await wait(rig, agent)
    assert held in done.approval.ci_files


async def test_a_branch_in_the_operators_own_checkout_is_not_held_but_any_other_remote_is(rig):
    base = commit(rig.clone, {})
    own = {"remote": str(rig.clone), "path": str(rig.clone)}
    await rig.complete(ADD_WORKFLOW, base_commit=base, repo=own)
    assert WORKFLOW in list_files(rig.clone, BRANCH)
    done = await wait(rig, ADD_WORKFLOW, key="T-2", base_commit=base, repo={"path": str(rig.clone)})
    assert done.approval.ci_files == [WORKFLOW]


async def test_the_agent_is_told_how_it_is_judged(rig):
    await rig.complete("cat > /out/prompt.txt; touch work")
    prompt = rig.host.artifacts["prompt.txt"].decode()
    assert "must still pass in its base form" in prompt
    assert "Add a test that fails without your change" in prompt
    assert "CI definitions waits for a person" in prompt


async def test_a_weakened_change_is_pushed_and_waits(rig, weakening):
    done = await wait(rig, "touch weak")
    assert done.approval.is_weakened
    assert done.approval.commit == done.result.commit == rig.head()


async def test_no_review_is_paid_for_a_weakened_change(rig, weakening):
    with ModelServer([Shell("touch weak"), Say("Done")]) as claude, ModelServer() as codex:
        await wait(rig, agent_on(claude, codex_api_key=KEY, openai_base_url=codex.url))
    assert codex.requests == []


async def test_steering_reaches_the_same_conversation(rig):
    steps = [Shell(f"{ADD_WORKFLOW}; touch work"), Say("Walruses are done"), Shell(f"rm {WORKFLOW}"), Say("Gone")]
    with ModelServer(steps) as server:
        held = await wait(rig, agent_on(server))
        steering = Prompts(steering=[Steering(number=1, text="Leave CI alone.")])
        await rig.complete(agent_on(server), prompts=steering, **sent_back(held))
    assert "Walruses are done" in server.requests[-1].text
    assert "Leave CI alone." in server.requests[-1].text
    assert workflows_exposed(rig) == set()


async def test_a_weakened_change_that_is_sent_back_can_be_mended(rig, weakening):
    held = await wait(rig, "touch weak work ~/conversation")
    done = await rig.complete("test -f ~/conversation && rm weak", **sent_back(held))
    assert done.approval is None
    assert done.result.commit == rig.head()


@pytest.mark.parametrize("worker", ["the same", "another"])
async def test_a_weakened_change_stays_off_a_ready_pull_request_until_it_is_approved(rig, weakening, worker):
    first = await rig.complete("touch first")
    request = follow_up(rig, "Do it.")
    held = await wait(rig, "touch weak", attempt=2, run={"pr_state": "open"}, **request)
    assert rig.head() == first.result.commit
    assert held.result.commit != held.approval.commit
    move_to(rig, worker)
    await rig.complete(NO_AGENT, **approved(held, pr_state="open") | {"attempt": 3}, **request)
    assert rig.head() == held.approval.commit
    assert own_refs(rig) == []


async def test_a_weakened_candidate_loses_to_a_sound_one(rig, weakening):
    done = await rig.complete("test $BREVI_CANDIDATE = 2 && seq 9 > sound || touch weak", race=["exec", "exec"])
    assert done.result.race[0].status == "weakened"
    assert done.result.race[1].won


async def test_a_remote_that_refuses_the_side_ref_still_gets_the_verified_follow_up(rig):
    await rig.complete("touch first")
    write_files(rig.remote, {"hooks/update": REFUSE_OWN_REFS})
    await rig.complete("touch second", attempt=2, run={"pr_state": "open"}, **follow_up(rig, "More."))
    assert "second" in list_files(rig.remote, BRANCH)
