"""An agent stops with a question, and goes on with the answer wherever that finds it."""

import pytest

from brevi.protocol.work.follow_ups import FollowUp
from brevi.protocol.work.runs import MAX_QUESTION_CHARS, RunAttempt
from brevi.protocol.worker.dispatch import Prompts, Steering
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.draft import Circumstances
from brevi.rules.lifecycle.questions import with_question
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.rules.lifecycle.table import step
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import list_branches, list_files, push_commit, read_file
from tests.worker.phases.rig import BRANCH, KEY, NOW, Rig, agent_on, recipe

ASK = "echo 'EUR or USD?' > /out/question.md"
ASKS_FIRST = f"cat > /tmp/p; if grep -q 'The answer' /tmp/p; then cp /tmp/p told; else touch begun; {ASK}; fi"


def answered(rig, asked, **run):
    """The options of the attempt that the host dispatches with the answer."""
    assert asked.outcome == "waiting", f"{asked.error}\n{rig.host.console}"
    assert asked.error_code is None
    attempts = [RunAttempt(number=1, started_at=NOW, outcome="question"), RunAttempt(number=2, started_at=NOW)]
    answer = Steering(number=1, text=with_question(asked.question, "Use euros."))
    handover = next(reversed(rig.host.patched("handover")), None)
    return {"run": {"attempts": attempts} | run, "prompts": Prompts(steering=[answer]), "handover": handover}


@pytest.mark.parametrize("command", ["claude", "codex"])
async def test_the_answer_resumes_the_real_clis_conversation(tmp_path, command):
    """It asks twice: in last words with nothing changed, and then in the file."""
    rig = Rig(tmp_path, recipe(verify="true"))
    steps = [
        Say("Gross or net?"),
        Shell(f"touch begun; {ASK}"),
        Say("I have asked."),
        Shell("touch done"),
        Say("Done."),
    ]
    with ModelServer(steps) as server:
        agent = agent_on(server, command)
        first = await rig.run(agent)
        assert first.question.text == "Gross or net?"
        sessions = set(rig.host.patched("agent_session_id"))
        second = await rig.run(agent, **answered(rig, first))
        assert second.question.text == "EUR or USD?"
        options = answered(rig, second)
        options["run"]["attempts"] = [RunAttempt(number=n, started_at=NOW, outcome="question") for n in (1, 2)]
        options["run"]["attempts"].append(RunAttempt(number=3, started_at=NOW))
        options["prompts"] = Prompts(earlier_steering=["Net."], steering=[Steering(number=2, text="In dollars.")])
        rig.executor = rig.new_executor()  # the worker has restarted meanwhile
        await rig.complete(agent, **options)

    assert set(rig.host.patched("agent_session_id")) == sessions
    assert len(sessions) == 1
    last = server.requests[-1].text
    story = ["As described.", "Gross or net?", "Use euros.", "I have asked.", "In dollars."]
    assert sorted(story, key=last.index) == story
    assert last.count("As described.") == 1
    assert {"begun", "done"} <= set(list_files(rig.remote, BRANCH))


async def test_a_follow_up_with_no_pull_request_resumes_the_conversation_too(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    with ModelServer([Shell("touch first"), Say("Prices show."), Shell("touch second"), Say("Done.")]) as server:
        agent = agent_on(server)
        done = await rig.complete(agent)
        [base] = rig.host.patched("base_commit")
        run = rig.dispatch(agent).run.replace(status="completed", result=done.result, base_commit=base)
        event = events.FollowUpOnBranch("Use euros.", events.Retry())
        queued, _ = step(RunState(run, RunNotes()), event, Circumstances(NOW, has_forge=False))
        prompts = Prompts(steering=[Steering(number=1, text=queued.notes.steering[0])])
        await rig.complete(agent, attempt=2, prompts=prompts, handover=queued.notes.handover)
    last = server.requests[-1].text
    assert last.index("Prices show.") < last.index("Use euros.")
    assert last.count("As described.") == 1
    assert {"first", "second"} <= set(list_files(rig.remote, BRANCH))


async def test_last_words_that_ask_nothing_come_with_the_failure(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    words = "It is there already: see https://a.test/?q=1 and `a ? b : c`."
    done = await rig.run(f"echo '{words}' > /out/summary.md")
    assert done.error_code == "no-changes"
    assert done.question is None
    assert done.last_words == words


@pytest.mark.parametrize("meanwhile", ["another worker", "retention"])
async def test_without_its_workspace_the_agent_has_its_work_its_question_and_the_answer(tmp_path, meanwhile):
    rig = Rig(tmp_path, recipe(verify="true"))
    asked = await rig.run(ASKS_FIRST)
    options = answered(rig, asked)
    if meanwhile == "retention":
        await rig.executor.discard("run-T-ABC123")
    else:
        rig.executor = rig.new_executor(tmp_path / "other")
    await rig.complete(ASKS_FIRST, **options)
    assert "begun" in list_files(rig.remote, BRANCH)
    told = read_file(rig.remote, BRANCH, "told")
    assert told.index("As described.") < told.index("> EUR or USD?") < told.index("Use euros.")


async def test_a_question_that_a_lost_lease_kept_from_the_host_is_asked_again_without_the_agent(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    await rig.run(ASK)
    again = await rig.run("exit 1")
    assert again.question.text == "EUR or USD?"
    assert list_branches(rig.remote) == ["main"]


async def test_a_question_in_a_fix_round_goes_on_in_that_round(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test ! -f bad"))
    agent = f"if grep -q 'Use euros'; then mv bad good; elif test -f bad; then {ASK}; else touch bad; fi"
    asked = await rig.run(agent, rounds=1)
    done = await rig.complete(agent, rounds=1, **answered(rig, asked))
    assert done.proof.status != "red"
    assert "round 1 of 1" in rig.host.console


async def test_a_planner_may_ask_and_then_plans(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    agent = f"if grep -q 'Use euros'; then echo 'In euros' > /out/plan.md; else {ASK}; fi"
    asked = await rig.run(agent, plan_only=True)
    assert asked.plan is None
    planned = await rig.run(agent, plan_only=True, **answered(rig, asked))
    assert planned.question is None
    assert planned.plan.text == "In euros"


async def test_files_that_could_not_be_pushed_outlive_the_workspace_of_a_follow_up_that_asked(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    await rig.complete("echo ours > a.txt")
    ready = rig.head()
    push_commit(rig.clone, "main", {"a.txt": "theirs\n"}, "Conflict")
    follow_up = FollowUp(head_remote=str(rig.remote), head_branch=BRANCH, base_branch="main", feedback="")
    asked = await rig.run(f"touch begun; {ASK}", attempt=2, follow_up=follow_up, run={"pr_state": "open"})
    assert rig.head() == ready
    options = answered(rig, asked, pr_state="open")
    options["run"]["attempts"] = [RunAttempt(number=2, started_at=NOW, outcome="question")]
    options["run"]["attempts"].append(RunAttempt(number=3, started_at=NOW))
    await rig.executor.discard("run-T-ABC123")
    await rig.complete("echo both > a.txt", follow_up=follow_up, **options)
    assert "begun" in list_files(rig.remote, BRANCH)
    assert read_file(rig.remote, BRANCH, "a.txt") == "both"


async def test_a_race_that_nobody_has_won_waits_and_every_candidate_gets_the_answer(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    agent = f"if grep -q 'Use euros'; then seq $BREVI_CANDIDATE > new; elif test $BREVI_CANDIDATE = 2; then {ASK}; fi"
    asked = await rig.run(agent, race=["exec"] * 2)
    done = await rig.complete(agent, race=["exec"] * 2, **answered(rig, asked))
    assert [(one.status, one.won) for one in done.result.race] == [("green", True), ("green", False)]


async def test_in_a_race_a_finished_change_beats_a_question_and_begun_work_is_pushed_with_its_question(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    done = await rig.complete(f"touch new; test $BREVI_CANDIDATE = 2 || {ASK}", race=["exec"] * 2)
    assert [(one.status, one.won) for one in done.result.race] == [("unfinished", False), ("green", True)]
    assert "EUR or USD?" in rig.host.console

    asked = await rig.run(ASKS_FIRST, key="T-OTHER", race=["exec"] * 2)
    assert "begun" in list_files(rig.remote, "brevi/t-other")
    await rig.complete(ASKS_FIRST, key="T-OTHER", **answered(rig, asked))
    assert "Use euros." in read_file(rig.remote, "brevi/t-other", "told")


async def test_any_question_file_becomes_bounded_text_or_no_question(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true"))
    secrets = {"setup_secrets": {"KEY": KEY}}
    huge = await rig.run(rf"(printf 'caf\351\0\033[2J {KEY} '; seq 100000) > /out/question.md", repo=secrets)
    assert huge.question.text.startswith("caf\ufffd[2J ")
    assert KEY not in huge.question.text
    assert len(huge.question.text) == MAX_QUESTION_CHARS
    assert rig.host.artifacts["question.md"].endswith(b"100000\n")

    (tmp_path / "private").write_text("Secret?")
    for number, script in enumerate(["echo ' ' >", f"ln -s {tmp_path}/private", "mkdir"]):
        await rig.complete(f"touch new; {script} /out/question.md", key=f"T-{number}")
